//! Sets of frame slots, and a table that stores each distinct set once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const BITS: usize = u32::BITS as usize;

pub(super) type Words = SmallVec<[u32; 4]>;

pub(super) fn empty_set(slots: usize) -> Words {
    smallvec::smallvec![0; slots.div_ceil(BITS)]
}

#[inline]
pub(super) fn assign(words: &mut [u32], slot: usize, member: bool) {
    let word = &mut words[slot / BITS];
    *word = *word & !(1 << (slot % BITS)) | u32::from(member) << (slot % BITS);
}

/// Replaces each word of `into` by `combine` of it and its partner. Returns whether any changed.
#[inline]
pub(super) fn combine(into: &mut [u32], other: &[u32], combine: impl Fn(u32, u32) -> u32) -> bool {
    into.iter_mut().zip(other).fold(false, |changed, (word, &other)| {
        let old = std::mem::replace(word, combine(*word, other));
        changed | (old != *word)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotSet<'a>(pub(super) &'a [u32]);

impl SlotSet<'_> {
    #[inline]
    pub fn contains(self, slot: usize) -> bool {
        self.0.get(slot / BITS).is_some_and(|word| word >> (slot % BITS) & 1 != 0)
    }

    /// In ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(position, &word)| {
            std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| position * BITS + rest.trailing_zeros() as usize)
        })
    }
}

/// A row of words for some positions in a method. Most methods have few distinct rows.
pub(super) struct RowTable {
    /// For each bci, 1 + the number of its row, or 0.
    numbers: Box<[u16]>,
    width: usize,
    words: Box<[u32]>,
}

impl RowTable {
    #[inline]
    pub fn get(&self, bci: crate::Bci) -> Option<&[u32]> {
        let number = usize::from(self.numbers[bci.index()].checked_sub(1)?);
        Some(&self.words[number * self.width..][..self.width])
    }
}

pub(super) struct RowTableBuilder {
    numbers: Box<[u16]>,
    width: usize,
    words: Vec<u32>,
    known: FxHashMap<Words, u16>,
}

impl RowTableBuilder {
    pub fn new(code_length: usize, width: usize) -> Self {
        Self { numbers: vec![0; code_length].into(), width, words: Vec::new(), known: FxHashMap::default() }
    }

    /// Keeps the first row given for `bci`. So there are no more rows than bytes of code, and their numbers fit.
    pub fn set(&mut self, bci: crate::Bci, row: &[u32]) {
        if self.numbers[bci.index()] == 0 {
            self.numbers[bci.index()] = self.known.get(row).copied().unwrap_or_else(|| {
                let number = self.known.len() as u16 + 1;
                self.words.extend_from_slice(row);
                self.known.insert(row.into(), number);
                number
            });
        }
    }

    pub fn finish(self) -> RowTable {
        RowTable { numbers: self.numbers, width: self.width, words: self.words.into() }
    }
}
