//! Sets of virtual registers, as words of bits.

use crate::backend::lir::Vreg;
use crate::ir::Id;

#[derive(Clone)]
pub struct VregSet(Box<[u64]>);

impl VregSet {
    /// An empty set with room for `vregs` members.
    pub fn new(vregs: usize) -> VregSet {
        VregSet(vec![0; vregs.div_ceil(64)].into())
    }

    #[inline]
    pub fn contains(&self, vreg: Vreg) -> bool {
        self.0[vreg.index() / 64] >> (vreg.index() % 64) & 1 != 0
    }

    /// Adds `vreg`, and tells whether it is new.
    #[inline]
    pub fn insert(&mut self, vreg: Vreg) -> bool {
        let (word, bit) = (&mut self.0[vreg.index() / 64], 1 << (vreg.index() % 64));
        let new = *word & bit == 0;
        *word |= bit;
        new
    }

    /// Removes `vreg`, and tells whether it was there.
    #[inline]
    pub fn remove(&mut self, vreg: Vreg) -> bool {
        let present = self.contains(vreg);
        self.0[vreg.index() / 64] &= !(1 << (vreg.index() % 64));
        present
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn copy_from(&mut self, other: &VregSet) {
        self.0.copy_from_slice(&other.0);
    }

    pub fn add_all(&mut self, other: &VregSet) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    /// How many members are also in `other`.
    pub fn count_within(&self, other: &VregSet) -> usize {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones() as usize).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = Vreg> {
        self.within(self)
    }

    /// The members that are also in `other`.
    pub fn within<'a>(&'a self, other: &'a VregSet) -> impl Iterator<Item = Vreg> {
        self.0.iter().zip(&other.0).enumerate().flat_map(|(index, (a, b))| {
            let rests = std::iter::successors(Some(a & b), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| Vreg::new(index * 64 + rest.trailing_zeros() as usize))
        })
    }
}
