//! Signals that are not faults: `sun.misc.Signal`, and the thread dump on `SIGQUIT`.

use std::io;
use std::sync::OnceLock;

use cortado_platform::clock::Deadline;
use cortado_platform::process;
use cortado_platform::signal::{self, Disposition, Signal};

use super::{life, thread_dump};
use crate::jdk::threads::Signal as JavaSignal;
use crate::logging::write_quietly;
use crate::{Thread, debugging, errln, options};

/// The signals that start the shutdown hooks.
const SHUTDOWN: [Signal; 3] = [Signal::HUP, Signal::INT, Signal::TERM];

/// Sets the process up as programs expect of a JVM, and starts the thread that acts on signals.
/// The class library must have finished its first phase.
pub fn start() -> io::Result<()> {
    let options = options::get();
    if options.max_fd_limit {
        process::raise_open_file_limit();
    }
    // A failed write reports these as errors.
    for signal in [Signal::PIPE, Signal::XFSZ] {
        if signal.disposition()? == Disposition::Default {
            // SAFETY: no foreign handler is installed.
            unsafe { signal.set_disposition(Disposition::Discard) }?;
        }
    }
    if !options.reduce_signal_usage {
        // SAFETY: as above.
        unsafe { Signal::QUIT.set_disposition(Disposition::Queue) }?;
    }
    life::spawn_unattached(dispatch)
}

/// What the dispatcher does for the tools that watch the VM, so that they need no thread of their own.
pub struct Errands {
    /// Looks at each `SIGQUIT` first. There is no thread dump for one that it takes.
    pub takes_quit: fn() -> bool,
    /// Runs outside `Java` when it is due, and says when it is due again.
    pub tick: fn() -> Deadline,
    pub first_tick: Deadline,
}

static ERRANDS: OnceLock<Errands> = OnceLock::new();

/// Must come before [`start`].
pub fn set_errands(errands: Errands) {
    ERRANDS.get_or_init(|| errands);
}

fn next_signal(next_tick: &mut Deadline) -> Signal {
    loop {
        match signal::next_queued(*next_tick) {
            Some(signal) => return signal,
            None => *next_tick = ERRANDS.get().map_or(Deadline::Never, |errands| (errands.tick)()),
        }
    }
}

/// Most programs never get a signal, so this becomes a Java thread only at the first.
fn dispatch() {
    SHUTDOWN.into_iter().chain([Signal::QUIT]).for_each(Signal::unblock);
    let mut next_tick = ERRANDS.get().map_or(Deadline::Never, |errands| errands.first_tick);
    life::serve_as_daemon("Signal Dispatcher", || Some(next_signal(&mut next_tick)), act_on);
}

fn act_on(t: &mut Thread, signal: Signal) {
    if signal == Signal::QUIT {
        if !ERRANDS.get().is_some_and(|errands| t.blocking(errands.takes_quit)) {
            let dump = thread_dump(t, options::get().print_concurrent_locks.get());
            t.blocking(|| write_quietly(io::stdout(), &dump));
            if !t.life.is_hidden {
                debugging::post(t, debugging::Event::DataDumpRequest, &[]);
            }
        }
    } else if JavaSignal::dispatch.call(t, &[signal.number().into()]).is_err() {
        let class = t.exception.take(t).map(|exception| exception.class().to_string()).unwrap_or_default();
        errln!("Cortado: {class} while handling SIG{}; the VM may need to be killed", signal.name());
    }
}

/// Whether `-Xrs` leaves this signal to the host.
fn is_left_alone(signal: Signal) -> bool {
    options::get().reduce_signal_usage && (SHUTDOWN.contains(&signal) || signal == Signal::QUIT)
}

/// A process that was started with a shutdown signal ignored, as by `nohup`, goes on ignoring it.
fn stays_ignored(signal: Signal) -> bool {
    SHUTDOWN.contains(&signal) && signal.disposition().is_ok_and(|it| it == Disposition::Ignore)
}

/// Changes what a signal does for Java code, and returns what it did. `None` means that the VM refuses.
///
/// # Safety
/// A [`Disposition::Foreign`] must hold the address of a signal handler.
pub unsafe fn handle(signal: Signal, disposition: Disposition) -> Option<Disposition> {
    if signal.is_fault() || signal == Signal::QUIT || is_left_alone(signal) {
        return None;
    }
    if stays_ignored(signal) {
        return Some(Disposition::Ignore);
    }
    // SAFETY: the caller's promise.
    unsafe { signal.set_disposition(disposition) }.ok()
}

/// Raises a signal for Java code, unless the VM could not have a handler for it.
pub fn raise(signal: Signal) -> bool {
    let allowed = !is_left_alone(signal) && !stays_ignored(signal);
    if allowed {
        signal.raise();
    }
    allowed
}
