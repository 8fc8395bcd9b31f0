//! What the end-to-end tests, the benchmarks and the random-program driver share: each runs Java programs on a stock
//! JDK and on the same JDK linked with Cortado.

pub mod generator;
mod platforms;
mod program;
pub mod random;
mod run;

use std::path::Path;

pub use platforms::{Platform, Side, build_folder, platforms};
pub use program::{Program, compile_all};
pub use run::{Outcome, isolate, run, tool};

/// The `tests` folder of the repository.
pub fn tests_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
