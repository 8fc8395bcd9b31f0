//! Threads that share the work of a collection, and the queue through which they do.
//!
//! A worker keeps its tasks on a private stack, which costs no atomic operation. While another has nothing to do,
//! it puts the older half of that stack where it can be stolen.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::{hint, thread};

use crossbeam_deque::{Injector, Steal};
use parking_lot::{Condvar, Mutex};

const STACK_SIZE: usize = 256 << 10;

/// Starts a thread of the collector, unless the system has none left.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Option<thread::JoinHandle<()>> {
    thread::Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(body).ok()
}

/// Waits a moment for another worker: by spinning at first, then by offering it this processor.
#[derive(Default)]
struct Backoff(u32);

impl Backoff {
    fn wait(&mut self) {
        self.0 += 1;
        if self.0 < 64 { (0..16).for_each(|_| hint::spin_loop()) } else { thread::yield_now() }
    }
}

/// Helper threads, started when they are first needed.
pub struct Gang {
    name: &'static str,
    /// Held by the thread whose job the helpers are doing. Any other works alone.
    turn: Mutex<()>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    offer: Mutex<Offer>,
    offered: Condvar,
    /// The helpers that have joined the job and not left it.
    working: AtomicUsize,
}

#[derive(Default)]
struct Offer {
    job: Option<&'static (dyn Fn() + Sync)>,
    /// How many more helpers may join the job.
    places: usize,
    helpers: usize,
}

impl Gang {
    pub fn new(name: &'static str) -> Gang {
        Gang { name, turn: Mutex::new(()), shared: Arc::default() }
    }

    /// Runs `lead` here and `help` on up to `workers - 1` helpers. A helper that has not begun when `lead` returns
    /// is not waited for, so `lead` must be able to do everything.
    pub fn run<T>(&self, workers: usize, lead: impl FnOnce() -> T, help: &(dyn Fn() + Sync)) -> T {
        let Some(_turn) = self.turn.try_lock().filter(|_| workers > 1) else { return lead() };
        let mut offer = self.shared.offer.lock();
        while offer.helpers < workers - 1 {
            let shared = self.shared.clone();
            if spawn(self.name, move || shared.serve()).is_none() {
                break;
            }
            offer.helpers += 1;
        }
        // SAFETY: the offer is withdrawn, and every helper has left the job, before this function returns.
        offer.job = Some(unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(help) });
        offer.places = workers - 1;
        drop(offer);
        (1..workers).for_each(|_| _ = self.shared.offered.notify_one());

        let result = lead();
        self.shared.offer.lock().job = None;
        let mut backoff = Backoff::default();
        while self.shared.working.load(Acquire) != 0 {
            backoff.wait();
        }
        result
    }

    /// Runs `each` once for every item.
    pub fn for_each<T: Sync>(&self, workers: usize, items: &[T], each: impl Fn(&T) + Sync) {
        let claims = Claims::default();
        let job = || std::iter::from_fn(|| claims.next(items)).for_each(&each);
        self.run(workers.min(items.len()), job, &job);
    }
}

impl Shared {
    fn serve(&self) {
        let mut offer = self.offer.lock();
        loop {
            match offer.job.filter(|_| offer.places > 0) {
                Some(job) => {
                    offer.places -= 1;
                    self.working.fetch_add(1, Relaxed);
                    drop(offer);
                    job();
                    self.working.fetch_sub(1, Release);
                    offer = self.offer.lock();
                }
                None => self.offered.wait(&mut offer),
            }
        }
    }
}

/// Hands out each item of a list once.
#[derive(Default)]
pub struct Claims(AtomicUsize);

impl Claims {
    pub fn next<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        self.next_below(items.len()).map(|index| &items[index])
    }

    /// How many have been asked for.
    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn next_below(&self, count: usize) -> Option<usize> {
        Some(self.0.fetch_add(1, Relaxed)).filter(|&index| index < count)
    }
}

/// Stacks of tasks that any worker may steal.
pub struct WorkQueue<T> {
    stacks: Injector<Vec<T>>,
    /// The stacks that are queued or being worked on. At zero the work is done.
    unfinished: AtomicUsize,
    idle_workers: AtomicUsize,
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        WorkQueue { stacks: Injector::new(), unfinished: AtomicUsize::new(0), idle_workers: AtomicUsize::new(0) }
    }
}

impl<T> WorkQueue<T> {
    /// Announces work that does not come from the queue. It ends with [`finish`](Self::finish).
    pub fn begin(&self) {
        self.unfinished.fetch_add(1, AcqRel);
    }

    pub fn finish(&self) {
        self.unfinished.fetch_sub(1, AcqRel);
    }

    pub fn is_done(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    pub fn push(&self, stack: Vec<T>) {
        if !stack.is_empty() {
            self.begin();
            self.stacks.push(stack);
        }
    }

    /// Offers the older half of a stack, if nothing else is on offer.
    pub fn share(&self, stack: &mut Vec<T>) {
        if stack.len() > 1 && self.stacks.is_empty() {
            self.push(stack.drain(..stack.len() / 2).collect());
        }
    }

    pub fn has_idle_workers(&self) -> bool {
        self.idle_workers.load(Relaxed) != 0
    }

    /// Takes a stack. Its work ends with [`finish`](Self::finish).
    pub fn steal(&self) -> Option<Vec<T>> {
        std::iter::repeat_with(|| self.stacks.steal()).find(|attempt| !attempt.is_retry()).and_then(Steal::success)
    }

    /// Waits for a stack, or for the end of all work.
    pub fn wait(&self) -> Option<Vec<T>> {
        self.idle_workers.fetch_add(1, Relaxed);
        let mut backoff = Backoff::default();
        let stack = loop {
            match self.steal() {
                None if !self.is_done() => backoff.wait(),
                outcome => break outcome,
            }
        };
        self.idle_workers.fetch_sub(1, Relaxed);
        stack
    }
}
