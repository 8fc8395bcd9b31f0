//! Selecting the method that a receiver runs (JVMS 5.4.6).

use super::members::maximally_specific;
use crate::jdk::errors;
use crate::metadata::Low;
use crate::{Class, ClassRef, Method, MethodRef, Text, Thread, Thrown, Throws};

/// A method as called through an interface. Its address is the key under which a receiver's
/// [`LookupTable`](crate::class::LookupTable) holds the address of the selected method.
#[repr(C, align(8))]
pub struct Selector {
    /// The receiver has to implement it. It may be a subinterface of the method's holder.
    pub interface: Low<Class>,
    pub method: Low<Method>,
    /// The method is not overridden, so the selector only checks the receiver.
    is_exact: bool,
}

pub(super) enum Failure {
    Abstract,
    Conflict(MethodRef, MethodRef),
}

impl Selector {
    /// There is one for each pair. The interface's own table holds it, under the method's address.
    pub fn of(interface: ClassRef, method: MethodRef) -> &'static Selector {
        Selector::unique(interface, method, false)
    }

    /// For `invokespecial` in an interface, whose receiver the verifier cannot vouch for.
    pub fn exact(interface: ClassRef, method: MethodRef) -> &'static Selector {
        Selector::unique(interface, method, true)
    }

    fn unique(interface: ClassRef, method: MethodRef, is_exact: bool) -> &'static Selector {
        let (table, arena) = (&interface.lookup_table, &interface.domain.arena);
        let key = method.address() | u32::from(is_exact);
        let address = table.get(key).unwrap_or_else(|| {
            let selector =
                arena.allocate(Selector { interface: Low::new(interface), method: Low::new(method), is_exact });
            table.insert(arena, key, selector.key())
        });
        // SAFETY: only this function uses the address of a method as a key.
        unsafe { Low::<Selector>::expect_target(address) }
    }

    #[inline]
    pub fn key(&'static self) -> u32 {
        Low::new(self).address()
    }

    /// The method that runs for a `receiver` class, unless the call would throw. It never reaches a safepoint.
    #[inline]
    pub fn try_select(&'static self, receiver: ClassRef) -> Option<MethodRef> {
        let address = receiver.lookup_table.get(self.key()).or_else(|| self.select_and_remember(receiver))?;
        // SAFETY: a selector's value is the address of a method that the class inherits.
        unsafe { Low::target(address) }
    }

    #[cold]
    fn select_and_remember(&'static self, receiver: ClassRef) -> Option<u32> {
        let selected =
            if self.is_exact { self.method.get() } else { find_overrider(receiver, self.method.get()).ok()? };
        let is_visible = self.is_exact || selected.flags.is_public() || selected.flags.is_private();
        let is_callable = !selected.flags.is_abstract() && is_visible;
        (is_callable && receiver.derives_from(self.interface.get()))
            .then(|| receiver.lookup_table.insert(&receiver.domain.arena, self.key(), selected.address()))
    }

    #[inline]
    pub fn select(&'static self, t: &mut Thread, receiver: ClassRef) -> Throws<MethodRef> {
        self.try_select(receiver).ok_or_else(|| self.throw_failure(t, receiver))
    }

    #[cold]
    fn throw_failure(&self, t: &mut Thread, receiver: ClassRef) -> Thrown {
        let (interface, resolved) = (self.interface.get(), self.method.get());
        if self.is_exact {
            let message =
                format!("Receiver class {receiver} must be the current class or a subtype of interface {interface}");
            return t.throw(&errors::IllegalAccessError, message);
        }
        if !receiver.derives_from(interface) {
            let message = format!("Class {receiver} does not implement the requested interface {interface}");
            return t.throw(&errors::IncompatibleClassChangeError, message);
        }
        match find_overrider(receiver, resolved) {
            Ok(selected) if !selected.flags.is_public() => {
                t.throw(&errors::IllegalAccessError, format_args!("'{}'", selected.signature().method_text(receiver)))
            }
            Ok(_) => Failure::Abstract.throw(t, receiver, resolved),
            Err(failure) => failure.throw(t, receiver, resolved),
        }
    }
}

impl Failure {
    pub(super) fn throw(self, t: &mut Thread, receiver: ClassRef, resolved: MethodRef) -> Thrown {
        match self {
            Failure::Abstract => t.throw_abstract_method(receiver, resolved),
            Failure::Conflict(first, second) => {
                let [first, second] =
                    [first, second].map(|it| format!("{}.{}", Text(it.holder().name()), Text(it.name())));
                let message = format_args!("Conflicting default methods: {first} {second}");
                t.throw(&errors::IncompatibleClassChangeError, message)
            }
        }
    }
}

/// What a call of `resolved`, a method of an interface or of `Object`, selects in `receiver`.
pub(super) fn find_overrider(receiver: ClassRef, resolved: MethodRef) -> Result<MethodRef, Failure> {
    if resolved.flags.is_private() {
        return Ok(resolved);
    }
    let signature = resolved.signature();
    let mut declared = receiver.ancestry().filter_map(|class| class.method_by_signature(&signature));
    let overrider = declared.find(|method| !method.flags.is_static() && !method.flags.is_private());
    overrider.map_or_else(|| default_method(receiver, resolved), Ok)
}

/// The one concrete method among the maximally specific ones.
pub(super) fn default_method(class: ClassRef, resolved: MethodRef) -> Result<MethodRef, Failure> {
    let mut concrete =
        maximally_specific(class, &resolved.signature()).into_iter().filter(|it| !it.flags.is_abstract());
    match (concrete.next(), concrete.next()) {
        (Some(first), Some(second)) => Err(Failure::Conflict(first, second)),
        (only, _) => only.ok_or(Failure::Abstract),
    }
}

impl Class {
    /// The method that a virtual or interface call of `resolved` runs on an instance of this class, unless the call
    /// would throw. It never reaches a safepoint.
    pub fn try_select(&'static self, resolved: MethodRef) -> Option<MethodRef> {
        if resolved.holder().is_interface() {
            return Selector::of(resolved.holder(), resolved).try_select(self);
        }
        let selected =
            resolved.vtable_index().map_or(Some(resolved), |index| Some(self.vtable().get(index as usize)?.get()));
        selected.filter(|method| !method.flags.is_abstract() && self.is_subtype_of(resolved.holder()))
    }

    pub fn select(&'static self, t: &mut Thread, resolved: MethodRef) -> Throws<MethodRef> {
        match self.try_select(resolved) {
            Some(selected) => Ok(selected),
            None if resolved.holder().is_interface() => {
                Err(Selector::of(resolved.holder(), resolved).throw_failure(t, self))
            }
            None => Err(t.throw_abstract_method(self, resolved)),
        }
    }
}
