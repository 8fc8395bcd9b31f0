//! `jdk.internal.reflect.ConstantPool`, through which the library reads annotations. The pool object is the mirror.

use cortado_classfile::{Constant, CpIndex, Tag};
use cortado_runtime::jdk::reflect::ConstantPool as rows;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::linking::{ConstantPool, find_field, find_method};
use cortado_runtime::{ClassRef, Handle, Signature, Thread, Throws, invoke, reflect};

use crate::abi::{Unused, apply, export};

const METHODS: &[Tag] = &[Tag::Methodref, Tag::InterfaceMethodref];
const MEMBERS: &[Tag] = &[Tag::Fieldref, Tag::Methodref, Tag::InterfaceMethodref];

fn pool_of(class: ClassRef) -> &'static ConstantPool {
    class.pool().expect("only a class with a pool has a pool object")
}

fn in_bounds(t: &mut Thread, class: ClassRef, index: i32) -> Throws<(&'static ConstantPool, CpIndex)> {
    let constant = class.reflected_constant(index as usize);
    constant.ok_or_else(|| t.throw(&errors::IllegalArgumentException, "Constant pool index out of bounds"))
}

fn entry(t: &mut Thread, class: ClassRef, index: i32, tags: &[Tag]) -> Throws<(&'static ConstantPool, CpIndex)> {
    let (pool, index) = in_bounds(t, class, index)?;
    match tags.contains(&pool.file.pool().tag(index)) {
        true => Ok((pool, index)),
        false => Err(t.throw(&errors::IllegalArgumentException, "Wrong type at constant pool index")),
    }
}

fn loaded_class(pool: &ConstantPool, index: CpIndex) -> Option<ClassRef> {
    pool.resolved_class(index).or_else(|| pool.holder().loader().find_loaded(pool.file.pool().class_name(index)))
}

/// The `Field`, `Method` or `Constructor` of a member reference. Null if its class is not loaded, unless it `loads`.
fn member(t: &mut Thread, class: ClassRef, index: i32, tags: &[Tag], loads: bool) -> Throws<Option<Handle>> {
    let (pool, index) = entry(t, class, index, tags)?;
    let member = pool.file.pool().member_ref(index);
    let named = if loads { Some(pool.resolve_class(t, member.class)?) } else { loaded_class(pool, member.class) };
    let (Some(named), wanted) = (named, Signature::new(member.name, member.descriptor)) else { return Ok(None) };
    let (kind, object) = match member.tag {
        Tag::Fieldref => ("field", find_field(named, &wanted).map(|field| reflect::field_object(t, field))),
        _ => ("method", find_method(named, &wanted).map(|method| reflect::method_object(t, method))),
    };
    let missing = format_args!("Unable to look up {kind} in target class");
    object.unwrap_or_else(|| Err(t.throw(&errors::RuntimeException, missing))).map(Some)
}

fn strings(t: &mut Thread, texts: &[&[u8]]) -> Throws<Handle> {
    t.build_array(lang::String::CLASS.get(), texts, |t, text| t.new_string_from_mutf8(text).map(Some))
}

#[apply(export)]
fn JVM_GetClassConstantPool(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    let object = class.pool().map(|_| rows::CLASS.allocate(t)).transpose()?;
    Ok(object.inspect(|object| object.get(t).write_ref(t, &rows::constantPoolOop, Some(class.mirror(t)))))
}

#[apply(export)]
fn JVM_ConstantPoolGetSize(_: &Thread, _this: Unused, class: ClassRef) -> usize {
    pool_of(class).file.pool().count()
}

/// Exports functions that take a pool and an index.
macro_rules! accessors {
    (|$t:ident, $class:ident, $index:ident| $($name:ident -> $result:ty $body:block)*) => {$(
        #[apply(export)]
        fn $name($t: &mut Thread, _this: Unused, $class: ClassRef, $index: i32) -> Throws<$result> $body
    )*};
}

macro_rules! number {
    ($t:ident, $class:ident, $index:ident, $tag:ident) => {{
        let (pool, index) = entry($t, $class, $index, &[Tag::$tag])?;
        let Some(Constant::$tag(value)) = pool.file.pool().constant(index) else { unreachable!("the tag is checked") };
        Ok(value)
    }};
}

accessors! {
    |t, class, index|
    JVM_ConstantPoolGetTagAt -> u8 { in_bounds(t, class, index).map(|(pool, index)| pool.file.pool().tag(index) as u8) }
    JVM_ConstantPoolGetIntAt -> i32 { number!(t, class, index, Integer) }
    JVM_ConstantPoolGetLongAt -> i64 { number!(t, class, index, Long) }
    JVM_ConstantPoolGetFloatAt -> f32 { number!(t, class, index, Float) }
    JVM_ConstantPoolGetDoubleAt -> f64 { number!(t, class, index, Double) }
    JVM_ConstantPoolGetFieldAt -> Option<Handle> { member(t, class, index, &[Tag::Fieldref], true) }
    JVM_ConstantPoolGetFieldAtIfLoaded -> Option<Handle> { member(t, class, index, &[Tag::Fieldref], false) }
    JVM_ConstantPoolGetMethodAt -> Option<Handle> { member(t, class, index, METHODS, true) }
    JVM_ConstantPoolGetMethodAtIfLoaded -> Option<Handle> { member(t, class, index, METHODS, false) }
    JVM_ConstantPoolGetStringAt -> Option<Handle> {
        let (pool, index) = entry(t, class, index, &[Tag::String])?;
        Ok(invoke::load_constant(t, pool, index)?.object())
    }
    JVM_ConstantPoolGetUTF8At -> Handle {
        let (pool, index) = entry(t, class, index, &[Tag::Utf8])?;
        t.new_string_from_mutf8(pool.file.pool().utf8(index))
    }
    JVM_ConstantPoolGetClassAt -> ClassRef {
        let (pool, index) = entry(t, class, index, &[Tag::Class])?;
        pool.resolve_class(t, index)
    }
    JVM_ConstantPoolGetClassAtIfLoaded -> Option<ClassRef> {
        entry(t, class, index, &[Tag::Class]).map(|(pool, index)| loaded_class(pool, index))
    }
    JVM_ConstantPoolGetClassRefIndexAt -> u16 {
        entry(t, class, index, MEMBERS).map(|(pool, index)| pool.file.pool().first_index(index).0)
    }
    JVM_ConstantPoolGetNameAndTypeRefIndexAt -> u16 {
        let (pool, index) = entry(t, class, index, &[MEMBERS, &[Tag::InvokeDynamic]].concat())?;
        Ok(pool.file.pool().second_index(index).0)
    }
    JVM_ConstantPoolGetMemberRefInfoAt -> Handle {
        let (pool, index) = entry(t, class, index, MEMBERS)?;
        let member = pool.file.pool().member_ref(index);
        strings(t, &[pool.file.pool().class_name(member.class), member.name, member.descriptor])
    }
    JVM_ConstantPoolGetNameAndTypeRefInfoAt -> Handle {
        let (pool, index) = entry(t, class, index, &[Tag::NameAndType])?;
        strings(t, &<[_; 2]>::from(pool.file.pool().name_and_type(index)))
    }
}
