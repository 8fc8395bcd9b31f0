//! The graph of objects, as JVMTI describes it. The world is stopped while any of this runs.

use cortado_heap::{ObjRef, Slot};
use cortado_runtime::frames::{self, java_frames};
use cortado_runtime::jdk::lang;
use cortado_runtime::metadata::for_each_domain;
use cortado_runtime::native::GLOBALS;
use cortado_runtime::stack::Location;
use cortado_runtime::threads::World;
use cortado_runtime::{ClassRef, FieldRef, Loader, Ref, Thread};
use rustc_hash::FxHashSet;

/// `jvmtiHeapReferenceKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Class = 1,
    Field = 2,
    Element = 3,
    Loader = 4,
    Signers = 5,
    ProtectionDomain = 6,
    Interface = 7,
    StaticField = 8,
    Superclass = 10,
    JniGlobal = 21,
    SystemClass = 22,
    StackLocal = 24,
    Thread = 26,
    /// Also a reference that only the VM knows of, wherever it is.
    Other = 27,
}

#[derive(Clone, Copy)]
pub struct Edge<'t> {
    pub kind: Kind,
    /// Absent for a root.
    pub from: Option<Ref<'t>>,
    pub to: Ref<'t>,
    /// Of the field, the element or the local variable; otherwise -1.
    pub index: i32,
    /// For a local variable: the thread, the frame's depth and its place.
    pub frame: Option<(Ref<'t>, i32, Location)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Follow,
    Ignore,
    Abort,
}

impl<'t> Edge<'t> {
    fn root(kind: Kind, to: Ref<'t>) -> Edge<'t> {
        Edge { kind, from: None, to, index: -1, frame: None }
    }
}

/// Shows `visit` each reference from `start`, or from the roots, and from the objects that it has followed. Each of
/// those objects is shown to `open` once, which may end the walk.
pub fn walk<'t>(
    world: &World<'t>,
    start: Option<Ref<'t>>,
    mut visit: impl FnMut(Edge<'t>) -> Verdict,
    mut open: impl FnMut(Ref<'t>) -> Verdict,
) {
    let t = world.stopper().expect("the caller is a Java thread");
    let (mut edges, mut pending) = (if start.is_none() { roots(t, world) } else { Vec::new() }, Vec::from_iter(start));
    let mut seen: FxHashSet<ObjRef> = start.iter().map(|object| object.raw()).collect();
    loop {
        for edge in edges.drain(..) {
            match visit(edge) {
                Verdict::Abort => return,
                Verdict::Follow if seen.insert(edge.to.raw()) => pending.push(edge.to),
                _ => {}
            }
        }
        let Some(object) = pending.pop().filter(|&object| open(object) != Verdict::Abort) else { return };
        references_of(t, object, &mut edges);
    }
}

fn roots<'t>(t: &'t Thread, world: &World<'t>) -> Vec<Edge<'t>> {
    let mut edges = Vec::new();
    let root = |kind, slot: Slot| Ref::load(t, slot).map(|object| Edge::root(kind, object));
    GLOBALS.for_each_slot(|slot| edges.extend(root(Kind::JniGlobal, slot)));
    edges.extend(
        Loader::boot().domain.classes().iter().filter_map(|it| root(Kind::SystemClass, it.mirror_cell().slot())),
    );
    for_each_domain(|domain| {
        edges.extend(domain.cells().filter(|_| domain.is_root()).filter_map(|it| root(Kind::Other, it)))
    });
    for thread in world.threads() {
        if let Some(object) = thread.current_object() {
            edges.push(Edge::root(Kind::Thread, object));
            for (depth, frame) in (0..).zip(java_frames(thread)) {
                let slots = 0..frame.method.bytecode().map_or(0, |code| code.max_locals());
                edges.extend(slots.filter_map(|slot| {
                    let local = Edge::root(Kind::StackLocal, frame.local(t, slot.into())?);
                    Some(Edge { index: slot.into(), frame: Some((object, depth, frame.into())), ..local })
                }));
            }
        }
        thread.for_each_root(|slot| edges.extend(root(Kind::Other, slot)));
        frames::visit_roots(thread, &mut |slot| edges.extend(root(Kind::Other, slot)));
    }
    edges
}

/// The declared fields of a class and its superclasses, with the numbers that JVMTI gives them.
pub fn numbered_fields(class: ClassRef) -> impl Iterator<Item = (i32, FieldRef)> {
    let first: usize = class.all_interfaces().map(|interface| interface.fields().len()).sum();
    let lineage: Vec<_> = class.ancestry().collect();
    (first as i32..).zip(lineage.into_iter().rev().flat_map(|class| class.fields()))
}

/// The fields that hold the state of `object`: for a class, its static ones.
pub fn fields_of(object: Ref<'_>) -> impl Iterator<Item = (i32, FieldRef)> {
    let mirrored = object.as_class();
    let belongs = move |field: FieldRef| {
        mirrored.map_or(!field.flags.is_static(), |it| field.flags.is_static() && field.holder() == it)
    };
    numbered_fields(mirrored.unwrap_or(object.class())).filter(move |&(_, field)| belongs(field))
}

fn references_of<'t>(t: &'t Thread, object: Ref<'t>, edges: &mut Vec<Edge<'t>>) {
    let mut add = |kind, index, to: Option<Ref<'t>>| {
        edges.extend(to.map(|to| Edge {
            from: (kind != Kind::Other).then_some(object),
            index,
            ..Edge::root(kind, to)
        }));
    };
    let class = object.class();
    match object.as_class() {
        None => add(Kind::Class, -1, Some(class.mirror(t))),
        Some(mirrored) => {
            add(
                Kind::Superclass,
                -1,
                mirrored.superclass().filter(|it| it.superclass().is_some()).map(|it| it.mirror(t)),
            );
            add(Kind::Loader, -1, mirrored.loader().object(t));
            add(Kind::ProtectionDomain, -1, object.read_ref(&lang::Class::protectionDomain));
            add(Kind::Signers, -1, object.read_ref(&lang::Class::signers));
            mirrored.interfaces().for_each(|interface| add(Kind::Interface, -1, Some(interface.mirror(t))));
        }
    }
    if class.component().is_some_and(|component| !component.is_primitive()) {
        (0..).zip(object.references()).for_each(|(index, element)| add(Kind::Element, index, element));
    }
    for (index, field) in fields_of(object).filter(|(_, field)| field.basic_type.is_reference()) {
        add(if field.flags.is_static() { Kind::StaticField } else { Kind::Field }, index, object.read_ref(field));
    }
    let is_unseen =
        |field: &FieldRef| !field.flags.is_static() && (object.as_class().is_some() || field.info().is_none());
    for field in class.ancestry().flat_map(|it| it.fields_with_injected()).filter(is_unseen) {
        add(Kind::Other, -1, field.basic_type.is_reference().then(|| object.read_ref(field)).flatten());
    }
    let loader = lang::ClassLoader::CLASS.includes(class).then(|| Loader::existing(object.raw())).flatten();
    loader
        .into_iter()
        .flat_map(|loader| loader.domain.cells())
        .for_each(|cell| add(Kind::Other, -1, Ref::load(t, cell)));
}
