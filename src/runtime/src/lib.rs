//! Classes, threads and the formats that generated code shares.
