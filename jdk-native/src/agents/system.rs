//! What concerns the VM as a whole: versions, agents' memory, the JNI table and logging.

use std::sync::atomic::Ordering::Relaxed;

use cortado_runtime::logging::{self, LogRequest};
use cortado_runtime::{jdk, native, options};

use super::call::{In, Out, free_block, new_array, new_block};
use super::error::{Error, Status};
use super::libraries::is_loading;

/// What the numbers of JVMTI's versions start with.
pub const INTERFACE: i32 = 0x3000_0000;

pub fn version() -> i32 {
    INTERFACE | i32::from(jdk::release()) << u16::BITS
}

pub fn version_number(out: Out<i32>) -> Status {
    out.set(version())
}

pub fn allocate(size: i64, out: Out<*mut u8>) -> Status {
    out.set(new_block(size.try_into().map_err(|_| Error::ILLEGAL_ARGUMENT)?)?)
}

pub fn deallocate(block: usize) -> Status {
    // SAFETY: the agent gives back what it was given.
    unsafe { free_block(block as *mut u8) };
    Ok(())
}

pub fn error_name(number: i32, out: Out<*mut u8>) -> Status {
    out.set_text(Error(number as u32).name().ok_or(Error::ILLEGAL_ARGUMENT)?.as_bytes())
}

pub fn location_format(out: Out<i32>) -> Status {
    const BYTECODE_INDEX: i32 = 1;
    out.set(BYTECODE_INDEX)
}

pub fn processors(out: Out<i32>) -> Status {
    out.set(options::get().processors() as i32)
}

pub fn jni_functions(out: Out<*mut usize>) -> Status {
    Error::WRONG_PHASE.unless(!is_loading())?;
    out.set(new_array(native::functions().iter().map(|function| function.load(Relaxed)).collect())?)
}

pub fn set_jni_functions(table: In<usize>) -> Status {
    Error::WRONG_PHASE.unless(!is_loading())?;
    // The table of an older release is shorter: 19 and 24 have each added a function.
    let length = native::functions().len() - [19, 24].into_iter().filter(|&since| jdk::release() < since).count();
    native::functions().iter().zip(table.slice(length)?).for_each(|(function, &new)| function.store(new, Relaxed));
    Ok(())
}

pub fn set_verbose(flag: i32, is_on: bool) -> Status {
    let selection = match flag {
        0 => return Ok(()),
        1 => ["gc=off", "gc"],
        2 => ["class+load=off,class+unload=off", "class+load,class+unload"],
        4 => ["jni+resolve=off", "jni+resolve=debug"],
        _ => return Err(Error::ILLEGAL_ARGUMENT),
    };
    let request = LogRequest::parse(selection[usize::from(is_on)]).ok_or(Error::INTERNAL)?;
    logging::apply(&request).map_err(|_| Error::INTERNAL)
}
