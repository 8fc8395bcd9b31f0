//! A permit that one thread waits for and any thread gives.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::Duration;

use cortado_platform::clock::{self, Deadline};
use cortado_platform::{futex, machine};

const EMPTY: u32 = 0;
const GIVEN: u32 = 1;
const SLEEPING: u32 = 2;

/// Long enough for a partner that has just been woken to answer, after which neither needs to sleep again.
const SPIN_TIME: Duration = Duration::from_micros(50);
/// A wait shorter than this might have ended during a spin, had both sides not been busy sleeping and waking.
const SHORT_WAIT: Duration = Duration::from_micros(200);
/// After spins in vain, as when both threads share a processor, at most this many short waits go without one.
const LONGEST_BREAK: u32 = 256;
/// Reading the clock costs as much as a few pauses.
const PAUSES_PER_READING: usize = 16;

/// Spinning helps only if the awaited thread can run meanwhile.
pub(crate) static SPINNING_PAYS: LazyLock<bool> = LazyLock::new(|| machine::processors() > 1);

thread_local! {
    /// Whether this thread has given a permit since its last wait. A mere consumer has not, and had better sleep: it
    /// then finds a batch of work, where a spin would have it collide with its producer over each item.
    static EXPECTS_ANSWER: Cell<bool> = const { Cell::new(false) };
}

/// Permits do not add up. A waiter that expects an answer spins before it sleeps, for as long as that keeps paying.
pub(crate) struct Event {
    word: AtomicU32,
    /// How many more short waits must pass before the next spin. Only the waiter uses this and the next.
    break_left: AtomicU32,
    break_length: AtomicU32,
}

impl Default for Event {
    fn default() -> Event {
        Event::new()
    }
}

impl Event {
    pub const fn new() -> Event {
        Event { word: AtomicU32::new(EMPTY), break_left: AtomicU32::new(1), break_length: AtomicU32::new(1) }
    }

    pub fn give(&self) {
        EXPECTS_ANSWER.set(true);
        if self.word.swap(GIVEN, SeqCst) == SLEEPING {
            futex::wake_one(&self.word);
        }
    }

    /// Takes the permit if it is there.
    pub fn try_take(&self) -> bool {
        self.word.load(Acquire) == GIVEN && self.word.swap(EMPTY, SeqCst) == GIVEN
    }

    /// Waits for the permit and takes it. Returns false if the deadline came first.
    pub fn take(&self, deadline: Deadline) -> bool {
        let expects_answer = EXPECTS_ANSWER.replace(false);
        if self.try_take() {
            return true;
        }
        let start = clock::monotonic();
        if expects_answer && self.break_left.load(Relaxed) == 0 && *SPINNING_PAYS && self.spin(start) {
            return true;
        }
        if self.word.compare_exchange(EMPTY, SLEEPING, SeqCst, SeqCst).is_ok() {
            while self.word.load(Acquire) == SLEEPING && futex::wait(&self.word, SLEEPING, deadline) {}
        }
        let given = self.word.swap(EMPTY, SeqCst) == GIVEN;
        if given && clock::monotonic() - start < SHORT_WAIT {
            self.break_left.store(self.break_left.load(Relaxed).saturating_sub(1), Relaxed);
        }
        given
    }

    /// Each spin in vain doubles the break before the next, and each success shortens it.
    fn spin(&self, start: Duration) -> bool {
        let pause_and_take = |_| {
            std::hint::spin_loop();
            self.try_take()
        };
        let length = self.break_length.load(Relaxed);
        while clock::monotonic() - start < SPIN_TIME {
            if (0..PAUSES_PER_READING).any(pause_and_take) {
                self.break_length.store((length - 1).max(1), Relaxed);
                return true;
            }
        }
        self.break_left.store(length, Relaxed);
        self.break_length.store((length * 2).min(LONGEST_BREAK), Relaxed);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permits_do_not_add_up() {
        let event = Event::default();
        event.give();
        event.give();
        assert!(event.take(Deadline::Never));
        assert!(!event.try_take());
        assert!(!event.take(Deadline::after(Duration::ZERO)));
    }

    #[test]
    fn no_permit_is_lost_in_a_rally() {
        let [ping, pong] = [(); 2].map(|()| Event::default());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..1000 {
                    assert!(ping.take(Deadline::Never));
                    pong.give();
                }
            });
            for _ in 0..1000 {
                ping.give();
                assert!(pong.take(Deadline::Never));
            }
        });
    }
}
