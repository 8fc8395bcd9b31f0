//! How much of the machine this process may use.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use crate::Bytes;
use crate::cgroup::Limits;

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::of_this_process);

/// The processors that the scheduler's affinity mask allows.
pub fn host_processors() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |processors| processors.count() as usize)
}

/// The processors that this process can keep busy: those of the host, within the container's quota.
pub fn processors() -> usize {
    host_processors().min(LIMITS.processors.unwrap_or(usize::MAX))
}

/// The host's physical memory.
pub fn host_memory() -> Bytes {
    let info = rustix::system::sysinfo();
    Bytes::new(info.totalram as usize) * info.mem_unit as usize
}

/// The memory that this process may use: that of the host, within the container's limit.
pub fn memory() -> Bytes {
    LIMITS.memory.map_or_else(host_memory, |limit| limit.min(host_memory()))
}

/// Whether a control group limits this process's memory or processors.
pub fn is_containerized() -> bool {
    *LIMITS != Limits::default()
}

/// The limit on this process's address space (`ulimit -v`), if there is one.
pub fn address_space_limit() -> Option<Bytes> {
    getrlimit(Resource::As).current.map(|limit| Bytes::new(limit as usize))
}

/// The machine's name on the network.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Whether a lack of memory is likely to show as a failed commit, rather than at the first touch of a page.
pub fn refuses_commits() -> bool {
    static REFUSES: LazyLock<bool> = LazyLock::new(|| {
        let is_strict = std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2"));
        is_strict || getrlimit(Resource::Data).current.is_some() || address_space_limit().is_some()
    });
    *REFUSES
}

/// The length of the run queue, averaged over 1, 5 and 15 minutes.
pub fn load_averages() -> [f64; 3] {
    const FIXED_POINT_ONE: f64 = 65536.0;
    rustix::system::sysinfo().loads.map(|load| load as f64 / FIXED_POINT_ONE)
}
