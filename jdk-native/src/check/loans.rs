//! The memory of arrays and strings while native code has it.
//!
//! It is lent as a copy between two guards, which a release inspects. A released copy is filled with a pattern and
//! kept for a while, so that a later write shows, and so that its address is not taken for a new loan's.

use std::collections::VecDeque;

use cortado_runtime::native::JObject;
use cortado_runtime::options::{self, JniBuffers};
use cortado_runtime::{Ref, Thread, gc};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::call::Call;
use super::fault::{Checked, Fault, Kind};
use super::site::Site;
use super::state::State;
use crate::abi::{CArray, Plain};
use crate::jni::row::Loan as LoanKind;
use crate::jni::{ABORT, COMMIT, arrays};

const GUARD_SIZE: usize = 32;
const GUARD: u8 = 0xab;
const RELEASED: u8 = 0xdf;
/// Libraries use critical sections to work on a small part of a large array, so copying each would be quadratic.
const LARGEST_CRITICAL_COPY: usize = 64 << 10;
const QUARANTINE_LOANS: usize = 32;
const QUARANTINE_BYTES: usize = 4 << 20;

pub struct Loan {
    kind: LoanKind,
    pub site: Site,
    address: usize,
    /// A global reference.
    object: JObject,
    /// With its guards. Absent if the object itself is lent, pinned.
    copy: Option<Box<[u8]>>,
    /// Nested critical sections on one array share a loan, so that each sees the other's writes.
    holders: u32,
    /// Whether the native call that took it has ended.
    is_overdue: bool,
}

/// The loans outside critical sections, which any thread may give back. Only pinned ones share an address.
static LOANS: Mutex<FxHashMap<usize, SmallVec<[Loan; 1]>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl LoanKind {
    fn is_critical(self) -> bool {
        matches!(self, LoanKind::CriticalElements | LoanKind::CriticalChars)
    }

    fn is_array(self) -> bool {
        matches!(self, LoanKind::Elements | LoanKind::CriticalElements)
    }

    /// Shows `view` what native code is to see of `object`, and how many zero bytes follow that.
    fn with_contents<R>(self, object: Ref<'_>, view: impl FnOnce(&[u8], usize) -> R) -> R {
        match self {
            // SAFETY: the array cannot move while it is viewed.
            LoanKind::Elements | LoanKind::CriticalElements => view(unsafe { &*arrays::storage(object) }, 0),
            LoanKind::Utf => view(&object.chars().to_mutf8(), 1),
            _ => view(bytemuck::cast_slice(&object.chars().to_utf16()), size_of::<u16>()),
        }
    }

    fn pins(self, object: Ref<'_>) -> bool {
        self.is_array()
            && match options::get().jni_buffers {
                Some(choice) => choice == JniBuffers::Pin,
                None => self.is_critical() && arrays::storage(object).len() > LARGEST_CRITICAL_COPY,
            }
    }
}

fn is_all(bytes: &[u8], pattern: u8) -> bool {
    bytes.iter().fold(0, |differences, byte| differences | (byte ^ pattern)) == 0
}

impl Loan {
    fn new(t: &Thread, kind: LoanKind, object: Ref<'_>, site: Site) -> Loan {
        let mut copy = (!kind.pins(object)).then(|| {
            kind.with_contents(object, |contents, zeros| {
                let mut copy = Vec::with_capacity(contents.len() + zeros + 2 * GUARD_SIZE);
                copy.extend_from_slice(&[GUARD; GUARD_SIZE]);
                copy.extend_from_slice(contents);
                copy.resize(copy.len() + zeros, 0);
                copy.extend_from_slice(&[GUARD; GUARD_SIZE]);
                copy.into_boxed_slice()
            })
        });
        let address = match &mut copy {
            Some(copy) => copy.as_mut_ptr() as usize + GUARD_SIZE,
            None => {
                gc::pin(object);
                arrays::storage(object).addr()
            }
        };
        Loan { kind, site, address, object: t.jni.globals.add(Some(object.raw())), copy, holders: 1, is_overdue: false }
    }

    fn object<'t>(&self, t: &'t Thread) -> Ref<'t> {
        // SAFETY: the loan owns the reference.
        unsafe { self.object.resolve(t) }.expect("a global reference keeps its object")
    }

    /// Checks the copy, and writes it back if it is of an array and `mode` says so.
    fn settle(&self, object: Ref<'_>, mode: i32) -> Checked<()> {
        let Some(copy) = &self.copy else { return Ok(()) };
        let (before, rest) = copy.split_at(GUARD_SIZE);
        let (contents, after) = rest.split_at(rest.len() - GUARD_SIZE);
        if self.kind.is_array() && mode != ABORT {
            // SAFETY: the copy was made of this array.
            unsafe { arrays::storage(object).cast::<u8>().copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        }
        let is_unchanged = |original: &[u8], _| contents.strip_prefix(original).is_some_and(|zeros| is_all(zeros, 0));
        let fault = if !is_all(after, GUARD) {
            let distance = after.iter().rposition(|&byte| byte != GUARD).unwrap_or(0) + 1;
            Kind::Overrun.fault(format_args!(
                "out of bounds: up to {distance} bytes past the end of {} were written",
                contents.len()
            ))
        } else if !is_all(before, GUARD) {
            Kind::Overrun.fault("out of bounds: memory before the start of the buffer was written")
        } else if !self.kind.is_array() && !self.kind.with_contents(object, is_unchanged) {
            Kind::ModifiedString.fault("the characters were modified, but a string is immutable: work on a copy")
        } else {
            return Ok(());
        };
        Err(fault.after("lent", self.site))
    }

    fn end(self, t: &Thread, state: &mut State, site: Site) {
        match self.copy {
            None => gc::unpin(self.object(t)),
            Some(copy) => {
                let evicted = state.quarantine.admit(Released { copy, lent: self.site, released: site });
                state.note(evicted);
            }
        }
        // SAFETY: the loan owns the reference.
        unsafe { t.jni.globals.delete(self.object) };
    }
}

impl Call<'_> {
    pub fn lend(&mut self, kind: LoanKind) -> u64 {
        let (t, object) = (self.t, self.object(0));
        let nested = self.state.criticals.iter_mut().find(|open| open.kind == kind && open.object(t) == object);
        let (address, is_copy) = if let Some(open) = nested {
            open.holders += 1;
            (open.address, open.copy.is_some())
        } else {
            let loan = Loan::new(t, kind, object, self.site);
            let answer = (loan.address, loan.copy.is_some());
            if kind.is_critical() {
                self.state.criticals.push(loan);
            } else {
                self.state.fresh_loans.push(loan.address);
                LOANS.lock().entry(loan.address).or_default().push(loan);
            }
            answer
        };
        // SAFETY: that it is null or points to a jboolean is taken on trust.
        unsafe { CArray::from_word(self.words[1]) }
            .into_iter()
            .for_each(|answer| arrays::tell_if_copied(answer, is_copy));
        address as u64
    }

    pub fn take_back(&mut self, kind: LoanKind) -> Checked<()> {
        let address = self.words[1] as usize;
        // As with `free`, clean-up code may give back the null of a call that failed.
        if address == 0 && !kind.is_array() {
            return Ok(());
        }
        let mode = if kind.is_array() { self.words[2] as i32 } else { 0 };
        if let Some(index) = self.state.criticals.iter().rposition(|loan| loan.address == address) {
            let settled = self.expect_match(&self.state.criticals[index], kind)?.settle(self.object(0), mode);
            self.state.note(settled);
            self.state.criticals[index].holders -= 1;
            if self.state.criticals[index].holders == 0 {
                self.state.criticals.remove(index).end(self.t, self.state, self.site);
            }
            return Ok(());
        }

        let mut all = LOANS.lock();
        let std::collections::hash_map::Entry::Occupied(mut entry) = all.entry(address) else {
            return Err(self.state.quarantine.explain(address));
        };
        let settled = self.expect_match(&entry.get()[entry.get().len() - 1], kind)?.settle(self.object(0), mode);
        self.state.note(settled);
        if mode != COMMIT {
            let loan = if entry.get().len() == 1 { entry.remove().pop() } else { entry.get_mut().pop() };
            drop(all);
            if let Some(index) = self.state.fresh_loans.iter().rposition(|&fresh| fresh == address) {
                self.state.fresh_loans.remove(index);
            }
            loan.into_iter().for_each(|loan| loan.end(self.t, self.state, self.site));
        }
        Ok(())
    }

    fn expect_match<'l>(&self, loan: &'l Loan, kind: LoanKind) -> Checked<&'l Loan> {
        let message = if loan.kind != kind {
            format!("wrong function: the buffer came from {}", loan.site.function())
        } else if Some(loan.object(self.t)) != self.objects[0] {
            format!("the buffer belongs to another {}", if kind.is_array() { "array" } else { "string" })
        } else {
            return Ok(loan);
        };
        Err(Kind::BadRelease.fault(message).after("lent", loan.site))
    }
}

impl State {
    /// Native code is done. It had these numbers of critical sections and of other loans when it began.
    #[inline(always)]
    pub fn close_loans(&mut self, t: &Thread, criticals: usize, fresh: usize, site: Site) {
        if self.criticals.len() > criticals || self.fresh_loans.len() > fresh || self.quarantine.unverified > 0 {
            self.close_open_loans(t, criticals, fresh, site);
        }
    }

    fn close_open_loans(&mut self, t: &Thread, criticals: usize, fresh: usize, site: Site) {
        while self.criticals.len() > criticals
            && let Some(loan) = self.criticals.pop()
        {
            let message = format_args!("the critical section of {} was never released", loan.site.function());
            self.noted.push(Kind::ReturnInCritical.fault(message).after("entered", loan.site));
            self.note(loan.settle(loan.object(t), 0));
            loan.end(t, self, site);
        }
        while self.fresh_loans.len() > fresh
            && let Some(address) = self.fresh_loans.pop()
        {
            LOANS.lock().get_mut(&address).into_iter().flatten().for_each(|loan| loan.is_overdue = true);
        }
        let verified = self.quarantine.verify_latest();
        self.note(verified);
    }
}

pub fn leaks() -> impl Iterator<Item = Box<Fault>> {
    let mut sites: FxHashMap<Site, (usize, usize)> = FxHashMap::default();
    for loan in LOANS.lock().values().flatten().filter(|loan| loan.is_overdue) {
        let (count, bytes) = sites.entry(loan.site).or_default();
        *count += 1;
        *bytes += loan.copy.as_ref().map_or(0, |copy| copy.len() - 2 * GUARD_SIZE);
    }
    let leak = |count, bytes| {
        Kind::Leak.fault(format_args!("leak: buffers from here were never released ({count}, of {bytes} bytes)"))
    };
    sites.into_iter().map(move |(site, (count, bytes))| leak(count, bytes).blaming(site))
}

struct Released {
    copy: Box<[u8]>,
    lent: Site,
    released: Site,
}

impl Released {
    fn verify(&mut self) -> Checked<()> {
        if is_all(&self.copy, RELEASED) {
            return Ok(());
        }
        let offset = self.copy.iter().position(|&byte| byte != RELEASED).unwrap_or(0) as isize - GUARD_SIZE as isize;
        self.copy.fill(RELEASED);
        let fault = Kind::WriteAfterRelease
            .fault(format_args!("byte {offset} of the buffer was written after it was released"));
        Err(fault.blaming(self.released).after("lent", self.lent))
    }
}

/// The copies that a thread has released last, oldest first.
#[derive(Default)]
pub struct Quarantine {
    copies: VecDeque<Released>,
    bytes: usize,
    /// How many of them came after the last return from a native method.
    unverified: usize,
}

impl Quarantine {
    fn admit(&mut self, mut released: Released) -> Checked<()> {
        let mut outcome = Ok(());
        while (self.copies.len() >= QUARANTINE_LOANS || self.bytes > QUARANTINE_BYTES)
            && let Some(mut oldest) = self.copies.pop_front()
        {
            self.bytes -= oldest.copy.len();
            outcome = outcome.and(oldest.verify());
        }
        released.copy.fill(RELEASED);
        self.bytes += released.copy.len();
        self.unverified += 1;
        self.copies.push_back(released);
        outcome
    }

    fn verify_latest(&mut self) -> Checked<()> {
        let count = std::mem::take(&mut self.unverified);
        self.copies.iter_mut().rev().take(count).try_for_each(Released::verify)
    }

    /// Verifies and frees them all.
    pub fn drain(&mut self) -> SmallVec<[Box<Fault>; 1]> {
        std::mem::take(self).copies.into_iter().filter_map(|mut released| released.verify().err()).collect()
    }

    /// Why `address`, which is not on loan, cannot be released.
    #[cold]
    fn explain(&self, address: usize) -> Box<Fault> {
        match self.copies.iter().find(|released| released.copy.as_ptr() as usize + GUARD_SIZE == address) {
            Some(it) => Kind::BadRelease
                .fault("the buffer was already released")
                .after("lent", it.lent)
                .after("released", it.released),
            None if address == 0 => Kind::NullArgument.fault("the buffer is null"),
            None => Kind::BadRelease.fault(format_args!(
                "invalid buffer ({address:#x}): it was already released, or did not come from the matching Get function"
            )),
        }
    }
}
