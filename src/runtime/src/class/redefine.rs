//! Replacing the bodies of a loaded class's methods.
//!
//! A method keeps its identity: dispatch tables, resolved references and reflection go on naming the original. The
//! new body is a second `Method`, its *successor*, with a constant pool of its own, and the original's entry passes
//! calls on to it. Frames of the old body still see the old pool, and simply finish.
//!
//! ```text
//!   call --> original --entry--> forwarding stub --> successor --entry--> interpreter or compiled code
//! ```

use std::borrow::Cow;
use std::sync::Arc;

use cortado_classfile::write::ClassWriter;
use cortado_classfile::{AccessFlags, ClassFile, CpIndex, Opcode, RecordComponent};
use rustc_hash::FxHashMap;

use super::{Class, ClassRef, Method, MethodRef};
use crate::code::{Intrinsic, tiering};
use crate::jdk::{errors, lang};
use crate::linking::{self, ConstantPool};
use crate::loading::transform::{self, Round, Subject, Transformed};
use crate::metadata::Low;
use crate::threads::stop_the_world;
use crate::{Thread, Thrown, debugging, frames, log, options, speculation};

/// Why a class cannot be given these bytes. No exception is left pending.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Refusal {
    Unmodifiable,
    Malformed,
    UnsupportedVersion,
    Unverifiable,
    OutOfMemory,
    WrongName,
    ChangedSupertypes,
    ChangedModifiers,
    /// Its nest, permitted subclasses or record components.
    ChangedRelatives,
    ChangedFields,
    AddedMethod,
    RemovedMethod,
    ChangedMethodModifiers,
}

/// A checked new version of one class.
struct Version {
    class: ClassRef,
    pool: &'static ConstantPool,
    starting_point: Arc<[u8]>,
    /// Each original, with its successor.
    methods: Vec<(MethodRef, MethodRef)>,
    added: Vec<MethodRef>,
}

impl Class {
    pub fn is_modifiable(&self) -> bool {
        self.file().is_some() && !self.is_hidden() && self.name() != b"jdk/internal/vm/Continuation"
    }
}

/// Changes all of the classes or none. One that comes with no bytes is transformed again from its earlier ones.
/// The caller keeps the classes loaded.
pub fn redefine(t: &mut Thread, changes: Vec<(ClassRef, Option<Vec<u8>>)>) -> Result<(), Refusal> {
    let versions: Vec<_> =
        changes.into_iter().map(|(class, bytes)| Version::prepare(t, class, bytes)).collect::<Result<_, _>>()?;
    speculation::allow_redefinition(t);
    stop_the_world(Some(t), |world| {
        let t = world.caller();
        let mut replaced = Vec::new();
        for Version { class, pool, starting_point, methods, added } in versions {
            for (original, successor) in methods {
                class.domain.add_successor(successor);
                for method in [original.current(), original] {
                    method.code.set_successor(successor);
                    method.code.set_entry(tiering::unoptimized_entry(method));
                    replaced.push(method);
                }
            }
            transform::set_starting_point(class, starting_point);
            added.iter().for_each(|method| class.domain.add_successor(method));
            class.set_latest(pool, &added);
            debugging::class_redefined(world, class);
            let mirror = class.mirror(t);
            mirror.write(&lang::Class::classRedefinedCount, mirror.read(&lang::Class::classRedefinedCount) + 1);
            log!(Info, "redefine,class,load", "redefined name={class}");
        }
        world.threads().for_each(frames::leave_stale_code);
        speculation::bodies_changed(world, &replaced, "a class was redefined");
    });
    Ok(())
}

impl Version {
    fn prepare(t: &mut Thread, class: ClassRef, bytes: Option<Vec<u8>>) -> Result<Version, Refusal> {
        let old = class.file().filter(|_| class.is_modifiable()).ok_or(Refusal::Unmodifiable)?;
        class.link(t).map_err(|thrown| refusal_for(t, thrown))?;

        let first = if bytes.is_some() { Round::Once } else { Round::Repeatable };
        let bytes = Cow::Owned(bytes.unwrap_or_else(|| transform::starting_point(class)));
        let domain = class.mirror(t).read_ref(&lang::Class::protectionDomain).map(|domain| domain.root(t));
        let (loader, name) = (class.loader(), Some(class.name()));
        let subject = Subject { loader, name, protection_domain: domain.as_ref(), redefined: Some(class) };
        let Transformed { bytes, starting_point } =
            Transformed::new(t, subject, first, bytes).map_err(|thrown| refusal_for(t, thrown))?;
        let starting_point = starting_point.unwrap_or_else(|| Arc::from(&*bytes));

        // The format is checked even for a boot class: these bytes are not the JDK's.
        let index = loader.parse(t, &bytes, name, None, false).map_err(|thrown| refusal_for(t, thrown))?;
        check_same_outline(old, ClassFile::new(&bytes, &index))?;
        let Matching { kept, added, removed } = Matching::of(class, ClassFile::new(&bytes, &index))?;
        let (bytes, index) = class.domain.own((bytes, index));
        let file = ClassFile::new(bytes, index);
        linking::verify_replacement(t, class, file).map_err(|thrown| refusal_for(t, thrown))?;

        let pool = new_pool(class, file);
        // Generated code does the work of an intrinsic without its bytecode.
        let is_replaceable = |method: MethodRef| method.bytecode().is_some() && Intrinsic::of(method).is_none();
        let replaced = kept.into_iter().filter(|it| is_replaceable(it.0));
        let mut methods: Vec<_> =
            replaced.map(|(it, position)| (it, new_method(pool, position, it.vtable_index))).collect();
        for method in removed.into_iter().filter(|it| is_replaceable(it)) {
            methods.push((method, tombstone(t, method)?));
        }
        let added = added.into_iter().map(|position| new_method(pool, position, Method::NO_VTABLE_INDEX)).collect();
        Ok(Version { class, pool, starting_point, methods, added })
    }
}

fn new_pool(class: ClassRef, file: ClassFile<'static>) -> &'static ConstantPool {
    class.domain.arena.allocate(ConstantPool::new(file, Low::new(class), None))
}

fn new_method(pool: &'static ConstantPool, position: usize, vtable_index: u32) -> MethodRef {
    let (class, info) = (pool.holder(), pool.file.method(position));
    class.domain.arena.allocate(Method::new(info, position, Low::new(class), Low::new(pool), vtable_index))
}

/// The body of a method that was removed, for whoever still calls it.
fn tombstone(t: &mut Thread, method: MethodRef) -> Result<MethodRef, Refusal> {
    let (class, error) = (method.holder(), errors::NoSuchMethodError.name.as_bytes());
    let mut writer = ClassWriter::new(class.name(), &[]);
    writer.method(method.flags, method.name(), method.descriptor(), 3, |code| {
        code.with_class(Opcode::New, error);
        code.op(Opcode::Dup);
        code.push_string(&[b"'", &*class.binary_name(), b".", method.name(), method.descriptor(), b"'"].concat());
        code.invoke(Opcode::Invokespecial, error, b"<init>", b"(Ljava/lang/String;)V");
        code.op(Opcode::Athrow);
    });
    let bytes = writer.finish().ok_or(Refusal::RemovedMethod)?;
    let index = class.loader().parse(t, &bytes, None, None, true).map_err(|thrown| refusal_for(t, thrown))?;
    let (bytes, index) = class.domain.own((bytes, index));
    Ok(new_method(new_pool(class, ClassFile::new(bytes, index)), 0, method.vtable_index))
}

fn refusal_for(t: &Thread, _: Thrown) -> Refusal {
    let kinds = [
        (&errors::UnsupportedClassVersionError, Refusal::UnsupportedVersion),
        (&errors::ClassFormatError, Refusal::Malformed),
        (&errors::OutOfMemoryError, Refusal::OutOfMemory),
    ];
    let refusal = kinds.into_iter().find(|(class, _)| t.is_pending(class)).map_or(Refusal::Unverifiable, |it| it.1);
    t.exception.set(None);
    refusal
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Everything that layout, dispatch and access have been derived from must stay as it is.
fn check_same_outline(old: ClassFile<'_>, new: ClassFile<'_>) -> Result<(), Refusal> {
    fn names<'a>(file: ClassFile<'a>, classes: impl IntoIterator<Item = CpIndex>) -> Vec<&'a [u8]> {
        classes.into_iter().map(|index| file.pool().class_name(index)).collect()
    }
    fn sorted(mut names: Vec<&[u8]>) -> Vec<&[u8]> {
        names.sort_unstable();
        names
    }
    let [old_supertypes, new_supertypes] =
        [old, new].map(|it| names(it, it.super_class().into_iter().chain(it.interfaces())));
    let [old_relatives, new_relatives] = [old, new].map(|it| {
        let permitted = it.permitted_subclasses().into_iter().flatten();
        let describe =
            |it: RecordComponent<'_>| [it.name, it.descriptor, it.attributes.signature().unwrap_or_default()].join(&0);
        let components = it.record_components().map(|all| all.map(describe).collect::<Vec<_>>());
        (names(it, it.nest_host()), sorted(names(it, it.nest_members())), sorted(names(it, permitted)), components)
    });
    let [old_fields, new_fields] = [old, new].map(|it| it.fields().map(|it| (it.name(), it.descriptor(), it.flags())));
    require(old.name() == new.name(), Refusal::WrongName)?;
    require(old_supertypes == new_supertypes, Refusal::ChangedSupertypes)?;
    require(old.flags() == new.flags(), Refusal::ChangedModifiers)?;
    require(old_relatives == new_relatives, Refusal::ChangedRelatives)?;
    require(old_fields.eq(new_fields), Refusal::ChangedFields)
}

/// How the methods of a new file correspond to those of its class. The numbers are positions in the file.
#[derive(Default)]
struct Matching {
    kept: Vec<(MethodRef, usize)>,
    added: Vec<usize>,
    removed: Vec<MethodRef>,
}

impl Matching {
    fn of(class: ClassRef, new: ClassFile<'_>) -> Result<Matching, Refusal> {
        // No dispatch table has such a method.
        let may_come_and_go = |flags: AccessFlags| {
            options::get().redefinition_adds_methods && flags.is_private() && (flags.is_static() || flags.is_final())
        };
        let mut unmatched: FxHashMap<_, _> =
            class.methods_ever().map(|it| ((it.name(), it.descriptor()), it)).collect();
        let mut matching = Matching::default();
        for (position, info) in new.methods().enumerate() {
            match unmatched.remove(&(info.name(), info.descriptor())) {
                Some(original) if original.flags == info.flags() => matching.kept.push((original, position)),
                Some(_) => return Err(Refusal::ChangedMethodModifiers),
                None if may_come_and_go(info.flags()) => matching.added.push(position),
                None => return Err(Refusal::AddedMethod),
            }
        }
        matching.removed.extend(unmatched.into_values());
        require(matching.removed.iter().all(|it| may_come_and_go(it.flags)), Refusal::RemovedMethod).map(|()| matching)
    }
}
