//! The passes over a graph. Each takes and leaves a graph that verifies.
//!
//! A pass is a function that tells whether it has changed the graph. [`Pass`] names them, and [`optimize`] has their
//! order. It prunes after each change, so a pass may leave replaced values and unreachable blocks behind.

mod coarsen;
mod collapse;
mod edits;
mod escape;
mod flatten;
mod hoist;
mod lower;
mod promote;
mod prune;
mod select;
mod simplify;
mod stress;
mod strips;
#[cfg(test)]
pub(crate) mod tests;
mod unroll;
mod unswitch;
mod vectorize;

use strum::{IntoStaticStr, VariantNames};

pub use self::stress::deoptimize_periodically;
use crate::ir::{Graph, Op};
use crate::simplify::Stage::{self, Early, Late};
use crate::world::World;

/// How deep a nest of small loops is written out.
const DEEPEST_FLATTENED: usize = 2;
/// What the first round learns, such as the length of a virtual array, can free further objects.
const ESCAPE_ROUNDS: usize = 2;
/// Each copies a loop.
const MOST_UNSWITCHES: usize = 4;

/// Options and dumps name these in lower case.
#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    /// Stands for the builder, whose graph is pruned and observed like any other.
    Build,
    Simplify(Stage),
    Flatten,
    Escape,
    Collapse,
    Promote,
    Hoist,
    Unswitch,
    Narrow,
    Bound,
    Select,
    Strips,
    Vectorize,
    Unroll,
    Coarsen,
    Lower,
}

impl Pass {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the back end cannot do without it.
    fn is_required(self) -> bool {
        matches!(self, Pass::Build | Pass::Lower)
    }

    fn run(self, graph: &mut Graph, world: &dyn World) -> bool {
        match self {
            Pass::Build => true,
            Pass::Simplify(stage) => simplify::run(graph, world, stage),
            Pass::Flatten => flatten::run(graph),
            Pass::Escape => escape::run(graph, world),
            Pass::Collapse => collapse::run(graph),
            Pass::Promote => hoist::promote_fields(graph, world),
            Pass::Hoist => hoist::run(graph, world),
            Pass::Unswitch => unswitch::run(graph),
            Pass::Narrow => strips::narrow_counters(graph),
            Pass::Bound => strips::guard_short_loops(graph, world),
            Pass::Select => select::run(graph),
            Pass::Strips => strips::cut_long_loops(graph, world),
            Pass::Vectorize => world.has_vectors() && vectorize::run(graph),
            Pass::Unroll => unroll::run(graph),
            Pass::Coarsen => coarsen::run(graph),
            Pass::Lower => lower::run(graph, world),
        }
    }
}

pub trait Observer {
    fn is_enabled(&self, pass: Pass) -> bool;

    /// Sees the graph after each pass that may have changed it.
    fn after(&self, pass: Pass, graph: &Graph);
}

struct Pipeline<'a> {
    graph: &'a mut Graph,
    world: &'a dyn World,
    observer: &'a dyn Observer,
}

impl Pipeline<'_> {
    fn run(&mut self, pass: Pass) -> bool {
        let changed = (pass.is_required() || self.observer.is_enabled(pass)) && pass.run(self.graph, self.world);
        if changed {
            prune::run(self.graph);
            self.observer.after(pass, self.graph);
        }
        changed
    }

    /// Runs a pass and then the simplifier, until the pass changes nothing or has had its `rounds`.
    fn repeat(&mut self, pass: Pass, rounds: usize) {
        for _ in 0..rounds {
            if !self.run(pass) {
                break;
            }
            self.run(Pass::Simplify(Early));
        }
    }
}

/// Optimizes a graph as the builder left it, and makes it fit for the back end.
pub fn optimize(graph: &mut Graph, world: &dyn World, observer: &dyn Observer) {
    use Pass::*;
    let mut pipeline = Pipeline { graph, world, observer };
    pipeline.run(Build);
    let has_loops = pipeline.graph.nodes.values().any(|node| node.op == Op::Poll);
    if has_loops {
        pipeline.repeat(Flatten, DEEPEST_FLATTENED);
    }
    pipeline.repeat(Escape, ESCAPE_ROUNDS);
    if has_loops {
        pipeline.repeat(Collapse, usize::MAX);
        pipeline.repeat(Promote, 1);
        pipeline.run(Hoist);
        let unswitched = (0..MOST_UNSWITCHES).take_while(|_| pipeline.run(Unswitch)).count() > 0;
        if pipeline.run(Narrow) || unswitched {
            pipeline.run(Simplify(Early));
            pipeline.run(Hoist);
        }
        pipeline.run(Bound);
    }
    pipeline.run(Select);
    if has_loops || simplify::has_late_work(pipeline.graph) {
        pipeline.run(Simplify(Late));
    }
    if has_loops && [Strips, Vectorize, Unroll].map(|pass| pipeline.run(pass)).contains(&true) {
        pipeline.run(Simplify(Late));
    }
    pipeline.run(Coarsen);
    pipeline.run(Lower);
}
