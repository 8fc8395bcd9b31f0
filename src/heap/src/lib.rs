//! Objects, allocation and garbage collection.
