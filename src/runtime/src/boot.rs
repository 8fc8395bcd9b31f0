//! Starting the class library, in the order that it expects.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_platform::Bytes;

use crate::class::create_primitive_classes;
use crate::jdk::{self, errors, lang};
use crate::object::create_early_mirrors;
use crate::{Loader, Ref, Thread, Throws, cache, gc, loading, metadata, recording, threads};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Phase {
    /// No exception can be made yet.
    Primordial,
    /// The main thread has its object.
    CanThrow,
    /// The boot layer is defined.
    HasModules,
    /// The system class loader exists, and `main` may run.
    Live,
}

static PHASE: AtomicU8 = AtomicU8::new(Phase::Primordial as u8);

pub fn has_reached(phase: Phase) -> bool {
    PHASE.load(Acquire) >= phase as u8
}

fn enter(phase: Phase) {
    PHASE.store(phase as u8, Release);
}

/// Why the VM could not start. The class library may have printed more.
pub struct BootError(pub String);

/// Reserves memory and opens the runtime image. The JDK and the options are chosen by now.
pub fn prepare() -> Result<(), BootError> {
    recording::open().map_err(BootError)?;
    metadata::reserve().map_err(|error| BootError(format!("Could not reserve space for classes: {error}")))?;
    loading::open_boot_path()
        .map_err(|error| BootError(format!("Could not read lib/modules of {}: {error}", jdk::home().display())))?;
    // Not before: the library knows that standard input was closed by finding the image in its place.
    cache::read_ahead();
    gc::initialize().map_err(BootError)
}

/// Attaches the calling thread as `main` and initializes the class library. The compilers are installed by now.
pub fn start() -> Result<&'static mut Thread, BootError> {
    let t = threads::attach_first().map_err(|error| BootError(format!("Could not find the stack: {error}")))?;
    // Nothing else can be done before the cache has been read.
    crate::native::libjava();
    match initialize_library(t) {
        Ok(true) => Ok(t),
        Ok(false) => Err(BootError(String::new())),
        Err(_) => Err(BootError(describe_pending_exception(t))),
    }
}

/// False if the module system has refused to start, and has said why.
fn initialize_library(t: &mut Thread) -> Throws<bool> {
    lang::JavaObject::CLASS.load(t)?;
    lang::Class::CLASS.load(t)?;
    create_early_mirrors(t)?;
    lang::Cloneable::CLASS.load(t)?;
    create_primitive_classes(t)?;
    // The collector and the loaders look at these without being able to load them.
    for class in [&lang::String::CLASS, &lang::ClassLoader::CLASS, &lang::Module::CLASS, &lang::Throwable::CLASS] {
        class.load(t)?;
    }
    for class in [&lang::String::CLASS, &lang::System::CLASS, &lang::Class::CLASS] {
        class.initialized(t)?;
    }
    threads::create_main_object(t)?;
    enter(Phase::CanThrow);

    lang::Module::CLASS.initialized(t)?;
    describe_machine_to_unsafe(t)?;
    initialize_all(t, &["java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    lang::System::initPhase1.call(t, &[])?;
    if jdk::release() >= 21 {
        // Reflection refuses to read fields before that.
        initialize_all(t, &["java/lang/invoke/MethodHandleNatives"])?;
    }
    // There may be no room to load these when they are needed.
    for class in [&errors::OutOfMemoryError, &errors::StackOverflowError] {
        class.initialized(t)?;
    }
    gc::library_started(t)?;
    threads::signals::start().map_err(|error| t.throw(&errors::InternalError, error))?;
    recording::start(t).map_err(|error| t.throw(&errors::InternalError, error))?;

    if !cache::start_module_system(t)? {
        return Ok(false);
    }
    enter(Phase::HasModules);
    crate::debugging::listener().inspect(|agents| agents.vm_started(t));
    lang::System::initPhase3.call(t, &[])?;
    enter(Phase::Live);
    Ok(true)
}

fn initialize_all(t: &mut Thread, names: &[&str]) -> Throws<()> {
    names.iter().try_for_each(|name| Loader::boot().load(t, name.as_bytes())?.initialize(t))
}

/// The initializer zeroes these finals, so they are set after it.
fn describe_machine_to_unsafe(t: &mut Thread) -> Throws<()> {
    let statics = lang::UnsafeConstants::CLASS.initialized(t)?.mirror(t);
    statics.write(&lang::UnsafeConstants::ADDRESS_SIZE0, Bytes::WORD.get() as i32);
    statics.write(&lang::UnsafeConstants::PAGE_SIZE, Bytes::PAGE.get() as i32);
    statics.write(&lang::UnsafeConstants::UNALIGNED_ACCESS, true);
    Ok(())
}

/// The exception and its causes, without running Java code, which may not work yet.
fn describe_pending_exception(t: &Thread) -> String {
    const MOST_CAUSES: usize = 8;
    let causes = std::iter::successors(t.exception.get(t), |&it| {
        it.read_ref(&lang::Throwable::cause).filter(|&cause| cause != it)
    });

    causes.take(MOST_CAUSES).map(Ref::exception_text).collect::<Vec<_>>().join("\nCaused by: ")
}
