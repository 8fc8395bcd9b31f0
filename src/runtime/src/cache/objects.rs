//! Saving a graph of the JDK's objects, and making it again in another run.
//!
//! Objects are numbered from 0, roots first. Each is saved as its own bytes, in which a reference is its target's
//! number plus one, and the header is the identity hash and the number of the class. Hashes are kept because saved
//! tables depend on them. An object that a `static final` field holds, an enum constant say, must stay the only one
//! of its kind, so only that field is saved.

use std::collections::hash_map::Entry;

use cortado_classfile::VmAnnotations;
use cortado_heap::layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, HEADER_SIZE, REFERENCE_SIZE};
use cortado_heap::{Kind, ObjRef, Special};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::jdk::lang;
use crate::{ClassRef, FieldRef, Handle, Loader, Ref, Thread, Throws, gc, reflect};

#[derive(Serialize, Deserialize)]
pub(super) struct Graph<'a> {
    #[serde(borrow)]
    classes: Vec<&'a [u8]>,
    #[serde(borrow)]
    shared: Vec<Shared<'a>>,
    count: u32,
    /// The objects that are not shared, in order.
    #[serde(serialize_with = "as_bytes")]
    bodies: &'a [u8],
}

/// An object that each run has anyway: the value of a static field, or without one the mirror of the class.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Shared<'a> {
    number: u32,
    hash: u32,
    class: &'a [u8],
    field: Option<u16>,
}

pub(super) struct Exclusions<'a> {
    /// What is saved as zero: a class, and the offset and size of a field in its instances.
    pub fields: &'a [(ClassRef, usize, usize)],
    /// The classes whose statics will be set from the graph. What those hold is saved, whoever else holds it too.
    pub receivers: &'a [ClassRef],
}

/// A graph in the making.
pub(super) struct Walk<'t> {
    pub objects: Vec<Ref<'t>>,
    numbers: FxHashMap<ObjRef, u32>,
    classes: Vec<ClassRef>,
    shared: Vec<Shared<'static>>,
    bodies: Vec<u8>,
}

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    bytemuck::pod_read_unaligned(&bytes[offset..offset + size_of::<u32>()])
}

fn set_word(bytes: &mut [u8], offset: usize, value: u32) {
    bytes[offset..offset + size_of::<u32>()].copy_from_slice(&value.to_ne_bytes());
}

/// The offsets of the references in an object with these bytes.
fn reference_offsets(class: ClassRef, bytes: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let length = if class.shape.kind() == Kind::ReferenceArray { word(bytes, ARRAY_LENGTH_OFFSET) } else { 0 };
    let runs = class.shape.runs().iter().map(|run| (run.offset as usize, run.count));
    let runs = runs.chain([(ARRAY_ELEMENTS_OFFSET, length)]);
    runs.flat_map(|(first, count)| (0..count as usize).map(move |index| first + index * REFERENCE_SIZE))
}

impl<'t> Walk<'t> {
    /// Fails with the reason if something in the graph cannot be saved.
    pub fn from(
        t: &'t Thread,
        roots: impl Iterator<Item = Ref<'t>>,
        exclusions: &Exclusions<'_>,
    ) -> Result<Self, String> {
        let constants = constants(t, exclusions.receivers);
        let (objects, numbers, classes, shared, bodies) = Default::default();
        let mut walk = Walk { objects, numbers, classes, shared, bodies };
        roots.for_each(|root| _ = walk.number(root));
        let mut number = 0;
        while let Some(&object) = walk.objects.get(number as usize) {
            let (constant, class) = (constants.get(&object.raw()), object.as_class().unwrap_or(object.class()));
            let hash = object.raw().existing_hash().map_or(0, u32::from);
            match (constant, class.shape.kind()) {
                (Some(field), _) => {
                    walk.shared.push(Shared { number, hash, class: field.holder().name(), field: Some(field.index) })
                }
                _ if !class.loader().is_boot() || class.element().is_hidden() || class.is_primitive() => {
                    return Err(format!("{class} is not a named class of the boot loader"));
                }
                _ if object.as_class().is_some() => {
                    walk.shared.push(Shared { number, hash, class: class.name(), field: None })
                }
                (_, Kind::Reference(_)) => return Err(format!("it holds a {class}")),
                (_, Kind::Special(special)) if special != Special::Loader => return Err(format!("it holds a {class}")),
                _ => walk.add_body(t, object, hash, exclusions),
            }
            number += 1;
        }
        Ok(walk)
    }

    fn number(&mut self, object: Ref<'t>) -> u32 {
        match self.numbers.entry(object.raw()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.objects.push(object);
                *new.insert(self.objects.len() as u32 - 1)
            }
        }
    }

    fn add_body(&mut self, t: &'t Thread, object: Ref<'t>, hash: u32, exclusions: &Exclusions<'_>) {
        let (class, mut bodies) = (object.class(), std::mem::take(&mut self.bodies));
        let start = bodies.len();
        // SAFETY: the object has that size, and no other thread uses it yet.
        bodies.extend(unsafe { std::slice::from_raw_parts(object.raw().field::<u8>(0), gc::size_of(object).get()) });
        let bytes = &mut bodies[start..];
        let class_number = self.classes.iter().position(|&known| known == class).unwrap_or_else(|| {
            self.classes.push(class);
            self.classes.len() - 1
        });
        set_word(bytes, 0, hash);
        set_word(bytes, size_of::<u32>(), class_number as u32);
        for &(_, offset, size) in exclusions.fields.iter().filter(|field| class.is_subtype_of(field.0)) {
            bytes[offset..offset + size].fill(0);
        }
        for offset in reference_offsets(class, bytes) {
            // SAFETY: it is the copy of a reference field, and there has been no safepoint since.
            let target = unsafe { Ref::from_bits(t, word(bytes, offset)) };
            set_word(bytes, offset, target.map_or(0, |target| self.number(target) + 1));
        }
        self.bodies = bodies;
    }

    pub fn graph(&self) -> Graph<'_> {
        let classes = self.classes.iter().map(|class| class.name()).collect();
        Graph { classes, shared: self.shared.clone(), count: self.objects.len() as u32, bodies: &self.bodies }
    }
}

/// Strings and boxes are left out: many classes hold the same ones, and to initialize any of those could do anything.
fn constants(t: &Thread, receivers: &[ClassRef]) -> FxHashMap<ObjRef, FieldRef> {
    let constants_of = |class: ClassRef| {
        let is_fixed = |it: FieldRef| it.flags.is_final() || it.annotations.contains(VmAnnotations::STABLE);
        let is_constant = move |it: &FieldRef| it.flags.is_static() && is_fixed(it) && it.basic_type.is_reference();
        class
            .fields()
            .iter()
            .filter(is_constant)
            .filter_map(move |field| Some((class.mirror(t).read_ref(field)?, field)))
    };
    // Backwards, so that the field of the oldest class is the one that stays.
    let all =
        Loader::boot().domain.classes().into_iter().rev().filter(|class| !class.is_hidden()).flat_map(constants_of);
    let is_plain_value = |value: Ref<'_>| lang::String::CLASS.is(value.class()) || reflect::unbox(value).is_some();
    let shareable = all.filter(|&(value, _)| !is_plain_value(value) && value.as_class().is_none());
    let mut constants: FxHashMap<_, _> = shareable.map(|(value, field)| (value.raw(), field)).collect();
    receivers.iter().copied().flat_map(constants_of).for_each(|(value, _)| _ = constants.remove(&value.raw()));
    constants
}

impl Graph<'_> {
    /// An array of all objects by number. `None` if a shared object has another identity hash by now.
    pub fn restore(&self, t: &mut Thread) -> Throws<Option<Handle>> {
        let classes = self.classes.iter().map(|name| Loader::boot().load(t, name)).collect::<Throws<Vec<_>>>()?;
        let table = t.new_object_array(lang::JavaObject::CLASS.get(), self.count as usize)?;
        for shared in &self.shared {
            let class = Loader::boot().load(t, shared.class)?;
            let field = shared
                .field
                .map(|index| class.initialize(t).map(|()| &class.fields()[usize::from(index)]))
                .transpose()?;
            let object = field.map_or(Some(class.mirror(t)), |field| class.mirror(t).read_ref(field));
            if !object
                .is_some_and(|object| shared.hash == 0 || object.raw().identity_hash(|| shared.hash) == shared.hash)
            {
                return Ok(None);
            }
            table.get(t).set_element(t, shared.number as usize, object);
        }
        for (number, class, bytes) in self.bodies(&classes) {
            let object = copy_without_references(t, class, bytes)?;
            table.get(t).set_element(t, number, Some(object.get(t)));
        }
        let objects = table.get(t);
        for (number, class, bytes) in self.bodies(&classes) {
            let object = objects.element(number).expect("just made");
            for (offset, target) in
                reference_offsets(class, bytes).filter_map(|at| Some((at, word(bytes, at).checked_sub(1)?)))
            {
                // SAFETY: the class has a reference there.
                t.mutator.store(unsafe { object.raw().slot(offset) }, objects.element(target as usize).map(Ref::raw));
            }
        }
        Ok(Some(table))
    }

    /// An instance implies that its class is initialized.
    pub fn initialize_classes(&self, t: &mut Thread) -> Throws<()> {
        self.classes.iter().try_for_each(|name| Loader::boot().load(t, name)?.initialize(t))
    }

    fn bodies(&self, classes: &[ClassRef]) -> impl Iterator<Item = (usize, ClassRef, &[u8])> {
        let (mut rest, mut shared) = (self.bodies, self.shared.iter().peekable());
        let numbers = (0..self.count).filter(move |&number| shared.next_if(|it| it.number == number).is_none());
        numbers.map_while(move |number| {
            let class = classes[word(rest, size_of::<u32>()) as usize];
            let shape = &class.shape;
            let size = if shape.is_array() {
                shape.array_size(word(rest, ARRAY_LENGTH_OFFSET))
            } else {
                shape.instance_size()
            };
            Some((number as usize, class, rest.split_off(..size)?))
        })
    }
}

fn copy_without_references(t: &mut Thread, class: ClassRef, bytes: &[u8]) -> Throws<Handle> {
    // SAFETY: the bytes have the size of an instance, or that of an array of the length that they hold. No safepoint
    // comes between their copying and the clearing of the references.
    unsafe {
        let handle = gc::allocate(t, class, bytes.len())?;
        let object = handle.get(t).raw();
        object
            .field::<u8>(HEADER_SIZE)
            .copy_from_nonoverlapping(bytes[HEADER_SIZE..].as_ptr(), bytes.len() - HEADER_SIZE);
        reference_offsets(class, bytes).for_each(|offset| object.slot(offset).set(None));
        if let hash @ 1.. = word(bytes, 0) {
            object.identity_hash(|| hash);
        }
        Ok(handle)
    }
}
