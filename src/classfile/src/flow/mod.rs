//! Data flow over verified bytecode, for the collector and the compilers. No analysis recurses.

mod blocks;
mod frame_maps;
mod liveness;
mod local_types;
mod slots;
mod stack_effect;

pub use blocks::Blocks;
pub use frame_maps::{FrameMap, FrameMaps};
pub use liveness::Liveness;
pub use local_types::LocalTypes;
pub use slots::SlotSet;
pub use stack_effect::StackEffect;
