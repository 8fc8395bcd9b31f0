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

impl Kind {
    pub fn of(field: FieldRef) -> Kind {
        if field.flags.is_static() { Kind::StaticField } else { Kind::Field }
    }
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
    let t = world.caller();
    let mut pending = Vec::from_iter(start);
    let mut seen: FxHashSet<ObjRef> = start.iter().map(|object| object.raw()).collect();
    let mut goes_on_after = |edge: Edge<'t>, pending: &mut Vec<Ref<'t>>| {
        let verdict = visit(edge);
        pending.extend((verdict == Verdict::Follow && seen.insert(edge.to.raw())).then_some(edge.to));
        verdict != Verdict::Abort
    };
    let mut goes_on = start.is_some() || roots(t, world).into_iter().all(|edge| goes_on_after(edge, &mut pending));
    while goes_on && let Some(object) = pending.pop() {
        goes_on =
            open(object) != Verdict::Abort && references_of(t, object).all(|edge| goes_on_after(edge, &mut pending));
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

/// The declared fields of a class and its superclasses, with the numbers that JVMTI gives them: after those of all
/// interfaces, from `Object` down.
fn numbered_fields(class: ClassRef) -> impl Iterator<Item = (i32, FieldRef)> {
    let mut end: usize = class.all_interfaces().chain(class.ancestry()).map(|it| it.fields().len()).sum();
    class.ancestry().flat_map(move |class| {
        end -= class.fields().len();
        (end as i32..).zip(class.fields())
    })
}

/// The fields that hold the state of `object`: for a class, its static ones.
pub fn fields_of(object: Ref<'_>) -> impl Iterator<Item = (i32, FieldRef)> {
    let mirrored = object.as_class();
    let belongs = move |field: FieldRef| {
        mirrored.map_or(!field.flags.is_static(), |it| field.flags.is_static() && field.holder() == it)
    };
    numbered_fields(mirrored.unwrap_or(object.class())).filter(move |&(_, field)| belongs(field))
}

/// They are found as they are asked for, since an array may have a billion.
fn references_of<'t>(t: &'t Thread, object: Ref<'t>) -> impl Iterator<Item = Edge<'t>> {
    let (class, mirrored) = (object.class(), object.as_class());
    let own_class = mirrored.is_none().then(|| (Kind::Class, Some(class.mirror(t))));
    let relatives = mirrored.into_iter().flat_map(move |mirrored| relatives_of(t, mirrored));
    let unnumbered = own_class.into_iter().chain(relatives).map(|(kind, to)| (kind, -1, to));

    let has_elements = class.component().is_some_and(|component| !component.is_primitive());
    let elements = (0..).zip(has_elements.then(|| object.references()).into_iter().flatten());
    let elements = elements.map(|(index, to)| (Kind::Element, index, to));
    let fields = fields_of(object).filter(|(_, field)| field.basic_type.is_reference());
    let fields = fields.map(move |(index, field)| (Kind::of(field), index, object.read_ref(field)));

    let seen = unnumbered.chain(elements).chain(fields);
    let seen =
        seen.filter_map(move |(kind, index, to)| Some(Edge { from: Some(object), index, ..Edge::root(kind, to?) }));
    seen.chain(unseen_references_of(t, object).map(|to| Edge::root(Kind::Other, to)))
}

fn relatives_of(t: &Thread, class: ClassRef) -> impl Iterator<Item = (Kind, Option<Ref<'_>>)> {
    let mirror = class.mirror(t);
    let single = [
        (Kind::Superclass, class.superclass().filter(|it| it.superclass().is_some()).map(|it| it.mirror(t))),
        (Kind::Loader, class.loader().object(t)),
        (Kind::ProtectionDomain, mirror.read_ref(&lang::Class::protectionDomain)),
        (Kind::Signers, mirror.read_ref(&lang::Class::signers)),
    ];
    single.into_iter().chain(class.interfaces().map(|interface| (Kind::Interface, Some(interface.mirror(t)))))
}

/// Those that JVMTI has no kind for: the fields of a mirror, those that the VM has added, and a loader's constants.
fn unseen_references_of<'t>(t: &'t Thread, object: Ref<'t>) -> impl Iterator<Item = Ref<'t>> {
    let (class, is_mirror) = (object.class(), object.as_class().is_some());
    let is_unseen = move |field: &FieldRef| {
        field.basic_type.is_reference() && !field.flags.is_static() && (is_mirror || field.info().is_none())
    };
    let fields = class.ancestry().flat_map(|it| it.fields_with_injected()).filter(is_unseen);
    let loader = lang::ClassLoader::CLASS.includes(class).then(|| Loader::existing(object.raw())).flatten();
    let constants = loader.into_iter().flat_map(|loader| loader.domain.cells()).filter_map(|cell| Ref::load(t, cell));
    fields.filter_map(move |field| object.read_ref(field)).chain(constants)
}
