//! How the JDK's `libverify` reads a class. It checks the tag of a constant before it asks for the content.

use std::ffi::c_char;

use cortado_classfile::{ClassFile, Code, CpIndex, MemberRef, MethodInfo};
use cortado_runtime::linking::lend_to_verifier;
use cortado_runtime::{ClassRef, Thread};

use crate::abi::{CArray, Unused, apply, export, export_leaf};

/// The modifiers of a member that the class does not declare.
const NOT_DECLARED: i32 = -1;

fn file(class: ClassRef) -> ClassFile<'static> {
    class.file().expect("only a class with a file is verified")
}

fn method(class: ClassRef, index: u16) -> MethodInfo<'static> {
    file(class).method(index.into())
}

/// Absent for abstract and native methods.
fn code(class: ClassRef, index: u16) -> Option<Code<'static>> {
    method(class, index).code()
}

fn member(class: ClassRef, index: u16) -> MemberRef<'static> {
    file(class).pool().member_ref(CpIndex(index))
}

fn class_name(class: ClassRef, index: CpIndex) -> &'static [u8] {
    // A hidden class has another name than its file says.
    if index == file(class).this_class() { class.name() } else { file(class).pool().class_name(index) }
}

/// Exports functions that only read.
macro_rules! queries {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $value:expr;)*) => {$(
        #[apply(export)]
        fn $name(_: &Thread, $($parameter: $type),*) -> $result { $value }
    )*};
}

/// Exports functions that give a C string.
macro_rules! texts {
    ($($name:ident($($parameter:ident: $type:ty),*) = $text:expr;)*) => {$(
        #[apply(export)]
        fn $name(t: &Thread, $($parameter: $type),*) -> *const c_char { lend_to_verifier(t, $text) }
    )*};
}

texts! {
    JVM_GetClassNameUTF(class: ClassRef) = class.name();
    JVM_GetMethodIxNameUTF(class: ClassRef, index: u16) = method(class, index).name();
    JVM_GetMethodIxSignatureUTF(class: ClassRef, index: u16) = method(class, index).descriptor();
    JVM_GetCPClassNameUTF(class: ClassRef, index: u16) = class_name(class, CpIndex(index));
    JVM_GetCPFieldClassNameUTF(class: ClassRef, index: u16) = class_name(class, member(class, index).class);
    JVM_GetCPMethodClassNameUTF(class: ClassRef, index: u16) = class_name(class, member(class, index).class);
    JVM_GetCPMethodNameUTF(class: ClassRef, index: u16) = member(class, index).name;
    JVM_GetCPFieldSignatureUTF(class: ClassRef, index: u16) = member(class, index).descriptor;
    JVM_GetCPMethodSignatureUTF(class: ClassRef, index: u16) = member(class, index).descriptor;
}

queries! {
    JVM_GetClassCPEntriesCount(class: ClassRef) -> usize = class.file().map_or(0, |file| file.pool().count());
    JVM_GetClassFieldsCount(class: ClassRef) -> usize = class.fields().len();
    JVM_GetClassMethodsCount(class: ClassRef) -> usize = class.methods().len();
    JVM_IsSameClassPackage(class: ClassRef, other: ClassRef) -> bool = class.shares_package_with(other);
    JVM_GetFieldIxModifiers(class: ClassRef, index: u16) -> u16 = file(class).field(index.into()).flags().bits();

    JVM_GetMethodIxModifiers(class: ClassRef, index: u16) -> u16 = method(class, index).flags().bits();
    JVM_GetMethodIxArgsSize(class: ClassRef, index: u16) -> usize = method(class, index).argument_slots();
    JVM_GetMethodIxExceptionsCount(class: ClassRef, index: u16) -> usize = method(class, index).exceptions().len();
    JVM_GetMethodIxLocalsCount(class: ClassRef, index: u16) -> u16 = code(class, index).map_or(0, Code::max_locals);
    JVM_GetMethodIxMaxStack(class: ClassRef, index: u16) -> u16 = code(class, index).map_or(0, Code::max_stack);
    JVM_GetMethodIxByteCodeLength(class: ClassRef, index: u16) -> usize =
        code(class, index).map_or(0, |code| code.bytes().len());
    JVM_GetMethodIxExceptionTableLength(class: ClassRef, index: u16) -> usize =
        code(class, index).map_or(0, |code| code.handlers().len());
    JVM_IsConstructorIx(class: ClassRef, index: u16) -> bool = method(class, index).name() == b"<init>";
    // The VM adds no methods to a class.
    JVM_IsVMGeneratedMethodIx() -> bool = false;

}

#[apply(export)]
fn JVM_GetCPFieldModifiers(_: &Thread, class: ClassRef, index: u16, holder: ClassRef) -> i32 {
    let wanted = member(class, index);
    holder.declared_field(wanted.name, wanted.descriptor).map_or(NOT_DECLARED, |field| field.flags.bits().into())
}

#[apply(export)]
fn JVM_GetCPMethodModifiers(_: &Thread, class: ClassRef, index: u16, holder: ClassRef) -> i32 {
    let wanted = member(class, index);
    holder.declared_method(wanted.name, wanted.descriptor).map_or(NOT_DECLARED, |method| method.flags.bits().into())
}

#[apply(export)]
fn JVM_GetClassCPTypes(_: &Thread, class: ClassRef, tags: CArray<'_, u8>) {
    let pool = file(class).pool();
    tags.write(0, &(0..pool.count()).map(|index| pool.tag(CpIndex(index as u16)) as u8).collect::<Vec<_>>());
}

#[apply(export)]
fn JVM_GetMethodIxExceptionIndexes(_: &Thread, class: ClassRef, index: u16, indexes: CArray<'_, CpIndex>) {
    indexes.write(0, &method(class, index).exceptions().collect::<Vec<_>>());
}

#[apply(export)]
fn JVM_GetMethodIxByteCode(_: &Thread, class: ClassRef, index: u16, bytes: CArray<'_, u8>) {
    bytes.write(0, code(class, index).map_or(&[], Code::bytes));
}

#[apply(export)]
fn JVM_GetMethodIxExceptionTableEntry(_: &Thread, class: ClassRef, index: u16, row: u16, entry: CArray<'_, u32>) {
    if let Some(handler) = code(class, index).and_then(|code| code.handlers().nth(row.into())) {
        let catch_type = handler.catch_type.unwrap_or_default().0.into();
        entry.write(0, &[handler.start.0, handler.end.0, handler.target.0, catch_type]);
    }
}

/// Lent strings are freed together, when the verification ends.
#[apply(export_leaf)]
fn JVM_ReleaseUTF(_text: Unused) {}
