//! Comparisons of short strings, a word at a time. Most strings are so short that calling a kernel costs more.

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use super::bulk::call_kernel;
use super::{Builder, Rows, Site};
use crate::builder::arrays::element_access;
use crate::builder::paths::Outcomes;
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
    b.is_warm().then_some(())?;
    site.args.iter().try_for_each(|&array| b.guard_not_null(array))?;
    Some([0, 1].map(|nth| b.length_of(site.args[nth])))
}

/// The bits in which the arrays differ, in the word that starts `offset` bytes after the element at `index`.
fn differing_bits(b: &mut Builder<'_>, site: &Site<'_>, index: Value, offset: i32) -> Value {
    let word =
        Access { ty: MemType::I64, offset: ARRAY_ELEMENTS_OFFSET as i32 + offset, ..element_access(MemType::I8) };
    let [x, y] = [0, 1].map(|nth| b.s.load(word, &[site.args[nth], index]));
    b.s.binary(Binary::Xor, x, y)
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
        let [first, last] = ends.map(|end| differing_bits(b, site, end, -WORD));
        let (all, none) = (b.s.binary(Binary::Or, first, last), b.s.graph.long(0));
        b.s.boolean(Cond::Eq, all, none)
    });
    site.exits.borrow_mut().extend(unlike.into_iter().chain(compared));
    call_kernel(b, site)
}

/// Finds the first position at which the words differ, which may lie past the end of the shorter string.
fn compare(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let Some(lengths) = lengths(b, site) else { return call_kernel(b, site) };
    let (shorter, none) = (b.s.binary(Binary::Min, lengths[0], lengths[1]), b.s.graph.long(0));
    let mut positions = Outcomes::new();
    for offset in [0, WORD, SHORT] {
        let start = b.s.graph.int(offset);
        positions.extend(leave_if(b, (Cond::Le, shorter, start), if offset == 0 { 0.01 } else { 0.3 }, |_| start));
        if offset < SHORT {
            let bits = differing_bits(b, site, start, 0);
            positions.extend(leave_if(b, (Cond::Ne, bits, none), SHORT_SHARE, |b| {
                let bit = b.s.unary(Unary::TrailingZeros, Type::I32, bits);
                let byte = b.s.binary_const(Binary::Ushr, bit, u8::BITS.ilog2().into());
                b.s.binary(Binary::Add, byte, start)
            }));
        }
    }
    let long = b.s.leave();
    let position = b.join(&positions);
    if b.is_live() {
        let by_byte = leave_if(b, (Cond::Lt, position, shorter), SHORT_SHARE, |b| {
            let [x, y] = [0, 1].map(|nth| {
                let byte = b.s.load(element_access(MemType::I8), &[site.args[nth], position]);
                b.s.binary_const(Binary::And, byte, u8::MAX.into())
            });
            b.s.binary(Binary::Sub, x, y)
        });
        let by_length = b.s.binary(Binary::Sub, lengths[0], lengths[1]);
        site.exits.borrow_mut().extend(by_byte.into_iter().chain(b.outcome(by_length)));
    }
    b.resume(long);
    call_kernel(b, site)
}
