//! The cortado command.
