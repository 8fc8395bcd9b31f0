//! Casts, `instanceof` and the check of array stores.

use cortado_runtime::code::services;
use cortado_runtime::{Class, ClassRef};

use super::Builder;
use super::checks::service;
use super::paths::Outcomes;
use crate::ir::{Access, ClassId, Cond, Location, MemType, ObjectStamp, Op, Reason, Type, Value};
use crate::vm::{Receivers, class_id};
use crate::world::ClassKind;

/// A guess that settles this share of the tests against an interface is tried before the lookup.
const DOMINANT_SHARE: f32 = 0.8;

/// The read of a word of a `Class` that never changes.
pub(super) fn class_word(offset: usize) -> Access {
    Access::new(MemType::I32, offset as i32, Location::Immutable)
}

/// The superclasses that all of `classes` have, or are, from the nearest.
pub(super) fn common_ancestors(classes: impl Iterator<Item = ClassRef> + Clone) -> impl Iterator<Item = ClassRef> {
    let ancestry = classes.clone().next().into_iter().flat_map(Class::ancestry);
    ancestry.skip_while(move |&ancestor| !classes.clone().all(|class| class.is_subtype_of(ancestor)))
}

impl Builder<'_> {
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        self.s.emit(Op::ClassOf, Type::I32, &[object], None)
    }

    pub(super) fn is_subclass(&mut self, class: Value, of: Value) -> Value {
        self.s.emit(Op::IsSubclass, Type::I32, &[class, of], None)
    }

    /// 1 if an object that is not null is an instance of `class`, else 0.
    pub(super) fn is_instance(&mut self, object: Value, class: ClassId) -> Value {
        if let Some(known) = self.s.instance_known(self.s.stamp(object), class) {
            return self.s.graph.int(known.into());
        }
        let (actual, wanted) = (self.class_of(object), self.s.class_constant(class));
        self.is_subclass(actual, wanted)
    }

    /// The classes that the current instruction has seen.
    pub(super) fn receivers(&self) -> Receivers {
        self.scope.profile.map(|profile| self.vm.receivers(profile.types(self.bci()))).unwrap_or_default()
    }

    /// The outcomes of `non_null` for an object, and of `if_null` for null.
    pub(super) fn unless_null(
        &mut self,
        object: Value,
        null_share: f32,
        if_null: Value,
        non_null: impl FnOnce(&mut Self) -> Value,
    ) -> Outcomes {
        let mut outcomes = self.null_outcome(object, null_share, if_null);
        if self.is_live() {
            let value = non_null(self);
            outcomes.extend(self.outcome(value));
        }
        outcomes
    }

    /// Goes on where `object` is not null, and gives the other path with this result.
    fn null_outcome(&mut self, object: Value, null_share: f32, if_null: Value) -> Outcomes {
        let null = self.s.graph.null();
        let [is_null, is_object] = self.fork(Cond::Eq, object, null, null_share);
        self.resume(is_null);
        let outcome = self.outcome(if_null);
        self.resume(is_object);
        outcome
    }

    /// The outcomes of a cast or `instanceof`. `test` gets the class of the instruction, once the object is not null.
    fn test_type(&mut self, object: Value, if_null: Value, test: impl Fn(&mut Self, ClassId) -> Value) -> Outcomes {
        let Some(class) = self.scope.method.pool().resolved_class(self.scope.instruction.cp_index()) else {
            let null = self.s.graph.null();
            self.guard(Cond::Eq, object, null, self.unresolved_reason());
            return self.outcome(if_null);
        };
        let seen = self.receivers();
        if seen.nulls == 0
            && self.scope.profile.is_some()
            && !self.s.is_null(object)
            && self.may_trust_profile(Reason::NullCheck)
        {
            self.check_not_null(object);
        }
        let null_share = (seen.nulls as f32 + 0.5) / (seen.total() + seen.nulls as f32 + 2.0);
        let mut outcomes = self.null_outcome(object, null_share, if_null);
        let wanted = class_id(class);
        // A class is found in the display, which is hardly slower than a guess. An interface is not.
        let is_slow = class.display_offset().is_none() && !class.is_leaf();
        let misses = match self.is_live() && is_slow && self.s.instance_known(self.s.stamp(object), wanted).is_none() {
            true => self.guess_type(object, class, &seen),
            false => Outcomes::new(),
        };
        for path in self.outcome(Value::NONE).into_iter().chain(misses) {
            self.s.resume(path.block);
            let value = test(self, wanted);
            outcomes.extend(self.outcome(value));
        }
        outcomes
    }

    /// Goes on where the object's class is what the profile suggests, which settles its test against `wanted`, and
    /// gives the other path. If nothing is suggested, it just goes on.
    fn guess_type(&mut self, object: Value, wanted: ClassRef, seen: &Receivers) -> Outcomes {
        let Some(&(commonest, count)) = seen.classes.first() else { return Outcomes::new() };
        let is_trusted = seen.others == 0 && self.may_trust_profile(Reason::TypeProfile);
        let passing = seen.classes.iter().filter(|(class, _)| class.is_subtype_of(wanted) && !class.is_array());
        let bases = common_ancestors(passing.clone().map(|&(class, _)| class));
        let base = bases.take_while(|base| base.is_subtype_of(wanted)).last();
        let (test, covered, share) =
            match base.filter(|base| passing.clone().count() > 1 && base.display_offset().is_some()) {
                Some(base) => {
                    let counts = passing.map(|&(_, count)| count as f32);
                    (Some(base), counts.clone().count(), counts.sum::<f32>() / seen.total())
                }
                None => (None, 1, count as f32 / seen.total()),
            };
        if share < DOMINANT_SHARE {
            return Outcomes::new();
        }
        let test = match test {
            Some(base) => (Cond::Ne, self.is_instance(object, class_id(base)), self.s.graph.int(0)),
            None => (Cond::Eq, self.class_of(object), self.s.class_constant(class_id(commonest))),
        };
        self.pass_if(test, (!is_trusted || covered < seen.classes.len()).then_some(share))
    }

    pub(super) fn check_cast(&mut self) {
        let object = self.pop();
        let class = self.scope.method.pool().resolved_class(self.scope.instruction.cp_index()).map(class_id);
        if class.is_none_or(|class| self.s.instance_known(self.s.stamp(object), class) != Some(true)) {
            let outcomes = self.test_type(object, Value::NONE, |builder, class| {
                let (passes, zero) = (builder.is_instance(object, class), builder.s.graph.int(0));
                let args = [builder.class_of(object), builder.s.class_constant(class)];
                builder.check((Cond::Ne, passes, zero), Reason::ClassCheck, service!(services::throw_cast), &args);
                Value::NONE
            });
            self.join(&outcomes);
            class.into_iter().for_each(|class| self.s.assume_object(object, ObjectStamp::of(class)));
        }
        self.push(object);
    }

    pub(super) fn instance_of(&mut self) {
        let (object, zero) = (self.pop(), self.s.graph.int(0));
        let outcomes = self.test_type(object, zero, |builder, class| builder.is_instance(object, class));
        self.finish_with(outcomes);
    }

    /// Checks that `value` may be stored in an array that is not null.
    pub(super) fn check_store(&mut self, array: Value, value: Value) {
        if self.s.is_null(value) || self.was_loaded_from(value, array) {
            return;
        }
        let class = self.class_of(array);
        let declared = self.s.stamp(array).class.unwrap_or_else(|| self.vm.object_array());
        if self.s.as_class(class).is_none() && self.may_trust_profile(Reason::TypeProfile) {
            // Most arrays are of just the class that they are declared as.
            let declared = self.s.class_constant(declared);
            self.guard(Cond::Eq, class, declared, Reason::TypeProfile);
        }
        let component = match self.s.as_class(class).map(|class| self.s.world.class_kind(class)) {
            Some(ClassKind::Array { component: Some(component), .. }) => {
                let is_object = crate::vm::class_of_id(component).superclass().is_none();
                if is_object || self.s.instance_known(self.s.stamp(value), component) == Some(true) {
                    return;
                }
                self.s.class_constant(component)
            }
            _ => self.s.load(class_word(Class::COMPONENT_OFFSET), &[class]),
        };
        let outcomes = self.unless_null(value, 0.1, Value::NONE, |builder| {
            let stored = builder.class_of(value);
            let (fits, zero) = (builder.is_subclass(stored, component), builder.s.graph.int(0));
            builder.check((Cond::Ne, fits, zero), Reason::ClassCheck, service!(services::throw_store), &[stored]);
            Value::NONE
        });
        self.join(&outcomes);
    }

    fn was_loaded_from(&self, value: Value, array: Value) -> bool {
        let node = &self.s.graph[value];
        matches!(node.op, Op::Load(access) if access.location == Location::Element(MemType::Ref))
            && node.args[0] == array
    }
}
