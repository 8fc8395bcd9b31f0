//! What goes into a heap dump. An object's identifier is its address, and a class's is that of its mirror.

use std::io::{self, Write};

use cortado_classfile::BasicType;
use cortado_heap::Slot;
use rustc_hash::FxHashMap;

use super::format::{Entry, Id, Record, Writer, put, size_of_value, type_code};
use crate::jdk::lang;
use crate::metadata::for_each_domain;
use crate::stack::Location;
use crate::threads::World;
use crate::{Class, ClassRef, FieldRef, Ref, Thread, frames, gc, monitors, native};

/// The empty stack trace that stands for the place where each object was allocated.
const NO_TRACE: u32 = 1;
const NO_FRAME: u32 = u32::MAX;
const NULL: Id = 0;

struct Dump<'w> {
    t: &'w Thread,
    out: Writer<'w>,
    names: FxHashMap<Vec<u8>, Id>,
    classes: FxHashMap<ClassRef, Described>,
    frame_count: Id,
}

struct Described {
    serial: u32,
    id: Id,
    /// Those of an instance: the class's own, then each superclass's.
    fields: Vec<FieldRef>,
    size: u32,
}

fn id(object: Option<Ref<'_>>) -> Id {
    object.map_or(NULL, |object| object.raw().address() as Id)
}

fn own_fields(class: ClassRef, is_static: bool) -> impl Iterator<Item = FieldRef> {
    class.fields_with_injected().iter().filter(move |field| field.flags.is_static() == is_static)
}

/// The format has no place for the fields of a mirror, so its references pass for static fields such as `<module>`.
fn mirror_references(mirror: Ref<'_>) -> impl Iterator<Item = FieldRef> {
    own_fields(mirror.class(), false).filter(move |it| it.basic_type.is_reference() && mirror.read_ref(*it).is_some())
}

fn name_as_static(field: FieldRef) -> Vec<u8> {
    if field.flags.is_static() { field.name().to_vec() } else { [b"<", field.name(), b">"].concat() }
}

fn statics(class: ClassRef, mirror: Ref<'_>) -> impl Iterator<Item = FieldRef> {
    own_fields(class, true).chain(mirror_references(mirror)).take(u16::MAX.into())
}

fn put_value(bytes: &mut Vec<u8>, object: Ref<'_>, field: FieldRef) {
    match field.basic_type {
        BasicType::Boolean => bytes.push(object.read::<bool>(field).into()),
        BasicType::Byte => put!(bytes, object.read::<i8>(field)),
        BasicType::Char => put!(bytes, object.read::<u16>(field)),
        BasicType::Short => put!(bytes, object.read::<i16>(field)),
        BasicType::Int => put!(bytes, object.read::<i32>(field)),
        BasicType::Float => put!(bytes, object.read::<f32>(field)),
        BasicType::Long => put!(bytes, object.read::<i64>(field)),
        BasicType::Double => put!(bytes, object.read::<f64>(field)),
        BasicType::Reference | BasicType::Void => put!(bytes, id(object.read_ref(field))),
    }
}

pub fn write<'w>(world: &World<'w>, out: &'w mut dyn Write) -> io::Result<()> {
    let t = world.caller();
    let (names, classes) = Default::default();
    let mut dump = Dump { t, out: Writer::start(out)?, names, classes, frame_count: 0 };
    let mut classes = Vec::new();
    for_each_domain(|domain| classes.extend(domain.classes()));
    classes.retain(|class| !class.is_primitive() && class.mirror_cell().get(t).is_some());
    let threads = || (1..).zip(world.threads());

    classes.iter().try_for_each(|class| dump.declare(class))?;
    dump.out.record(Record::Trace, |bytes| put!(bytes, NO_TRACE, 0_u32, 0_u32))?;
    threads().filter(|(_, it)| it.carrier.get(t).is_some()).try_for_each(|(serial, it)| dump.trace(serial, it))?;

    classes.iter().try_for_each(|class| dump.class(class))?;
    threads().try_for_each(|(serial, thread)| dump.thread_roots(serial, thread))?;
    dump.shared_roots()?;
    let mut outcome = Ok(());
    gc::for_each_reachable(world, |object| {
        if outcome.is_ok() {
            outcome = dump.object(object);
        }
    });
    outcome.and_then(|()| dump.out.finish())
}

impl Dump<'_> {
    fn name(&mut self, name: &[u8]) -> io::Result<Id> {
        if let Some(&known) = self.names.get(name) {
            return Ok(known);
        }
        let id = self.names.len() as Id + 1;
        self.names.insert(name.to_vec(), id);
        self.out.record(Record::Name, |bytes| bytes.extend([&id.to_be_bytes(), name].concat())).map(|()| id)
    }

    /// Writes the records that the entries of a class and its instances refer to.
    fn declare(&mut self, class: ClassRef) -> io::Result<()> {
        let mirror = class.mirror(self.t);
        own_fields(class, false).try_for_each(|field| self.name(field.name()).map(drop))?;
        statics(class, mirror).try_for_each(|field| self.name(&name_as_static(field)).map(drop))?;
        let (serial, id, name) = (self.classes.len() as u32 + 1, id(Some(mirror)), self.name(class.name())?);
        let fields: Vec<_> = class.ancestry().flat_map(|class| own_fields(class, false)).collect();
        let size = fields.iter().map(|field| size_of_value(field.basic_type) as u32).sum();
        self.classes.insert(class, Described { serial, id, fields, size });
        self.out.record(Record::LoadedClass, |bytes| put!(bytes, serial, id, NO_TRACE, name))
    }

    fn trace(&mut self, serial: u32, thread: &Thread) -> io::Result<()> {
        const UNKNOWN_LINE: i32 = -1;
        const NATIVE_METHOD: i32 = -3;
        let first = self.frame_count + 1;
        for location in frames::frames(thread).java().map(Location::from) {
            let method = location.method;
            let (name, descriptor) = (self.name(method.name())?, self.name(method.descriptor())?);
            let file = self.name(location.source_file().unwrap_or(b"Unknown Source"))?;
            let no_line = if method.flags.is_native() { NATIVE_METHOD } else { UNKNOWN_LINE };
            let (class, line) = (self.classes[method.holder()].serial, location.line().map_or(no_line, i32::from));
            self.frame_count += 1;
            self.out
                .record(Record::Frame, |bytes| put!(bytes, self.frame_count, name, descriptor, file, class, line))?;
        }
        self.out.record(Record::Trace, |bytes| {
            put!(bytes, NO_TRACE + serial, serial, (self.frame_count + 1 - first) as u32);
            (first..=self.frame_count).for_each(|frame| put!(bytes, frame));
        })
    }

    fn class(&mut self, class: ClassRef) -> io::Result<()> {
        let (t, mirror, described) = (self.t, class.mirror(self.t), &self.classes[class]);
        let [superclass, loader, signers, protection_domain] = [
            class.superclass().map(|it| it.mirror(t)),
            class.loader().object(t),
            mirror.read_ref(&lang::Class::signers),
            mirror.read_ref(&lang::Class::protectionDomain),
        ]
        .map(id);
        self.out.entry(Entry::Class, |bytes| {
            const CONSTANTS: u16 = 0;
            put!(bytes, described.id, NO_TRACE, superclass, loader, signers, protection_domain, NULL, NULL);
            put!(bytes, described.size, CONSTANTS, statics(class, mirror).count() as u16);
            for field in statics(class, mirror) {
                put!(bytes, self.names[&name_as_static(field)], type_code(field.basic_type));
                put_value(bytes, mirror, field);
            }
            put!(bytes, own_fields(class, false).count() as u16);
            own_fields(class, false).for_each(|it| put!(bytes, self.names[it.name()], type_code(it.basic_type)));
        })
    }

    /// Writes a root for each object in the slots that `for_each_slot` visits. `details` follow its identifier.
    fn roots(
        &mut self,
        kind: Entry,
        details: &[u32],
        for_each_slot: impl FnOnce(&mut dyn FnMut(Slot)),
    ) -> io::Result<()> {
        let mut objects = Vec::new();
        for_each_slot(&mut |slot| objects.extend(Ref::load(self.t, slot)));
        objects.into_iter().try_for_each(|object| {
            let is_class = matches!(kind, Entry::OtherRoot) && object.as_class().is_some_and(|it| !it.is_primitive());
            self.out.entry(if is_class { Entry::ClassRoot } else { kind }, |bytes| {
                put!(bytes, id(Some(object)));
                details.iter().for_each(|detail| put!(bytes, detail));
            })
        })
    }

    fn thread_roots(&mut self, serial: u32, thread: &Thread) -> io::Result<()> {
        if thread.carrier.get(self.t).is_none() {
            return self.roots(Entry::OtherRoot, &[], |visit| thread.for_each_root(visit));
        }
        self.roots(Entry::ThreadRoot, &[serial, NO_TRACE + serial], |visit| visit(thread.carrier.slot()))?;
        let own = |visit: &mut dyn FnMut(Slot)| {
            thread.for_each_root(|slot| {
                Some(slot).filter(|&it| it != thread.carrier.slot()).into_iter().for_each(&mut *visit)
            });
        };
        self.roots(Entry::LocalRoot, &[serial, NO_FRAME], own)?;
        // Inlined methods share a frame, whose references count as those of the method that has it.
        let mut methods = (0..).zip(frames::frames(thread).java()).peekable();
        while let Some((depth, method)) = methods.next() {
            if methods.peek().is_none_or(|(_, caller)| caller.frame.fp != method.frame.fp) {
                self.roots(Entry::FrameRoot, &[serial, depth], |visit| method.frame.visit_roots(visit))?;
            }
        }
        Ok(())
    }

    /// The constants of a loader that can be unloaded are no roots, or they would hide what really keeps it alive.
    fn shared_roots(&mut self) -> io::Result<()> {
        self.roots(Entry::GlobalRoot, &[0, 0], |visit| native::GLOBALS.for_each_slot(visit))?;
        self.roots(Entry::MonitorRoot, &[], |visit| monitors::for_each_root(visit))?;
        self.roots(Entry::OtherRoot, &[], |visit| {
            for_each_domain(|domain| {
                domain.is_root().then(|| domain.cells()).into_iter().flatten().for_each(&mut *visit)
            });
        })
    }

    fn object(&mut self, object: Ref<'_>) -> io::Result<()> {
        let (class, own_id) = (object.class(), id(Some(object)));
        let described = &self.classes[class];
        match class.component().map(Class::basic_type) {
            None if object.as_class().is_some_and(|mirrored| self.classes.contains_key(mirrored)) => Ok(()),
            None => self.out.entry(Entry::Instance, |bytes| {
                put!(bytes, own_id, NO_TRACE, described.id, described.size);
                described.fields.iter().for_each(|field| put_value(bytes, object, field));
            }),
            Some(BasicType::Reference) => {
                let head = |bytes: &mut Vec<u8>, length: u32| put!(bytes, own_id, NO_TRACE, length, described.id);
                self.out.array(Entry::ObjectArray, head, object.references().map(|it| id(it).to_be_bytes()))
            }
            Some(element) => {
                let head = |bytes: &mut Vec<u8>, length: u32| put!(bytes, own_id, NO_TRACE, length, type_code(element));
                let (out, entry) = (&mut self.out, Entry::PrimitiveArray);
                match element.size() {
                    1 => out.array(entry, head, object.elements::<u8>().iter().map(|it| it.to_be_bytes())),
                    2 => out.array(entry, head, object.elements::<u16>().iter().map(|it| it.to_be_bytes())),
                    4 => out.array(entry, head, object.elements::<i32>().iter().map(|it| it.to_be_bytes())),
                    _ => out.array(entry, head, object.elements::<i64>().iter().map(|it| it.to_be_bytes())),
                }
            }
        }
    }
}
