//! The heap's own thread. It starts with the first collection, so a short program never has it.
//!
//! It does the concurrent work of a cycle. Once a second it gives back memory that was not needed. When the
//! program has gone quiet, it runs one last cycle, so that garbage does not stay resident for good.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Phase, Progress};
use crate::work::{self, Gang};
use crate::{Cause, Heap, Mode};

pub const TICK: Duration = Duration::from_secs(1);
/// The program is idle when it has needed no collection for this long.
const IDLE_AFTER: Duration = Duration::from_secs(5);
/// The time between two pauses that compact an idle heap.
const IDLE_STEP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Background {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    thread: Option<JoinHandle<()>>,
    has_work: bool,
    stopping: bool,
    /// When the program last needed a collection, unless an idle cycle has come since.
    last_demand: Option<Instant>,
}

impl Background {
    /// Called after each pause.
    pub fn notify(&self, heap: &'static Heap, cause: Cause, has_work: bool) {
        let mut state = self.state.lock();
        if state.thread.is_none() && !state.stopping {
            // If this fails, the mutators' assistance does the work.
            state.thread = work::spawn("GC Marker", || heap.run_in_background());
        }
        if matches!(cause, Cause::Allocation(_)) {
            state.last_demand = Some(Instant::now());
        }
        if has_work {
            state.has_work = true;
            self.changed.notify_one();
        }
    }
}

impl Heap {
    /// Ends the heap's own thread. The caller must not hold up a pause.
    pub fn stop_background(&self) {
        let mut state = self.background.state.lock();
        state.stopping = true;
        let thread = state.thread.take();
        drop(state);
        self.background.changed.notify_one();
        _ = thread.map(JoinHandle::join);
    }

    fn run_in_background(&'static self) {
        let markers = Gang::new("GC Marker");
        let mut is_tidying = false;
        loop {
            let mut state = self.background.state.lock();
            if !state.has_work && !state.stopping {
                self.background.changed.wait_for(&mut state, if is_tidying { IDLE_STEP } else { TICK });
            }
            if state.stopping {
                return;
            }
            state.has_work = false;
            let has_gone_idle = state.last_demand.take_if(|time| time.elapsed() >= IDLE_AFTER).is_some();
            is_tidying &= state.last_demand.is_none();
            drop(state);

            let was_tidying = has_gone_idle || is_tidying;
            // Without concurrency a collection could hold up whatever ends the quiet for long.
            is_tidying = (has_gone_idle && self.config.mode == Mode::Concurrent)
                || (is_tidying && self.phase.read().has_batches());
            if is_tidying {
                self.pause_in_background(Cause::Idle);
            }
            let work = || self.work_while_there_is_some();
            while matches!(*self.phase.read(), Phase::Marking(_) | Phase::Sweeping(_))
                && markers.run(self.markers(), work, &|| _ = work()) == Progress::NeedsRemark
                && !self.background.state.lock().stopping
            {
                self.pause_in_background(Cause::Remark);
            }
            if was_tidying && !is_tidying { self.give_back_all() } else { self.give_back_surplus() }
        }
    }

    fn work_while_there_is_some(&self) -> Progress {
        loop {
            match self.work_concurrently() {
                Progress::Made => {}
                Progress::Blocked => thread::yield_now(),
                end => return end,
            }
        }
    }

    fn pause_in_background(&'static self, cause: Cause) {
        self.host.stop_the_world(&mut || _ = self.collect(cause));
    }
}
