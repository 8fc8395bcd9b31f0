//! What is known of references and their classes, and the operations that fold because of it.

use super::Simplifier;
use super::facts::Fact;
use crate::ir::{ClassId, Location, ObjectStamp, Op, Type, Value};
use crate::world::ClassKind;

impl Simplifier<'_> {
    /// What is known of a reference here.
    #[inline]
    pub fn stamp(&self, value: Value) -> ObjectStamp {
        match (self.facts.about(value), self.graph[value].op) {
            (Fact::Object(stamp), _) => stamp,
            (_, Op::Object(cell)) => ObjectStamp::exactly(self.world.class_of(cell)),
            _ => self.graph[value].stamp,
        }
    }

    #[inline]
    pub fn is_null(&self, reference: Value) -> bool {
        matches!(self.graph[reference].op, Op::Const(_))
    }

    /// The class whose address `value` is known to be.
    pub fn as_class(&self, value: Value) -> Option<ClassId> {
        self.range(value).as_point().filter(|&address| address != 0).map(|address| ClassId(address as u32))
    }

    pub fn class_constant(&mut self, class: ClassId) -> Value {
        self.graph.address(class.0)
    }

    /// Records that `stamp` describes `value` from here on.
    pub fn assume_object(&mut self, value: Value, stamp: ObjectStamp) {
        if self.block.is_some() && !self.graph[value].op.floats() {
            let known = self.stamp(value);
            let both = self.meet(known, stamp);
            if both != known {
                self.facts.record(value, Fact::Object(both));
            }
        }
    }

    /// As much of two true descriptions as one stamp can hold.
    pub(super) fn meet(&self, old: ObjectStamp, new: ObjectStamp) -> ObjectStamp {
        let prefers_new = match (old.class, new.class) {
            (_, None) => false,
            (None, _) => true,
            _ if old.exact || new.exact => new.exact,
            (Some(old), Some(new)) => old != new && !self.world.is_subclass(old, new),
        };
        ObjectStamp { non_null: old.non_null || new.non_null, ..if prefers_new { new } else { old } }
    }

    /// Widens the description of some objects to cover `value`. The inner `None` describes no object: only nulls.
    pub(super) fn join_with(&self, seen: Option<Option<ObjectStamp>>, value: Value) -> Option<ObjectStamp> {
        let new = self.stamp(value);
        let Some(old) = seen.flatten() else {
            return (!self.is_null(value)).then_some(new);
        };
        if self.is_null(value) {
            return Some(old);
        }
        let class = old.class.zip(new.class).and_then(|(a, b)| {
            [(a, b), (b, a)].into_iter().find(|&(sub, of)| self.world.is_subclass(sub, of)).map(|(_, of)| of)
        });
        let exact = old.exact && new.exact && old.class == new.class;
        Some(ObjectStamp { class, exact, non_null: old.non_null && new.non_null })
    }

    /// What an operation's result is known to be, apart from what its field or method declares.
    pub(super) fn stamp_of(&self, op: Op, args: &[Value]) -> ObjectStamp {
        match op {
            Op::New | Op::NewArray => self.as_class(args[0]).map_or(ObjectStamp::NON_NULL, ObjectStamp::exactly),
            Op::Box(class) => ObjectStamp::exactly(class),
            Op::MirrorOf | Op::CaughtException => ObjectStamp::NON_NULL,
            Op::Load(access) if matches!(access.location, Location::Element(_)) => {
                let component = self.stamp(args[0]).class.and_then(|array| match self.world.class_kind(array) {
                    ClassKind::Array { component, .. } => component,
                    _ => None,
                });
                // Array stores are checked, so even an interface can be trusted here.
                component.map_or(ObjectStamp::ANY, ObjectStamp::of)
            }
            _ => ObjectStamp::ANY,
        }
    }

    /// Whether two references are equal, if that is known.
    pub(super) fn are_same_object(&self, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return Some(true);
        }
        let (x, y) = (self.stamp(a), self.stamp(b));
        let differs = if self.is_null(a) || self.is_null(b) {
            x.non_null || y.non_null
        } else {
            self.are_distinct_allocations(a, b)
                || (x.non_null || y.non_null) && x.exact && y.exact && x.class != y.class
        };
        differs.then_some(false)
    }

    /// Whether two different values cannot be one object, because of where they come from.
    pub(super) fn are_distinct_allocations(&self, a: Value, b: Value) -> bool {
        let is_new = |value: Value| matches!(self.graph[value].op, Op::New | Op::NewArray);
        let is_older = |value: Value| match self.graph[value].op {
            Op::Param => self.graph[value].block == crate::ir::Block::ENTRY,
            op => op.floats(),
        };
        let are_constants = self.graph[a].op.floats() && self.graph[b].op.floats();
        are_constants || is_new(a) && (is_new(b) || is_older(b)) || is_new(b) && is_older(a)
    }

    /// The class of a non-null object, if only one is possible.
    pub fn exact_class(&self, object: Value) -> Option<ClassId> {
        let stamp = self.stamp(object);
        stamp.class.and_then(|class| if stamp.exact { Some(class) } else { self.world.only_class(class) })
    }

    pub(super) fn fold_class_of(&mut self, object: Value) -> Option<Value> {
        match self.exact_class(object) {
            Some(class) => Some(self.class_constant(class)),
            None => self.operand_of(object, Op::NewArray).or_else(|| self.operand_of(object, Op::New)),
        }
    }

    pub(super) fn fold_mirror_of(&mut self, class: Value) -> Option<Value> {
        match self.as_class(class) {
            Some(class) => self.world.mirror_of(class).map(|cell| self.graph.object(cell)),
            None => self.operand_of(class, Op::ClassOfMirror),
        }
    }

    pub(super) fn fold_class_of_mirror(&mut self, mirror: Value) -> Option<Value> {
        match self.graph[mirror].op {
            Op::Object(cell) => self.world.class_of_mirror(cell).map(|class| self.class_constant(class)),
            _ => self.operand_of(mirror, Op::MirrorOf),
        }
    }

    pub(super) fn fold_length(&mut self, array: Value) -> Option<Value> {
        match self.graph[array].op {
            Op::Object(cell) => Some(self.graph.int(self.world.length_of(cell))),
            Op::NewArray => Some(self.graph[array].args[1]),
            _ => None,
        }
    }

    /// Whether an object of which `stamp` is known is an instance of `of`, if that is certain.
    pub fn instance_known(&self, stamp: ObjectStamp, of: ClassId) -> Option<bool> {
        let class = stamp.class?;
        if self.world.is_subclass(class, of) {
            return Some(true);
        }
        let is_class = |class| self.world.class_kind(class) == ClassKind::Instance;
        let unrelated = is_class(class) && is_class(of) && !self.world.is_subclass(of, class);
        (stamp.exact || unrelated).then_some(false)
    }

    pub(super) fn fold_subclass(&mut self, class: Value, of: Value) -> Option<Value> {
        if class == of {
            return Some(self.graph.int(1));
        }
        let target = self.as_class(of)?;
        let stamp = match self.as_class(class) {
            Some(class) => ObjectStamp::exactly(class),
            None => self.stamp(self.operand_of(class, Op::ClassOf)?),
        };
        if let Some(known) = self.instance_known(stamp, target) {
            return Some(self.graph.constant(Type::I32, known.into()));
        }
        // Only the class of an object is sure to be linked and concrete.
        self.operand_of(class, Op::ClassOf)?;
        let only = self.class_constant(self.world.only_class(target)?);
        Some(self.boolean(crate::ir::Cond::Eq, class, only))
    }
}
