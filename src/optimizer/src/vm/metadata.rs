//! Between the runtime's metadata and the IR's names for it.

use cortado_classfile::{BasicType, VmAnnotations};
use cortado_runtime::code::Site;
use cortado_runtime::jdk::lang;
use cortado_runtime::metadata::{Low, RootCell};
use cortado_runtime::{ClassRef, FieldRef, MethodRef};

use super::Vm;
use crate::ir::{Access, ClassId, Location, MemType, MethodId, Type};

/// The thread's `java.lang.Thread`, as a field that no `Field` stands for. Only calls change it.
pub const CURRENT_THREAD: Location = Location::Field(0);

/// The library's packages whose final fields are taken not to change, which JLS 17.5.3 allows.
const TRUSTED_PACKAGES: [&[u8]; 8] = [
    b"java/lang",
    b"java/lang/invoke",
    b"sun/invoke/util",
    b"jdk/internal/reflect",
    b"jdk/internal/foreign",
    b"jdk/internal/foreign/layout",
    b"jdk/internal/vm/vector",
    b"jdk/incubator/vector",
];

/// The metadata at an address that the builder took from such metadata.
pub(super) fn at<T>(address: u32) -> Option<&'static T> {
    // SAFETY: the IR has each kind of address in its own type or place, and the compilation keeps their domains loaded.
    unsafe { Low::target(address) }
}

pub fn class_id(class: ClassRef) -> ClassId {
    ClassId(class.address())
}

pub fn class_of_id(class: ClassId) -> ClassRef {
    at(class.0).expect("a class is not at address 0")
}

pub fn method_id(method: MethodRef) -> MethodId {
    MethodId(method.address())
}

pub fn method_of_id(method: MethodId) -> MethodRef {
    at(method.0).expect("a method is not at address 0")
}

pub fn value_type(held: BasicType) -> Type {
    if held == BasicType::Void { Type::Void } else { memory_type(held).value_type() }
}

pub fn memory_type(held: BasicType) -> MemType {
    match held {
        BasicType::Boolean | BasicType::Void => MemType::U8,
        BasicType::Byte => MemType::I8,
        BasicType::Char => MemType::U16,
        BasicType::Short => MemType::I16,
        BasicType::Int => MemType::I32,
        BasicType::Long => MemType::I64,
        BasicType::Float => MemType::F32,
        BasicType::Double => MemType::F64,
        BasicType::Reference => MemType::Ref,
    }
}

/// Arrays of booleans are accessed by the instructions for bytes.
pub fn element_type(held: BasicType) -> MemType {
    if held == BasicType::Boolean { MemType::I8 } else { memory_type(held) }
}

pub fn field_access(field: FieldRef) -> Access {
    Access::new(memory_type(field.basic_type), field.offset as i32, Location::Field(Low::new(field).address()))
}

/// Whether the field is written once, before anything else can read it.
pub(super) fn is_trusted(field: FieldRef) -> bool {
    let holder = field.holder();
    if !field.flags.is_final() || field.annotations.contains(VmAnnotations::STABLE) && field.flags.is_volatile() {
        return false;
    }
    if field.flags.is_static() {
        // `System.setOut` and its kin change final fields.
        return holder.is_initialized()
            && field.is_set_once()
            && !(lang::System::CLASS.is(holder) && matches!(field.name(), b"in" | b"out" | b"err"));
    }
    let name = holder.name();
    let is_library = || {
        TRUSTED_PACKAGES.contains(&cortado_classfile::descriptor::package_of(name))
            && name != b"java/lang/invoke/CallSite"
            || name.starts_with(b"java/util/Optional")
            || name.starts_with(b"java/util/concurrent/atomic/") && name.ends_with(b"FieldUpdaterImpl")
    };
    field.is_trusted_final() || holder.loader().is_boot() && is_library()
}

impl Vm {
    /// The method and the appendix of a site that is linked to an adapter.
    pub fn adapter(&self, site: &Site) -> (MethodRef, &'static RootCell) {
        let link = site.get();
        at(link.target).zip(at(link.detail)).expect("a linked adapter has both")
    }

    /// The field at `offset` in an instance of `class`, or the static one there if the instance is `constant`.
    pub fn field_at(&self, class: ClassId, constant: Option<crate::ir::RootCell>, offset: i32) -> Option<FieldRef> {
        let instance_fields =
            class_of_id(class).ancestry().flat_map(|class| class.fields()).filter(|it| !it.flags.is_static());
        let mirrored = constant.and_then(|cell| self.constants.borrow().get(cell).mirrored);
        let statics = mirrored.into_iter().flat_map(|class| class.fields()).filter(|field| field.flags.is_static());
        let field = instance_fields.chain(statics).find(|field| field.offset as i32 == offset)?;
        // A referent needs its barrier.
        (!cortado_runtime::jdk::references::Reference::CLASS.is(field.holder())).then_some(field)
    }
}
