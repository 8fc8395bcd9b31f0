//! Values that one thread leaves for another.

use crate::native::JObject;
use crate::{Ref, Thread, Value};

/// The contents of a slot. Invariant: an object is a global reference that this value alone owns. It is dropped by a
/// thread in `Java`.
pub(crate) enum Kept {
    Bits(u64),
    Object(JObject),
}

impl Kept {
    pub fn object(t: &Thread, object: Option<Ref<'_>>) -> Kept {
        Kept::Object(t.jni.globals.add(object.map(Ref::raw)))
    }

    pub fn value(t: &Thread, value: &Value) -> Kept {
        match value {
            Value::Ref(object) => Kept::object(t, object.as_ref().map(|object| object.get(t))),
            primitive => Kept::Bits(primitive.as_arg().bits(t)),
        }
    }

    pub fn get<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        // SAFETY: the invariant of the type.
        if let Kept::Object(reference) = self { unsafe { reference.resolve(t) } } else { None }
    }

    /// A reference in them is stale after the next safepoint.
    pub fn bits(&self, t: &Thread) -> u64 {
        if let Kept::Bits(bits) = self { *bits } else { Ref::bits(self.get(t)).into() }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let (Kept::Object(reference), Some(t)) = (self, Thread::current()) {
            // SAFETY: the invariant of the type.
            unsafe { t.as_ref().jni.globals.delete(*reference) }
        }
    }
}
