//! Objects that were allocated a moment ago, and that nothing else can have seen yet.
//!
//! Nodes are made in an order in which each follows all that can run before it, but for the later parts of a loop. So
//! the nodes since an allocation tell all that has happened to its object, unless a loop starts among them.

use super::Builder;
use crate::ir::{Access, ClassId, Id, Location, Node, Op, Type, Value, VirtualObject};

/// How many nodes back an allocation may lie: for an access to a field, and to be moved.
const ACCESS_REACH: usize = 150;
const MOVE_REACH: usize = 1500;

impl Builder<'_> {
    /// The nodes since the allocation of `object`, if they only read and write its fields.
    fn private_life(&self, object: Value, reach: usize) -> Option<&[Node]> {
        let later = self.s.graph.nodes.values().as_slice().get(object.index() + 1..)?;
        let keeps_private = |node: &Node| match node.op {
            Op::Poll => false,
            Op::Load(access) | Op::Store(access) if matches!(access.location, Location::Field(_)) => {
                !node.args[1..].contains(&object)
            }
            Op::MonitorEnter | Op::MonitorExit => true,
            _ => !node.args.contains(&object),
        };
        (self.s.graph[object].op == Op::New && later.len() <= reach && later.iter().all(keeps_private)).then_some(later)
    }

    /// Whether no other thread can reach `object`, so that the order of its accesses does not matter.
    pub(super) fn is_private(&self, object: Value) -> bool {
        self.private_life(object, ACCESS_REACH).is_some()
    }

    /// Whether the field still has the zero that it was allocated with.
    pub(super) fn is_untouched(&self, object: Value, field: Access) -> bool {
        let writes =
            |node: &Node| matches!(node.op, Op::Store(it) if it.offset == field.offset && node.args[0] == object);
        self.private_life(object, ACCESS_REACH).is_some_and(|life| !life.iter().any(writes))
    }

    /// Comes before the call of a constructor. If computing its arguments could have collected, the allocation moves
    /// here: then the object is not held through that, and storing into it needs no barriers.
    pub(super) fn allocate_late(&mut self, argument_slots: usize) {
        let early = self.scope.frame.slots[self.scope.frame.top - argument_slots];
        let is_worth_it = self.private_life(early, MOVE_REACH).is_some_and(|life| {
            life.iter().any(|node| node.op.is_safepoint()) && !life.iter().any(|node| node.args.contains(&early))
        });
        let waiting = self.scope.arrivals.iter().flatten().map(|edge| &edge.frame);
        let mut others = waiting.chain(self.callers.iter().map(|caller| &caller.frame));
        let has_left = self.scope.returns.iter().chain(&self.scope.throws).any(|outcome| outcome.value == early);
        if !is_worth_it || has_left || self.splits > 0 || others.any(|frame| frame.slots.contains(&early)) {
            return;
        }
        let (class, state) = (self.s.graph[early].args[0], self.state_before());
        let late = self.s.emit(Op::New, Type::Ref, &[class], Some(state));
        self.scope.frame.slots.iter_mut().filter(|slot| **slot == early).for_each(|slot| *slot = late);
        self.scope.state_before = None;

        // Until here it exists only for the interpreter.
        let class = self.s.as_class(class).expect("the class of `new` is known");
        self.make_virtual(early, class);
    }

    fn make_virtual(&mut self, name: Value, class: ClassId) {
        let graph = &mut *self.s.graph;
        let block = graph[name].block;
        graph[block].insts.retain(|&inst| inst != name);
        graph.make_virtual(name);
        for later in (name.index() + 1..graph.nodes.len()).map(Value::new) {
            let Some(state) = graph[later].state else { continue };
            let is_described = graph[state].objects.iter().any(|object| object.name == name);
            if !is_described && graph.state_uses(state).any(|value| value == name) {
                graph[state].objects.push(VirtualObject { name, class, length: None, fields: Vec::new(), cache: None });
            }
        }
    }
}
