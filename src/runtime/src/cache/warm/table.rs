//! The form of an item: some bytes for each method, found without reading the others.
//!
//! ```text
//! | count | rows, ascending | where each bucket of rows starts | the bytes of each row |
//! ```

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable, try_cast_slice};

use super::directory::{ClassKey, Directory};
use crate::MethodRef;

/// What a method has is kept through this many writes by runs that did not load its class.
const MOST_ABSENCES: u16 = 3;
/// Bounds the time and memory that reading an item takes.
pub(super) const MOST_BYTES: usize = 12 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct MethodKey {
    pub class: ClassKey,
    pub index: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    class: ClassKey,
    index: u16,
    absences: u16,
    /// Its bytes start where those of the previous row end.
    end: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Table<'a> {
    /// The first row of each, and then the end.
    buckets: &'a [u32],
    rows: &'a [Row],
    contents: &'a [u8],
}

/// The next version of a table.
#[derive(Default)]
pub(super) struct Draft<'a> {
    rows: BTreeMap<MethodKey, (u16, &'a [u8])>,
    size: usize,
}

impl MethodKey {
    pub fn of(method: MethodRef, directory: &mut Directory) -> MethodKey {
        MethodKey { class: directory.key(method.holder()), index: method.index }
    }
}

fn bucket_count(rows: usize) -> usize {
    rows / 2 + 1
}

/// Keys are hashes, so their order spreads them evenly.
fn bucket(class: ClassKey, count: usize) -> usize {
    ((u128::from(class.0) * count as u128) >> u64::BITS) as usize
}

impl Row {
    fn key(&self) -> MethodKey {
        MethodKey { class: self.class, index: self.index }
    }
}

impl<'a> Table<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Table<'a>> {
        let (count, rest) = bytes.split_first_chunk()?;
        let count = usize::from_ne_bytes(*count);
        let (rows, rest) = rest.split_at_checked(count.checked_mul(size_of::<Row>())?)?;
        let (buckets, contents) = rest.split_at_checked((bucket_count(count) + 1) * size_of::<u32>())?;
        Some(Table { buckets: try_cast_slice(buckets).ok()?, rows: try_cast_slice(rows).ok()?, contents })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn get(&self, key: MethodKey) -> Option<&'a [u8]> {
        let bucket = bucket(key.class, self.buckets.len().checked_sub(1)?);
        let (start, end) = (self.buckets[bucket] as usize, self.buckets[bucket + 1] as usize);
        self.bytes_of(start + self.rows.get(start..end)?.binary_search_by_key(&key, Row::key).ok()?)
    }

    fn bytes_of(&self, position: usize) -> Option<&'a [u8]> {
        let start = position.checked_sub(1).map_or(0, |previous| self.rows[previous].end);
        self.contents.get(start as usize..self.rows[position].end as usize)
    }
}

impl<'a> Draft<'a> {
    /// The first bytes that are given for a method stand, while there is room.
    pub fn add(&mut self, key: MethodKey, bytes: &'a [u8]) {
        self.add_aged(key, 0, bytes);
    }

    fn add_aged(&mut self, key: MethodKey, absences: u16, bytes: &'a [u8]) {
        let size = self.size + size_of::<Row>() + bytes.len();
        if size <= MOST_BYTES && !self.rows.contains_key(&key) {
            self.rows.insert(key, (absences, bytes));
            self.size = size;
        }
    }

    /// Adds what `old` has for other methods, unless their classes have been absent for long.
    pub fn inherit(&mut self, old: Table<'a>, mut is_loaded: impl FnMut(ClassKey) -> bool) {
        for (position, row) in old.rows.iter().enumerate() {
            let absences = if is_loaded(row.class) { 0 } else { row.absences + 1 };
            if let Some(bytes) = old.bytes_of(position).filter(|_| absences <= MOST_ABSENCES) {
                self.add_aged(row.key(), absences, bytes);
            }
        }
    }

    pub fn finish(&self) -> Vec<u8> {
        let mut item = Vec::with_capacity(size_of::<usize>() + self.size);
        item.extend(self.rows.len().to_ne_bytes());
        let mut end = 0;
        for (&MethodKey { class, index }, &(absences, bytes)) in &self.rows {
            end += bytes.len() as u32;
            item.extend(bytemuck::bytes_of(&Row { class, index, absences, end }));
        }
        let count = bucket_count(self.rows.len());
        let buckets: Vec<_> = self.rows.keys().map(|key| bucket(key.class, count)).collect();
        item.extend((0..=count).flat_map(|bucket| (buckets.partition_point(|&it| it < bucket) as u32).to_ne_bytes()));
        self.rows.values().for_each(|(_, bytes)| item.extend(*bytes));
        item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(class: u64, index: u16) -> MethodKey {
        MethodKey { class: ClassKey(class), index }
    }

    #[test]
    fn newer_bytes_win_and_absent_classes_age_out() {
        let mut draft = Draft::default();
        [(key(9, 1), "old"), (key(2, 7), "absent"), (key(9, 0), "")].map(|(key, text)| draft.add(key, text.as_bytes()));
        let mut item = draft.finish();
        for round in 1..=MOST_ABSENCES + 1 {
            let mut draft = Draft::default();
            draft.add(key(9, 1), b"new");
            draft.inherit(Table::parse(&item).unwrap(), |class| class == ClassKey(9));
            item = draft.finish();
            let table = Table::parse(&item).unwrap();
            let found = [key(9, 1), key(9, 0), key(9, 2), key(2, 7)].map(|key| table.get(key));
            let absent = (round <= MOST_ABSENCES).then_some(&b"absent"[..]);
            assert_eq!(found, [Some(&b"new"[..]), Some(b""), None, absent]);
        }
    }

    #[test]
    fn a_table_that_is_cut_short_gives_nothing_wrong() {
        let mut draft = Draft::default();
        draft.add(key(1, 1), b"whole");
        let item = draft.finish();
        assert!((0..item.len()).all(|size| Table::parse(&item[..size]).and_then(|it| it.get(key(1, 1))).is_none()));
    }
}
