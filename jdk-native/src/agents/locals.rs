//! Local variables.

use cortado_classfile::BasicType;
use cortado_runtime::native::JObject;
use cortado_runtime::{Handle, Thread, Value, debugging};

use super::call::{Out, Parameter, ThreadOrSelf, count, local};
use super::error::{Error, Status};

/// A Java value as C passes it.
pub trait Held: Parameter {
    const TYPE: BasicType;
    type Given;
    fn into_value(self) -> Value;
    fn give(t: &Thread, value: Value) -> Self::Given;
}

macro_rules! primitives {
    ($($type:ty: $name:ident,)*) => {$(
        impl Held for $type {
            const TYPE: BasicType = BasicType::$name;
            type Given = $type;

            fn into_value(self) -> Value {
                Value::$name(self)
            }

            fn give(_: &Thread, value: Value) -> $type {
                let Value::$name(value) = value else { unreachable!("a value has the type that was asked for") };
                value
            }
        }
    )*};
}
primitives!(i32: Int, i64: Long, f32: Float, f64: Double,);

pub type Object = Option<Handle>;

impl Held for Object {
    const TYPE: BasicType = BasicType::Reference;
    type Given = JObject;

    fn into_value(self) -> Value {
        Value::Ref(self)
    }

    fn give(t: &Thread, value: Value) -> JObject {
        local(t, value.object().map(|object| object.get(t)))
    }
}

fn slot_number(slot: i32) -> Result<usize, Error> {
    count(slot).map_err(|_| Error::INVALID_SLOT)
}

pub fn get<T: Held>(
    t: &mut Thread,
    ThreadOrSelf(thread): ThreadOrSelf,
    depth: i32,
    slot: i32,
    out: Out<T::Given>,
) -> Status {
    let value = debugging::local(t, &thread, count(depth)?, slot_number(slot)?, T::TYPE)?;
    out.set(T::give(t, value))
}

pub fn set<T: Held>(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, depth: i32, slot: i32, value: T) -> Status {
    Ok(debugging::set_local(t, &thread, count(depth)?, slot_number(slot)?, &value.into_value())?)
}

pub fn receiver(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, depth: i32, out: Out<JObject>) -> Status {
    let value = debugging::receiver(t, &thread, count(depth)?)?;
    out.set(Object::give(t, value))
}
