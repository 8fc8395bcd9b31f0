//! The form of an item: some bytes for each method. Only the index stays in memory.
//!
//! ```text
//! | Head | rows, ascending | where each bucket of rows starts | the bytes of each row |
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use cortado_cache::{Key, Miss, Unread, short_hash};

use super::directory::{ClassKey, Directory};
use crate::MethodRef;

/// What a method has is kept through this many writes by runs that did not load its class.
const MOST_ABSENCES: u16 = 3;
/// Bounds an item, and the memory that a run spends on making one.
pub(super) const MOST_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct MethodKey {
    pub class: ClassKey,
    pub index: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    rows: usize,
    /// Of the index and the item's key.
    checksum: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Row {
    class: ClassKey,
    index: u16,
    absences: u16,
    /// Its bytes start where those of the previous row end.
    end: u32,
    checksum: u64,
}

/// A row's position, at any alignment.
type Position = [u8; size_of::<u32>()];

pub(super) struct Table {
    item: Unread,
    rows: usize,
    index: Vec<u8>,
}

/// What a table has for one method.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    table: &'a Table,
    position: usize,
}

/// The next version of a table.
#[derive(Default)]
pub(super) struct Draft<'a> {
    rows: BTreeMap<MethodKey, (u16, Cow<'a, [u8]>)>,
    size: usize,
}

impl MethodKey {
    pub fn of(method: MethodRef, directory: &mut Directory) -> MethodKey {
        MethodKey { class: directory.key(method.holder()), index: method.index }
    }
}

impl Row {
    fn key(&self) -> MethodKey {
        MethodKey { class: self.class, index: self.index }
    }
}

fn bucket_count(rows: usize) -> usize {
    rows / 2 + 1
}

/// Keys are hashes, so their order spreads them evenly.
fn bucket(class: ClassKey, rows: usize) -> usize {
    ((u128::from(class.0) * bucket_count(rows) as u128) >> u64::BITS) as usize
}

fn checksum(key: Key, index: &[u8]) -> u64 {
    short_hash(index) ^ short_hash(key.to_string().as_bytes())
}

impl Table {
    pub fn open(item: Unread, key: Key) -> Result<Table, Miss> {
        let head: Head = bytemuck::cast(item.peek::<{ size_of::<Head>() }>()?);
        let rows = head.rows.min(item.size());
        let size = rows * size_of::<Row>() + (bucket_count(rows) + 1) * size_of::<Position>();
        let index = item.read_part(size_of::<Head>()..size_of::<Head>() + size)?;
        (checksum(key, &index) == head.checksum).then_some(Table { item, rows, index }).ok_or(Miss::Damaged)
    }

    pub fn method_count(&self) -> usize {
        self.rows
    }

    /// The rows, and the first row of each bucket followed by their count.
    fn index(&self) -> (&[Row], &[Position]) {
        let (rows, buckets) = self.index.split_at(self.rows * size_of::<Row>());
        (bytemuck::cast_slice(rows), bytemuck::cast_slice(buckets))
    }

    pub fn get(&self, key: MethodKey) -> Option<Entry<'_>> {
        let ((rows, buckets), bucket) = (self.index(), bucket(key.class, self.rows));
        let [start, end] = [bucket, bucket + 1].map(|bucket| u32::from_ne_bytes(buckets[bucket]) as usize);
        let position = start + rows[start..end].binary_search_by_key(&key, Row::key).ok()?;
        Some(Entry { table: self, position })
    }
}

impl Entry<'_> {
    fn row(self) -> Row {
        self.table.index().0[self.position]
    }

    fn range(self) -> std::ops::Range<usize> {
        let start = self.position.checked_sub(1).map_or(0, |position| Entry { position, ..self }.row().end);
        let contents = size_of::<Head>() + self.table.index.len();
        contents + start as usize..contents + self.row().end as usize
    }

    pub fn is_empty(self) -> bool {
        self.range().is_empty()
    }

    /// `None` if the bytes are damaged.
    pub fn read(self) -> Option<Vec<u8>> {
        self.table.item.read_part(self.range()).ok().filter(|bytes| short_hash(bytes) == { self.row().checksum })
    }
}

impl<'a> Draft<'a> {
    /// The first bytes that are given for a method stand, while there is room.
    pub fn add(&mut self, key: MethodKey, bytes: impl Into<Cow<'a, [u8]>>) {
        self.add_aged(key, 0, bytes.into());
    }

    fn add_aged(&mut self, key: MethodKey, absences: u16, bytes: Cow<'a, [u8]>) {
        let size = self.size + size_of::<Row>() + bytes.len();
        if size <= MOST_BYTES && !self.rows.contains_key(&key) {
            self.rows.insert(key, (absences, bytes));
            self.size = size;
        }
    }

    /// Adds what `old` has for other methods, unless their classes have been absent for long.
    pub fn inherit(&mut self, old: Option<&Table>, mut is_loaded: impl FnMut(ClassKey) -> bool) {
        for entry in old.into_iter().flat_map(|table| (0..table.rows).map(move |position| Entry { table, position })) {
            let row = entry.row();
            let absences = if is_loaded(row.class) { 0 } else { row.absences + 1 };
            if let Some(bytes) = entry.read().filter(|_| absences <= MOST_ABSENCES) {
                self.add_aged(row.key(), absences, bytes.into());
            }
        }
    }

    pub fn finish(&self, key: Key) -> Vec<u8> {
        let (rows, mut index, mut end) = (self.rows.len(), Vec::new(), 0);
        for (method, (absences, bytes)) in &self.rows {
            end += bytes.len() as u32;
            let row =
                Row { class: method.class, index: method.index, absences: *absences, end, checksum: short_hash(bytes) };
            index.extend(bytemuck::bytes_of(&row));
        }
        let buckets: Vec<_> = self.rows.keys().map(|method| bucket(method.class, rows)).collect();
        let start = |bucket| (buckets.partition_point(|&it| it < bucket) as u32).to_ne_bytes();
        index.extend((0..=bucket_count(rows)).flat_map(start));
        let head = Head { rows, checksum: checksum(key, &index) };
        let contents = self.rows.values().map(|(_, bytes)| &**bytes);
        Vec::from_iter([bytemuck::bytes_of(&head), &index].into_iter().chain(contents)).concat()
    }
}

#[cfg(test)]
mod tests {
    use cortado_cache::{DEFAULT_LIMIT, Store};

    use super::*;

    fn method(class: u64, index: u16) -> MethodKey {
        MethodKey { class: ClassKey(class << 60), index }
    }

    fn key() -> Key {
        Key::new("table", ())
    }

    fn reopened(item: &[u8]) -> Option<Table> {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().into(), DEFAULT_LIMIT);
        store.write(key(), item).unwrap();
        Table::open(store.open(key()).unwrap(), key()).ok()
    }

    #[test]
    fn newer_bytes_win_and_absent_classes_age_out() {
        let mut draft = Draft::default();
        for (method, text) in [(method(9, 1), "old"), (method(2, 7), "absent"), (method(9, 0), "")] {
            draft.add(method, text.as_bytes());
        }
        let mut table = reopened(&draft.finish(key())).unwrap();
        for round in 1..=MOST_ABSENCES + 1 {
            let mut draft = Draft::default();
            draft.add(method(9, 1), "new".as_bytes());
            draft.inherit(Some(&table), |class| class == method(9, 0).class);
            table = reopened(&draft.finish(key())).unwrap();
            let text = |method| String::from_utf8(table.get(method)?.read()?).ok();
            let found = [method(9, 1), method(9, 0), method(9, 2), method(2, 7)].map(text);
            let absent = (round <= MOST_ABSENCES).then_some("absent");
            assert_eq!(found.each_ref().map(Option::as_deref), [Some("new"), Some(""), None, absent]);
        }
    }

    #[test]
    fn damage_anywhere_is_a_miss() {
        let mut draft = Draft::default();
        draft.add(method(1, 1), "whole".as_bytes());
        let item = draft.finish(key());
        let read = |item: &[u8]| reopened(item)?.get(method(1, 1))?.read();
        assert_eq!(read(&item).unwrap(), b"whole");
        assert_eq!(read(&draft.finish(Key::new("table", "of another build"))), None);
        for position in 0..item.len() {
            let mut flipped = item.clone();
            flipped[position] ^= 0x80;
            assert_eq!([read(&flipped), read(&item[..position])], [None, None], "at {position}");
        }
    }
}
