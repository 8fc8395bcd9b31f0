//! `-Xlog`: messages with a level and a set of tags, sent to the outputs that select them.
//!
//! ```text
//! log!(Info, "class,load", "{name} source: {source}");
//! ```
//!
//! Warnings and errors go to standard output unless the user says otherwise. A message that no output could want
//! costs one load and a comparison, and its arguments are not evaluated.

mod output;
mod request;

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use crate::embedder::{Hooks, Standard};
use crate::options::OptionError;
use output::Output;
pub use request::{Level, LogRequest};

/// Logs a message: the level's name, the tags separated by commas, then what `format!` takes.
#[macro_export]
macro_rules! log {
    ($level:ident, $tags:literal, $($message:tt)+) => {
        if $crate::logging::enabled($crate::logging::Level::$level, $tags) {
            $crate::logging::write($crate::logging::Level::$level, $tags, format_args!($($message)+));
        }
    };
}

/// `println!`, but through [`write_quietly`].
#[macro_export]
macro_rules! outln {
    ($($line:tt)+) => {
        $crate::logging::write_quietly(::std::io::stdout(), &(format!($($line)+) + "\n"))
    };
}

/// `eprintln!`, but through [`write_quietly`].
#[macro_export]
macro_rules! errln {
    ($($line:tt)+) => {
        $crate::logging::write_quietly(::std::io::stderr(), &(format!($($line)+) + "\n"))
    };
}

static OUTPUTS: LazyLock<Mutex<Vec<Output>>> = LazyLock::new(|| Mutex::new(vec![Output::standard()]));
/// The lowest level that any output selects.
static LOWEST_LEVEL: AtomicU8 = AtomicU8::new(Level::Warning as u8);
static START: OnceLock<Instant> = OnceLock::new();

/// When the VM was created.
pub fn start_time() -> Instant {
    *START.get_or_init(Instant::now)
}

/// A time since the epoch as `2024-05-17T09:30:00.250+0000`.
pub fn date(time: Duration) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + time).to_string().replace('Z', "+0000")
}

pub(crate) fn start(requests: &[LogRequest]) -> Result<(), OptionError> {
    start_time();
    requests.iter().try_for_each(apply)
}

/// Changes what is logged, as one more `-Xlog` option would.
pub fn apply(request: &LogRequest) -> Result<(), OptionError> {
    let mut outputs = OUTPUTS.lock();
    match request {
        LogRequest::Disable => outputs.clear(),
        LogRequest::Nothing => {}
        LogRequest::Select(selection) => {
            let index = match outputs.iter().position(|output| output.name == selection.output) {
                Some(index) => index,
                None => {
                    outputs.push(Output::open(selection)?);
                    outputs.len() - 1
                }
            };
            outputs[index].select(selection);
        }
    }
    let lowest = outputs.iter().map(Output::lowest_level).min().unwrap_or(Level::Off);
    LOWEST_LEVEL.store(lowest as u8, Ordering::Relaxed);
    Ok(())
}

/// Whether any output wants messages of this level and these tags.
#[inline]
pub fn enabled(level: Level, tags: &str) -> bool {
    level as u8 >= LOWEST_LEVEL.load(Ordering::Relaxed) && is_selected(level, tags)
}

#[cold]
fn is_selected(level: Level, tags: &str) -> bool {
    OUTPUTS.lock().iter().any(|output| output.wants(level, tags))
}

/// The second half of [`log!`].
#[cold]
pub fn write(level: Level, tags: &str, message: fmt::Arguments<'_>) {
    let message = message.to_string();
    for output in OUTPUTS.lock().iter_mut().filter(|output| output.wants(level, tags)) {
        output.write(level, tags, &message);
    }
}

/// Writes at once, or gives the text to an embedder that has asked for it. A closed or full stream must not stop the
/// VM, as it would with `println!`.
pub fn write_quietly<S: Standard>(mut stream: S, text: &str) {
    match Hooks::installed().print {
        Some(print) => print(S::STREAM, text),
        None => _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush()),
    }
}
