//! `jvmtiError`.

use cortado_runtime::class::Refusal;
use cortado_runtime::debugging::{Denial, RawMonitorError};

pub type Status = Result<(), Error>;

/// Any but success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(pub u32);

macro_rules! errors {
    ($($name:ident = $number:literal,)*) => {
        impl Error {
            $(pub const $name: Error = Error($number);)*
            const NAMES: &[(Error, &str)] = &[$((Error::$name, concat!("JVMTI_ERROR_", stringify!($name)))),*];
        }
    };
}

errors! {
    NONE = 0, INVALID_THREAD = 10, INVALID_THREAD_GROUP = 11, INVALID_PRIORITY = 12, THREAD_NOT_SUSPENDED = 13,
    THREAD_SUSPENDED = 14, THREAD_NOT_ALIVE = 15, INVALID_OBJECT = 20, INVALID_CLASS = 21, CLASS_NOT_PREPARED = 22,
    INVALID_METHODID = 23, INVALID_LOCATION = 24, INVALID_FIELDID = 25, INVALID_MODULE = 26, NO_MORE_FRAMES = 31,
    OPAQUE_FRAME = 32, TYPE_MISMATCH = 34, INVALID_SLOT = 35, DUPLICATE = 40, NOT_FOUND = 41, INVALID_MONITOR = 50,
    NOT_MONITOR_OWNER = 51, INTERRUPT = 52, INVALID_CLASS_FORMAT = 60, CIRCULAR_CLASS_DEFINITION = 61,
    FAILS_VERIFICATION = 62, UNSUPPORTED_REDEFINITION_METHOD_ADDED = 63, UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED = 64,
    INVALID_TYPESTATE = 65, UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED = 66,
    UNSUPPORTED_REDEFINITION_METHOD_DELETED = 67, UNSUPPORTED_VERSION = 68, NAMES_DONT_MATCH = 69,
    UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED = 70, UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED = 71,
    UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED = 72, UNSUPPORTED_OPERATION = 73, UNMODIFIABLE_CLASS = 79,
    UNMODIFIABLE_MODULE = 80, NOT_AVAILABLE = 98, MUST_POSSESS_CAPABILITY = 99, NULL_POINTER = 100,
    ABSENT_INFORMATION = 101, INVALID_EVENT_TYPE = 102, ILLEGAL_ARGUMENT = 103, NATIVE_METHOD = 104,
    CLASS_LOADER_UNSUPPORTED = 106, OUT_OF_MEMORY = 110, ACCESS_DENIED = 111, WRONG_PHASE = 112, INTERNAL = 113,
    UNATTACHED_THREAD = 115, INVALID_ENVIRONMENT = 116,
}

impl Error {
    pub fn of(status: Status) -> Error {
        status.err().unwrap_or(Error::NONE)
    }

    pub fn name(self) -> Option<&'static str> {
        Error::NAMES.iter().find(|row| row.0 == self).map(|row| row.1)
    }

    pub fn unless(self, holds: bool) -> Status {
        if holds { Ok(()) } else { Err(self) }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Error {
        match denial {
            Denial::NotAlive => Error::THREAD_NOT_ALIVE,
            Denial::NotSuspended => Error::THREAD_NOT_SUSPENDED,
            Denial::AlreadySuspended => Error::THREAD_SUSPENDED,
            Denial::NoSuchFrame => Error::NO_MORE_FRAMES,
            Denial::OpaqueFrame => Error::OPAQUE_FRAME,
            Denial::NoSuchSlot => Error::INVALID_SLOT,
            Denial::WrongType => Error::TYPE_MISMATCH,
            Denial::NoSuchInstruction => Error::INVALID_LOCATION,
            Denial::Duplicate => Error::DUPLICATE,
            Denial::NotFound => Error::NOT_FOUND,
            Denial::OutOfMemory => Error::OUT_OF_MEMORY,
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        match refusal {
            Refusal::Malformed => Error::INVALID_CLASS_FORMAT,
            Refusal::Unverifiable => Error::FAILS_VERIFICATION,
            Refusal::AddedMethod => Error::UNSUPPORTED_REDEFINITION_METHOD_ADDED,
            Refusal::ChangedFields => Error::UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED,
            Refusal::ChangedSupertypes => Error::UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED,
            Refusal::RemovedMethod => Error::UNSUPPORTED_REDEFINITION_METHOD_DELETED,
            Refusal::UnsupportedVersion => Error::UNSUPPORTED_VERSION,
            Refusal::WrongName => Error::NAMES_DONT_MATCH,
            Refusal::ChangedModifiers => Error::UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED,
            Refusal::ChangedMethodModifiers => Error::UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED,
            Refusal::ChangedRelatives => Error::UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED,
            Refusal::Unmodifiable => Error::UNMODIFIABLE_CLASS,
            Refusal::OutOfMemory => Error::OUT_OF_MEMORY,
        }
    }
}

impl From<RawMonitorError> for Error {
    fn from(error: RawMonitorError) -> Error {
        if error == RawMonitorError::NotOwner { Error::NOT_MONITOR_OWNER } else { Error::INTERRUPT }
    }
}
