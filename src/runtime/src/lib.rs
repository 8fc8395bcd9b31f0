//! Classes, threads and the formats that generated code shares.

pub mod logging;
pub mod options;
