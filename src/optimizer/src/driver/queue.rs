//! The methods that wait for the compiler, and its thread.
//!
//! The thread takes the method that has gained most heat for the time that it has waited, so one that has gone cold
//! never holds up the others. Nobody reaches a safepoint with the queue locked, since unloading purges it.

use std::sync::Once;
use std::time::{Duration, Instant};

use cortado_classfile::Bci;
use cortado_runtime::code::MethodData;
use cortado_runtime::{Thread, compile_time, options, speculation, threads};
use parking_lot::{Condvar, Mutex};

use super::{compile, heat};
use crate::vm::Knowledge;

/// The compiler gives back its caches when it has had nothing to do for this long.
const IDLE: Duration = Duration::from_millis(500);
/// A method that has not run at all in this much waiting is dropped. It comes back if it runs again.
const STALE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Task {
    data: &'static MethodData,
    osr: Option<Bci>,
    heat: u32,
    submitted: Instant,
}

struct Queue {
    waiting: Vec<Task>,
    running: Option<Task>,
    has_thread: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), running: None, has_thread: false });
static SUBMITTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// Whether a thread waits for the compilation that it asks for.
fn is_awaited() -> bool {
    !options::get().background_compilation || options::get().stress_optimizer
}

impl Task {
    fn urgency(&self, now: Instant) -> f32 {
        let gained = heat(self.data).saturating_sub(self.heat) + 1;
        gained as f32 / ((now - self.submitted).as_secs_f32() + 1e-3)
    }
}

impl Queue {
    fn holds(&self, data: &MethodData, osr: Option<Bci>) -> bool {
        self.waiting.iter().chain(&self.running).any(|task| std::ptr::eq(task.data, data) && task.osr == osr)
    }

    fn start_most_urgent(&mut self) -> Option<Task> {
        let now = Instant::now();
        if !is_awaited() {
            self.waiting.retain(|task| now - task.submitted < STALE || heat(task.data) > task.heat);
        }
        let urgencies = self.waiting.iter().map(|task| task.urgency(now)).enumerate();
        self.running = urgencies.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| self.waiting.swap_remove(index));
        self.running
    }
}

/// Has the method optimized. It waits for that if compilation is not to be in the background.
pub(super) fn submit(t: &mut Thread, data: &'static MethodData, osr: Option<Bci>) {
    static START: Once = Once::new();
    START.call_once(|| QUEUE.lock().has_thread = threads::spawn_hidden("Optimizer", serve).is_ok());
    let mut queue = QUEUE.lock();
    if queue.has_thread && !queue.holds(data, osr) {
        queue.waiting.push(Task { data, osr, heat: heat(data), submitted: Instant::now() });
        SUBMITTED.notify_one();
    }
    drop(queue);
    if is_awaited() {
        t.blocking(|| FINISHED.wait_while(&mut QUEUE.lock(), |queue| queue.holds(data, osr)));
        // The thread may have been suspended meanwhile, and its next poll can be several turns of a loop away.
        t.pause_if_asked();
    }
}

pub(super) fn remove(is_doomed: impl Fn(&MethodData) -> bool) {
    QUEUE.lock().waiting.retain(|task| !is_doomed(task.data));
}

fn serve(t: &mut Thread) {
    let mut knowledge = Knowledge::default();
    loop {
        let task = QUEUE.lock().start_most_urgent();
        FINISHED.notify_all();
        match task {
            Some(task) => compile_time::measure(|| compile::run(t, &mut knowledge, task.data, task.osr)),
            None => t.blocking(|| await_work(&mut knowledge)),
        }
        speculation::sweep(t, false);
    }
}

fn await_work(knowledge: &mut Knowledge) {
    let is_idle = |queue: &mut Queue| queue.waiting.is_empty();
    if SUBMITTED.wait_while_for(&mut QUEUE.lock(), is_idle, IDLE).timed_out() {
        knowledge.shrink();
        SUBMITTED.wait_while(&mut QUEUE.lock(), is_idle);
    }
}
