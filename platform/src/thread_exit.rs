//! Running code at the very end of a thread that someone else has made.

use std::ffi::c_void;
use std::sync::OnceLock;

/// The C library calls the destructors of thread-specific values in this many rounds, as long as any is set again.
const ROUNDS: u32 = 4;

struct Farewell {
    rounds_left: u32,
    action: Box<dyn FnOnce()>,
}

fn key() -> libc::pthread_key_t {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the destructor takes the values that this module sets.
        let status = unsafe { libc::pthread_key_create(&mut key, Some(next_round)) };
        assert_eq!(status, 0, "no thread-specific key is left");
        key
    })
}

/// Runs `action` when the calling thread exits, after the destructors of its thread-local values. It replaces the
/// thread's earlier action.
pub fn at_exit(action: impl FnOnce() + 'static) {
    // SAFETY: the value is null or a box from `arm`, which gives up its only other pointer.
    unsafe {
        let earlier = libc::pthread_getspecific(key()).cast::<Farewell>();
        arm(Box::new(Farewell { rounds_left: ROUNDS, action: Box::new(action) }));
        if !earlier.is_null() {
            drop(Box::from_raw(earlier));
        }
    }
}

fn arm(farewell: Box<Farewell>) {
    // SAFETY: the key exists.
    unsafe { libc::pthread_setspecific(key(), Box::into_raw(farewell).cast()) };
}

unsafe extern "C" fn next_round(value: *mut c_void) {
    // SAFETY: the C library passes the value from `arm`, and has forgotten it.
    let mut farewell = unsafe { Box::from_raw(value.cast::<Farewell>()) };
    farewell.rounds_left -= 1;
    if farewell.rounds_left == 0 { (farewell.action)() } else { arm(farewell) }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    #[test]
    fn only_the_latest_action_runs() {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let first = sender.clone();
            super::at_exit(move || first.send(1).unwrap());
            super::at_exit(move || sender.send(2).unwrap());
        });
        assert_eq!(receiver.iter().collect::<Vec<_>>(), [2]);
    }
}
