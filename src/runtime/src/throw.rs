//! Raising Java exceptions from Rust. The exception waits in the thread while [`Thrown`] travels up the Rust frames.

use std::fmt::Display;

use cortado_classfile::{ClassError, MethodDescriptor};

use crate::jdk::{JdkClass, errors, lang};
use crate::metadata::{Domain, RootCell};
use crate::{Arg, ClassRef, Handle, Loader, MethodRef, Ref, Text, Thread};

/// Proof that an exception is pending on the thread.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Thrown(());

pub type Throws<T> = Result<T, Thrown>;

impl Thread {
    pub fn throw_object(&self, exception: &Handle) -> Thrown {
        self.exception.set(Some(exception.get(self)));
        Thrown(())
    }

    /// Fails if an exception is pending, as one may be after Java or native code has run.
    #[inline]
    pub fn check_exception(&self) -> Throws<()> {
        self.exception.get(self).map_or(Ok(()), |_| Err(Thrown(())))
    }

    /// Catches the pending exception.
    pub fn take_exception(&self) -> Option<Handle> {
        self.exception.take(self).map(|exception| exception.root(self))
    }

    /// Whether an instance of `class` is pending.
    pub fn is_pending(&self, class: &JdkClass) -> bool {
        self.exception.get(self).is_some_and(|exception| class.includes(exception.class()))
    }

    #[cold]
    pub fn throw(&mut self, class: &JdkClass, message: impl Display) -> Thrown {
        self.throw_with_cause(class, message, None)
    }

    /// Throws without a message.
    #[cold]
    pub fn throw_plain(&mut self, class: &JdkClass) -> Thrown {
        let exception = self.new_throwable(class, None);
        self.throw_made(exception, None)
    }

    #[cold]
    pub fn throw_with_cause(&mut self, class: &JdkClass, message: impl Display, cause: Option<&Handle>) -> Thrown {
        let exception = self.new_throwable(class, Some(&message.to_string()));
        self.throw_made(exception, cause)
    }

    pub fn new_throwable(&mut self, class: &JdkClass, message: Option<&str>) -> Throws<Handle> {
        if !crate::boot::has_reached(crate::boot::Phase::CanThrow) {
            crate::fatal(format_args!("{} during boot: {}", class.name, message.unwrap_or_default()));
        }
        self.exception.set(None);
        let class = class.load(self)?;
        let message = message.map(|message| self.new_string(message)).transpose()?;
        self.new_throwable_of(class, message.as_ref())
    }

    /// Runs the constructor that takes a message, or the one without parameters.
    pub fn new_throwable_of(&mut self, class: ClassRef, message: Option<&Handle>) -> Throws<Handle> {
        let descriptor: &[u8] = if message.is_some() { b"(Ljava/lang/String;)V" } else { b"()V" };
        let constructor =
            crate::linking::resolve_method(self, None, class, &crate::Signature::new(b"<init>", descriptor))?;
        self.construct(constructor, message.map(Arg::from).as_slice())
    }

    fn throw_made(&mut self, exception: Throws<Handle>, cause: Option<&Handle>) -> Thrown {
        let exception = match exception {
            Ok(exception) => exception,
            Err(thrown) => return thrown,
        };
        if let Some(cause) = cause {
            exception.get(self).write_ref(self, &lang::Throwable::cause, Some(cause.get(self)));
        }
        self.throw_object(&exception)
    }

    /// Throws the error by which the reader or the verifier refuses a class.
    #[cold]
    pub fn throw_class_error(&mut self, error: &ClassError) -> Thrown {
        let exception = Loader::boot().load(self, error.kind.class_name().as_bytes()).and_then(|class| {
            let message = self.new_string(&error.message)?;
            self.new_throwable_of(class, Some(&message))
        });
        self.throw_made(exception, None)
    }

    #[cold]
    pub fn throw_abstract_method(&mut self, receiver: ClassRef, resolved: MethodRef) -> Thrown {
        let (holder, name, descriptor) =
            (resolved.holder(), Text(resolved.name()), MethodDescriptor(resolved.descriptor()));
        let message = format!(
            "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
             '{}{} {name}({})' of {} {holder}.",
            if resolved.flags.is_abstract() { "abstract " } else { "" },
            descriptor.result().java_name(),
            descriptor.java_parameters(),
            holder.kind_name(),
        );
        self.throw(&errors::AbstractMethodError, message)
    }

    #[cold]
    pub fn throw_out_of_bounds(&mut self, index: i32, length: usize) -> Thrown {
        self.throw(
            &errors::ArrayIndexOutOfBoundsException,
            format_args!("Index {index} out of bounds for length {length}"),
        )
    }

    #[cold]
    pub fn throw_class_cast(&mut self, actual: ClassRef, wanted: ClassRef) -> Thrown {
        let message = format!("class {actual} cannot be cast to class {wanted} ({})", actual.origin_with(self, wanted));
        self.throw(&errors::ClassCastException, message)
    }

    /// If a `LinkageError` is pending, keeps it in `domain` so that later attempts fail alike. It stays pending.
    pub fn remember_linkage_error(&self, domain: &Domain) -> Option<&'static RootCell> {
        self.is_pending(&errors::LinkageError).then(|| domain.new_cell(self.exception.get(self)))
    }

    /// Throws a fresh error with the class, message and cause of one from [`Thread::remember_linkage_error`].
    #[cold]
    pub fn throw_again(&mut self, remembered: &RootCell) -> Thrown {
        let error = remembered.get(self).expect("the cell holds an error");
        let message = error.read_ref(&lang::Throwable::detailMessage).map(|message| message.root(self));
        let cause =
            error.read_ref(&lang::Throwable::cause).filter(|&cause| cause != error).map(|cause| cause.root(self));
        let (class, original) = (error.class(), error.root(self));
        let again = self.new_throwable_of(class, message.as_ref());
        // A subclass of the user's may lack the constructor.
        again.map_or_else(
            |_| self.throw_object(&original),
            |again| {
                again.get(self).write_ref(self, &lang::Throwable::cause, cause.map(|cause| cause.get(self)));
                self.throw_object(&again)
            },
        )
    }
}

impl Ref<'_> {
    /// The class and the message of a `Throwable`, as its `toString` would give them. It runs no Java code.
    pub(crate) fn exception_text(self) -> String {
        match self.read_ref(&lang::Throwable::detailMessage) {
            Some(message) => format!("{}: {}", self.class(), message.to_text()),
            None => self.class().to_string(),
        }
    }
}
