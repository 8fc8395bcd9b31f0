//! What the kernel says of a process's mappings and pages.
//!
//! The lists are read a line at a time. Parsed whole, those of a process with thousands of threads would take a
//! tenth of the memory that they are meant to describe.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bitflags::bitflags;

use crate::stack::StackBounds;
use crate::{Addr, Bytes};

/// One entry of `/proc/PID/maps` or `/proc/PID/smaps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelMapping {
    /// Its addresses.
    pub range: Range<Addr>,
    /// As the kernel spells them: `rw-p`.
    pub permissions: [u8; 4],
    /// The file's path, a name such as `[heap]`, or nothing.
    pub name: String,
    /// How much is resident. Only `smaps` tells.
    pub resident: Bytes,
    /// How much of that lies in huge pages.
    pub huge: Bytes,
}

impl KernelMapping {
    fn parse(line: &str) -> Option<KernelMapping> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let address = |digits| usize::from_str_radix(digits, 16).ok().map(Addr::new);
        Some(KernelMapping {
            range: address(start)?..address(end)?,
            permissions: fields.next()?.as_bytes().try_into().ok()?,
            name: fields.nth(3).unwrap_or_default().trim().to_owned(),
            resident: Bytes::ZERO,
            huge: Bytes::ZERO,
        })
    }

    fn add_figure(&mut self, line: &str) -> Option<()> {
        let (key, value) = line.split_once(':')?;
        let figure = match key {
            "Rss" => &mut self.resident,
            "AnonHugePages" | "ShmemPmdMapped" | "FilePmdMapped" => &mut self.huge,
            _ => return None,
        };
        *figure += Bytes::kib(value.split_whitespace().next()?.parse().ok()?);
        Some(())
    }

    /// Whether the kernel charges all of it against the commit limit, touched or not.
    pub fn is_private_and_writable(&self) -> bool {
        matches!(self.permissions, [_, b'w', _, b'p'])
    }
}

/// Visits the entries of `/proc/PID/maps` or `/proc/PID/smaps`, which `list` names, by address.
pub fn for_each_mapping(
    process: u32,
    list: &str,
    mut visit: impl FnMut(KernelMapping) -> io::Result<()>,
) -> io::Result<()> {
    let mut lines = BufReader::new(File::open(format!("/proc/{process}/{list}"))?);
    let (mut bytes, mut current) = (Vec::new(), None::<KernelMapping>);
    while lines.read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        match &mut current {
            Some(mapping) if bytes[0].is_ascii_uppercase() => _ = mapping.add_figure(&line),
            _ => std::mem::replace(&mut current, KernelMapping::parse(&line)).map_or(Ok(()), &mut visit)?,
        }
        bytes.clear();
    }
    current.map_or(Ok(()), visit)
}

bitflags! {
    /// An entry of `/proc/PID/pagemap`.
    #[derive(Clone, Copy)]
    pub(super) struct Page: u64 {
        /// No other mapping has it. So it is not the page of zeros, which is present but not resident.
        const EXCLUSIVE = 1 << 56;
        const SWAPPED = 1 << 62;
        const PRESENT = 1 << 63;
    }
}

/// Tells which pages of a process have been touched, without touching them.
#[derive(Debug)]
pub struct PageMap(File);

impl PageMap {
    /// Opens the page map of a process of this user.
    pub fn open(process: u32) -> io::Result<PageMap> {
        File::open(format!("/proc/{process}/pagemap")).map(PageMap)
    }

    /// How far a stack has ever reached below its top, to the page.
    pub fn high_water_mark(&self, stack: &StackBounds) -> io::Result<Bytes> {
        let lowest = self.first_touched(stack.low.align_up(Bytes::PAGE)..stack.high.align_up(Bytes::PAGE))?;
        Ok(lowest.map_or(Bytes::ZERO, |page| stack.high - page))
    }

    pub(super) fn first_touched(&self, pages: Range<Addr>) -> io::Result<Option<Addr>> {
        self.find(pages, |page| page.intersects(Page::PRESENT | Page::SWAPPED))
    }

    /// The first of these pages that `is_wanted`.
    pub(super) fn find(&self, pages: Range<Addr>, mut is_wanted: impl FnMut(Page) -> bool) -> io::Result<Option<Addr>> {
        const ENTRY: usize = size_of::<u64>();
        let mut buffer = [[0; ENTRY]; 512];
        for start in (pages.start.get()..pages.end.get()).step_by(buffer.len() * Bytes::PAGE.get()).map(Addr::new) {
            let count = ((pages.end - start) / Bytes::PAGE).min(buffer.len());
            let entries = &mut buffer[..count];
            self.0.read_exact_at(entries.as_flattened_mut(), (start.get() / Bytes::PAGE.get() * ENTRY) as u64)?;
            let found = entries.iter().position(|&entry| is_wanted(Page::from_bits_retain(u64::from_ne_bytes(entry))));
            if let Some(index) = found {
                return Ok(Some(start + Bytes::PAGE * index));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces() {
        let mapping = KernelMapping::parse("1000-3000 r-xp 00000000 fe:00 42      /opt/my jdk/lib.so\n").unwrap();
        assert_eq!((mapping.range, &*mapping.name), (Addr::new(0x1000)..Addr::new(0x3000), "/opt/my jdk/lib.so"));
        assert_eq!(KernelMapping::parse("1000-3000 rw-p 00000000 00:00 0 \n").unwrap().name, "");
    }
}
