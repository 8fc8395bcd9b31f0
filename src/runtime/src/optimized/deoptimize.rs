//! Turning an optimized frame into the interpreter frames that it stands for.
//!
//! 1. Every value is read out of the frame, and references go into handles.
//! 2. Virtual objects are allocated, filled and locked. This may collect.
//! 3. The new frames are built in a buffer, as they cannot be while this code runs below them.
//! 4. The stub moves the stack pointer, copies the buffer over the old frame, and jumps.

use cortado_classfile::Bci;
use cortado_heap::Slot;
use cortado_platform::Addr;
use rustc_hash::FxHashMap;

use super::{FieldWidth, FrameRecord, ObjectRecord, OptimizedFrame, Resumption, Root, SiteKind, Source, Width};
use crate::code::{MethodData, stubs, tiering};
use crate::frames::{BytecodeFrame, frames, layout};
use crate::metadata::Low;
use crate::{Class, Handle, Ref, Thread, Throws, debugging, monitors};

/// Why code that was valid could not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// With the optimizer's number for the reason.
    Guard(u8),
    /// A call threw, and no handler was compiled for it.
    Exception,
}

/// What the stub is to do: set `rsp` and `rbp`, copy `words` words from `image` to the stack, and jump to `pc`.
#[repr(C)]
pub struct Handover {
    pub image: *const u64,
    pub words: usize,
    pub sp: Addr,
    pub fp: Addr,
    pub pc: usize,
}

const WORD: usize = layout::SLOT_SIZE as usize;
const RESULT_REGISTER: Root = Root::Register(0);

pub(super) enum Held {
    Bits(u64),
    Object(Handle),
    Virtual(u32),
}

pub(super) struct Activation {
    data: &'static MethodData,
    bci: Bci,
    /// Locals, then operands.
    pub slots: Vec<Held>,
    locks: Vec<Held>,
}

/// The contents of an optimized frame, safe from collections.
pub(super) struct Contents {
    /// From the outermost.
    pub activations: Vec<Activation>,
    /// Each with the values of its fields.
    objects: Vec<(ObjectRecord, Vec<Held>)>,
    pub allocated: FxHashMap<u32, Handle>,
}

/// Replaces the newest frame. If an exception is pending, the interpreter throws it at the frame's position.
pub extern "C" fn deoptimize(t: &mut Thread, handover: &mut Handover) {
    let frame = frames(t).next().and_then(|frame| frame.optimized()).expect("optimized code has called");
    let (kind, _) = frame.code.metadata.details(frame.site);
    let exception = t.take_exception();
    let mut contents = Contents::read(t, frame, exception.is_none().then_some(kind));
    if let Some(amendment) = debugging::take_amendment(t) {
        amendment.apply(t, frame, &mut contents);
    }
    let cause = match kind {
        SiteKind::Guard(reason) => Some(Cause::Guard(reason)),
        SiteKind::Call { handler: None, .. } if exception.is_some() => Some(Cause::Exception),
        _ => None,
    };
    let innermost = frame.code.metadata.frame(frame.site.frame);
    if let (Some(cause), Some(optimizer)) = (cause, tiering::optimizer()) {
        let (method, bci) = innermost.location();
        optimizer.code_gave_up(t, frame.frame.blob, method, bci, cause);
    }
    let fp = frame.frame.fp;
    contents.take_nested_locks(t);
    if contents.allocate_objects(t).is_err() {
        return *handover = contents.abandon(t, fp);
    }
    contents.lock_objects(t);
    let rethrown = contents.activations.last_mut().filter(|_| innermost.resumption == Resumption::Rethrow);
    let exception = exception.map(Held::Object).or_else(|| rethrown?.slots.pop());
    t.exception.set(exception.as_ref().and_then(|exception| contents.object(t, exception)));
    *handover = contents.build_frames(t, fp, exception.is_some(), &mut t.deoptimized_frames.borrow_mut());
}

impl Contents {
    /// `completed` is the site's kind, if what the frame was doing there is done.
    pub fn read(t: &Thread, frame: OptimizedFrame, completed: Option<SiteKind>) -> Contents {
        let metadata = &frame.code.metadata;
        let fetch = |address: Addr, width| {
            // SAFETY: the metadata names places in the frame, saved registers and root cells, and says what they hold.
            unsafe {
                match width {
                    Width::Narrow => Held::Bits(address.read::<u32>().into()),
                    Width::Wide => Held::Bits(address.read()),
                    Width::Reference => {
                        Ref::load(t, Slot::at(address.get())).map_or(Held::Bits(0), |it| Held::Object(it.root(t)))
                    }
                }
            }
        };
        let hold = |source: &Source| match *source {
            Source::Constant(bits) => Held::Bits(bits),
            Source::Virtual(name) => Held::Virtual(name),
            stored => frame.locate(stored).map_or(Held::Bits(0), |(address, width)| fetch(address, width)),
        };
        let mut contents = Contents { activations: Vec::new(), objects: Vec::new(), allocated: FxHashMap::default() };
        for (id, record) in frame.inlined() {
            let (values, (method, bci)) = (metadata.values(id), record.location());
            let (slots, locks) = (values.slots.iter().map(hold).collect(), values.locks.iter().map(hold).collect());
            let mut activation = Activation { data: MethodData::of(method), bci, slots, locks };
            if id == frame.site.frame {
                let with_values =
                    |object: ObjectRecord| (object.fields.iter().map(|field| hold(&field.2)).collect(), object);
                contents
                    .objects
                    .extend(values.objects.into_iter().map(with_values).map(|(held, object)| (object, held)));
                let result = if let Some(SiteKind::Call { result, .. }) = completed { result } else { None };
                if completed.is_some() {
                    activation
                        .complete(record, result.map(|width| (fetch(frame.address_of(RESULT_REGISTER), width), width)));
                }
            }
            contents.activations.push(activation);
        }
        contents.activations.reverse();
        contents
    }

    /// A null among the locks follows one that the code did not take, since it held that already.
    fn take_nested_locks(&self, t: &mut Thread) {
        for pair in self.activations.iter().flat_map(|activation| activation.locks.windows(2)) {
            if let [Held::Object(object), Held::Bits(_)] = pair {
                monitors::enter(t, object);
            }
        }
    }

    pub fn allocate_objects(&mut self, t: &mut Thread) -> Throws<()> {
        let mut fresh = Vec::new();
        for (object, values) in &self.objects {
            if self.allocated.contains_key(&object.name) {
                continue;
            }
            // SAFETY: installed code names only classes that stay loaded while it has frames.
            let class = unsafe { Low::<Class>::expect_target(object.class) };
            let handle = match (shared_box(t, object, values), object.length) {
                (Some(shared), _) => shared,
                (None, length) => {
                    fresh.push((object, values));
                    match length {
                        Some(length) => t.new_array(class, length as i32)?,
                        None => t.new_instance(class)?,
                    }
                }
            };
            self.allocated.insert(object.name, handle);
        }
        for (object, values) in fresh {
            let target = self.allocated[&object.name].get(t).raw();
            for (&(offset, width, _), value) in object.fields.iter().zip(values) {
                // SAFETY: the object's class has a field of this width there.
                unsafe {
                    match width {
                        FieldWidth::Reference => {
                            t.mutator.store(target.slot(offset as usize), self.object(t, value).map(Ref::raw))
                        }
                        FieldWidth::Primitive(shift) => {
                            let bytes = self.bits(t, value).to_le_bytes();
                            std::ptr::copy_nonoverlapping(bytes.as_ptr(), target.field(offset as usize), 1 << shift);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn lock_objects(&self, t: &mut Thread) {
        for lock in self.activations.iter().flat_map(|activation| &activation.locks) {
            if let Held::Virtual(name) = lock {
                monitors::enter(t, &self.allocated[name]);
            }
        }
    }

    fn object<'t>(&self, t: &'t Thread, value: &Held) -> Option<Ref<'t>> {
        match value {
            Held::Bits(_) => None,
            Held::Object(handle) => Some(handle.get(t)),
            Held::Virtual(name) => self.allocated.get(name).map(|handle| handle.get(t)),
        }
    }

    fn bits(&self, t: &Thread, value: &Held) -> u64 {
        if let Held::Bits(bits) = value { *bits } else { Ref::bits(self.object(t, value)).into() }
    }

    /// Lays the frames out in `image`, which will end just below `top`, the frame pointer of the outermost.
    fn build_frames(&self, t: &Thread, top: Addr, throws: bool, image: &mut Vec<u64>) -> Handover {
        // Below each frame lie a return address and a frame pointer. The innermost has a use for the first at most.
        let extent = |activation: &Activation| activation.data.frame_size() as usize + 2 * WORD;
        image.clear();
        image.resize(self.activations.iter().map(extent).sum::<usize>() / WORD, 0);
        let (buffer, size) = (Addr::new(image.as_mut_ptr() as usize), size_of_val(&image[..]));
        let on_stack = |offset: usize| top.offset(offset as isize - size as isize);
        let (mut fp, mut innermost_fp) = (size, size);
        for (index, activation) in self.activations.iter().enumerate() {
            let Activation { data, bci, .. } = *activation;
            let view = BytecodeFrame {
                fp: buffer.offset(fp as isize),
                data,
                bci,
                depth: activation.slots.len() - data.max_locals(),
            };
            let callee = self.activations.get(index + 1).map(|callee| callee.data.method().result_type.slots());
            let next_fp = fp - extent(activation);
            // SAFETY: the buffer has room for the frame and the two words below it.
            unsafe {
                view.write_header();
                for (number, value) in activation.slots.iter().enumerate() {
                    view.slot(number).write(self.bits(t, value));
                }
                if let (Some(slot), Some(lock)) = (view.lock(), activation.locks.first()) {
                    slot.set(self.object(t, lock).map(Ref::raw));
                }
                let return_address = stubs().after_call[callee.map_or(0, usize::from)] as usize;
                buffer.offset(next_fp as isize).write([on_stack(fp).get(), return_address]);
            }
            (innermost_fp, fp) = (fp, next_fp);
        }
        let (skipped, pc) = if throws { (1, stubs().throw_pending) } else { (2, stubs().resume) };
        let used = &image[skipped..];
        Handover {
            image: used.as_ptr(),
            words: used.len(),
            sp: on_stack(skipped * WORD),
            fp: on_stack(innermost_fp),
            pc: pc as usize,
        }
    }

    /// Without its objects no method of the frame can go on, not even in a handler: the error goes to the caller.
    fn abandon(&self, t: &Thread, fp: Addr) -> Handover {
        for lock in self.activations.iter().flat_map(|activation| &activation.locks).rev() {
            if let Held::Object(object) = lock {
                monitors::try_exit(t, object.get(t));
            }
        }
        // SAFETY: a frame starts with its caller's frame pointer.
        let caller = unsafe { fp.read() };
        let sp = fp.offset(layout::RETURN_ADDRESS as isize);
        Handover { image: std::ptr::null(), words: 0, sp, fp: caller, pc: stubs().throw_pending as usize }
    }
}

impl Activation {
    /// Finishes an instruction that was in progress: pushes its result and moves on to the next.
    fn complete(&mut self, record: FrameRecord, result: Option<(Held, Width)>) {
        if record.resumption != Resumption::AfterCall {
            return;
        }
        if let Some((value, width)) = result {
            self.slots.push(value);
            self.slots.extend((width == Width::Wide).then_some(Held::Bits(0)));
        }
        self.bci = self.data.code().instruction_at(self.bci).next();
    }
}

/// The library's own box for the value of `object`, if `valueOf` would return one.
fn shared_box(t: &Thread, object: &ObjectRecord, values: &[Held]) -> Option<Handle> {
    let ((cell, low), Held::Bits(bits)) = (object.cache?, values.first()?) else { return None };
    let value = if object.fields[0].1 == FieldWidth::Primitive(3) { *bits as i64 } else { i64::from(*bits as i32) };
    // SAFETY: the code keeps its root cells alive.
    let boxes = Ref::load(t, unsafe { Slot::at(cell as usize) })?;
    let index = usize::try_from(value.checked_sub(low.into())?).ok().filter(|&index| index < boxes.length())?;
    boxes.element(index).map(|shared| shared.root(t))
}
