//! Resolving the constants that the class library makes (JVMS 5.4.3.5 and 5.4.3.6).

use cortado_classfile::{Constant, CpIndex, FieldType, MethodDescriptor, RefKind, Tag};
use smallvec::SmallVec;

use crate::jdk::invoke::MethodHandleNatives as natives;
use crate::jdk::{JdkMethod, errors, lang};
use crate::linking::{ConstantPool, check_class_access, resolve_field, resolve_method};
use crate::{Arg, ClassRef, Handle, Signature, Text, Thread, Throws, Value, reflect};

/// The value of a loadable constant. Afterwards the pool has it resolved.
pub fn load_constant(t: &mut Thread, pool: &ConstantPool, index: CpIndex) -> Throws<Value> {
    let constant = pool.file.pool().constant(index).expect("a loadable constant");
    let cell = match constant {
        Constant::Integer(value) => return Ok(Value::Int(value)),
        Constant::Float(value) => return Ok(Value::Float(value)),
        Constant::Long(value) => return Ok(Value::Long(value)),
        Constant::Double(value) => return Ok(Value::Double(value)),
        Constant::Class(_) => pool.resolve_class(t, index)?.mirror_cell(),
        Constant::String(_) => pool.resolve_string(t, index)?,
        Constant::MethodType(descriptor) => {
            pool.resolve_object(t, index, |t| method_type(t, pool.holder(), descriptor).map(Some))?
        }
        Constant::MethodHandle(kind, member) => {
            pool.resolve_object(t, index, |t| method_handle(t, pool, kind, member))?
        }
        Constant::Dynamic(_) => pool.resolve_object(t, index, |t| {
            let linkers = [&natives::linkDynamicConstant, &natives::linkDynamicConstantAt];
            Bootstrap::resolve(t, pool, index)?.call(t, linkers, None).map(Value::object)
        })?,
    };
    if constant.basic_type().is_reference() {
        return Ok(Value::Ref(cell.get(t).map(|object| object.root(t))));
    }
    let primitive = cell.get(t).and_then(reflect::unbox).map(|(_, value)| value);
    primitive.ok_or_else(|| t.throw(&errors::InternalError, "a primitive dynamic constant is not boxed"))
}

/// A constant as an object: a primitive one is boxed.
fn load_boxed(t: &mut Thread, pool: &ConstantPool, index: CpIndex) -> Throws<Option<Handle>> {
    let basic_type = pool.file.pool().constant(index).expect("a loadable constant").basic_type();
    let value = load_constant(t, pool, index)?;
    reflect::boxed(t, basic_type, value)
}

fn accessible_type(t: &mut Thread, user: ClassRef, descriptor: FieldType<'_>) -> Throws<Handle> {
    let class = user.loader().load_type(t, descriptor)?;
    user.loader().check_package_access(t, class, |t| user.protection_domain(t))?;
    check_class_access(t, user, class)?;
    Ok(class.mirror_handle(t))
}

/// The `MethodType` of a descriptor in `user`.
pub(super) fn method_type(t: &mut Thread, user: ClassRef, descriptor: &[u8]) -> Throws<Handle> {
    let parameters: SmallVec<[_; 8]> = MethodDescriptor(descriptor).parameters().collect();
    let parameters =
        t.build_array(lang::Class::CLASS.get(), parameters, |t, it| accessible_type(t, user, it).map(Some))?;
    let result = accessible_type(t, user, MethodDescriptor(descriptor).result())?;
    let made = natives::findMethodHandleType.call(t, &[(&result).into(), (&parameters).into()])?.object();
    Ok(made.expect("the library makes a type or throws"))
}

/// A `MethodType` or a `Class`.
fn type_object(t: &mut Thread, user: ClassRef, descriptor: &[u8]) -> Throws<Handle> {
    match descriptor {
        [b'(', ..] => method_type(t, user, descriptor),
        _ => accessible_type(t, user, FieldType(descriptor)),
    }
}

fn method_handle(t: &mut Thread, pool: &ConstantPool, kind: RefKind, index: CpIndex) -> Throws<Option<Handle>> {
    let (user, member) = (pool.holder(), pool.file.pool().member_ref(index));
    let class = pool.resolve_class(t, member.class)?;
    if !kind.is_field() && class.is_interface() != (member.tag == Tag::InterfaceMethodref) {
        let (name, descriptor, wanted) = (Text(member.name), Text(member.descriptor), class.is_interface());
        let [found, wanted] = [!wanted, wanted].map(|interface| if interface { "InterfaceMethod" } else { "Method" });
        let message = format!(
            "Inconsistent constant pool data in classfile for class {class}. Method '{name}{descriptor}' at index {} \
             is CONSTANT_{found}Ref and should be CONSTANT_{wanted}Ref",
            index.0
        );
        return Err(t.throw(&errors::IncompatibleClassChangeError, message));
    }
    // A missing member is reported before a missing class in its descriptor.
    let wanted = Signature::new(member.name, member.descriptor);
    match kind.is_field() {
        true => _ = resolve_field(t, None, class, &wanted)?,
        false => _ = resolve_method(t, None, class, &wanted)?,
    }
    let (name, member_type) = (t.intern_text(member.name)?, type_object(t, user, member.descriptor)?);
    let (user, class) = (user.mirror_handle(t), class.mirror_handle(t));
    let args = [(&user).into(), Arg::Int(kind as i32), (&class).into(), (&name).into(), (&member_type).into()];
    natives::linkMethodHandleConstant.call(t, &args).map(Value::object)
}

/// All that the bootstrap method of a call site or a dynamic constant is given.
pub(super) struct Bootstrap {
    caller: Handle,
    index: CpIndex,
    method: Option<Handle>,
    name: Handle,
    described: Handle,
    /// Null, one argument, or an array of them.
    arguments: Option<Handle>,
}

impl Bootstrap {
    pub fn resolve(t: &mut Thread, pool: &ConstantPool, index: CpIndex) -> Throws<Bootstrap> {
        Bootstrap::resolve_parts(t, pool, index).map_err(|thrown| match t.is_pending(&errors::Error) {
            true => thrown,
            false => {
                let cause = t.take_exception();
                t.throw_with_cause(
                    &errors::BootstrapMethodError,
                    "bootstrap method initialization exception",
                    cause.as_ref(),
                )
            }
        })
    }

    fn resolve_parts(t: &mut Thread, pool: &ConstantPool, index: CpIndex) -> Throws<Bootstrap> {
        // A constant that depends on itself ends here, with a StackOverflowError.
        t.check_stack()?;
        let constant = pool.file.pool().dynamic_ref(index);
        let row = pool.file.bootstrap_methods().nth(constant.bootstrap.into()).expect("a checked bootstrap index");
        let method = load_boxed(t, pool, row.handle)?;
        let (name, described) = (t.intern_text(constant.name)?, type_object(t, pool.holder(), constant.descriptor)?);
        let all = t.build_array(lang::JavaObject::CLASS.get(), row.arguments(), |t, it| load_boxed(t, pool, it))?;
        let arguments = match all.get(t).length() {
            0 => None,
            1 => all.get(t).element(0).filter(|only| !only.class().is_array()).map(|only| only.root(t)).or(Some(all)),
            _ => Some(all),
        };
        Ok(Bootstrap { caller: pool.holder().mirror_handle(t), index, method, name, described, arguments })
    }

    /// Calls whichever of the `linkers` this release has. The second also takes the index of the constant.
    pub fn call(&self, t: &mut Thread, linkers: [&JdkMethod; 2], appendix: Option<&Handle>) -> Throws<Value> {
        let takes_index = linkers[1].exists();
        let mut args: SmallVec<[Arg<'_>; 8]> = smallvec::smallvec![(&self.caller).into()];
        args.extend(takes_index.then_some(Arg::Int(self.index.0.into())));
        args.extend(
            [self.method.as_ref(), Some(&self.name), Some(&self.described), self.arguments.as_ref()].map(Arg::Ref),
        );
        args.extend(appendix.map(Arg::from));
        linkers[usize::from(takes_index)].call(t, &args)
    }
}
