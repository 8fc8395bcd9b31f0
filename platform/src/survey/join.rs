//! Dividing the kernel's figures among the claims.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::iter::Sum;
use std::ops::{Add, Range};

use super::kernel::{KernelMapping, Page, PageMap, for_each_mapping};
use super::{Claims, Holder};
use crate::{Addr, Bytes, Owner};

/// The owner of anonymous memory that nobody claims.
pub const UNKNOWN: Owner = Owner("unknown");

/// The four sizes of some memory. Each is a part of the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// Address space.
    pub reserved: Bytes,
    /// All private memory that may be written, and what is resident of files and shared memory.
    pub committed: Bytes,
    /// In physical memory.
    pub resident: Bytes,
    /// In huge pages.
    pub huge: Bytes,
}

impl Add for Sizes {
    type Output = Sizes;

    fn add(self, other: Sizes) -> Sizes {
        Sizes {
            reserved: self.reserved + other.reserved,
            committed: self.committed + other.committed,
            resident: self.resident + other.resident,
            huge: self.huge + other.huge,
        }
    }
}

impl Sum for Sizes {
    fn sum<I: Iterator<Item = Sizes>>(sizes: I) -> Sizes {
        sizes.fold(Sizes::default(), Add::add)
    }
}

/// Adjacent pages with one holder.
#[derive(Clone, Debug)]
pub struct Part {
    /// The pages.
    pub range: Range<Addr>,
    /// Whom they serve.
    pub holder: Holder,
    /// What they take.
    pub sizes: Sizes,
}

/// All the memory of a process. It displays as a table of the mappings, followed by its [summary](Survey::summary).
#[derive(Debug)]
pub struct Survey {
    /// By address.
    pub parts: Vec<Part>,
    /// The resident size that the kernel gives in `smaps`.
    pub resident: Bytes,
}

impl Survey {
    /// Joins the claims of a process of this user with the kernel's figures. It fails if the process ends meanwhile.
    pub fn take(process: u32, claims: &Claims) -> io::Result<Survey> {
        let (pages, claims) = (PageMap::open(process)?, claims.with_named_stacks());
        let mut survey = Survey { parts: Vec::new(), resident: Bytes::ZERO };
        for_each_mapping(process, "smaps", |mapping| {
            survey.resident += mapping.resident;
            divide(&mapping, &claims, &pages).map(|parts| parts.into_iter().for_each(|part| survey.add(part)))
        })?;
        // The list of a process that ends just stops short, but its page map fails.
        pages.first_touched(Addr::NULL..Addr::NULL + Bytes::PAGE)?;
        Ok(survey)
    }

    fn add(&mut self, part: Part) {
        match self.parts.last_mut() {
            Some(last) if last.range.end == part.range.start && last.holder == part.holder => {
                (last.range.end, last.sizes) = (part.range.end, last.sizes + part.sizes);
            }
            _ => self.parts.push(part),
        }
    }

    /// The sum of all parts.
    pub fn total(&self) -> Sizes {
        self.parts.iter().map(|part| part.sizes).sum()
    }

    /// The sum for each kind of holder, the most resident first.
    pub fn by_kind(&self) -> Vec<(&str, Sizes)> {
        self.group(|holder| &*holder.kind).into_iter().map(|(kind, sizes, _)| (kind, sizes)).collect()
    }

    /// Each holder with its sum and its parts, the most resident first.
    pub fn by_holder(&self) -> Vec<(&Holder, Sizes, Vec<&Part>)> {
        self.group(|holder| holder)
    }

    fn group<'s, K: Ord>(&'s self, key: impl Fn(&'s Holder) -> K) -> Vec<(K, Sizes, Vec<&'s Part>)> {
        let mut groups = BTreeMap::<K, Vec<&Part>>::new();
        self.parts.iter().for_each(|part| groups.entry(key(&part.holder)).or_default().push(part));
        let with_sum = |(key, parts): (K, Vec<&'s Part>)| (key, parts.iter().map(|part| part.sizes).sum(), parts);
        let mut groups: Vec<(K, Sizes, _)> = groups.into_iter().map(with_sum).collect();
        groups.sort_by_key(|(_, sizes, _)| Reverse(sizes.resident));
        groups
    }
}

fn holder_by_name(mapping: &KernelMapping) -> Holder {
    match &*mapping.name {
        name @ ("[vdso]" | "[vvar]" | "[vvar_vclock]" | "[vsyscall]") => Holder::new("kernel", name.to_owned()),
        path if path.starts_with('/') => Holder::new("mapped files", path.to_owned()),
        "" => UNKNOWN.into(),
        name => Holder::new(UNKNOWN.0, name.to_owned()),
    }
}

/// Cuts a mapping where its holder changes.
fn divide(mapping: &KernelMapping, claims: &Claims, pages: &PageMap) -> io::Result<Vec<Part>> {
    let whole = &mapping.range;
    let clip = |range: &Range<Addr>| range.start.max(whole.start)..range.end.min(whole.end);
    let claimed = claims.ranges.overlapping(whole).map(|(range, holder)| (clip(range), holder.clone()));
    let mut pieces: Vec<_> =
        claimed.chain(claims.ranges.gaps(whole).map(|gap| (gap, holder_by_name(mapping)))).collect();
    pieces.sort_by_key(|(range, _)| range.start);

    let resident = match pieces.len() {
        count if count == 1 || mapping.resident == Bytes::ZERO => vec![mapping.resident; count],
        _ => resident_in(pieces.iter().map(|(range, _)| range), mapping.resident, pages)?,
    };
    // The kernel counts huge pages only for a whole mapping.
    let huge = apportion(mapping.huge, &resident);
    let parts = pieces.into_iter().zip(resident).zip(huge).map(|(((range, holder), resident), huge)| {
        let reserved = range.end - range.start;
        let committed = if mapping.is_private_and_writable() { reserved } else { resident };
        Part { range, holder, sizes: Sizes { reserved, committed, resident, huge } }
    });
    Ok(parts.collect())
}

/// What is resident of each piece of a mapping. A page that is not exclusive may be the page of zeros, which does not
/// count, so such pages only share what the others leave of the kernel's `total`.
fn resident_in<'a>(
    pieces: impl Iterator<Item = &'a Range<Addr>>,
    total: Bytes,
    pages: &PageMap,
) -> io::Result<Vec<Bytes>> {
    let (mut exclusive, mut shared) = (Vec::new(), Vec::new());
    for piece in pieces {
        let mut sizes = [Bytes::ZERO; 2];
        pages.find(piece.clone(), |page| {
            sizes[usize::from(page.contains(Page::EXCLUSIVE))] += Bytes::PAGE * page.contains(Page::PRESENT).into();
            false
        })?;
        shared.push(sizes[0]);
        exclusive.push(sizes[1]);
    }
    let shared = apportion(total.saturating_sub(exclusive.iter().copied().sum()), &shared);
    Ok(exclusive.into_iter().zip(shared).map(|(exclusive, shared)| exclusive + shared).collect())
}

/// Divides as much of `amount` as fits among places of these sizes, in whole pages and in proportion.
fn apportion(amount: Bytes, sizes: &[Bytes]) -> Vec<Bytes> {
    let mut room: Bytes = sizes.iter().copied().sum();
    let mut left = amount.min(room);
    let share = |&size: &Bytes| {
        let share = Bytes::PAGE * ((left / Bytes::PAGE) * (size / Bytes::PAGE) / (room / Bytes::PAGE).max(1));
        (left, room) = (left - share, room - size);
        share
    };
    sizes.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_add_up_and_fit_their_places() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let sizes: Vec<_> = (0..random.usize(1..6)).map(|_| Bytes::PAGE * random.usize(..9)).collect();
            let amount = Bytes::PAGE * random.usize(..40);
            let shares = apportion(amount, &sizes);
            assert!(shares.iter().zip(&sizes).all(|(share, size)| share <= size));
            assert_eq!(shares.into_iter().sum::<Bytes>(), amount.min(sizes.into_iter().sum()));
        }
    }
}
