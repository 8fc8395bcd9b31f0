//! Random integer expressions must keep their values through all folds, ranges and decided conditions.

use fastrand::Rng;

use super::arithmetic::{evaluate_binary, evaluate_unary};
use super::{Simplifier, Stage, Test};
use crate::ir::{Binary, Block, Cond, Entry, Graph, MethodId, Op, Type, Unary, Value};
use crate::passes::tests::SmallWorld;

const BINARY: [Binary; 14] = {
    use Binary::*;
    [Add, Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Ushr, Min, Max]
};
const CONDITIONS: [Cond; 8] = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le, Cond::Gt, Cond::Ge, Cond::Ult, Cond::Uge];

fn truncate(ty: Type, bits: i64) -> i64 {
    if ty == Type::I32 { (bits as i32).into() } else { bits }
}

fn number(rng: &mut Rng, ty: Type) -> i64 {
    let near_power = (1i64 << rng.u32(..64)).wrapping_add(rng.i64(-1..=1));
    truncate(
        ty,
        rng.choice([rng.clone().i64(-9..=9), near_power, near_power.wrapping_neg(), rng.clone().i64(..)]).unwrap(),
    )
}

fn holds(cond: Cond, a: i64, b: i64) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Lt => a < b,
        Cond::Gt => a > b,
        Cond::Ult => (a as u64) < b as u64,
        Cond::Ugt => a as u64 > b as u64,
        _ => !holds(cond.negate(Type::I64), a, b),
    }
}

/// What the graph computes for `value`, given the values of its parameters.
fn run(graph: &Graph, params: &[(Value, i64)], value: Value) -> i64 {
    let node = &graph[value];
    let arg = |position: usize| run(graph, params, node.args[position]);
    let bits = match node.op {
        Op::Const(bits) => Some(bits),
        Op::Unary(op) => evaluate_unary(op, graph[node.args[0]].ty, node.ty, arg(0)),
        Op::Binary(op) => evaluate_binary(op, node.ty, arg(0), arg(1)),
        Op::Select(cond) => Some(arg(if holds(cond, arg(0), arg(1)) { 2 } else { 3 })),
        _ => params.iter().find(|(param, _)| *param == value).map(|&(_, bits)| bits),
    };
    truncate(node.ty, bits.unwrap())
}

#[test]
fn an_even_number_is_told_by_its_low_bits() {
    let mut graph = Graph::new(MethodId(0), Entry::Call);
    let number = graph.add_param(Block::ENTRY, Type::I32);
    let mut simplifier = Simplifier::new(&mut graph, &SmallWorld, Stage::Early);
    simplifier.enter(Block::ENTRY, None);
    let (rest, zero) = (simplifier.binary_const(Binary::Rem, number, 8), simplifier.graph.int(0));
    let low_bits = simplifier.binary_const(Binary::And, number, 7);
    assert_eq!(simplifier.test(Cond::Ne, rest, zero), Test::Open(Cond::Ne, low_bits, zero));
    assert_eq!(simplifier.test(Cond::Gt, rest, zero), Test::Open(Cond::Gt, rest, zero));
}

#[test]
fn folding_keeps_values() {
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut graph = Graph::new(MethodId(0), Entry::Call);
        let types = [Type::I32, Type::I32, Type::I64, Type::I64];
        let params = types.map(|ty| (graph.add_param(Block::ENTRY, ty), number(rng, ty)));
        let mut simplifier = Simplifier::new(&mut graph, &SmallWorld, Stage::Late);
        simplifier.enter(Block::ENTRY, None);
        let mut values = params.to_vec();
        for _ in 0..10 {
            let ty = rng.choice(types).unwrap();
            let mut pick = |rng: &mut Rng, ty, constants: u32| match rng.u32(..4) < constants {
                true => Some(number(rng, ty)).map(|bits| (simplifier.graph.constant(ty, bits), bits)).unwrap(),
                false => {
                    *rng.choice(Vec::from_iter(values.iter().filter(|it| simplifier.graph[it.0].ty == ty))).unwrap()
                }
            };
            let (op, cond) = (rng.choice(BINARY).unwrap(), rng.choice(CONDITIONS).unwrap());
            let is_shift = op.is_shift();
            let ((a, x), (b, y), (count, n)) = (pick(rng, ty, 0), pick(rng, ty, 2), pick(rng, Type::I32, 3));
            let (value, expected) = match rng.u32(..8) {
                0 | 1 => {
                    let (tested, outcome) = (simplifier.test(cond, a, b), holds(cond, x, y));
                    assert_ne!(tested, Test::Known(!outcome), "seed {seed}");
                    if let Test::Open(cond, a, b) = tested {
                        simplifier.assume(if outcome { cond } else { cond.negate(ty) }, a, b);
                    }
                    continue;
                }
                2 => (simplifier.unary(Unary::Convert, if ty == Type::I32 { Type::I64 } else { Type::I32 }, a), x),
                3 => (simplifier.select(cond, a, b, a, b), if holds(cond, x, y) { x } else { y }),
                _ if is_shift => (simplifier.binary(op, a, count), evaluate_binary(op, ty, x, n).unwrap()),
                _ if op.is_division() && y == 0 => continue,
                _ => (simplifier.binary(op, a, b), evaluate_binary(op, ty, x, y).unwrap()),
            };
            let expected = truncate(simplifier.graph[value].ty, expected);
            assert_eq!(run(simplifier.graph, &params, value), expected, "seed {seed}");
            assert!(simplifier.range(value).contains(expected), "seed {seed}");
            values.push((value, expected));
        }
    }
}
