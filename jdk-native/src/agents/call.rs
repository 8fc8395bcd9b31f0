//! From a C call to a safe function, and the memory that passes between the two.
//!
//! A JVMTI function takes any [`Parameter`]s, after a `&mut Thread` if it needs the VM, and returns a [`Status`].
//! No function of `jvmti.h` has more arguments than there are registers, so one C signature serves for all.
//!
//! The agent is trusted to pass what `jvmti.h` declares, though not to pass null only where that is allowed.

use std::ffi::{CStr, c_char};
use std::ptr::{self, NonNull};

use cortado_platform::allocator;
use cortado_runtime::debugging::{self, RawMonitor, is_unloaded_field, is_unloaded_method};
use cortado_runtime::jdk::threads::{JavaThread, ThreadGroup};
use cortado_runtime::jdk::{JdkClass, lang};
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::threads::State;
use cortado_runtime::{ClassRef, FieldRef, Handle, MethodRef, Ref, Thread};

use super::environment::Agent;
use super::error::{Error, Status};
use super::function::Function;
use crate::check;

/// The arguments that have not been taken yet. Invariant: they are those that the function declares.
pub struct Call {
    pub agent: Agent,
    words: std::array::IntoIter<u64, 5>,
    real: f64,
    /// Keeps the class of a method or a field loaded. An ID does not.
    pub holder: Option<Handle>,
}

impl Call {
    /// # Safety
    /// The invariant of the type.
    pub unsafe fn new(agent: Agent, words: [u64; 5], real: f64) -> Call {
        Call { agent, words: words.into_iter(), real, holder: None }
    }

    fn word(&mut self) -> u64 {
        self.words.next().expect("no function has more arguments")
    }

    fn pointer<T>(&mut self, if_null: Error) -> Result<NonNull<T>, Error> {
        NonNull::new(self.word() as *mut T).ok_or(if_null)
    }

    /// The method or field that an ID names, if its class is still loaded.
    fn member<T>(
        &mut self,
        t: Option<&Thread>,
        is_unloaded: fn(*const T) -> bool,
        class_of: fn(&'static T) -> ClassRef,
    ) -> Option<&'static T> {
        let address = Some(check::member_address(self.word()) as *const T).filter(|&it| !is_unloaded(it))?;
        // SAFETY: the agent passes null, or an ID that it was given.
        let member = unsafe { address.as_ref() }?;
        self.holder = t.and_then(|t| Some(Ref::load_weak(t, class_of(member).mirror_cell().slot())?.root(t)));
        Some(member)
    }

    fn object<'t>(&mut self, t: Option<&'t Thread>) -> Option<Ref<'t>> {
        // SAFETY: the invariant of the type.
        unsafe { JObject(self.word()).resolve(t.expect("a function that takes a reference takes the thread")) }
    }
}

pub trait Parameter: Sized {
    fn take(t: Option<&Thread>, call: &mut Call) -> Result<Self, Error>;
}

/// A `jthread`, for which null stands for the calling one.
pub struct ThreadOrSelf(pub Handle);
pub struct Group(pub Handle);
pub struct Module(pub Handle);

/// Where a result goes.
pub struct Out<T>(NonNull<T>);

/// An array or a struct of the caller's. Only the function's contract says how long it is.
#[repr(transparent)]
pub struct In<T>(*const T);

fn instance(t: Option<&Thread>, object: Option<Ref<'_>>, class: &JdkClass, otherwise: Error) -> Result<Handle, Error> {
    let object = object.filter(|object| class.includes(object.class()));
    object.zip(t).map(|(object, t)| object.root(t)).ok_or(otherwise)
}

pub fn as_thread(t: &Thread, object: Option<Ref<'_>>) -> Result<Handle, Error> {
    instance(Some(t), object, &JavaThread::CLASS, Error::INVALID_THREAD)
}

macro_rules! parameters {
    ($($([$generic:ident])? for $type:ty: |$t:pat_param, $call:ident| $value:expr;)*) => {$(
        impl$(<$generic>)? Parameter for $type {
            fn take($t: Option<&Thread>, $call: &mut Call) -> Result<Self, Error> {
                Ok($value)
            }
        }
    )*};
}

parameters! {
    for Agent: |_, call| call.agent;
    for bool: |_, call| call.word() as u8 != 0;
    for i32: |_, call| call.word() as i32;
    for i64: |_, call| call.word() as i64;
    for usize: |_, call| call.word() as usize;
    for f32: |_, call| f32::from_bits(call.real.to_bits() as u32);
    for f64: |_, call| call.real;
    for JObject: |_, call| JObject(call.word());
    [T] for Out<T>: |_, call| Out(call.pointer(Error::NULL_POINTER)?);
    [T] for Option<Out<T>>: |t, call| Out::take(t, call).ok();
    [T] for In<T>: |_, call| In(call.word() as *const T);
    for &'static CStr: |t, call| In::<c_char>::take(t, call)?.text()?;
    for Option<&'static CStr>: |t, call| <&CStr>::take(t, call).ok();
    for Option<Function>: |_, call| Function::at(call.word() as usize);
    for Function: |_, call| Function::at(call.word() as usize).ok_or(Error::NULL_POINTER)?;
    for MethodRef: |t, call| call.member(t, is_unloaded_method, |it| it.holder()).ok_or(Error::INVALID_METHODID)?;
    for FieldRef: |t, call| call.member(t, is_unloaded_field, |it| it.holder()).ok_or(Error::INVALID_FIELDID)?;
    // SAFETY: the agent passes one that it has made and not destroyed.
    for &'static RawMonitor: |_, call| unsafe { call.pointer(Error::INVALID_MONITOR)?.as_ref() };
    for Option<Handle>: |t, call| call.object(t).zip(t).map(|(object, t)| object.root(t));
    for Handle: |t, call| <Option<Handle> as Parameter>::take(t, call)?.ok_or(Error::INVALID_OBJECT)?;
    for ClassRef: |t, call| call.object(t).and_then(Ref::as_class).ok_or(Error::INVALID_CLASS)?;
    for Group: |t, call| Group(instance(t, call.object(t), &ThreadGroup::CLASS, Error::INVALID_THREAD_GROUP)?);
    for Module: |t, call| {
        let object = call.object(t).ok_or(Error::NULL_POINTER)?;
        Module(instance(t, Some(object), &lang::Module::CLASS, Error::INVALID_MODULE)?)
    };
    for ThreadOrSelf: |t, call| {
        let object = call.object(t).or_else(|| debugging::identity(t?));
        ThreadOrSelf(instance(t, object, &JavaThread::CLASS, Error::INVALID_THREAD)?)
    };
}

/// A function that works on any thread, even before the VM runs. `P` are its parameters.
pub trait Plain<P> {
    fn run(self, call: &mut Call) -> Status;
}

/// A function that needs an attached thread.
pub trait InVm<P> {
    fn run(self, t: &mut Thread, call: &mut Call) -> Status;
}

macro_rules! arities {
    ($(($($name:ident: $type:ident),*))*) => {$(
        impl<F: FnOnce($($type),*) -> Status, $($type: Parameter),*> Plain<($($type,)*)> for F {
            fn run(self, _call: &mut Call) -> Status {
                self($($type::take(None, _call)?),*)
            }
        }

        impl<F: FnOnce(&mut Thread, $($type),*) -> Status, $($type: Parameter),*> InVm<($($type,)*)> for F {
            fn run(self, t: &mut Thread, _call: &mut Call) -> Status {
                $(let $name = $type::take(Some(t), _call)?;)*
                self(t, $($name),*)
            }
        }
    )*};
}

arities! {
    () (a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, g: G)
}

/// Runs `work` in the VM if the caller is an attached thread in native code. A pending exception stays as it is.
pub fn enter_vm<R>(work: impl FnOnce(Option<&mut Thread>) -> R) -> R {
    // SAFETY: it is the calling thread's, and is used only if that runs native code.
    let thread = Env::current().map(|env| unsafe { env.thread() }).filter(|t| t.state() == State::Native);
    let Some(t) = thread else { return work(None) };
    t.leave_native();
    let pending = t.take_exception();
    let outcome = work(Some(t));
    t.exception.set(pending.as_ref().map(|it| it.get(t)));
    drop(pending);
    t.enter_native();
    outcome
}

/// Runs an agent's C code, and drops the local references that it makes.
pub fn in_native<R>(t: &mut Thread, call: impl FnOnce(Env) -> R) -> R {
    in_native_with(t, |_| (), |env, ()| call(env))
}

/// The same, with arguments for which `prepare` makes local references too.
pub fn in_native_with<P, R>(t: &mut Thread, prepare: impl FnOnce(&Thread) -> P, call: impl FnOnce(Env, P) -> R) -> R {
    let (env, outer) = (Env::of(t), t.jni.locals.enter());
    let (_frame, prepared) = (check::AgentFrame::enter(t), prepare(t));
    t.enter_native();
    let result = call(env, prepared);
    t.leave_native();
    // SAFETY: it pairs with the `enter` above.
    unsafe { t.jni.locals.leave(outer) };
    result
}

pub fn local(t: &Thread, object: Option<Ref<'_>>) -> JObject {
    t.jni.locals.add(object.map(Ref::raw))
}

pub fn locals<'h>(t: &Thread, objects: impl IntoIterator<Item = &'h Handle>) -> Vec<JObject> {
    objects.into_iter().map(|object| local(t, Some(object.get(t)))).collect()
}

pub fn count(number: i32) -> Result<usize, Error> {
    number.try_into().map_err(|_| Error::ILLEGAL_ARGUMENT)
}

impl<T> In<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn slice<'a>(&self, length: usize) -> Result<&'a [T], Error> {
        if length == 0 {
            return Ok(&[]);
        }
        Error::NULL_POINTER.unless(!self.is_null())?;
        // SAFETY: the function's contract.
        Ok(unsafe { std::slice::from_raw_parts(self.0, length) })
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&'static CStr, Error> {
        // SAFETY: the agent passes a C string.
        Error::NULL_POINTER.unless(!self.is_null()).map(|()| unsafe { CStr::from_ptr(self.0) })
    }
}

impl In<JObject> {
    pub fn objects<'t>(&self, t: &'t Thread, length: i32) -> Result<impl Iterator<Item = Option<Ref<'t>>>, Error> {
        // SAFETY: the agent passes live references.
        Ok(self.slice(count(length)?)?.iter().map(|reference| unsafe { reference.resolve(t) }))
    }
}

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Status {
        self.set_at(0, value)
    }

    /// The function's contract says how many places there are.
    pub fn set_at(&self, index: usize, value: T) -> Status {
        // SAFETY: the agent passes room for a result.
        unsafe { self.0.add(index).write(value) };
        Ok(())
    }
}

impl<T> Out<*mut T> {
    /// Hands over a new array and its length.
    pub fn set_array(&self, length: &Out<i32>, elements: Vec<T>) -> Status {
        length.set(elements.len() as i32)?;
        self.set(new_array(elements)?)
    }
}

impl Out<*mut u8> {
    pub fn set_text(&self, text: &[u8]) -> Status {
        self.set(new_text(text)?)
    }
}

/// For a text that the agent need not ask for, and that may be absent.
pub fn offer_text(out: Option<Out<*mut u8>>, text: Option<&[u8]>) -> Status {
    out.map_or(Ok(()), |out| out.set(text.map_or(Ok(ptr::null_mut()), new_text)?))
}

/// A block that the agent frees with `Deallocate`.
pub fn new_block(size: usize) -> Result<*mut u8, Error> {
    let block = if size == 0 { ptr::null_mut() } else { allocator::malloc(size) };
    Error::OUT_OF_MEMORY.unless(size == 0 || !block.is_null()).map(|()| block)
}

/// # Safety
/// `block` is null or from [`new_block`], and is not used again.
pub unsafe fn free_block(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { allocator::free(block) }
}

pub fn new_array<T>(elements: Vec<T>) -> Result<*mut T, Error> {
    let block = new_block(size_of_val(elements.as_slice()))?.cast::<T>();
    // SAFETY: the block was made for these, and is aligned for any C type.
    elements.into_iter().enumerate().for_each(|(index, element)| unsafe { block.add(index).write(element) });
    Ok(block)
}

pub fn new_text(text: &[u8]) -> Result<*mut u8, Error> {
    new_array([text, &[0]].concat())
}
