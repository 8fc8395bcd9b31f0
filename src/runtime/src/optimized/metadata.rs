//! What is known at each site of optimized code: its stack map, and the interpreter frames that it stands for.
//!
//! A value keeps one stack slot for all its life, so a frame's record does not depend on the site, and all sites with
//! the same state share it, as inlined frames share their callers'. A site adds only which values are in registers.
//!
//! Methods, classes and cells are stored as positions in one list of addresses, so all the rest can be saved.
//! Its records are packed, to be read back from any place in an item.

use bytemuck::{Pod, Zeroable};

use super::values::{ObjectRecord, Reader, Source, Width, Writer};

/// Names a [`FrameRecord`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed)]
pub struct FrameId(u32);

/// How the interpreter goes on with the instruction that a frame is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumption {
    /// It has yet to run.
    Reexecute,
    /// Its operands are popped and its result is due.
    AfterCall,
    /// It throws the exception that is the only operand.
    Rethrow,
}

/// One interpreter frame.
#[derive(Clone, Copy, Debug)]
pub struct FrameRecord {
    /// The address of the method.
    pub method: u32,
    pub caller: Option<FrameId>,
    pub bci: u16,
    pub resumption: Resumption,
    pub holds_locks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A call that leaves its result in `rax`, and perhaps has a handler at this offset.
    Call { result: Option<Width>, handler: Option<u32> },
    /// A slow path that may reach a safepoint, with the registers saved.
    SlowPath,
    /// A failed guard, or the second byte of an access that may trap, with the optimizer's number for the reason.
    Guard(u8),
}

/// Where a site holds a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Register(u8),
    /// `8 * slot` bytes below the frame pointer.
    Slot(u32),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Site {
    /// The return address, from the start of the code.
    offset: u32,
    pub frame: FrameId,
    /// Where its kind, roots and registers are in the stream.
    details: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct StoredFrame {
    method: u32,
    /// Its own number, if it has none.
    caller: u32,
    values: u32,
    bci: u16,
    resumption: u8,
    holds_locks: u8,
}

/// The values of one frame.
pub(super) struct FrameValues {
    /// Locals, then operands.
    pub slots: Vec<Source>,
    pub locks: Vec<Source>,
    pub objects: Vec<ObjectRecord>,
}

pub struct Metadata {
    /// Ascending.
    sites: Box<[Site]>,
    frames: Box<[StoredFrame]>,
    stream: Box<[u8]>,
    addresses: Box<[u32]>,
}

#[derive(Default)]
pub struct MetadataWriter {
    sites: Vec<Site>,
    frames: Vec<StoredFrame>,
    stream: Writer,
    addresses: Vec<u32>,
}

const RESULTS: [Option<Width>; 4] = [None, Some(Width::Narrow), Some(Width::Wide), Some(Width::Reference)];
const RESUMPTIONS: [Resumption; 3] = [Resumption::Reexecute, Resumption::AfterCall, Resumption::Rethrow];
const SLOW_PATH: u32 = RESULTS.len() as u32;
const FIRST_GUARD: u32 = SLOW_PATH + 1;

impl MetadataWriter {
    /// `values` are the locals, the operands and then `locks` locked objects.
    pub fn add_frame(
        &mut self,
        record: FrameRecord,
        values: impl ExactSizeIterator<Item = Source>,
        locks: usize,
        objects: impl ExactSizeIterator<Item = ObjectRecord>,
    ) -> FrameId {
        let FrameRecord { method, caller, bci, resumption, holds_locks } = record;
        let id = FrameId(self.frames.len() as u32);
        let (caller, start) = (caller.unwrap_or(id).0, self.stream.0.len() as u32);
        let (resumption, holds_locks) = (resumption as u8, holds_locks.into());
        let mut list = |address| {
            let known = self.addresses.iter().rposition(|&known| known == address);
            known.unwrap_or_else(|| {
                self.addresses.push(address);
                self.addresses.len() - 1
            }) as u32
        };
        self.frames.push(StoredFrame { method: list(method), caller, values: start, bci, resumption, holds_locks });
        for count in [values.len() - locks, locks, objects.len()] {
            self.stream.number(count as u32);
        }
        values.for_each(|source| self.stream.source(source.map_address(&mut list)));
        objects.for_each(|object| self.stream.object(&object.map_addresses(&mut list)));
        id
    }

    /// `registers` are the numbers of those that hold values of the state, each with the value's name.
    pub fn add_site(
        &mut self,
        offset: u32,
        kind: SiteKind,
        frame: FrameId,
        roots: impl Iterator<Item = Root>,
        registers: impl Iterator<Item = (u8, u32)>,
    ) {
        self.sites.push(Site { offset, frame, details: self.stream.0.len() as u32 });
        // Each list ends with a 0.
        for root in roots {
            self.stream.number(match root {
                Root::Register(number) => u32::from(number) << 1 | 1,
                Root::Slot(slot) => slot << 1,
            });
        }
        self.stream.number(0u32);
        match kind {
            SiteKind::Call { result, handler } => {
                self.stream.number(result.map_or(0, |width| width as u32 + 1));
                self.stream.optional(handler);
            }
            SiteKind::SlowPath => self.stream.number(SLOW_PATH),
            SiteKind::Guard(reason) => self.stream.number(FIRST_GUARD + u32::from(reason)),
        }
        for (number, name) in registers {
            self.stream.number(number + 1);
            self.stream.number(name);
        }
        self.stream.number(0u32);
    }

    pub fn finish(mut self) -> Metadata {
        self.sites.sort_by_key(|site| site.offset);
        let (sites, frames) = (self.sites.into(), self.frames.into());
        Metadata { sites, frames, stream: self.stream.0.into(), addresses: self.addresses.into() }
    }
}

impl Metadata {
    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.sites) + size_of_val(&*self.frames) + self.stream.len() + size_of_val(&*self.addresses)
    }

    pub(crate) fn addresses(&self) -> &[u32] {
        &self.addresses
    }

    /// All but the addresses.
    pub(crate) fn parts(&self) -> [&[u8]; 3] {
        [bytemuck::cast_slice(&self.sites), bytemuck::cast_slice(&self.frames), &self.stream]
    }

    /// With the addresses that another run's have become.
    pub(crate) fn from_parts([sites, frames, stream]: [&[u8]; 3], addresses: Box<[u32]>) -> Metadata {
        let (sites, frames) = (bytemuck::cast_slice(sites).into(), bytemuck::cast_slice(frames).into());
        Metadata { sites, frames, stream: stream.into(), addresses }
    }

    #[inline]
    pub(super) fn site(&self, offset: u32) -> Option<Site> {
        self.sites.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| self.sites[index])
    }

    #[inline]
    pub(super) fn frame(&self, id: FrameId) -> FrameRecord {
        let StoredFrame { method, caller, bci, resumption, holds_locks, .. } = self.frames[id.0 as usize];
        let (method, resumption) = (self.addresses[method as usize], RESUMPTIONS[usize::from(resumption)]);
        let holds_locks = holds_locks != 0;
        FrameRecord { method, caller: (caller != id.0).then_some(FrameId(caller)), bci, resumption, holds_locks }
    }

    /// Visits the roots of a site, and returns the rest of its details.
    pub(super) fn visit_roots(&self, site: Site, mut visit: impl FnMut(Root)) -> Reader<'_> {
        let mut reader = Reader(&self.stream[site.details as usize..]);
        while let root @ 1.. = reader.number() {
            visit(if root & 1 == 1 { Root::Register((root >> 1) as u8) } else { Root::Slot(root >> 1) });
        }
        reader
    }

    /// A site's kind, and the registers that hold values of its state, each with the value's name.
    pub(super) fn details(&self, site: Site) -> (SiteKind, impl Iterator<Item = (u8, u32)>) {
        let mut reader = self.visit_roots(site, |_| ());
        let kind = match reader.number() {
            SLOW_PATH => SiteKind::SlowPath,
            guard @ FIRST_GUARD.. => SiteKind::Guard((guard - FIRST_GUARD) as u8),
            result => SiteKind::Call { result: RESULTS[result as usize], handler: reader.optional() },
        };
        (kind, std::iter::from_fn(move || reader.optional().map(|number| (number as u8, reader.number()))))
    }

    pub(super) fn values(&self, id: FrameId) -> FrameValues {
        let mut reader = Reader(&self.stream[self.frames[id.0 as usize].values as usize..]);
        let [slots, locks, objects] = [(); 3].map(|()| reader.number());
        let address = |position: u32| self.addresses[position as usize];
        let [slots, locks] =
            [slots, locks].map(|count| (0..count).map(|_| reader.source().map_address(address)).collect());
        FrameValues { slots, locks, objects: (0..objects).map(|_| reader.object().map_addresses(address)).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sites_read_back_whatever_order_they_were_added_in() {
        let mut writer = MetadataWriter::default();
        let outer =
            FrameRecord { method: 64, caller: None, bci: 3, resumption: Resumption::AfterCall, holds_locks: true };
        let values = [Source::Constant(1), Source::Cell(128)];
        let caller = writer.add_frame(outer, values.into_iter(), 1, [].into_iter());
        let inner = writer.add_frame(FrameRecord { caller: Some(caller), ..outer }, [].into_iter(), 0, [].into_iter());
        let call = SiteKind::Call { result: Some(Width::Reference), handler: Some(0) };
        let sites = [(90, SiteKind::Guard(0)), (10, call), (50, SiteKind::SlowPath)];
        let (roots, registers) = ([Root::Register(0), Root::Slot(2), Root::Slot(900)], [(0, 0), (29, 5000)]);
        for (offset, kind) in sites {
            writer.add_site(offset, kind, inner, roots.into_iter(), registers.into_iter());
        }
        let metadata = writer.finish();

        assert!(metadata.site(11).is_none());
        for (offset, kind) in sites {
            let site = metadata.site(offset).expect("it was added");
            let mut found = Vec::new();
            metadata.visit_roots(site, |root| found.push(root));
            let (found_kind, found_registers) = metadata.details(site);
            assert_eq!((found, found_kind, found_registers.collect()), (roots.to_vec(), kind, registers.to_vec()));
        }
        assert_eq!((metadata.frame(inner).caller, metadata.frame(caller).caller), (Some(caller), None));
        let found = metadata.values(caller);
        assert_eq!((&found.slots[..], &found.locks[..]), values.split_at(1));
    }
}
