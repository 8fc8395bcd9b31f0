//! Describing virtual objects in frame states, for deoptimization to allocate them.

use std::rc::Rc;

use super::Trial;
use super::objects::Contents;
use crate::ir::{State, Value, VirtualField, VirtualObject};

impl Trial<'_> {
    fn mentions_name(&mut self, state: State) -> bool {
        if let Some(known) = self.mentions[state] {
            return known;
        }
        let mentions = self.graph[state].uses().any(|value| self.names.contains(self.resolve(value)))
            || self.graph[state].caller.is_some_and(|caller| self.mentions_name(caller));
        *self.mentions[state].insert(mentions)
    }

    /// The virtual objects among `roots`, and those that they reach.
    pub(super) fn reachable(&mut self, roots: impl IntoIterator<Item = Value>) -> Vec<(Value, Rc<Contents>)> {
        let mut work = Vec::from_iter(roots);
        let mut found: Vec<(Value, Rc<Contents>)> = Vec::new();
        while let Some(value) = work.pop() {
            let name = self.current(value);
            if let Some(contents) = self.objects.contents(name).filter(|_| found.iter().all(|&(it, _)| it != name)) {
                work.extend(
                    contents.fields.iter().map(|&(_, value)| value).filter(|&value| self.names.contains(value)),
                );
                found.push((name, contents.clone()));
            }
        }
        found
    }

    /// `state` as it is here, with the virtual objects that it needs.
    pub(super) fn describe(&mut self, state: State) -> State {
        if !self.mentions_name(state) {
            return state;
        }
        let names = self.graph.state_uses(state).filter(|&value| self.names.contains(self.resolve(value)));
        let reachable = self.reachable(names.collect::<Vec<_>>());
        let mut described = self.with_real_objects(state);
        if described == state && !reachable.is_empty() {
            described = self.graph.states.push(self.graph[state].clone());
        }
        for (name, contents) in reachable {
            let field = |&(access, value): &(crate::ir::Access, Value)| VirtualField {
                offset: access.offset,
                ty: access.ty,
                value: self.current(value),
            };
            let fields = contents.fields.iter().map(field).collect();
            let cache = contents.is_box.then(|| self.world.box_layout(contents.class).cache).flatten();
            let object = VirtualObject { name, class: contents.class, length: contents.length, fields, cache };
            self.graph[described].objects.push(object);
        }
        described
    }

    /// `state` with the objects that have been allocated on this path in place of their names.
    fn with_real_objects(&mut self, state: State) -> State {
        if !self.mentions_name(state) {
            return state;
        }
        let caller = self.graph[state].caller.map(|caller| self.with_real_objects(caller));
        let is_allocated = |value| {
            let name = self.resolve(value);
            self.names.contains(name) && self.objects.contents(name).is_none()
        };
        if caller == self.graph[state].caller && !self.graph[state].uses().any(is_allocated) {
            return state;
        }
        let mut frame = self.graph[state].clone();
        frame.caller = caller;
        frame.uses_mut().for_each(|value| *value = self.current(*value));
        self.graph.states.push(frame)
    }
}
