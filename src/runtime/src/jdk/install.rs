//! Where the JDK is, and which release it is.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

static HOME: OnceLock<PathBuf> = OnceLock::new();
static RELEASE: AtomicU8 = AtomicU8::new(0);

pub struct Jdk {
    pub home: PathBuf,
    /// 17, 21 or 25.
    pub release: u8,
}

impl Jdk {
    /// Makes this the JDK of the process.
    pub fn install(self) {
        RELEASE.store(self.release, Relaxed);
        HOME.get_or_init(|| self.home);
    }
}

/// `java.home`.
pub fn home() -> &'static Path {
    HOME.get().expect("the JDK is chosen before boot")
}

#[inline]
pub fn release() -> u8 {
    RELEASE.load(Relaxed)
}
