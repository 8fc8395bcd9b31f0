//! Finding who has called, past reflection and method handles.

use cortado_classfile::VmAnnotations;

use crate::class::Traits;
use crate::frames::java_frames;
use crate::jdk::{errors, reflect};
use crate::{ClassRef, Loader, MethodRef, Thread, Throws};

/// Whether the method only passes on the calls of others.
fn is_go_between(method: MethodRef) -> bool {
    let holder = method.holder();
    let is_accessor = || holder.superclass().is_some_and(|parent| parent.package.name == b"jdk/internal/reflect");
    method.annotations.contains(VmAnnotations::LAMBDA_FORM_COMPILED)
        || (reflect::Method::CLASS.is(holder) && method.name() == b"invoke")
        || (is_accessor() && reflect::MethodAccessorImpl::CLASS.includes(holder))
}

/// `Reflection.getCallerClass`: the caller of the method that asks.
pub fn caller_class(t: &mut Thread) -> Throws<Option<ClassRef>> {
    let mut methods = java_frames(t).map(|frame| frame.method).skip(1);
    if methods.next().is_some_and(|asker| !asker.annotations.contains(VmAnnotations::CALLER_SENSITIVE)) {
        return Err(t.throw(&errors::InternalError, "CallerSensitive annotation expected at frame 1"));
    }
    Ok(methods.find(|&method| !is_go_between(method)).map(|method| method.holder()))
}

/// `SecurityManager.getClassContext`.
pub fn class_context(t: &Thread) -> Vec<ClassRef> {
    let methods = java_frames(t).map(|frame| frame.method);
    methods
        .filter(|&method| !method.flags.is_native() && !is_go_between(method))
        .map(|method| method.holder())
        .collect()
}

/// The loader of the innermost class that is not the JDK's, for serialization.
pub fn latest_user_defined_loader(t: &Thread) -> Option<&'static Loader> {
    let mut classes = java_frames(t).map(|frame| frame.method.holder());
    let found = classes.find(|class| !class.loader().is_privileged() && !class.traits.contains(Traits::ACCESSOR));
    found.map(|class| class.loader())
}
