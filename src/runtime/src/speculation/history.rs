//! What the optimizer remembers of one method.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use crate::code::MethodData;

#[derive(Default)]
pub struct History {
    /// The method's counts when its code was last retired, or 0.
    calls_before: AtomicU32,
    turns_before: AtomicU32,
    /// Of the code that calls enter, or 0.
    code_size: AtomicU32,
    restarts: AtomicU8,
    is_refused: AtomicBool,
    pub marks: crate::debugging::Marks,
}

impl History {
    /// The calls and loop turns since the method first ran, or last went back to the baseline tier.
    pub fn recent_counts(&self, data: &MethodData) -> (u32, u32) {
        let calls = data.calls.count().saturating_sub(self.calls_before.load(Relaxed));
        (calls, data.loop_turns.count().saturating_sub(self.turns_before.load(Relaxed)))
    }

    /// The size of the optimized code that calls enter, or 0 if there is none.
    pub fn code_size(&self) -> u32 {
        self.code_size.load(Relaxed)
    }

    pub(super) fn set_code_size(&self, size: u32) {
        self.code_size.store(size, Relaxed);
    }

    /// How often code of the method has been retired.
    pub fn restarts(&self) -> u8 {
        self.restarts.load(Relaxed)
    }

    /// Lets the profile catch up with what has changed before the method is hot again.
    pub fn start_over(&self, data: &MethodData, is_entry: bool) {
        self.calls_before.store(data.calls.count(), Relaxed);
        self.turns_before.store(data.loop_turns.count(), Relaxed);
        self.restarts.store(self.restarts().saturating_add(1), Relaxed);
        if is_entry {
            self.set_code_size(0);
        }
    }

    /// Whether the method stays out of optimized code: for good, or while a debugger watches it.
    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Relaxed) || self.marks.any()
    }

    pub fn refuse(&self) {
        self.is_refused.store(true, Relaxed);
    }
}
