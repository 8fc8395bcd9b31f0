//! What execution keeps for each method: where calls go, and the data that is made on the first of them.

use std::alloc::Layout;
use std::mem::offset_of;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicU32, AtomicU64};

use cortado_classfile::{Bci, Code, FrameMaps, Opcode};
use cortado_platform::Bytes;

use super::{Blob, Profile, Quick, Site, TrapLog, stream, stubs};
use crate::frames::layout;
use crate::metadata::{AtomicLow, Low};
use crate::{Method, MethodRef};

/// The part of a [`Method`] that generated code reads.
#[repr(C)]
pub struct MethodCode {
    entry: AtomicU64,
    data: AtomicLow<MethodData>,
    successor: AtomicLow<Method>,
}

impl MethodCode {
    /// From the start of the `Method`.
    pub const ENTRY_OFFSET: i32 = (offset_of!(Method, code) + offset_of!(MethodCode, entry)) as i32;
    pub const DATA_OFFSET: i32 = (offset_of!(Method, code) + offset_of!(MethodCode, data)) as i32;
    pub const SUCCESSOR_OFFSET: i32 = (offset_of!(Method, code) + offset_of!(MethodCode, successor)) as i32;

    /// Where calls go.
    pub fn entry(&self) -> u32 {
        self.entry.load(Acquire) as u32
    }

    /// Sends calls to `entry`, unless they no longer go to `expected`.
    pub fn replace_entry(&self, expected: u32, entry: u32) -> bool {
        self.entry.compare_exchange(expected.into(), entry.into(), AcqRel, Acquire).is_ok()
    }

    pub fn set_entry(&self, entry: u32) {
        self.entry.store(entry.into(), Release);
    }

    /// The newest body, if an agent has replaced this one.
    #[inline]
    pub fn successor(&self) -> Option<MethodRef> {
        self.successor.get()
    }

    pub(crate) fn set_successor(&self, successor: MethodRef) {
        self.successor.set(Some(successor));
    }

    /// `None` until the method has run or been inlined, and for methods without bytecode.
    #[inline]
    pub fn data(&self) -> Option<&'static MethodData> {
        self.data.get()
    }
}

impl Default for MethodCode {
    fn default() -> MethodCode {
        MethodCode {
            entry: AtomicU64::new(stubs().first_call.into()),
            data: AtomicLow::empty(),
            successor: AtomicLow::empty(),
        }
    }
}

/// Counts events. Generated code decrements `left` without a lock, and calls the runtime when it turns negative.
#[derive(Default)]
#[repr(C)]
pub struct Counter {
    left: AtomicI32,
    /// The events so far, plus `left`.
    granted: AtomicU32,
}

impl Counter {
    pub fn count(&self) -> u32 {
        self.granted.load(Relaxed).saturating_add_signed(self.left.load(Relaxed).saturating_neg())
    }

    pub(super) fn has_expired(&self) -> bool {
        self.left.load(Relaxed) < 0
    }

    /// Lets `events` more pass before the runtime hears of one.
    pub fn grant(&self, events: u32) {
        let events = if crate::threads::stress::period().is_some() { 0 } else { events };
        self.granted.store(self.count().saturating_add(events), Relaxed);
        self.left.store(events as i32, Relaxed);
    }
}

/// The running state of one body of a method. Frames refer to this and not to the method, so they can finish a body
/// that has been replaced.
///
/// ```text
/// | MethodData | sites | stream |
/// ```
#[repr(C, align(8))]
pub struct MethodData {
    method: Low<Method>,
    stream: u32,
    /// From the frame pointer to the last local.
    locals_size: u32,
    /// From the frame pointer to the stack pointer of baseline code.
    frame_size: u32,
    pub calls: Counter,
    /// Arrivals at the head of a loop.
    pub loop_turns: Counter,
    pub(super) profile: AtomicLow<Profile>,
    pub traps: TrapLog,
    pub optimization: crate::speculation::History,
    /// What a synchronized method runs once it has left its lock.
    return_opcode: u8,
    /// Of the bytecode.
    length: u16,
    baseline: AtomicPtr<Blob>,
    maps: AtomicPtr<FrameMaps>,
}

impl MethodData {
    pub const METHOD_OFFSET: i32 = offset_of!(MethodData, method) as i32;
    pub const STREAM_OFFSET: i32 = offset_of!(MethodData, stream) as i32;
    pub const LOCALS_SIZE_OFFSET: i32 = offset_of!(MethodData, locals_size) as i32;
    pub const FRAME_SIZE_OFFSET: i32 = offset_of!(MethodData, frame_size) as i32;
    pub const CALLS_OFFSET: i32 = offset_of!(MethodData, calls.left) as i32;
    pub const LOOP_TURNS_OFFSET: i32 = offset_of!(MethodData, loop_turns.left) as i32;
    pub const RETURN_OPCODE_OFFSET: i32 = offset_of!(MethodData, return_opcode) as i32;
    pub const SITES_OFFSET: i32 = size_of::<MethodData>() as i32;

    /// The data of a method that has bytecode. Making it runs no Java code and reaches no safepoint.
    pub fn of(method: MethodRef) -> &'static MethodData {
        method.code.data().unwrap_or_else(|| method.code.data.set_once(Self::create(method)))
    }

    fn create(method: MethodRef) -> &'static MethodData {
        let code = method.bytecode().expect("a method with bytecode");
        let return_opcode = stream::return_opcode(method.result_type);
        let returns = match () {
            _ if method.flags.is_synchronized() => Quick::UnlockAndReturn.byte(),
            _ if method.is_root_constructor() => Quick::RegisterAndReturn.byte(),
            _ => return_opcode,
        };
        let (bytes, sites) = stream::translate(code, returns);
        let stream_offset = size_of::<MethodData>() + sites * size_of::<Site>();
        let block = Layout::from_size_align(stream_offset + bytes.len(), align_of::<MethodData>());
        let start = method.holder().domain.arena.allocate_bytes(block.expect("a method is small"));
        let stream = start + Bytes::new(stream_offset);
        let data = MethodData {
            method: Low::new(method),
            stream: stream.get() as u32,
            locals_size: layout::size_with(code.max_locals().into()),
            frame_size: layout::baseline_size(code),
            calls: Counter::default(),
            loop_turns: Counter::default(),
            profile: AtomicLow::empty(),
            traps: TrapLog::default(),
            optimization: Default::default(),
            return_opcode,
            length: code.bytes().len() as u16,
            baseline: AtomicPtr::default(),
            maps: AtomicPtr::default(),
        };
        super::tiering::start_counting(&data);
        // SAFETY: the block is fresh and has room for both, and its zeroes are valid sites.
        unsafe {
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), stream.as_ptr(), bytes.len());
            start.write(data);
            &*start.as_ptr()
        }
    }

    #[inline]
    pub fn method(&self) -> MethodRef {
        self.method.get()
    }

    #[inline]
    pub fn code(&self) -> Code<'static> {
        self.method().bytecode().expect("only a method with bytecode has data")
    }

    pub fn address(&self) -> u32 {
        std::ptr::from_ref(self) as usize as u32
    }

    #[inline]
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    #[inline]
    pub fn max_locals(&self) -> usize {
        layout::slots_within(self.locals_size)
    }

    /// The address of the instruction at `bci` in the stream.
    #[inline]
    pub fn stream_at(&self, bci: Bci) -> u32 {
        self.stream + bci.0
    }

    /// The inverse of [`MethodData::stream_at`].
    #[inline]
    pub fn bci_of(&self, address: u32) -> Bci {
        Bci(address - self.stream)
    }

    pub(super) fn stream_byte(&self, bci: Bci) -> &'static AtomicU8 {
        assert!(bci.index() < self.length.into());
        // SAFETY: the stream is as long as the bytecode.
        unsafe { AtomicU8::from_ptr(self.stream_at(bci) as usize as *mut u8) }
    }

    /// What the instruction at `bci` has been linked to. `None` also if it has never run.
    pub fn quick(&self, bci: Bci) -> Option<Quick> {
        Quick::from_byte(self.stream_byte(bci).load(Acquire))
    }

    pub(super) fn quicken(&self, bci: Bci, quick: Quick) {
        self.stream_byte(bci).store(quick.byte(), Release);
    }

    /// The site of the instruction at `bci`, which has one.
    pub fn site(&self, bci: Bci) -> &Site {
        crate::warm::witness::site(self, bci);
        let operand = |index| usize::from(self.stream_byte(bci.offset(index)).load(Relaxed));
        let opcode = self.stream_byte(bci).load(Relaxed);
        let is_near = opcode == Opcode::Ldc as u8 || matches!(Quick::from_byte(opcode), Some(Quick::NearConstant(_)));
        let number = if is_near { operand(1) } else { operand(1) | operand(2) << 8 };
        let address = self.address() as usize + size_of::<MethodData>() + number * size_of::<Site>();
        assert!(address < self.stream as usize);
        // SAFETY: the sites lie between this structure and the stream.
        unsafe { &*(address as *const Site) }
    }

    /// What baseline code has seen. `None` until the method is compiled.
    pub fn profile(&self) -> Option<&'static Profile> {
        self.profile.get()
    }

    pub fn baseline(&self) -> Option<&'static Blob> {
        // SAFETY: a blob is freed only after it has been taken from here.
        unsafe { self.baseline.load(Acquire).as_ref() }
    }

    pub(super) fn replace_baseline(&self, blob: Option<&'static Blob>) -> Option<&'static Blob> {
        let blob = blob.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: as above.
        unsafe { self.baseline.swap(blob.cast_mut(), AcqRel).as_ref() }
    }

    /// The reference maps, which are computed when a collection first meets a frame of the method.
    pub fn maps(&self) -> &'static FrameMaps {
        // SAFETY: the domain owns the maps, and outlives this data.
        unsafe { self.maps.load(Acquire).as_ref() }.unwrap_or_else(|| {
            let maps = self.method().holder().domain.own(FrameMaps::of(self.method().info()));
            self.maps.store(std::ptr::from_ref(maps).cast_mut(), Release);
            maps
        })
    }
}
