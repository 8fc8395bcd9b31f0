//! Recording stack traces cheaply, and turning them into `StackTraceElement`s on demand.
//!
//! `Throwable.backtrace` is an `int[]` with the method's address and the bci of each frame. If some of the methods
//! can be unloaded, it is an `Object[]` of that array and of the mirrors that keep them loaded.

use cortado_classfile::{Bci, explain_null_pointer};
use smallvec::SmallVec;

use super::Location;
use super::element::ElementFiller;
use crate::frames::{JavaFrame, java_frames};
use crate::jdk::lang::{self, Throwable};
use crate::jdk::stack::StackTraceElement;
use crate::metadata::{Domain, Low};
use crate::{Handle, MethodRef, Ref, Thread, Throws, options};

/// Set in the first bci if a hidden frame was above it, so that it is not where the exception arose.
const BELOW_HIDDEN_FRAME: i32 = i32::MIN;

/// The shown frames of a stack, innermost first.
#[derive(Default)]
pub struct Trace {
    locations: SmallVec<[Location; 32]>,
    mirrors: Mirrors,
}

impl Trace {
    /// `t` is the calling thread; the frames may be another's.
    #[inline]
    pub fn capture(t: &Thread, frames: impl Iterator<Item = impl Into<Location>>) -> Trace {
        let mut trace = Trace::default();
        for location in frames.map(Into::into).filter(|location| location.is_shown()) {
            trace.mirrors.keep_loaded(t, location.method);
            trace.locations.push(location);
        }
        trace
    }

    pub fn locations(&self) -> &[Location] {
        &self.locations
    }

    /// A `StackTraceElement[]`.
    pub fn elements(&self, t: &mut Thread) -> Throws<Handle> {
        let class = StackTraceElement::CLASS.initialized(t)?;
        let mut filler = ElementFiller::default();
        t.build_array(class, &self.locations, |t, &location| {
            let element = t.new_instance(class)?;
            filler.fill(t, &element, location).map(|()| Some(element))
        })
    }
}

/// The mirrors that keep the methods of a trace loaded.
#[derive(Default)]
struct Mirrors {
    handles: SmallVec<[Handle; 2]>,
    last: Option<&'static Domain>,
}

impl Mirrors {
    #[inline]
    fn keep_loaded(&mut self, t: &Thread, method: MethodRef) {
        let (holder, domain) = (method.holder(), method.holder().domain);
        if !domain.is_permanent() && self.last.replace(domain) != Some(domain) {
            self.handles.push(holder.mirror_handle(t));
        }
    }
}

fn new_backtrace(t: &mut Thread, pairs: &[[i32; 2]], mirrors: Mirrors) -> Throws<Handle> {
    let words = t.new_primitive_array(pairs.as_flattened())?;
    if mirrors.handles.is_empty() {
        return Ok(words);
    }
    let parts: Vec<_> = std::iter::once(words).chain(mirrors.handles).collect();
    t.new_array_of(lang::JavaObject::CLASS.get(), parts)
}

/// The frames in a backtrace, each with whether a hidden frame was above it.
fn recorded(backtrace: Ref<'_>) -> impl Iterator<Item = (Location, bool)> {
    let is_plain = backtrace.class().element().is_primitive();
    let words = if is_plain { backtrace } else { backtrace.element(0).expect("the frames come first") };
    words.elements::<i32>().as_chunks().0.iter().map(|&[method, bci]| {
        // SAFETY: only `new_backtrace` makes backtraces, which keep their methods loaded. Java code cannot reach one.
        let method = unsafe { Low::<crate::Method>::expect_target(method as u32) };
        (Location { method, bci: Bci((bci & !BELOW_HIDDEN_FRAME) as u32) }, bci & BELOW_HIDDEN_FRAME != 0)
    })
}

/// Records the stack, without the frames that are making `throwable`. If memory is short it records nothing.
pub fn fill_in_stack_trace(t: &mut Thread, throwable: &Handle) {
    let options = options::get();
    if !options.stack_trace_in_throwable {
        return;
    }
    let class = throwable.get(t).class();
    let limit = options.most_trace_frames();
    let (mut pairs, mut mirrors) = (SmallVec::<[[i32; 2]; 128]>::new(), Mirrors::default());
    let (mut makers, mut mark): (&[&[u8]], _) = (&[b"fillInStackTrace", b"<init>"], 0);
    // One plain loop, so that each frame stays in registers.
    for JavaFrame { method, bci, .. } in java_frames(t) {
        while makers.first().is_some_and(|&name| method.name() != name || !class.is_subtype_of(method.holder())) {
            makers = &makers[1..];
        }
        if !makers.is_empty() {
            continue;
        }
        if method.is_hidden() && !options.show_hidden_frames {
            mark = if pairs.is_empty() { BELOW_HIDDEN_FRAME } else { 0 };
            continue;
        }
        mirrors.keep_loaded(t, method);
        pairs.push([method.address() as i32, bci.0 as i32 | std::mem::take(&mut mark)]);
        if pairs.len() == limit {
            break;
        }
    }
    let depth = pairs.len() as i32;
    let backtrace = new_backtrace(t, &pairs, mirrors).map_err(|_| t.take_exception()).ok();
    throwable.get(t).write(&Throwable::depth, if backtrace.is_some() { depth } else { 0 });
    throwable.store(t, &Throwable::backtrace, backtrace.as_ref());
}

/// Fills the new `StackTraceElement`s in `elements`.
pub fn fill_stack_trace_elements(t: &mut Thread, elements: &Handle, backtrace: &Handle) -> Throws<()> {
    let locations: Vec<_> = recorded(backtrace.get(t)).take(elements.get(t).length()).collect();
    let mut filler = ElementFiller::default();
    locations.into_iter().enumerate().try_for_each(|(position, (location, _))| {
        let element = elements.get(t).element(position).map(|element| element.root(t));
        element.map_or(Ok(()), |element| filler.fill(t, &element, location))
    })
}

/// Says what was null, for a `NullPointerException` that the VM has thrown.
pub fn null_pointer_message(exception: Ref<'_>) -> Option<String> {
    let (top, below_hidden_frame) = recorded(exception.read_ref(&Throwable::backtrace)?).next()?;
    let is_wanted = options::get().helpful_null_pointers && !below_hidden_frame;
    is_wanted.then(|| explain_null_pointer(top.method.info(), top.bci))?
}
