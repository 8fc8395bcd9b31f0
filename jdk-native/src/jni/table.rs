//! The functions of `JNINativeInterface_`, in the order of `jni.h`.

use std::sync::atomic::AtomicUsize;

use cortado_classfile::BasicType;
use cortado_runtime::native::Env;
use cortado_runtime::object::{JavaType, Object};

use super::calls::{self, ValueArray};
use super::row::Dispatch::{Construct, Nonvirtual, Static, Virtual};
use super::row::Loan::{Chars, CriticalChars, CriticalElements, Elements, Utf};
use super::row::Role::*;
use super::row::{Form, Row, Type};
use super::{arrays, classes, exceptions, fields, objects, references, strings};
use crate::abi::variadic::VaList;
use crate::abi::{Returned, from_native, invoker};

/// The table starts with this many null entries.
const RESERVED: usize = 4;
pub const ROW_COUNT: usize = 232;

/// A row is `Name(parameter: Type, ...) -> Type, traits = function;`. A `raw` function is already `extern "C"`.
macro_rules! rows {
    ($rows:ident $(, $element:ident)?: $(
        $name:tt ($($parameter:ident: $type:ident),*) $(-> $result:ident)? $(, $trait:ident $(($role:expr))?)*
            = $(@$raw:ident)? $function:expr;
    )*) => {
        let element = rows!(@first $(BasicType::$element,)? BasicType::Void);
        $($rows.push({
            let row = Row {
                name: rows!(@name $name),
                entry: 0,
                parameters: &[$((stringify!($parameter), Type::$type)),*],
                result: rows!(@first $(Type::$result,)? Type::Void),
                element,
                role: Plain,
                cleans_up: false,
                allocates: false,
            };
            $(let row = Row { $trait: rows!(@first $($role,)? true), ..row };)*
            let allocates = row.allocates || matches!(row.role, Call(Construct, _));
            Row { allocates, entry: rows!(@entry $($raw)? [$($trait)*] $function; $($parameter),*), ..row }
        });)*
    };
    (@first $first:expr $(, $rest:expr)?) => { $first };
    (@name [$($part:expr),*]) => { concat!($($part),*) };
    (@name $name:ident) => { stringify!($name) };
    (@entry raw $traits:tt $function:expr; $($parameter:ident),*) => { $function as *const () as usize };
    (@entry [cleans_up $($trait:ident)*] $function:expr; $($parameter:ident),*) => {
        rows!(@define invoker!($function; $($parameter),*); $($parameter),*)
    };
    (@entry $traits:tt $function:expr; $($parameter:ident),*) => {
        rows!(@define exceptions::preserving(invoker!($function; $($parameter),*)); $($parameter),*)
    };
    (@define $body:expr; $($parameter:ident),*) => {{
        unsafe extern "C" fn jni_function(env: Env $(, $parameter: u64)*) -> Returned {
            // SAFETY: JNI's callers pass their own JNIEnv, and the arguments that the specification asks for.
            unsafe { from_native(env, &[$($parameter),*], $body) }
        }
        jni_function as *const () as usize
    }};
}

/// Runs `$family!` for each type, with its name in JNI, its basic type and its Rust type.
macro_rules! for_each_type {
    (primitives $family:ident) => {
        $family!("Boolean", Boolean, bool);
        $family!("Byte", Byte, i8);
        $family!("Char", Char, u16);
        $family!("Short", Short, i16);
        $family!("Int", Int, i32);
        $family!("Long", Long, i64);
        $family!("Float", Float, f32);
        $family!("Double", Double, f64);
    };
    (values $family:ident) => {
        $family!("Object", Reference, Object);
        for_each_type!(primitives $family);
    };
    (results $family:ident) => {
        for_each_type!(values $family);
        $family!("Void", Void, i32);
    };
}

/// The three forms of a call. The variadic one gets its entry from [`addresses`], since that depends on its place.
macro_rules! call_forms {
    ($rows:ident, $element:ident, [$($name:expr),*] ($($parameter:ident: $type:ident),*), $dispatch:ident, $entry:ident, $rust:ty) => {
        rows! { $rows, $element:
            [$($name),*]($($parameter: $type,)* method: MethodId) -> Element, role(Variadic) = @raw std::ptr::null::<u8>();
            [$($name,)* "V"]($($parameter: $type,)* method: MethodId, arguments: Arguments) -> Element,
                role(Call($dispatch, Form::List)) = @raw calls::$entry::<&mut VaList, { <$rust>::TYPE.is_reference() }>;
            [$($name,)* "A"]($($parameter: $type,)* method: MethodId, arguments: Arguments) -> Element,
                role(Call($dispatch, Form::Array)) = @raw calls::$entry::<ValueArray, { <$rust>::TYPE.is_reference() }>;
        }
    };
}

/// All rows. A row's number in `jni.h` is its index plus [`RESERVED`].
#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    let mut all = Vec::with_capacity(ROW_COUNT);

    macro_rules! virtual_calls { ($name:literal, $basic:ident, $rust:ty) => {
        call_forms!(all, $basic, ["Call", $name, "Method"](receiver: Object), Virtual, call_virtual, $rust);
    }}
    macro_rules! nonvirtual_calls { ($name:literal, $basic:ident, $rust:ty) => {
        call_forms!(all, $basic, ["CallNonvirtual", $name, "Method"](receiver: Object, class: Class), Nonvirtual, call_nonvirtual, $rust);
    }}
    macro_rules! static_calls { ($name:literal, $basic:ident, $rust:ty) => {
        call_forms!(all, $basic, ["CallStatic", $name, "Method"](class: Class), Static, call_static, $rust);
    }}
    macro_rules! getters { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Get", $name, "Field"](object: Object, field: FieldId) -> Element, role(Field { is_static: false })
            = @raw fields::getter::<$rust, false>();
    }}}
    macro_rules! setters { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Set", $name, "Field"](object: Object, field: FieldId, value: Element), role(Field { is_static: false })
            = @raw fields::setter::<$rust, false>();
    }}}
    macro_rules! static_getters { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["GetStatic", $name, "Field"](class: Class, field: FieldId) -> Element, role(Field { is_static: true })
            = @raw fields::getter::<$rust, true>();
    }}}
    macro_rules! static_setters { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["SetStatic", $name, "Field"](class: Class, field: FieldId, value: Element), role(Field { is_static: true })
            = @raw fields::setter::<$rust, true>();
    }}}
    macro_rules! new_arrays { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["New", $name, "Array"](length: Int) -> Array, allocates = arrays::new_primitive::<$rust>;
    }}}
    macro_rules! get_elements { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Get", $name, "ArrayElements"](array: TypedArray, is_copy: Pointer) -> Pointer, allocates, role(Acquire(Elements))
            = arrays::copy_elements;
    }}}
    macro_rules! release_elements { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Release", $name, "ArrayElements"](array: TypedArray, elements: Pointer, mode: Mode), cleans_up, role(Release(Elements))
            = arrays::release_elements;
    }}}
    macro_rules! get_regions { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Get", $name, "ArrayRegion"](array: TypedArray, start: Int, length: Int, buffer: Buffer) = arrays::get_region::<$rust>;
    }}}
    macro_rules! set_regions { ($name:literal, $basic:ident, $rust:ty) => { rows! { all, $basic:
        ["Set", $name, "ArrayRegion"](array: TypedArray, start: Int, length: Int, buffer: Buffer), role(SetRegion)
            = arrays::set_region::<$rust>;
    }}}

    rows! { all:
        GetVersion() -> Int = objects::version;
        DefineClass(name: NullableText, loader: Loader, bytes: Buffer, length: Size) -> Class, allocates, role(DefineClass) = classes::define;
        FindClass(name: ClassName) -> Class = classes::find;
        FromReflectedMethod(method: Executable) -> MethodId = classes::from_reflected_method;
        FromReflectedField(field: ReflectedField) -> FieldId = classes::from_reflected_field;
        ToReflectedMethod(class: Class, method: MethodId, is_static: Boolean) -> Object, allocates, role(Reflect) = classes::to_reflected_method;
        GetSuperclass(class: Class) -> Class = classes::superclass;
        IsAssignableFrom(class: Class, supertype: Class) -> Boolean = classes::is_assignable;
        ToReflectedField(class: Class, field: FieldId, is_static: Boolean) -> Object, allocates, role(Reflect) = classes::to_reflected_field;
        Throw(exception: Throwable) -> Status = exceptions::throw;
        ThrowNew(class: Class, message: NullableText) -> Status, role(ThrowNew) = exceptions::throw_new;
        ExceptionOccurred() -> Throwable, cleans_up, role(Inspect) = exceptions::occurred;
        ExceptionDescribe(), cleans_up, role(Inspect) = exceptions::describe;
        ExceptionClear(), cleans_up, role(Inspect) = exceptions::clear;
        FatalError(message: Pointer), cleans_up = exceptions::fatal_error;
        PushLocalFrame(capacity: Size) -> Status, cleans_up, allocates, role(PushFrame) = references::push_frame;
        PopLocalFrame(result: Nullable) -> Nullable, cleans_up, role(PopFrame) = references::pop_frame;
        NewGlobalRef(object: Nullable) -> Global, allocates = references::new_global;
        DeleteGlobalRef(reference: Nullable), cleans_up, role(DeleteGlobal) = references::delete_global;
        DeleteLocalRef(reference: Nullable), cleans_up, role(DeleteLocal) = references::delete_local;
        IsSameObject(first: Nullable, second: Nullable) -> Boolean, cleans_up = references::is_same;
        NewLocalRef(object: Nullable) -> Nullable = references::new_local;
        EnsureLocalCapacity(capacity: Size) -> Status, allocates, role(EnsureCapacity) = references::ensure_capacity;
        AllocObject(class: Class) -> Object, allocates = objects::allocate;
    }
    call_forms!(all, Reference, ["NewObject"](class: Class), Construct, construct, Object);
    rows! { all:
        GetObjectClass(object: Object) -> Class = objects::class;
        IsInstanceOf(object: Nullable, class: Class) -> Boolean = objects::is_instance;
        GetMethodID(class: Class, name: Text, signature: Text) -> MethodId, role(FindMember) = classes::method_id::<false>;
    }
    for_each_type!(results virtual_calls);
    for_each_type!(results nonvirtual_calls);
    rows! { all: GetFieldID(class: Class, name: Text, signature: Text) -> FieldId, role(FindMember) = classes::field_id::<false>; }
    for_each_type!(values getters);
    for_each_type!(values setters);
    rows! { all: GetStaticMethodID(class: Class, name: Text, signature: Text) -> MethodId, role(FindMember) = classes::method_id::<true>; }
    for_each_type!(results static_calls);
    rows! { all: GetStaticFieldID(class: Class, name: Text, signature: Text) -> FieldId, role(FindMember) = classes::field_id::<true>; }
    for_each_type!(values static_getters);
    for_each_type!(values static_setters);
    rows! { all:
        NewString(chars: Buffer, length: Size) -> String, allocates = strings::new;
        GetStringLength(string: String) -> Int = strings::length;
        GetStringChars(string: String, is_copy: Pointer) -> Pointer, allocates, role(Acquire(Chars)) = strings::copy_chars;
        ReleaseStringChars(string: String, chars: Pointer), cleans_up, role(Release(Chars)) = @raw strings::release_copy;
        NewStringUTF(text: NullableText) -> String, allocates = strings::new_utf;
        GetStringUTFLength(string: String) -> Int = strings::utf_length;
        GetStringUTFChars(string: String, is_copy: Pointer) -> Pointer, allocates, role(Acquire(Utf)) = strings::copy_utf;
        ReleaseStringUTFChars(string: String, chars: Pointer), cleans_up, role(Release(Utf)) = @raw strings::release_copy;
        GetArrayLength(array: Array) -> Int = arrays::length;
    }
    rows! { all, Reference:
        NewObjectArray(length: Int, component: Class, initial: Nullable) -> Array, allocates, role(NewObjectArray) = arrays::new_of_objects;
        GetObjectArrayElement(array: TypedArray, index: Int) -> Nullable = arrays::element;
        SetObjectArrayElement(array: TypedArray, index: Int, value: Nullable) = arrays::set_element;
    }
    for_each_type!(primitives new_arrays);
    for_each_type!(primitives get_elements);
    for_each_type!(primitives release_elements);
    for_each_type!(primitives get_regions);
    for_each_type!(primitives set_regions);
    rows! { all:
        RegisterNatives(class: Class, methods: Buffer, length: Size) -> Status, role(Register) = classes::register_natives;
        UnregisterNatives(class: Class) -> Status = classes::unregister_natives;
        MonitorEnter(object: Object) -> Status, role(MonitorEnter) = objects::monitor_enter;
        MonitorExit(object: Object) -> Status, cleans_up, role(MonitorExit) = objects::monitor_exit;
        GetJavaVM(vm: Buffer) -> Status = objects::java_vm;
        GetStringRegion(string: String, start: Int, length: Int, buffer: Buffer) = strings::region;
        GetStringUTFRegion(string: String, start: Int, length: Int, buffer: Buffer) = strings::utf_region;
        GetPrimitiveArrayCritical(array: PrimitiveArray, is_copy: Pointer) -> Pointer, allocates, role(Acquire(CriticalElements))
            = arrays::pin;
        ReleasePrimitiveArrayCritical(array: PrimitiveArray, elements: Pointer, mode: Mode), cleans_up, role(Release(CriticalElements))
            = arrays::unpin;
        GetStringCritical(string: String, is_copy: Pointer) -> Pointer, allocates, role(Acquire(CriticalChars)) = strings::lend_chars;
        ReleaseStringCritical(string: String, chars: Pointer), cleans_up, role(Release(CriticalChars)) = strings::release_lent;
        NewWeakGlobalRef(object: Nullable) -> Global, allocates = references::new_weak;
        DeleteWeakGlobalRef(reference: Nullable), cleans_up, role(DeleteWeak) = references::delete_weak;
        ExceptionCheck() -> Boolean, cleans_up, role(Inspect) = @raw exceptions::check;
        NewDirectByteBuffer(address: Pointer, capacity: Long) -> Object, allocates, role(DirectBuffer) = objects::new_direct_buffer;
        GetDirectBufferAddress(buffer: Nullable) -> Pointer = objects::direct_buffer_address;
        GetDirectBufferCapacity(buffer: Nullable) -> Long = objects::direct_buffer_capacity;
        GetObjectRefType(reference: Nullable) -> Int, role(Classify) = references::kind;
        GetModule(class: Class) -> Object = classes::module;
        IsVirtualThread(object: Nullable) -> Boolean = objects::is_virtual_thread;
        GetStringUTFLengthAsLong(string: String) -> Long = strings::full_utf_length;
    }
    all
}

/// A function table. `entry` gives the address for the row with an index, unless that row is variadic.
pub fn addresses(rows: &[Row], entry: impl Fn(usize) -> usize) -> &'static [AtomicUsize] {
    let address = |(index, row): (usize, &Row)| match row.role {
        Variadic => calls::variadic_entry(RESERVED + index, row.parameters.len()),
        _ => entry(index),
    };
    [0; RESERVED]
        .into_iter()
        .chain(rows.iter().enumerate().map(address))
        .map(AtomicUsize::new)
        .collect::<Vec<_>>()
        .leak()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The specification gives each function's number.
    #[test]
    fn rows_have_their_numbers() {
        let rows = rows();
        let number = |name| RESERVED + rows.iter().position(|row| row.name == name).unwrap();
        assert_eq!(rows.len(), ROW_COUNT);
        let known = [
            ("GetVersion", 4),
            ("NewObjectA", 30),
            ("CallObjectMethod", 34),
            ("CallNonvirtualVoidMethodA", 93),
            ("SetObjectField", 104),
            ("CallStaticVoidMethod", 141),
            ("NewString", 163),
            ("GetBooleanArrayElements", 183),
            ("SetDoubleArrayRegion", 214),
            ("ExceptionCheck", 228),
            ("GetStringUTFLengthAsLong", 235),
        ];
        assert_eq!(known.map(|(name, _)| (name, number(name))), known);
    }
}
