//! Signals. Faults go to one handler, which passes on what it does not want to the handler that the host program
//! had installed. Other signals can be queued for an ordinary thread to act on.

mod bus_error;
mod context;
mod fault;
mod queue;

use std::ffi::c_int;
use std::io;

pub use bus_error::{BusError, catch_bus_error};
pub use context::{FaultContext, Register};
pub use fault::{FaultHandlers, SignalStack, handle_faults};
pub use queue::next_queued;

/// A signal's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(c_int);

macro_rules! signals {
    ($($name:ident = $number:ident),* $(,)?) => {
        impl Signal {
            $(#[doc = concat!("`", stringify!($number), "`.")] pub const $name: Signal = Signal(libc::$number);)*
        }

        const NAMES: &[(&str, Signal)] = &[$((stringify!($name), Signal::$name)),*];
    };
}

signals! {
    HUP = SIGHUP, INT = SIGINT, QUIT = SIGQUIT, ILL = SIGILL, TRAP = SIGTRAP, ABRT = SIGABRT, IOT = SIGIOT,
    BUS = SIGBUS, FPE = SIGFPE, KILL = SIGKILL, USR1 = SIGUSR1, SEGV = SIGSEGV, USR2 = SIGUSR2, PIPE = SIGPIPE,
    ALRM = SIGALRM, TERM = SIGTERM, STKFLT = SIGSTKFLT, CHLD = SIGCHLD, CLD = SIGCHLD, CONT = SIGCONT,
    STOP = SIGSTOP, TSTP = SIGTSTP, TTIN = SIGTTIN, TTOU = SIGTTOU, URG = SIGURG, XCPU = SIGXCPU, XFSZ = SIGXFSZ,
    VTALRM = SIGVTALRM, PROF = SIGPROF, WINCH = SIGWINCH, IO = SIGIO, POLL = SIGPOLL, PWR = SIGPWR, SYS = SIGSYS,
}

/// What happens when a signal arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// What the kernel does by default.
    Default,
    /// Nothing, in this process and in the programs that it starts.
    Ignore,
    /// Nothing, in this process only.
    Discard,
    /// It is kept for [`next_queued`].
    Queue,
    /// Someone else's handler runs.
    Foreign(usize),
}

extern "C" fn discard(_: c_int) {}

impl Disposition {
    fn to_handler(self) -> libc::sighandler_t {
        match self {
            Disposition::Default => libc::SIG_DFL,
            Disposition::Ignore => libc::SIG_IGN,
            Disposition::Discard => discard as *const () as usize,
            Disposition::Queue => queue::enqueue as *const () as usize,
            Disposition::Foreign(handler) => handler,
        }
    }

    fn of_handler(handler: libc::sighandler_t) -> Disposition {
        let ours = [Disposition::Default, Disposition::Ignore, Disposition::Discard, Disposition::Queue];
        ours.into_iter().find(|it| it.to_handler() == handler).unwrap_or(Disposition::Foreign(handler))
    }
}

impl Signal {
    /// The highest signal number.
    const MAX: c_int = 64;

    /// The signal with this number.
    pub fn numbered(number: i32) -> Option<Signal> {
        (1..=Signal::MAX).contains(&number).then_some(Signal(number))
    }

    /// The signal with this name, which has no `SIG` in front.
    pub fn named(name: &str) -> Option<Signal> {
        NAMES.iter().find(|(known, _)| *known == name).map(|&(_, signal)| signal)
    }

    /// The signal's number.
    pub fn number(self) -> i32 {
        self.0
    }

    /// The signal's name, with no `SIG` in front.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, signal)| *signal == self).map_or("RT", |&(name, _)| name)
    }

    /// Whether [`handle_faults`] takes this signal.
    pub fn is_fault(self) -> bool {
        fault::FAULTS.contains(&self)
    }

    /// What happens now when this signal arrives.
    pub fn disposition(self) -> io::Result<Disposition> {
        // SAFETY: nothing is installed.
        Ok(Disposition::of_handler(unsafe { self.exchange_action(None) }?.sa_sigaction))
    }

    /// Changes what happens when this signal arrives, and returns what did before.
    ///
    /// # Safety
    /// A [`Disposition::Foreign`] must hold the address of a signal handler.
    pub unsafe fn set_disposition(self, disposition: Disposition) -> io::Result<Disposition> {
        // SAFETY: our own handlers are sound, and the caller vouches for any other.
        let previous = unsafe { self.exchange_action(Some((disposition.to_handler(), 0))) }?;
        Ok(Disposition::of_handler(previous.sa_sigaction))
    }

    /// Sends this signal to the calling thread.
    pub fn raise(self) {
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(self.0) };
    }

    /// Sends this signal to another process.
    pub fn send_to(self, process: u32) -> io::Result<()> {
        // Other numbers would name groups of processes.
        let process = i32::try_from(process).ok().filter(|&it| it > 0).ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: `kill` has no preconditions.
        if unsafe { libc::kill(process, self.0) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Lets the calling thread receive this signal, whatever mask it inherited.
    pub fn unblock(self) {
        // SAFETY: all zeros is the empty set, and the calls only use the set that they are given.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, self.0);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        }
    }

    /// Installs a handler with extra flags, if one is given, and returns the previous action.
    ///
    /// # Safety
    /// The handler must be a signal handler or a special value that `sigaction` knows.
    unsafe fn exchange_action(self, handler: Option<(libc::sighandler_t, c_int)>) -> io::Result<libc::sigaction> {
        // SAFETY: all zeros is a valid action; the rest is the caller's promise.
        unsafe {
            let mut previous: libc::sigaction = std::mem::zeroed();
            let action = handler.map(|(sa_sigaction, flags)| {
                let sa_flags = flags | libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction { sa_sigaction, sa_flags, ..previous }
            });
            match libc::sigaction(self.0, action.as_ref().map_or(std::ptr::null(), |action| action), &mut previous) {
                0 => Ok(previous),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}
