//! Class files: reading, checking and analysing them.
