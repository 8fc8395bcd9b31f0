//! Copying instructions and frame states under a substitution of values.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Graph, State, Value};

#[derive(Default)]
pub(super) struct Substitution {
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

    /// Appends a copy of `inst` to `block`, and substitutes it for `inst` from now on.
    pub fn copy(&mut self, graph: &mut Graph, inst: Value, block: Block) -> Value {
        let mut node = graph[inst].clone();
        node.block = block;
        node.args.iter_mut().for_each(|arg| *arg = self.value(*arg));
        node.state = node.state.map(|state| self.state(graph, state));
        let copy = graph.nodes.push(node);
        graph[block].insts.push(copy);
        self.insert(inst, copy);
        copy
    }
}
