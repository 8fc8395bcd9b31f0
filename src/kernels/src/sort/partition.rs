//! Partitioning in place, a vector at a time.
//!
//! ```text
//!   | lesser | room |      unread      | room | not lesser |
//!            ^ left                           ^ right
//! ```
//!
//! A block from each end is put aside first, which makes the room. Each vector is permuted so that its lesser keys come
//! first, and then stored whole at both `left` and `right`; what spills over lands in the room. The next block is read
//! from the side that has less room, so both always have a block's worth.

use std::arch::x86_64::*;

use super::keys::{Key, WORDS, from_words, greater, repeat};

/// Which side to read cannot be predicted, so it is chosen for this many vectors at once.
const BLOCK_VECTORS: usize = 4;

type Block = [__m256i; BLOCK_VECTORS];

/// For each set of words, the numbers of those words and then of the others, in four bits each.
static PERMUTATIONS: [u32; 1 << WORDS] = {
    let mut table = [0; 1 << WORDS];
    let mut entry = 0;
    while entry < table.len() * WORDS {
        let (set, word) = (entry / WORDS, entry % WORDS);
        let members_before = (set & ((1 << word) - 1)).count_ones() as usize;
        let place =
            if set >> word & 1 != 0 { members_before } else { set.count_ones() as usize + word - members_before };
        table[set] |= (word as u32) << (4 * place);
        entry += 1;
    }
    table
};

struct Room<K> {
    left: *mut K,
    right: *mut K,
    pivots: __m256i,
}

impl<K: Key> Room<K> {
    /// # Safety
    /// A vector's worth is free at both ends: the same one, or two that do not overlap.
    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    unsafe fn place(&mut self, vector: __m256i) {
        let lesser = _mm256_movemask_ps(_mm256_castsi256_ps(greater::<K>(self.pivots, vector))) as u8;
        let packed = _mm256_set1_epi32(PERMUTATIONS[usize::from(lesser)] as i32);
        let sorted = _mm256_permutevar8x32_epi32(vector, _mm256_srlv_epi32(packed, from_words(|word| 4 * word as i32)));
        let count = lesser.count_ones() as usize / K::WORDS_PER_LANE;
        // SAFETY: the caller's promise.
        unsafe {
            self.left.cast::<__m256i>().write_unaligned(sorted);
            self.right.sub(K::LANES).cast::<__m256i>().write_unaligned(sorted);
            (self.left, self.right) = (self.left.add(count), self.right.sub(K::LANES - count));
        }
    }
}

/// Moves the keys that are less than `pivot` to the front, and counts them. There are at least two blocks of keys.
#[target_feature(enable = "avx2,popcnt")]
pub fn below<K: Key>(keys: &mut [K], pivot: K) -> usize {
    let block = BLOCK_VECTORS * K::LANES;
    assert!(keys.len() >= 2 * block);
    let all = keys.as_mut_ptr_range();
    let mut room = Room { left: all.start, right: all.end, pivots: repeat(pivot) };
    // SAFETY: all reads end at or before the last block's end. The room is as the module's comment says. Once all is
    // read it is in one piece, of just the size of what is still to be placed.
    unsafe {
        let read = |at: *mut K| at.cast::<Block>().read_unaligned();
        let (mut unread, mut unread_end) = (all.start.add(block), all.end.sub(block));
        let aside = [read(all.start), read(unread_end)];
        while unread_end.offset_from_unsigned(unread) >= block {
            let is_left = unread.offset_from(room.left) <= room.right.offset_from(unread_end);
            let vectors = read(if is_left { unread } else { unread_end.sub(block) });
            (unread, unread_end) =
                if is_left { (unread.add(block), unread_end) } else { (unread, unread_end.sub(block)) };
            for vector in vectors {
                room.place(vector);
            }
        }
        let (last, count) = (read(unread), unread_end.offset_from_unsigned(unread));
        let (whole, last_keys) = (count / K::LANES, bytemuck::cast_slice::<_, K>(&last));
        for &key in &last_keys[whole * K::LANES..count] {
            let is_lesser = usize::from(key < pivot);
            room.left.write(key);
            room.right.sub(1).write(key);
            (room.left, room.right) = (room.left.add(is_lesser), room.right.sub(1 - is_lesser));
        }
        for &vector in &last[..whole] {
            room.place(vector);
        }
        for &vector in aside.as_flattened() {
            room.place(vector);
        }
        room.left.offset_from_unsigned(all.start)
    }
}
