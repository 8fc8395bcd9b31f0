//! The VM's options: parsed once, before anything else runs, and read anywhere through [`get`].
//!
//! `table` states every `-XX` flag once. Parsing, `-XX:+PrintFlagsFinal`, help and the diagnostic bean derive from it.
//! `standard` has the other options, and `hotspot` those that are only accepted or refused.
//! Later options win, in this order: the `-XX:Flags` file, `JAVA_TOOL_OPTIONS`, the command line, `_JAVA_OPTIONS`.

mod agents;
mod assertions;
mod derived;
mod error;
mod hotspot;
mod listing;
mod live;
mod parse;
mod properties;
mod settle;
mod sources;
mod standard;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::sync::OnceLock;

pub use agents::AgentOption;
pub use assertions::{AssertionRule, Assertions};
pub use error::OptionError;

pub use listing::{FlagValue, Origin, print_listings};
pub use properties::{Properties, VM_NAME};
pub use table::Options;
pub use value::{JniBuffers, JniErrors, Mode, Verification, parse_size};

use crate::logging;
use parse::Parser;

static OPTIONS: OnceLock<Options> = OnceLock::new();

/// The options of this VM, or the defaults where no VM was created (in unit tests).
#[inline]
pub fn get() -> &'static Options {
    OPTIONS.get_or_init(Options::default)
}

/// Parses the options of `JNI_CreateJavaVM` together with the environment's, and opens the logs.
/// Must precede the first [`get`].
pub fn initialize(arguments: &[String], ignore_unrecognized: bool) -> Result<&'static Options, OptionError> {
    let options = Parser::parse(&sources::gather(arguments)?, ignore_unrecognized)?;
    logging::start(&options.logs)?;
    OPTIONS.set(options).map_err(|_| OptionError::AlreadyParsed)?;
    Ok(get())
}

/// Puts this process's id for each `%p`, as the options that name files and commands allow.
pub fn with_process_id(text: &str) -> String {
    text.replace("%p", &std::process::id().to_string())
}
