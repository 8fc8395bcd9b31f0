//! Showing an agent the objects in the heap. Only reachable ones are shown. Callbacks run while the world is stopped.

use std::cell::Cell;
use std::ptr;

use cortado_classfile::BasicType;
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::jdk::lang;
use cortado_runtime::threads::{World, object, stop_the_world};
use cortado_runtime::{ClassRef, Handle, Ref, Thread, gc};

use super::call::In;
use super::environment::Agent;
use super::error::{Error, Status};
use super::function::Function;
use super::members::{method_id, position};
use super::references::{Edge, Kind, Verdict, fields_of, walk};

/// The bits of a filter, each of which leaves objects out.
const TAGGED: i32 = 1 << 2;
const UNTAGGED: i32 = 1 << 3;
const CLASS_TAGGED: i32 = 1 << 4;
const CLASS_UNTAGGED: i32 = 1 << 5;

/// The start of `jvmtiHeapCallbacks`.
#[repr(C)]
pub struct Callbacks {
    object: Option<Function>,
    reference: Option<Function>,
    primitive_field: Option<Function>,
    primitive_array: Option<Function>,
    string: Option<Function>,
}

struct Visitor<'t> {
    t: &'t Thread,
    agent: Agent,
    filter: i32,
    class: Option<ClassRef>,
    data: usize,
}

/// What callbacks are told of an object. The tag is written back when this is dropped.
struct Shown<'v, 't> {
    visitor: &'v Visitor<'t>,
    object: Ref<'t>,
    tag: Cell<i64>,
    class_tag: i64,
    size: i64,
}

impl Shown<'_, '_> {
    fn tag_place(&self) -> i64 {
        self.tag.as_ptr() as i64
    }
}

impl Drop for Shown<'_, '_> {
    fn drop(&mut self) {
        if self.tag.get() != self.visitor.tag_of(self.object) {
            self.visitor.agent.tags.lock().set(self.visitor.t, self.object, self.tag.get());
        }
    }
}

impl<'t> Visitor<'t> {
    fn tag_of(&self, object: Ref<'_>) -> i64 {
        self.agent.tags.lock().get(object)
    }

    fn show(&self, object: Ref<'t>) -> Shown<'_, 't> {
        let (tag, class_tag) = (self.tag_of(object).into(), self.tag_of(object.class().mirror(self.t)));
        Shown { visitor: self, object, tag, class_tag, size: gc::size_of(object).get() as i64 }
    }

    fn show_if_wanted(&self, object: Ref<'t>) -> Option<Shown<'_, 't>> {
        let shown = self.class.is_none_or(|class| class == object.class()).then(|| self.show(object))?;
        let own = if shown.tag.get() == 0 { UNTAGGED } else { TAGGED };
        let of_class = if shown.class_tag == 0 { CLASS_UNTAGGED } else { CLASS_TAGGED };
        (self.filter & (own | of_class) == 0).then_some(shown)
    }

    /// The agent's own word follows the arguments.
    fn call(&self, function: Option<Function>, arguments: &[i64]) -> Option<i32> {
        let words = arguments.iter().map(|&it| it as u64).chain([self.data as u64]);
        // SAFETY: the callers pass what `jvmti.h` declares for the function.
        function.map(|function| unsafe { function.call(words) })
    }

    fn ask(&self, function: Option<Function>, arguments: &[i64]) -> Verdict {
        const VISIT_OBJECTS: i32 = 1 << 8;
        const VISIT_ABORT: i32 = 1 << 15;
        match self.call(function, arguments).unwrap_or(VISIT_OBJECTS) {
            flags if flags & VISIT_ABORT != 0 => Verdict::Abort,
            flags if flags & VISIT_OBJECTS != 0 => Verdict::Follow,
            _ => Verdict::Ignore,
        }
    }

    /// The same for the callbacks of JVMTI 1.0.
    fn ask_old(&self, function: Option<Function>, arguments: &[i64]) -> Verdict {
        match self.call(function, arguments) {
            Some(0) => Verdict::Abort,
            Some(2) => Verdict::Ignore,
            _ => Verdict::Follow,
        }
    }

    /// A `jvmtiHeapReferenceInfo`.
    fn details(&self, edge: Edge<'_>) -> [i64; 8] {
        let Some((thread, depth, at)) = edge.frame else { return [edge.index.into(), 0, 0, 0, 0, 0, 0, 0] };
        let method = method_id(at.method) as i64;
        [self.tag_of(thread), object::id(thread), depth.into(), method, position(at), edge.index.into(), 0, 0]
    }

    fn report_reference(&self, function: Option<Function>, edge: Edge<'t>) -> Verdict {
        let Some(to) = self.show_if_wanted(edge.to) else { return Verdict::Follow };
        let other = edge.from.filter(|&from| from != edge.to).map(|from| self.show(from));
        let from = edge.from.map(|_| other.as_ref().unwrap_or(&to));
        let details = self.details(edge);
        let details = if edge.index >= 0 { details.as_ptr() } else { ptr::null() } as i64;
        let (from_class, from_tag) = from.map_or((0, 0), |from| (from.class_tag, from.tag_place()));
        let kind = edge.kind as i64;
        self.ask(
            function,
            &[kind, details, to.class_tag, from_class, to.size, to.tag_place(), from_tag, length_of(edge.to)],
        )
    }

    /// Shows the primitive values in an object.
    fn report_values(&self, callbacks: &Callbacks, object: Ref<'t>) -> Verdict {
        let is_wanted = callbacks.primitive_field.or(callbacks.primitive_array).or(callbacks.string).is_some();
        let Some(it) = is_wanted.then(|| self.show_if_wanted(object)).flatten() else { return Verdict::Follow };
        let (class_tag, size, tag) = (it.class_tag, it.size, it.tag_place());
        if let Some(held) = object.class().component().filter(|it| it.is_primitive()).map(|it| it.basic_type()) {
            let elements = object.raw().field::<u8>(ARRAY_ELEMENTS_OFFSET) as i64;
            return self.ask(
                callbacks.primitive_array,
                &[class_tag, size, tag, length_of(object), held.letter().into(), elements],
            );
        }
        for (index, field) in fields_of(object).filter(|(_, field)| field.basic_type != BasicType::Reference) {
            let (kind, mut value) = (Kind::of(field), 0_i64);
            // SAFETY: the object has this field, and it is no larger than the value.
            unsafe {
                let place = object.raw().field::<u8>(field.offset as usize);
                ptr::copy_nonoverlapping(place, (&raw mut value).cast(), field.basic_type.size());
            }
            let arguments =
                [kind as i64, &raw const index as i64, class_tag, tag, value, field.basic_type.letter().into()];
            if self.ask(callbacks.primitive_field, &arguments) == Verdict::Abort {
                return Verdict::Abort;
            }
        }
        let is_wanted_string = callbacks.string.is_some() && lang::String::CLASS.is(object.class());
        if is_wanted_string && object.read_ref(&lang::String::value).is_some() {
            let units: Vec<u16> = object.chars().units().collect();
            return self.ask(callbacks.string, &[class_tag, size, tag, units.as_ptr() as i64, units.len() as i64]);
        }
        Verdict::Follow
    }
}

fn length_of(object: Ref<'_>) -> i64 {
    if object.class().is_array() { object.length() as i64 } else { -1 }
}

/// Stops the world for a walk. `class` is a mirror, or null.
fn visit(
    t: &mut Thread,
    (agent, filter, class, data): (Agent, i32, Option<Handle>, usize),
    work: impl for<'t> FnOnce(&World<'t>, &Visitor<'t>),
) -> Status {
    let class = class.as_ref().map(|mirror| mirror.get(t).as_class().ok_or(Error::INVALID_CLASS)).transpose()?;
    stop_the_world(Some(t), |world| {
        work(world, &Visitor { t: world.caller(), agent, filter, class, data });
    });
    Ok(())
}

pub fn follow(
    t: &mut Thread,
    agent: Agent,
    filter: i32,
    class: Option<Handle>,
    start: Option<Handle>,
    callbacks: In<Callbacks>,
    data: usize,
) -> Status {
    let callbacks = &callbacks.slice(1)?[0];
    visit(t, (agent, filter, class, data), |world, it| {
        let start = start.as_ref().map(|start| start.get(it.t));
        walk(
            world,
            start,
            |edge| it.report_reference(callbacks.reference, edge),
            |object| it.report_values(callbacks, object),
        );
    })
}

pub fn iterate(
    t: &mut Thread,
    agent: Agent,
    filter: i32,
    class: Option<Handle>,
    callbacks: In<Callbacks>,
    data: usize,
) -> Status {
    let callbacks = &callbacks.slice(1)?[0];
    visit(t, (agent, filter, class, data), |world, it| {
        let report = |object| {
            let ask = |shown: Shown<'_, '_>| {
                it.ask(callbacks.object, &[shown.class_tag, shown.size, shown.tag_place(), length_of(object)])
            };
            match it.show_if_wanted(object).map(ask) {
                Some(Verdict::Abort) => Verdict::Abort,
                _ => it.report_values(callbacks, object),
            }
        };
        walk(world, None, |_| Verdict::Follow, report);
    })
}

// The functions of JVMTI 1.0.

pub fn iterate_all(t: &mut Thread, agent: Agent, filter: i32, callback: Function, data: usize) -> Status {
    iterate_instances(t, agent, lang::JavaObject::CLASS.get(), filter, callback, data)
}

pub fn iterate_instances(
    t: &mut Thread,
    agent: Agent,
    class: ClassRef,
    filter: i32,
    callback: Function,
    data: usize,
) -> Status {
    let filter = [UNTAGGED, TAGGED, 0].get((filter as usize).wrapping_sub(1)).ok_or(Error::ILLEGAL_ARGUMENT)?;
    visit(t, (agent, *filter, None, data), |world, it| {
        let report = |object: Ref<'_>| {
            let shown = object.is_instance_of(class).then(|| it.show_if_wanted(object)).flatten();
            shown.map_or(Verdict::Follow, |shown| {
                it.ask_old(Some(callback), &[shown.class_tag, shown.size, shown.tag_place()])
            })
        };
        walk(world, None, |_| Verdict::Follow, report);
    })
}

pub fn iterate_reachable(
    t: &mut Thread,
    agent: Agent,
    roots: Option<Function>,
    locals: Option<Function>,
    others: Option<Function>,
    data: usize,
) -> Status {
    follow_old(t, agent, None, [roots, locals, others], data)
}

pub fn iterate_from(t: &mut Thread, agent: Agent, start: Handle, callback: Function, data: usize) -> Status {
    follow_old(t, agent, Some(start), [None, None, Some(callback)], data)
}

fn follow_old(
    t: &mut Thread,
    agent: Agent,
    start: Option<Handle>,
    [roots, locals, others]: [Option<Function>; 3],
    data: usize,
) -> Status {
    /// From the number of a root among all kinds to that among roots.
    const FIRST_ROOT: i64 = Kind::JniGlobal as i64 - 1;
    visit(t, (agent, 0, None, data), |world, it| {
        let report = |edge: Edge<'_>| {
            let (to, index) = (it.show(edge.to), edge.index.into());
            let kind = if edge.kind == Kind::Superclass { Kind::Class } else { edge.kind } as i64;
            let ask = |function, kind, rest: &[i64]| {
                it.ask_old(function, &[&[kind, to.class_tag, to.size, to.tag_place()], rest].concat())
            };
            match (edge.from, edge.frame) {
                (Some(from), _) => ask(others, kind, &[it.tag_of(from), index]),
                (_, Some((thread, depth, at))) => ask(
                    locals,
                    kind - FIRST_ROOT,
                    &[it.tag_of(thread), depth.into(), method_id(at.method) as i64, index],
                ),
                _ => ask(roots, kind - FIRST_ROOT, &[]),
            }
        };
        walk(world, start.as_ref().map(|start| start.get(it.t)), report, |_| Verdict::Follow);
    })
}
