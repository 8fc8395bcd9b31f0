//! Does several iterations of a simple counted loop at once, in AVX2 vectors.
//!
//! The loop must walk arrays by single steps, all up or all down, with its checks already moved out, and branch only to
//! choose between values. It may sum integers or take their extremes, but not floats, whose sums depend on the order.
//!
//! ```text
//! too short, or a store may overlap another access? -----------------------------------------.
//! single steps until aligned;  loop of several vectors;  loop of one;  reduce  ---> the old loop, for what is left
//! ```
//!
//! The widest type sets the number of lanes. Beside 64-bit values, those of 32 bits take the lower half of a vector. A
//! loop that stores bytes or shorts computes in lanes of that size, if the low bits of all its operations depend only
//! on the low bits of their operands.

mod body;
mod composite;
mod plan;
mod rewrite;

use self::plan::Plan;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::Graph;

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::compute(graph);
    let counted: Vec<_> = CountedLoop::all_innermost(graph, &cfg).collect();
    let plans: Vec<_> = counted.into_iter().filter_map(|counted| Plan::of(graph, &cfg, counted)).collect();
    plans.iter().for_each(|plan| rewrite::run(graph, &cfg, plan));
    !plans.is_empty()
}
