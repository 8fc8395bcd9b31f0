//! Sorting arrays of `int`, `long`, `float` and `double`: a quicksort in AVX2 vectors, with no branch on an element.
//!
//! The library has dealt with NaN and -0.0 before it gets here. Other floats are sorted as the integers that have their
//! bits, which leaves only the negative ones in the wrong direction.
//!
//! Java code may change an array while it is sorted. All counts come from values in registers, so that spoils only
//! the order.

mod keys;
mod network;
mod partition;

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::code::services::RawRef;
use cortado_runtime::jdk::errors;
use cortado_runtime::{Thread, gc};

use self::keys::Key;
use crate::{Rows, rows};

/// For processors with AVX2.
pub const ROWS: &[Rows] = rows! {
    "java/util/DualPivotQuicksort" {
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[I" => sort_part::<i32, false>, Lengthy;
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[J" => sort_part::<i64, false>, Lengthy;
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[F" => sort_part::<i32, true>, Lengthy;
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[D" => sort_part::<i64, true>, Lengthy;
    }
};

/// A collection may wait for this many elements to be sorted: some tens of microseconds.
const LONGEST_UNINTERRUPTED: usize = 1 << 13;

extern "C" fn sort_part<K: Key, const ARE_FLOATS: bool>(
    t: &mut Thread,
    _sorter: RawRef,
    array: RawRef,
    _depth: i32,
    from: u32,
    to: u32,
) {
    let Some(array) = array.get(t).filter(|array| from <= to && to as usize <= array.length()) else {
        _ = t.throw_plain(&errors::ArrayIndexOutOfBoundsException);
        return;
    };
    let start = array.raw().field::<K>(ARRAY_ELEMENTS_OFFSET + from as usize * size_of::<K>());
    // SAFETY: the range is in the array, which stays in place: there is no safepoint, or else it is pinned. The rows
    // are used only where there is AVX2.
    let work = || unsafe {
        let keys = std::slice::from_raw_parts_mut(start, (to - from) as usize);
        if ARE_FLOATS { sort_floats(keys) } else { sort(keys) }
    };
    if (to - from) as usize <= LONGEST_UNINTERRUPTED {
        return work();
    }
    gc::pin(array);
    let array = array.root(t);
    t.blocking(work);
    gc::unpin(array.get(t));
}

#[target_feature(enable = "avx2,popcnt")]
fn sort_floats<K: Key>(bits: &mut [K]) {
    if !bits.iter().is_sorted_by_key(|bits| if *bits < K::ZERO { *bits ^ K::MAX } else { *bits }) {
        sort(bits);
        let negatives = bits.partition_point(|&bits| bits < K::ZERO);
        bits[..negatives].reverse();
    }
}

#[target_feature(enable = "avx2,popcnt")]
fn sort<K: Key>(keys: &mut [K]) {
    if keys.iter().rev().is_sorted() {
        keys.reverse();
    } else if !keys.is_sorted() {
        quicksort(keys, 2 * keys.len().max(1).ilog2());
    }
}

/// After `levels` partitions, the pivots must have been bad, and a heap takes over.
#[target_feature(enable = "avx2,popcnt")]
fn quicksort<K: Key>(mut keys: &mut [K], mut levels: u32) {
    while keys.len() > network::MOST_VECTORS * K::LANES {
        let Some(fewer) = levels.checked_sub(1) else { return heapsort(keys) };
        levels = fewer;
        let pivot = choose_pivot(keys);
        let count = partition::below(keys, pivot);
        let (lesser, rest) = keys.split_at_mut(count);
        keys = rest;
        if !lesser.is_empty() {
            quicksort(lesser, levels);
        } else if pivot == K::MAX {
            return;
        } else {
            // The pivot is the least key, so its copies are in place once they are at the front.
            let copies = partition::below(keys, pivot + K::ONE);
            keys = &mut keys[copies..];
        }
    }
    network::sort(keys);
}

/// The median of three medians of three.
#[inline]
fn choose_pivot<K: Key>(keys: &[K]) -> K {
    let median = |[a, b, c]: [K; 3]| a.min(b).max(a.max(b).min(c));
    let step = keys.len() / 9;
    median([0, 1, 2].map(|first| median([0, 3, 6].map(|more| keys[(first + more) * step + step / 2]))))
}

#[cold]
fn heapsort<K: Key>(keys: &mut [K]) {
    fn sift_down<K: Key>(heap: &mut [K], mut node: usize) {
        while let Some(child) = (2 * node + 1..heap.len()).take(2).max_by_key(|&child| heap[child])
            && heap[child] > heap[node]
        {
            heap.swap(node, child);
            node = child;
        }
    }
    (0..keys.len() / 2).rev().for_each(|node| sift_down(keys, node));
    for end in (1..keys.len()).rev() {
        keys.swap(0, end);
        sift_down(&mut keys[..end], 0);
    }
}

#[cfg(test)]
mod tests {
    use cortado_x64::Features;

    use super::*;

    /// Every short length and some long ones, with few distinct keys or many, and the extremes among them.
    fn samples() -> impl Iterator<Item = Vec<i64>> {
        let lengths = (0..400).chain([1000, 4099, 20_000]).filter(|_| Features::host().avx2);
        lengths.flat_map(|length| [1, 3, 50, i64::MAX].map(|spread| (length, spread))).map(|(length, spread)| {
            let mut random = fastrand::Rng::with_seed(length as u64 ^ spread as u64);
            let centre = random.choice([0, i32::MAX.into(), i64::MAX, i64::MIN]).unwrap();
            (0..length).map(|_| centre.wrapping_add(random.i64(-spread..spread))).collect()
        })
    }

    fn check<K: Key + std::fmt::Debug>(keys: Vec<K>) {
        let (mut expected, mut quick, mut cut_short) = (keys.clone(), keys.clone(), keys);
        expected.sort();
        // SAFETY: there are samples only where there is AVX2.
        unsafe {
            sort(&mut quick);
            quicksort(&mut cut_short, 1);
        }
        assert_eq!([&quick, &cut_short], [&expected; 2]);
    }

    #[test]
    fn integers_end_in_order() {
        for longs in samples() {
            check(longs.iter().map(|&long| long as i32).collect());
            check(longs);
        }
    }

    #[test]
    fn floats_end_in_order() {
        for longs in samples() {
            let mut doubles: Vec<f64> = longs.iter().map(|&long| long as f64 / 8.0).collect();
            let mut expected = doubles.clone();
            expected.sort_by(f64::total_cmp);
            // SAFETY: as above.
            unsafe { sort_floats::<i64>(bytemuck::cast_slice_mut(&mut doubles)) };
            assert_eq!(doubles, expected);
        }
    }
}
