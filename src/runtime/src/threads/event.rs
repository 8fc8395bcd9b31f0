//! A permit that one thread waits for and any thread gives.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use cortado_platform::clock::{self, Deadline};
use cortado_platform::{futex, machine};

const EMPTY: u32 = 0;
const GIVEN: u32 = 1;
const SLEEPING: u32 = 2;

/// About what it costs to sleep and be woken. Spinning for longer cannot pay.
const SPIN_TIME: Duration = Duration::from_micros(20);
/// A wait shorter than this might have ended during a spin, had both sides not been busy sleeping and waking.
const SHORT_WAIT: Duration = Duration::from_micros(100);

/// Spinning helps only if the awaited thread can run meanwhile.
pub(crate) static SPINNING_PAYS: LazyLock<bool> = LazyLock::new(|| machine::processors() > 1);

/// Permits do not add up. The waiter spins before it sleeps only if its last wait was short.
#[derive(Default)]
pub(crate) struct Event {
    word: AtomicU32,
    last_wait_was_short: AtomicBool,
}

impl Event {
    pub const fn new() -> Event {
        Event { word: AtomicU32::new(EMPTY), last_wait_was_short: AtomicBool::new(false) }
    }

    pub fn give(&self) {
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
        let start = clock::monotonic();
        if self.last_wait_was_short.load(Relaxed) && *SPINNING_PAYS {
            while self.word.load(Relaxed) == EMPTY && clock::monotonic() - start < SPIN_TIME {
                std::hint::spin_loop();
            }
        }
        if self.word.compare_exchange(EMPTY, SLEEPING, SeqCst, SeqCst).is_ok() {
            while self.word.load(Acquire) == SLEEPING && futex::wait(&self.word, SLEEPING, deadline) {}
        }
        let given = self.word.swap(EMPTY, SeqCst) == GIVEN;
        self.last_wait_was_short.store(given && clock::monotonic() - start < SHORT_WAIT, Relaxed);
        given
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
