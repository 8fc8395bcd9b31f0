//! The limits that control groups, version 1 or 2, put on this process.
//!
//! A limit on any ancestor binds too, so each one is the least along the path to the root. That walk also finds the
//! limits inside a container, where the process's own group is mounted as the root.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::{FromBufRead, ProcessCGroups};

use crate::Bytes;

/// Version 1 writes "no limit" as a huge number.
const NO_LIMIT: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub memory: Option<Bytes>,
    pub processors: Option<usize>,
}

impl Limits {
    pub fn of_this_process() -> Limits {
        let membership = fs::read("/proc/self/cgroup").unwrap_or_default();
        Limits::read(&membership, Path::new("/sys/fs/cgroup"))
    }

    fn read(membership: &[u8], mount: &Path) -> Limits {
        let groups = ProcessCGroups::from_buf_read(membership).map_or(Vec::new(), |groups| groups.0);
        let folders = |controller: &str| -> Vec<PathBuf> {
            let legacy = groups.iter().find(|group| group.controllers.iter().any(|name| name == controller));
            let root = if legacy.is_some() { mount.join(controller) } else { mount.to_owned() };
            let group = legacy.or_else(|| groups.iter().find(|group| group.hierarchy == 0));
            let path = group.map(|group| Path::new(group.pathname.trim_start_matches('/')));
            path.into_iter().flat_map(Path::ancestors).map(|ancestor| root.join(ancestor)).collect()
        };
        Limits {
            memory: folders("memory").iter().filter_map(|folder| memory_limit(folder)).min(),
            processors: folders("cpu").iter().filter_map(|folder| processor_limit(folder)).min(),
        }
    }
}

fn memory_limit(folder: &Path) -> Option<Bytes> {
    let limit = number(&text(folder, "memory.max").or_else(|| text(folder, "memory.limit_in_bytes"))?)?;
    (limit < NO_LIMIT).then_some(Bytes::new(limit as usize))
}

fn processor_limit(folder: &Path) -> Option<usize> {
    let (quota, period) = match text(folder, "cpu.max") {
        Some(both) => both.split_once(' ').and_then(|(quota, period)| number(quota).zip(number(period)))?,
        None => (number(&text(folder, "cpu.cfs_quota_us")?)?, number(&text(folder, "cpu.cfs_period_us")?)?),
    };
    Some(quota.div_ceil(period) as usize)
}

fn text(folder: &Path, file: &str) -> Option<String> {
    fs::read_to_string(folder.join(file)).ok()
}

/// A positive number. `max` and `-1`, which mean no limit, are not.
fn number(text: &str) -> Option<u64> {
    text.trim().parse().ok().filter(|&number| number > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(membership: &str, files: &[(&str, &str)]) -> Limits {
        let mount = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        Limits::read(membership.as_bytes(), mount.path())
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let files = [("a/memory.max", "1048576\n"), ("a/b/memory.max", "max\n"), ("a/b/cpu.max", "150000 100000\n")];
        assert_eq!(limits("0::/a/b\n", &files), Limits { memory: Some(Bytes::mib(1)), processors: Some(2) });
    }

    #[test]
    fn version_1_is_found_inside_a_container() {
        let files = [
            ("memory/memory.limit_in_bytes", "2097152\n"),
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ];
        let found = limits("4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n0::/\n", &files);
        assert_eq!(found, Limits { memory: Some(Bytes::mib(2)), processors: Some(1) });
    }

    #[test]
    fn absent_and_unlimited_groups_set_no_limit() {
        assert_eq!(limits("", &[]), Limits::default());
        let files = [("memory/memory.limit_in_bytes", "9223372036854771712\n"), ("cpu.max", "max 100000\n")];
        assert_eq!(limits("4:memory:/\n0::/\n", &files), Limits::default());
    }
}
