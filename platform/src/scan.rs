//! Looking through the process's own memory, as a leak checker does.

use std::fs::File;
use std::os::unix::fs::FileExt;

use procfs::process::{MMPermissions, MemoryMap, Process};

use crate::Bytes;

const CHUNK_SIZE: Bytes = Bytes::kib(256);

/// Shows `visit` each aligned word of the private memory that the process can write. The kernel does the reading,
/// so other threads may unmap memory meanwhile. Returns `None` if `/proc` does not allow it.
pub fn for_each_word(mut visit: impl FnMut(u64)) -> Option<()> {
    let (maps, memory) = (Process::myself().ok()?.smaps().ok()?, File::open("/proc/self/mem").ok()?);
    let mut chunk = vec![0; CHUNK_SIZE.get()];
    for (start, end) in maps.iter().filter(|map| may_hold_data(map)).map(|map| map.address) {
        for address in (start..end).step_by(chunk.len()) {
            let wanted = chunk.len().min((end - address) as usize);
            let length = memory.read_at(&mut chunk[..wanted], address).unwrap_or(0);
            chunk[..length].as_chunks().0.iter().for_each(|&word| visit(u64::from_ne_bytes(word)));
        }
    }
    Some(())
}

/// A sanitizer's shadow is terabytes long and nearly untouched, and is left out.
fn may_hold_data(map: &MemoryMap) -> bool {
    const SMALL: Bytes = Bytes::mib(256);
    const SPARSEST: u64 = 64;
    let used: u64 = ["Rss", "Swap"].iter().filter_map(|key| map.extension.map.get(*key)).sum();
    let is_dense = map.address.1 - map.address.0 <= SMALL.get() as u64 + used * SPARSEST;
    map.perms.contains(MMPermissions::WRITE | MMPermissions::PRIVATE) && used > 0 && is_dense
}
