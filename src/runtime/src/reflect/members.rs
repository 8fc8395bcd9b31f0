//! `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects. A `slot` is the member's index.

use cortado_classfile::AttributeKind::{self, *};
use cortado_classfile::{Attributes, FieldType, MethodDescriptor};
use smallvec::SmallVec;

use crate::class::Declaration;
use crate::jdk::reflect::{Constructor, Field, Method, Parameter, RecordComponent};
use crate::jdk::{JdkClass, JdkField, errors};
use crate::object::Object;
use crate::{ClassRef, FieldRef, Handle, MethodRef, Ref, Thread, Throws};

/// The fields that `Method` and `Constructor` each declare.
struct Executable {
    class: &'static JdkClass,
    holder: &'static JdkField<Object>,
    slot: &'static JdkField<i32>,
    modifiers: &'static JdkField<i32>,
    parameter_types: &'static JdkField<Object>,
    exception_types: &'static JdkField<Object>,
    signature: &'static JdkField<Object>,
    annotations: &'static JdkField<Object>,
    parameter_annotations: &'static JdkField<Object>,
}

macro_rules! executable {
    ($class:ident) => {
        Executable {
            class: &$class::CLASS,
            holder: &$class::clazz,
            slot: &$class::slot,
            modifiers: &$class::modifiers,
            parameter_types: &$class::parameterTypes,
            exception_types: &$class::exceptionTypes,
            signature: &$class::signature,
            annotations: &$class::annotations,
            parameter_annotations: &$class::parameterAnnotations,
        }
    };
}

static METHOD: Executable = executable!(Method);
static CONSTRUCTOR: Executable = executable!(Constructor);

/// The method of a `Method` or a `Constructor`.
pub fn method_of(object: Ref<'_>) -> Option<MethodRef> {
    let rows = [&METHOD, &CONSTRUCTOR].into_iter().find(|rows| rows.class.is(object.class()))?;
    object.read_ref(rows.holder)?.as_class()?.methods_ever().nth(object.read(rows.slot) as usize)
}

pub fn field_of(object: Ref<'_>) -> Option<FieldRef> {
    let object = Some(object).filter(|object| Field::CLASS.is(object.class()))?;
    object.read_ref(&Field::clazz)?.as_class()?.fields().get(object.read(&Field::slot) as usize)
}

/// The body of an attribute with annotations as a `byte[]`, or null.
pub fn attribute_bytes(t: &mut Thread, declaration: Declaration, kind: AttributeKind) -> Throws<Option<Handle>> {
    declaration.annotations(kind).map(|body| t.new_primitive_array(&body)).transpose()
}

pub fn generic_signature(t: &mut Thread, attributes: Attributes<'_>) -> Throws<Option<Handle>> {
    t.intern_optional(attributes.signature())
}

/// Fills the fields of a new object with values that have to be allocated.
struct Filler<'a> {
    t: &'a mut Thread,
    object: Handle,
    holder: ClassRef,
    declaration: Declaration,
}

impl<'a> Filler<'a> {
    fn new(t: &'a mut Thread, class: &JdkClass, holder: ClassRef, declaration: Declaration) -> Throws<Self> {
        Ok(Filler { object: class.allocate(t)?, t, holder, declaration })
    }

    fn set(
        &mut self,
        field: &JdkField<Object>,
        make: impl FnOnce(&mut Thread) -> Throws<Option<Handle>>,
    ) -> Throws<()> {
        let value = make(self.t)?;
        self.object.store(self.t, field, value.as_ref());
        Ok(())
    }

    fn object(&self) -> Ref<'_> {
        self.object.get(self.t)
    }

    fn class(&self, field: &JdkField<Object>, class: ClassRef) {
        self.object().write_ref(self.t, field, Some(class.mirror(self.t)));
    }

    fn described_class(&mut self, field: &JdkField<Object>, descriptor: FieldType<'_>) -> Throws<()> {
        self.holder.loader().load_type(self.t, descriptor).map(|class| self.class(field, class))
    }

    fn name(&mut self, field: &JdkField<Object>, name: &[u8]) -> Throws<()> {
        self.set(field, |t| t.intern_text(name).map(Some))
    }

    fn bytes(&mut self, field: &JdkField<Object>, kind: AttributeKind) -> Throws<()> {
        let declaration = self.declaration;
        self.set(field, |t| attribute_bytes(t, declaration, kind))
    }

    /// Sets what every kind of member has.
    fn finish(mut self, [holder, signature, annotations]: [&JdkField<Object>; 3]) -> Throws<Handle> {
        let attributes = self.declaration.attributes;
        self.class(holder, self.holder);
        self.set(signature, |t| generic_signature(t, attributes))?;
        self.bytes(annotations, RuntimeVisibleAnnotations)?;
        Ok(self.object)
    }
}

pub fn field_object(t: &mut Thread, field: FieldRef) -> Throws<Handle> {
    let (info, declaration) = field.latest().expect("the VM's own fields are not reflected");
    let mut new = Filler::new(t, &Field::CLASS, field.holder(), declaration)?;
    new.object().write(&Field::slot, field.index.into());
    new.object().write(&Field::modifiers, field.flags.bits().into());
    new.object().write(&Field::trustedFinal, field.is_trusted_final());
    new.name(&Field::name, info.name())?;
    new.described_class(&Field::type_, FieldType(info.descriptor()))?;
    new.finish([&Field::clazz, &Field::signature, &Field::annotations])
}

/// A `Method` or a `Constructor`.
pub fn method_object(t: &mut Thread, method: MethodRef) -> Throws<Handle> {
    let ((info, declaration), holder, is_constructor) = (method.latest(), method.holder(), method.is_constructor());
    let (rows, descriptor) = (if is_constructor { &CONSTRUCTOR } else { &METHOD }, MethodDescriptor(info.descriptor()));
    let mut new = Filler::new(t, rows.class, holder, declaration)?;
    new.object().write(rows.slot, method.slot() as i32);
    new.object().write(rows.modifiers, method.flags.bits().into());
    new.set(rows.parameter_types, |t| {
        let classes = descriptor.parameters().map(|parameter| holder.loader().load_type(t, parameter));
        let classes: SmallVec<[_; 8]> = classes.collect::<Throws<_>>()?;
        t.new_class_array(&classes).map(Some)
    })?;
    if !is_constructor {
        new.name(&Method::name, info.name())?;
        new.described_class(&Method::returnType, descriptor.result())?;
        new.bytes(&Method::annotationDefault, AnnotationDefault)?;
    }
    new.set(rows.exception_types, |t| {
        let names = info.exceptions().map(|index| info.pool().class_name(index));
        let classes: SmallVec<[_; 4]> = names.map(|name| holder.loader().load(t, name)).collect::<Throws<_>>()?;
        t.new_class_array(&classes).map(Some)
    })?;
    new.bytes(rows.parameter_annotations, RuntimeVisibleParameterAnnotations)?;
    new.finish([rows.holder, rows.signature, rows.annotations])
}

pub fn declared_fields(t: &mut Thread, class: ClassRef, public_only: bool) -> Throws<Handle> {
    class.link(t)?;
    let fields: Vec<_> = class.fields().iter().filter(|field| !public_only || field.flags.is_public()).collect();
    let component = Field::CLASS.load(t)?;
    t.build_array(component, fields, |t, field| field_object(t, field).map(Some))
}

/// The constructors, or the other methods.
pub fn declared_methods(t: &mut Thread, class: ClassRef, constructors: bool, public_only: bool) -> Throws<Handle> {
    class.link(t)?;
    let is_wanted = |method: &MethodRef| {
        (!public_only || method.flags.is_public())
            && method.is_constructor() == constructors
            && (constructors || !method.name().starts_with(b"<"))
    };
    let methods: Vec<_> = class.latest_methods().filter(is_wanted).collect();
    let component = if constructors { &CONSTRUCTOR } else { &METHOD }.class.load(t)?;
    t.build_array(component, methods, |t, method| method_object(t, method).map(Some))
}

/// The `Parameter[]` of a `Method` or `Constructor`, or null if its class file names none.
pub fn parameters(t: &mut Thread, executable: &Handle) -> Throws<Option<Handle>> {
    let Some(info) = method_of(executable.get(t)).map(|method| method.latest().0) else { return Ok(None) };
    let Some(rows) = info.parameters() else { return Ok(None) };
    let component = Parameter::CLASS.load(t)?;
    let array = t.build_array(component, rows.enumerate(), |t, (position, (name, flags))| {
        let name = match (name.present(), info.pool().try_utf8(name)) {
            (Some(_), None) => {
                return Err(t.throw(&errors::IllegalArgumentException, "Wrong type at constant pool index"));
            }
            (_, name) => t.intern_optional(name)?,
        };
        let args = [name.as_ref().into(), flags.into(), executable.into(), (position as i32).into()];
        Parameter::new.construct(t, &args).map(Some)
    });
    array.map(Some)
}

/// Null unless the class has a `Record` attribute.
pub fn record_components(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    let Some(components) = class.file().and_then(|file| file.record_components()) else { return Ok(None) };
    let component_class = RecordComponent::CLASS.load(t)?;
    let array = t.build_array(component_class, components.collect::<Vec<_>>(), |t, component| {
        let accessor = class.declared_method(component.name, &[b"()", component.descriptor].concat());
        let mut new =
            Filler::new(t, &RecordComponent::CLASS, class, Declaration::original(class, component.attributes))?;
        new.name(&RecordComponent::name, component.name)?;
        new.described_class(&RecordComponent::type_, FieldType(component.descriptor))?;
        new.set(&RecordComponent::accessor, |t| accessor.map(|method| method_object(t, method)).transpose())?;
        new.bytes(&RecordComponent::typeAnnotations, RuntimeVisibleTypeAnnotations)?;
        new.finish([&RecordComponent::clazz, &RecordComponent::signature, &RecordComponent::annotations]).map(Some)
    });
    array.map(Some)
}
