//! The slow paths of optimized code that differ from those in [`crate::code::services`].

use cortado_heap::dirty_cards;

use crate::code::services::RawRef;
use crate::{ClassRef, Handle, Ref, Thread, Throws, gc, monitors};

/// The longest new array that code may store into without barriers, until its next safepoint.
pub const UNBARRIERED_LENGTH: i32 = 256;

/// The runtime may put an object among the old ones, where the code that fills it would have needed barriers.
fn with_dirty_cards(t: &Thread, object: Throws<Handle>) -> u64 {
    object.map_or(0, |object| {
        let object = object.get(t);
        dirty_cards(object.raw().address(), gc::size_of(object).get());
        Ref::bits(Some(object)).into()
    })
}

pub extern "C" fn new_instance(t: &mut Thread, class: ClassRef) -> u64 {
    let object = t.new_instance(class);
    with_dirty_cards(t, object)
}

pub extern "C" fn new_array(t: &mut Thread, class: ClassRef, length: i32) -> u64 {
    if length > UNBARRIERED_LENGTH {
        return crate::code::services::new_array(t, class, length);
    }
    let array = t.new_array(class, length);
    with_dirty_cards(t, array)
}

/// Reaches no safepoint. The frame took the lock, so it can be missing only if native code gave it away.
pub extern "C" fn unlock(t: &Thread, object: RawRef) {
    if let Some(object) = object.get(t) {
        monitors::finish_exit(t, object);
    }
}
