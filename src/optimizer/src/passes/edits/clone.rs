//! Copying instructions and frame states under a substitution of values.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Graph, Node, State, Value};

#[derive(Default)]
pub struct Substitution {
    values: FxHashMap<Value, Value>,
    states: FxHashMap<State, State>,
}

impl Substitution {
    pub fn of(old: &[Value], new: &[Value]) -> Substitution {
        Substitution { values: old.iter().copied().zip(new.iter().copied()).collect(), ..Substitution::default() }
    }

    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    pub fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }

    /// A state like `old` with substituted values. Frames that do not change are shared.
    pub fn state(&mut self, graph: &mut Graph, old: State) -> State {
        if let Some(&new) = self.states.get(&old) {
            return new;
        }
        let caller = graph[old].caller.map(|caller| self.state(graph, caller));
        let mut new = old;
        if caller != graph[old].caller || graph[old].uses().any(|value| self.values.contains_key(&value)) {
            let mut frame = graph[old].clone();
            frame.caller = caller;
            frame.uses_mut().for_each(|value| *value = self.value(*value));
            new = graph.states.push(frame);
        }
        self.states.insert(old, new);
        new
    }

    /// Substitutes the operands and the state of `inst`.
    pub fn apply(&mut self, graph: &mut Graph, inst: Value) {
        graph[inst].args.iter_mut().for_each(|arg| *arg = self.value(*arg));
        graph[inst].state = graph[inst].state.map(|state| self.state(graph, state));
    }

    /// Appends a copy of `inst` to `block`, and substitutes it for `inst` from now on.
    pub fn copy(&mut self, graph: &mut Graph, inst: Value, block: Block) -> Value {
        let copy = graph.nodes.push(Node { block, ..graph[inst].clone() });
        self.apply(graph, copy);
        graph[block].insts.push(copy);
        self.insert(inst, copy);
        copy
    }

    /// An empty block that runs `scale` times as often as `block`, and whose parameters are substituted for its.
    pub fn empty_copy(&mut self, graph: &mut Graph, block: Block, scale: f32) -> Block {
        let copy = block_like(graph, block, graph[block].frequency * scale);
        self.values.extend(graph[block].params.iter().copied().zip(graph[copy].params.iter().copied()));
        copy
    }
}

/// An empty block with parameters like those of `model`.
pub fn block_like(graph: &mut Graph, model: Block, frequency: f32) -> Block {
    let block = graph.add_block(frequency);
    graph[model].params.clone().into_iter().for_each(|param| _ = param_like(graph, block, param));
    block
}

/// A new parameter of `block`, of which as much is known as of `model`.
pub fn param_like(graph: &mut Graph, block: Block, model: Value) -> Value {
    let param = graph.add_param(block, graph[model].ty);
    graph[param].stamp = graph[model].stamp;
    param
}
