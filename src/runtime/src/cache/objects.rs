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
use cortado_platform::Bytes;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::jdk::lang;
use crate::{ClassRef, FieldRef, Handle, Loader, Ref, Thread, Throws, gc, reflect};

/// Of a boot layer. Growing to this would cost the first run more than the walk does.
const USUAL_COUNT: usize = 7000;
const USUAL_SIZE: Bytes = Bytes::kib(320);

#[derive(Serialize, Deserialize)]
pub(super) struct Graph<'a> {
    #[serde(borrow)]
    classes: Vec<&'a [u8]>,
    #[serde(borrow)]
    shared: Vec<Shared<'a>>,
    count: u32,
    /// The numbers of the strings that are interned, in order.
    interned: Vec<u32>,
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
    interned: Vec<u32>,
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

/// Visits the offsets of the references in an object with these bytes.
#[inline]
fn for_each_reference(class: ClassRef, bytes: &[u8], mut visit: impl FnMut(usize)) {
    let mut visit_run = |first, count| (0..count as usize).for_each(|index| visit(first + index * REFERENCE_SIZE));
    match class.shape.kind() {
        Kind::ReferenceArray => visit_run(ARRAY_ELEMENTS_OFFSET, word(bytes, ARRAY_LENGTH_OFFSET)),
        _ => class.shape.runs().iter().for_each(|run| visit_run(run.offset as usize, run.count)),
    }
}

impl<'t> Walk<'t> {
    /// Fails with the reason if something in the graph cannot be saved.
    pub fn from(
        t: &'t Thread,
        roots: impl Iterator<Item = Ref<'t>>,
        exclusions: &Exclusions<'_>,
    ) -> Result<Self, String> {
        let constants = constants(t, exclusions.receivers);
        let mut walk = Walk {
            objects: Vec::with_capacity(USUAL_COUNT),
            numbers: FxHashMap::with_capacity_and_hasher(USUAL_COUNT, FxBuildHasher),
            classes: Vec::new(),
            shared: Vec::new(),
            interned: Vec::new(),
            bodies: Vec::with_capacity(USUAL_SIZE.get()),
        };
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
            if lang::String::CLASS.is(object.class()) && gc::find_interned(t, object.chars()) == Some(object) {
                walk.interned.push(number);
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
        let original = unsafe { std::slice::from_raw_parts(object.raw().field::<u8>(0), gc::size_of(object).get()) };
        bodies.extend_from_slice(original);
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
        for_each_reference(class, original, |offset| {
            // SAFETY: it is the copy of a reference field, and there has been no safepoint since.
            let target = unsafe { Ref::from_bits(t, word(bytes, offset)) };
            set_word(bytes, offset, target.map_or(0, |target| self.number(target) + 1));
        });
        self.bodies = bodies;
    }

    pub fn into_graph(self) -> Graph<'static> {
        let classes = self.classes.iter().map(|class| class.name()).collect();
        let Walk { shared, interned, objects, bodies, .. } = self;
        Graph { classes, shared, interned, count: objects.len() as u32, bodies: bodies.leak() }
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
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Makes the objects, and returns those with the `wanted` numbers, or else the reason why it cannot.
    pub fn restore(&self, t: &mut Thread, wanted: &[u32]) -> Throws<Result<Vec<Handle>, &'static str>> {
        let classes = self.classes.iter().map(|name| Loader::boot().load(t, name)).collect::<Throws<Vec<_>>>()?;
        let Some(shared) = self.shared.iter().map(|it| it.find(t)).collect::<Throws<Option<Vec<_>>>>()? else {
            return Ok(Err("an identity hash differs"));
        };
        let objects = self.copy(t, &classes, &shared).ok_or("the heap has no room without a collection");
        Ok(objects.map(|objects| wanted.iter().map(|&number| objects[number as usize].root(t)).collect()))
    }

    /// An instance implies that its class is initialized.
    pub fn initialize_classes(&self, t: &mut Thread) -> Throws<()> {
        self.classes.iter().try_for_each(|name| Loader::boot().load(t, name)?.initialize(t))
    }

    /// All objects by number. There is no safepoint on the way, so they need no roots.
    fn copy<'t>(&self, t: &'t Thread, classes: &[ClassRef], shared: &[Handle]) -> Option<Vec<Ref<'t>>> {
        let mut objects = Vec::with_capacity(self.count as usize);
        let (mut rest, mut unlinked) = (self.bodies, Vec::with_capacity(self.count as usize));
        let mut shared = self.shared.iter().zip(shared).peekable();
        for number in 0..self.count {
            objects.push(match shared.next_if(|(it, _)| it.number == number) {
                Some((_, object)) => object.get(t),
                None => {
                    let (class, bytes) = next_body(&mut rest, classes);
                    let object = allocate_copy(t, class, bytes)?;
                    unlinked.push((number, bytes));
                    object
                }
            });
        }
        // A string must have its characters to be interned, and be interned before anything refers to it.
        let link = |objects: &[Ref<'t>], number: u32, bytes: &[u8]| {
            let object = objects[number as usize];
            for_each_reference(object.class(), bytes, |offset| {
                let target = word(bytes, offset).checked_sub(1).map(|target| objects[target as usize].raw());
                // SAFETY: the object's class has a reference there.
                unsafe { t.mutator.store(object.raw().slot(offset), target) };
            });
        };
        let mut interned = self.interned.iter().peekable();
        unlinked.retain(|&(number, bytes)| {
            let Some(_) = interned.next_if_eq(&&number) else { return true };
            link(&objects, number, bytes);
            objects[number as usize] = gc::intern(t, objects[number as usize]);
            false
        });
        unlinked.into_iter().for_each(|(number, bytes)| link(&objects, number, bytes));
        Some(objects)
    }
}

impl Shared<'_> {
    /// This run's object. `None` if it has another identity hash by now.
    fn find(&self, t: &mut Thread) -> Throws<Option<Handle>> {
        let class = Loader::boot().load(t, self.class)?;
        let field =
            self.field.map(|index| class.initialize(t).map(|()| &class.fields()[usize::from(index)])).transpose()?;
        let object = field.map_or(Some(class.mirror(t)), |field| class.mirror(t).read_ref(field));
        let has_hash = |object: &Ref<'_>| self.hash == 0 || object.raw().identity_hash(|| self.hash) == self.hash;
        Ok(object.filter(has_hash).map(|object| object.root(t)))
    }
}

#[inline]
fn next_body<'a>(rest: &mut &'a [u8], classes: &[ClassRef]) -> (ClassRef, &'a [u8]) {
    let class = classes[word(rest, size_of::<u32>()) as usize];
    let shape = &class.shape;
    let size = if shape.is_array() { shape.array_size(word(rest, ARRAY_LENGTH_OFFSET)) } else { shape.instance_size() };
    (class, rest.split_off(..size).expect("a whole object was saved"))
}

/// An object like the saved one, but whose references are null.
#[inline]
fn allocate_copy<'t>(t: &'t Thread, class: ClassRef, bytes: &[u8]) -> Option<Ref<'t>> {
    // SAFETY: the bytes are those of an object of this class, and the numbers in them go before anything reads it.
    unsafe {
        let from_heap = || gc::heap().allocate(&t.mutator, class.address(), Bytes::new(bytes.len()));
        let (object, contents) =
            (t.mutator.allocate(class.address(), bytes.len()).or_else(from_heap)?, &bytes[HEADER_SIZE..]);
        object.field::<u8>(HEADER_SIZE).copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        for_each_reference(class, bytes, |offset| object.slot(offset).set(None));
        if let hash @ 1.. = word(bytes, 0) {
            object.identity_hash(|| hash);
        }
        Some(Ref::new(t, object))
    }
}
