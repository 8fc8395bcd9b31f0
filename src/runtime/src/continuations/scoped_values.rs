//! The bindings of scoped values, after an error has made the library's own record of them doubtful.

use crate::frames;
use crate::jdk::threads::{JavaThread, ScopedValueCarrier};
use crate::{Ref, Thread};

/// A stack overflow can keep the library from restoring the outer bindings. This makes it ask [`find_bindings`].
pub(crate) fn forget_bindings(t: &Thread) {
    if let Some(thread) = t.current_object().filter(|_| JavaThread::scopedValueBindings.exists()) {
        t.scoped_value_cache.set(None);
        thread.write_ref(t, &JavaThread::scopedValueBindings, None);
    }
}

/// The bindings in force: the first argument of the newest `runWith` frame.
pub fn find_bindings(t: &Thread) -> Option<Ref<'_>> {
    let binds = |frame: &frames::JavaFrame| {
        let holder = frame.method.holder();
        frame.method.name() == b"runWith" && (JavaThread::CLASS.is(holder) || ScopedValueCarrier::CLASS.is(holder))
    };
    frames::java_frames(t).filter(binds).find_map(|frame| frame.local(t, 1))
}
