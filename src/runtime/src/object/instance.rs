//! Making instances, and calling Java methods with checked arguments.

use cortado_heap::{Kind, Special};
use smallvec::SmallVec;

use super::{Arg, Handle, Value};
use crate::jdk::errors;
use crate::{ClassRef, MethodRef, Thread, Throws, frames, gc};

impl Thread {
    /// A zeroed instance. The caller sees to the initialization of the class, and to a constructor.
    pub fn new_instance(&mut self, class: ClassRef) -> Throws<Handle> {
        if class.flags.is_abstract() {
            return Err(self.throw(&errors::InstantiationError, class));
        }
        if class.shape.kind() == Kind::Special(Special::Mirror) {
            return Err(self.throw(&errors::IllegalAccessError, class));
        }
        // SAFETY: that is the size of an instance.
        unsafe { gc::allocate(self, class, class.shape.instance_size()) }
    }

    /// Initializes the class of `constructor`, makes an instance and runs the constructor on it.
    pub fn construct(&mut self, constructor: MethodRef, args: &[Arg<'_>]) -> Throws<Handle> {
        constructor.holder().initialize(self)?;
        let object = self.new_instance(constructor.holder())?;
        let args: SmallVec<[Arg<'_>; 8]> = [Arg::from(&object)].into_iter().chain(args.iter().copied()).collect();
        self.call(constructor, &args)?;
        drop(args);
        Ok(object)
    }

    /// Calls exactly this method, whose class the caller has initialized. The receiver, if any, comes first.
    pub fn call(&mut self, method: MethodRef, args: &[Arg<'_>]) -> Throws<Value> {
        if self.life.is_hidden {
            return Err(gc::throw_spare_error(self));
        }
        let mut slots: SmallVec<[u64; 16]> = SmallVec::new();
        for arg in args {
            slots.push(arg.bits(self));
            if arg.is_wide() {
                slots.push(0);
            }
        }
        assert_eq!(slots.len(), usize::from(method.argument_slots), "the arguments do not fit {method:?}");
        // SAFETY: the references were read from handles just now, and the result is of the method's type.
        unsafe { frames::call(self, method, &slots).map(|bits| Value::from_bits(self, method.result_type, bits)) }
    }

    /// Calls the method that the receiver selects, or a static method as it is.
    pub fn call_virtual(&mut self, method: MethodRef, args: &[Arg<'_>]) -> Throws<Value> {
        let selected = match args.first() {
            _ if method.flags.is_static() => method,
            Some(Arg::Ref(Some(receiver))) => receiver.get(self).class().select(self, method)?,
            _ => return Err(self.throw_plain(&errors::NullPointerException)),
        };
        self.call(selected, args)
    }
}
