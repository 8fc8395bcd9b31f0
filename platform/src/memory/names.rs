//! Owners' names in `/proc/PID/maps`, on kernels that were built with `CONFIG_ANON_VMA_NAME`.

use std::ffi::CString;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Owner;
use crate::Addr;

static WAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// False once the kernel has shown that it keeps no names.
pub fn can_name() -> bool {
    !WAS_REFUSED.load(Relaxed)
}

/// Has private anonymous pages listed as `[anon:cortado: OWNER]`.
pub fn name(pages: Range<Addr>, owner: Owner) {
    let Some(Ok(name)) = can_name().then(|| CString::new(format!("cortado: {}", owner.0))) else { return };
    let (what, size) = (libc::PR_SET_VMA_ANON_NAME as libc::c_ulong, pages.end - pages.start);
    // SAFETY: the kernel copies the name and changes nothing else.
    let status = unsafe { libc::prctl(libc::PR_SET_VMA, what, pages.start.get(), size.get(), name.as_ptr()) };
    if status != 0 && io::Error::last_os_error().kind() == io::ErrorKind::InvalidInput {
        WAS_REFUSED.store(true, Relaxed);
    }
}
