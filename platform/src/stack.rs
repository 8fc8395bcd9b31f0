//! The bounds of the calling thread's stack, and guard pages below it.

use std::fmt;
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use procfs::process::Process;
use rustix::mm::{self, MprotectFlags};
use rustix::process::{Resource, getrlimit};

use crate::thread::OsThreadId;
use crate::{Addr, Bytes};

/// The size of the guard below each stack that this crate makes.
pub const GUARD_SIZE: Bytes = Bytes::kib(16);

/// What an unlimited first stack is taken to hold, so that runaway recursion ends before memory does.
const UNLIMITED_SIZE: Bytes = Bytes::mib(64);

/// The kernel does not let the first stack grow closer than this to the mapping below it.
const KERNEL_GAP: Bytes = Bytes::mib(1);

/// The usable part of a stack, which grows down from `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackBounds {
    /// The lowest usable address.
    pub low: Addr,
    /// The address after the highest.
    pub high: Addr,
    /// The room below `low` in which any access faults.
    pub guard: Bytes,
    /// How these became known.
    pub source: StackSource,
}

/// Where the bounds of a stack came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackSource {
    /// The thread's attributes.
    #[default]
    Pthreads,
    /// The list of mappings.
    Maps,
    /// For the first thread: its top from the list of mappings, its size from `ulimit -s`.
    MapsAndLimit,
    /// The same without `/proc`: its top from the auxiliary vector.
    AuxiliaryVectorAndLimit,
}

impl fmt::Display for StackSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            StackSource::Pthreads => "pthread_getattr_np",
            StackSource::Maps => "/proc/self/maps",
            StackSource::MapsAndLimit => "/proc/self/maps and RLIMIT_STACK",
            StackSource::AuxiliaryVectorAndLimit => "the auxiliary vector and RLIMIT_STACK",
        })
    }
}

impl StackBounds {
    /// The calling thread's stack.
    pub fn current() -> io::Result<StackBounds> {
        if OsThreadId::current().is_first() { Ok(StackBounds::of_first_thread()) } else { StackBounds::from_pthreads() }
    }

    /// The stack of the thread that the process began with.
    pub fn of_first_thread() -> StackBounds {
        let limit = getrlimit(Resource::Stack).current.map_or(UNLIMITED_SIZE, |limit| Bytes::new(limit as usize));
        StackBounds::from_maps(program_path(), limit).unwrap_or_else(|| StackBounds::from_auxiliary_vector(limit))
    }

    /// The size of the usable part.
    pub fn size(&self) -> Bytes {
        self.high - self.low
    }

    /// Whether `address` lies in the usable part.
    pub fn contains(&self, address: Addr) -> bool {
        (self.low..self.high).contains(&address)
    }

    /// Whether a fault at `address` means that this stack has overflowed.
    pub fn is_overflow(&self, address: Addr) -> bool {
        // A large frame can step over the guard itself.
        (self.low.saturating_sub(KERNEL_GAP)..self.low).contains(&address)
    }

    /// Reading the maps for each thread would be quadratic, so all threads but the first ask pthreads.
    fn from_pthreads() -> io::Result<StackBounds> {
        let (mut attributes, mut low, mut size, mut guard) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0, 0);
        // SAFETY: the attributes are read only once `pthread_getattr_np` has initialized them.
        unsafe {
            let error = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
            if error != 0 {
                return Err(io::Error::from_raw_os_error(error));
            }
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        let (low, guard) = (Addr::of(low), Bytes::new(guard).align_up(Bytes::PAGE));
        Ok(StackBounds { low, high: low + Bytes::new(size), guard, source: StackSource::Pthreads })
    }

    /// The first stack grows on demand, until it reaches its limit or nears another mapping.
    fn from_maps(inside: Addr, limit: Bytes) -> Option<StackBounds> {
        let here = inside.get() as u64;
        let maps = Process::myself().ok()?.maps().ok()?.0;
        let index = maps.iter().position(|map| (map.address.0..map.address.1).contains(&here))?;
        let end_of = |index: usize| Addr::new(maps[index].address.1 as usize);
        let floor = index.checked_sub(1).map_or(Addr::NULL, end_of) + KERNEL_GAP;
        let mapped_low = Addr::new(maps[index].address.0 as usize);
        Some(StackBounds::growing(end_of(index), limit, floor.min(mapped_low)))
    }

    fn from_auxiliary_vector(limit: Bytes) -> StackBounds {
        let high = (program_path() + Bytes::new(libc::PATH_MAX as usize)).align_up(Bytes::PAGE);
        StackBounds { source: StackSource::AuxiliaryVectorAndLimit, ..StackBounds::growing(high, limit, Addr::NULL) }
    }

    /// The kernel refuses to grow the stack any further, which serves as a guard.
    fn growing(high: Addr, limit: Bytes, floor: Addr) -> StackBounds {
        let low = high.saturating_sub(limit).max(floor).align_up(Bytes::PAGE);
        StackBounds { low, high, guard: low - low.saturating_sub(KERNEL_GAP), source: StackSource::MapsAndLimit }
    }
}

/// The kernel puts the program's path at the very top of the first stack.
fn program_path() -> Addr {
    // SAFETY: `getauxval` only reads.
    Addr::new(unsafe { libc::getauxval(libc::AT_EXECFN) } as usize)
}

/// The calling function's stack pointer.
#[inline(always)]
pub fn pointer() -> Addr {
    let pointer: usize;
    // SAFETY: this only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    Addr::new(pointer)
}

/// Inaccessible pages at the end of the calling thread's stack, for a thread that was made without any.
/// Dropping this leaves the stack as it was.
#[derive(Debug)]
pub struct GuardPages {
    start: Addr,
    this_thread_only: PhantomData<*const ()>,
}

impl GuardPages {
    /// Protects the end of the calling thread's stack, and returns what is left of the stack.
    pub fn install() -> io::Result<(GuardPages, StackBounds)> {
        let stack = StackBounds::current()?;
        let start = stack.low.align_up(Bytes::PAGE);
        let low = start + GUARD_SIZE;
        if pointer() < low + GUARD_SIZE {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // SAFETY: the pages are part of this thread's stack, well below anything in use.
        unsafe { mm::mprotect(start.as_ptr(), GUARD_SIZE.get(), MprotectFlags::empty()) }?;
        Ok((GuardPages { start, this_thread_only: PhantomData }, StackBounds { low, guard: GUARD_SIZE, ..stack }))
    }
}

impl Drop for GuardPages {
    fn drop(&mut self) {
        // SAFETY: the stack is still mapped, as this is its thread. Merging mappings cannot run out of anything.
        let _ =
            unsafe { mm::mprotect(self.start.as_ptr(), GUARD_SIZE.get(), MprotectFlags::READ | MprotectFlags::WRITE) };
    }
}

#[cfg(test)]
mod tests {
    use procfs::process::MMapPath;

    use super::*;

    #[test]
    fn first_stack_is_found_without_proc() {
        let maps = Process::myself().unwrap().maps().unwrap();
        let top = Addr::new(maps.iter().find(|map| map.pathname == MMapPath::Stack).unwrap().address.1 as usize);
        let stack = StackBounds::from_auxiliary_vector(Bytes::mib(8));
        assert!(top <= stack.high && stack.high - top <= Bytes::PAGE);
        assert_eq!(stack.size(), Bytes::mib(8));
    }

    #[test]
    fn huge_limit_stops_at_the_mapping_below() {
        let stack = StackBounds::growing(Addr::new(0x80_0000), Bytes::gib(1), Addr::new(0x20_0000));
        assert_eq!(stack.low, Addr::new(0x20_0000));
    }

    #[test]
    fn pthreads_and_the_maps_agree() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let measure =
            move || sender.send((StackBounds::current(), StackBounds::from_maps(pointer(), Bytes::gib(1)))).unwrap();
        crate::thread::spawn(Bytes::kib(512), measure).unwrap();
        let (stack, mapped) = receiver.recv().unwrap();
        let (stack, mapped) = (stack.unwrap(), mapped.unwrap());
        assert!(stack.guard == GUARD_SIZE && stack.size() >= Bytes::kib(512));
        assert_eq!(stack.low, mapped.low);
        assert!(stack.high <= mapped.high);
    }
}
