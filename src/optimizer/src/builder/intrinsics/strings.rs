//! Comparisons of short strings, a word at a time. Most strings are so short that calling a kernel costs more.

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use super::bulk::call_kernel;
use super::{Builder, Rows, Site};
use crate::builder::arrays::element_access;
use crate::builder::paths::{Outcomes, RARELY};
use crate::ir::{Access, Binary, Cond, MemType, Type, Unary, Value};

const WORD: i32 = size_of::<u64>() as i32;
/// In bytes.
const SHORT: i32 = 2 * WORD;
/// No profile tells the lengths.
const SHORT_SHARE: f32 = 0.85;

pub(super) const ROWS: &[Rows] = &[
    ("java/lang/StringLatin1", &[("equals([B[B)", equals), ("compareTo([B[B)", compare)]),
    ("java/lang/StringUTF16", &[("equals([B[B)", equals)]),
];

/// The lengths of both arrays, if the call is worth the code.
fn lengths(b: &mut Builder<'_>, site: &Site<'_>) -> Option<[Value; 2]> {
    b.is_busy().then_some(())?;
    let mut length = |array| b.guard_not_null(array).map(|()| b.length_of(array));
    Some([length(site.args[0])?, length(site.args[1])?])
}

/// The word of each array that starts `offset` bytes after the element at `index`, and the bits in which they differ.
fn words(b: &mut Builder<'_>, site: &Site<'_>, index: Value, offset: i32) -> ([Value; 2], Value) {
    let word =
        Access { ty: MemType::I64, offset: ARRAY_ELEMENTS_OFFSET as i32 + offset, ..element_access(MemType::I8) };
    let [x, y] = [0, 1].map(|nth| b.s.load(word, &[site.args[nth], index]));
    ([x, y], b.s.binary(Binary::Xor, x, y))
}

/// Goes on where the condition fails, and gives the other path with the result that `make` makes on it.
fn leave_if(
    b: &mut Builder<'_>,
    (cond, x, y): (Cond, Value, Value),
    probability: f32,
    make: impl FnOnce(&mut Builder<'_>) -> Value,
) -> Outcomes {
    let [leaving, staying] = b.fork(cond, x, y, probability);
    let result = if b.resume(leaving) { make(b) } else { Value::NONE };
    let outcome = b.outcome(result);
    b.resume(staying);
    outcome
}

/// Compares the words that end at the eighth byte and at the last. Of fewer than eight bytes, they take in the length
/// and the zeros after it, in which the arrays agree.
fn equals(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let Some([length, other]) = lengths(b, site) else { return call_kernel(b, site) };
    let [no, word, short] = [0, WORD, SHORT].map(|number| b.s.graph.int(number));
    let unlike = leave_if(b, (Cond::Ne, length, other), 0.3, |_| no);
    let compared = leave_if(b, (Cond::Le, other, short), SHORT_SHARE, |b| {
        let ends = [b.s.binary(Binary::Min, other, word), other];
        let [first, last] = ends.map(|end| words(b, site, end, -WORD).1);
        let (all, none) = (b.s.binary(Binary::Or, first, last), b.s.graph.long(0));
        b.s.boolean(Cond::Eq, all, none)
    });
    site.exits.borrow_mut().extend(unlike.into_iter().chain(compared));
    call_kernel(b, site)
}

/// Finds the first byte in which the words differ. If that lies past the end of the shorter string, the lengths decide.
fn compare(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let Some(lengths) = lengths(b, site) else { return call_kernel(b, site) };
    let (shorter, none) = (b.s.binary(Binary::Min, lengths[0], lengths[1]), b.s.graph.long(0));
    let mut prefixes = Outcomes::new();
    for offset in [0, WORD, SHORT] {
        let (start, ends) = (b.s.graph.int(offset), if offset == 0 { RARELY } else { 1.0 - SHORT_SHARE });
        prefixes.extend(leave_if(b, (Cond::Le, shorter, start), ends, |_| Value::NONE));
        if offset < SHORT {
            let (words, bits) = words(b, site, start, 0);
            prefixes.extend(leave_if(b, (Cond::Ne, bits, none), SHORT_SHARE, |b| {
                let bit = b.s.unary(Unary::TrailingZeros, Type::I32, bits);
                let byte = b.s.binary_const(Binary::Ushr, bit, u8::BITS.ilog2().into());
                let position = b.s.binary(Binary::Add, byte, start);
                let decided = leave_if(b, (Cond::Lt, position, shorter), SHORT_SHARE, |b| difference_at(b, words, bit));
                site.exits.borrow_mut().extend(decided);
                Value::NONE
            }));
        }
    }
    let long = b.s.leave();
    b.join(&prefixes);
    let by_length = b.s.binary(Binary::Sub, lengths[0], lengths[1]);
    site.exits.borrow_mut().extend(b.outcome(by_length));
    b.resume(long);
    call_kernel(b, site)
}

/// The difference between the bytes of two words that have this bit in them.
fn difference_at(b: &mut Builder<'_>, words: [Value; 2], bit: Value) -> Value {
    let shift = b.s.binary_const(Binary::And, bit, -i64::from(u8::BITS));
    let [x, y] = words.map(|word| {
        let shifted = b.s.binary(Binary::Ushr, word, shift);
        let low = b.s.convert(Type::I32, shifted);
        b.s.binary_const(Binary::And, low, u8::MAX.into())
    });
    b.s.binary(Binary::Sub, x, y)
}
