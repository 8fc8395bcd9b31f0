//! The VM's options: parsed once, before anything else runs, and read anywhere through [`get`].
//!
//! `table` states every `-XX` flag once. Parsing, `-XX:+PrintFlagsFinal`, help and the diagnostic bean derive from it.
//! Later options win, in this order: the `-XX:Flags` file, `JAVA_TOOL_OPTIONS`, the command line, `_JAVA_OPTIONS`.

mod agents;
mod assertions;
mod error;
mod foreign;
mod jni;
mod listing;
mod live;
mod parse;
mod properties;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::sync::OnceLock;

pub use agents::AgentOption;
pub use assertions::{AssertionRule, Assertions};
pub use error::OptionError;
pub use jni::{JniBuffers, JniErrors};
pub use listing::{FlagValue, Origin, print_listings};
pub use properties::{Properties, VM_NAME};
pub use table::Options;
pub use value::{Mode, Verification, parse_size};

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
