//! `Method.invoke` and `Constructor.newInstance`, where the class library leaves them to the VM.

use smallvec::SmallVec;

use super::{boxed, method_of, unbox, widen};
use crate::jdk::reflect::{Constructor, InvocationTargetException, Method};
use crate::jdk::{JdkField, errors};
use crate::object::Object;
use crate::{Arg, Handle, MethodRef, Ref, Thread, Throws, Value};

type Values = SmallVec<[Value; 8]>;

pub fn invoke(
    t: &mut Thread,
    reflected: &Handle,
    receiver: Option<&Handle>,
    arguments: Option<&Handle>,
) -> Throws<Option<Handle>> {
    let method = initialized_method(t, reflected)?;
    let receiver = match receiver {
        _ if method.flags.is_static() => None,
        None => return Err(t.throw_plain(&errors::NullPointerException)),
        Some(receiver) if receiver.get(t).is_instance_of(method.holder()) => Some(Arg::from(receiver)),
        Some(_) => {
            return Err(t.throw(&errors::IllegalArgumentException, "object is not an instance of declaring class"));
        }
    };
    let values = convert(t, reflected, &Method::parameterTypes, arguments)?;
    let args: SmallVec<[Arg<'_>; 8]> = receiver.into_iter().chain(values.iter().map(Value::as_arg)).collect();
    let result = t.call_virtual(method, &args);
    let result = wrap_exception(t, result)?;
    boxed(t, method.result_type, result)
}

pub fn new_instance(t: &mut Thread, reflected: &Handle, arguments: Option<&Handle>) -> Throws<Handle> {
    let constructor = initialized_method(t, reflected)?;
    if constructor.holder().flags.is_abstract() {
        return Err(t.throw(&errors::InstantiationException, constructor.holder()));
    }
    let object = t.new_instance(constructor.holder())?;
    let values = convert(t, reflected, &Constructor::parameterTypes, arguments)?;
    let args: Vec<_> = std::iter::once(Arg::from(&object)).chain(values.iter().map(Value::as_arg)).collect();
    let result = t.call(constructor, &args);
    wrap_exception(t, result).map(|_| object)
}

fn initialized_method(t: &mut Thread, reflected: &Handle) -> Throws<MethodRef> {
    let method = method_of(reflected.get(t)).ok_or_else(|| t.throw(&errors::InternalError, "invoke"))?;
    method.holder().initialize(t).map(|()| method)
}

/// Checks the `arguments` against the parameter types, and unboxes them.
fn convert(t: &mut Thread, reflected: &Handle, types: &JdkField<Object>, arguments: Option<&Handle>) -> Throws<Values> {
    let types = reflected.get(t).read_ref(types).expect("the VM has filled the field");
    let arguments = arguments.map(|arguments| arguments.get(t));
    if types.length() != arguments.map_or(0, Ref::length) {
        return Err(t.throw(&errors::IllegalArgumentException, "wrong number of arguments"));
    }
    let mut values = Values::new();
    for position in 0..types.length() {
        let given = arguments.and_then(|arguments| arguments.element(position));
        let wanted = types.element(position).and_then(Ref::as_class).expect("a parameter has a type");
        let value = match given {
            None if wanted.is_primitive() => break,
            None => Some(Value::Ref(None)),
            Some(given) if given.is_instance_of(wanted) => Some(Value::Ref(Some(given.root(t)))),
            Some(given) => unbox(given).and_then(|(from, value)| widen(from, value, wanted.basic_type())),
        };
        match value {
            Some(value) => values.push(value),
            None => return Err(t.throw(&errors::IllegalArgumentException, "argument type mismatch")),
        }
    }
    if values.len() == types.length() { Ok(values) } else { Err(t.throw_plain(&errors::IllegalArgumentException)) }
}

fn wrap_exception(t: &mut Thread, result: Throws<Value>) -> Throws<Value> {
    result.or_else(|_| {
        let cause = t.take_exception();
        let wrapper = InvocationTargetException::new.construct(t, &[cause.as_ref().into()])?;
        Err(t.throw_object(&wrapper))
    })
}
