//! The passes that change a loop's shape.

use expect_test::expect;

use super::{BOUND, HOIST, LOWER, Pass, SIMPLIFY, SmallWorld, check};
use crate::passes::{coarsen, flatten, strips, unswitch, vectorize};

const CUT: Pass = |graph| strips::cut_long_loops(graph, &SmallWorld);

/// A loop that runs `trips` times while `i` is less than `limit`, and whose `body` computes `more` from `sum`.
fn counting(ty: &str, trips: u32, limit: &str, body: &str) -> String {
    let suffix = if ty == "i64" { "L" } else { "" };
    format!(
        "b0(a:ref, n:{ty}, size:i64) 1:
           jump 0{suffix}, 0 -> b1
         b1(i:{ty}, sum:i32) {trips}:
           state s0 1 4 reexecute [i, sum] [] []
           poll @s0
           branch.lt i, {limit} -> b2, b3
         b2() {trips}:
           {body}
           next:{ty} = add i, 1{suffix}
           jump next, more -> b1
         b3() 1:
           return sum"
    )
}

#[test]
fn a_long_loop_polls_between_strips() {
    check(&[BOUND, CUT, SIMPLIFY], &counting("i32", 524_288, "n", "more:i32 = xor sum, i"), expect![[r#""#]]);
}

#[test]
fn a_long_counter_becomes_an_offset_whose_checks_leave_the_strip() {
    let body = "guard.ult.intrinsic i, size @s0\n more:i32 = mul sum, 3";
    let passes = [strips::narrow_counters, SIMPLIFY, HOIST, BOUND, SIMPLIFY];
    check(&passes, &counting("i64", 100, "n", body), expect![[r#""#]]);
}

#[test]
fn a_second_counter_is_checked_once_and_an_inequality_becomes_a_limit() {
    let before = counting("i32", 100, "n", "guard.ult.range_check sum, 500 @s0\n more:i32 = add sum, 2");
    check(&[HOIST, SIMPLIFY], &before.replace("branch.lt", "branch.ne"), expect![[r#""#]]);
}

#[test]
fn a_small_loop_is_written_out() {
    let body = "x:i32 = load.i32.16.2.element_i32.none a, i\n more:i32 = add sum, x";
    check(&[flatten::run, SIMPLIFY], &counting("i32", 4, "3", body), expect![[r#""#]]);
}

#[test]
fn a_conditional_sum_becomes_a_blend() {
    let body = "x:i32 = load.i8.16.0.element_i8.none a, i\n up:i32 = add sum, x\n more:i32 = select.le x, 0, sum, up";
    check(&[BOUND, vectorize::run, SIMPLIFY], &counting("i32", 16, "16", body), expect![[r#""#]]);
}

#[test]
fn an_invariant_branch_chooses_between_two_loops() {
    let before = "
        b0(flag:i32) 1:
          jump 1 -> b1
        b1(x:i32) 100:
          branch.lt x, 999 -> b2, b6
        b2() 100:
          branch.eq flag, 0 -> b3, b4
        b3() 75:
          doubled:i32 = shl x, 1
          jump doubled -> b5
        b4() 25:
          tripled:i32 = mul x, 3
          jump tripled -> b5
        b5(next:i32) 100:
          jump next -> b1
        b6() 1:
          return x";
    check(&[unswitch::run], before, expect![[r#""#]]);
}

#[test]
fn a_lock_is_kept_across_a_guard_and_a_store_is_not_made_twice() {
    let before = "
        b0(a:ref, n:i32) 1:
          state s0 1 0 reexecute [a] [] [a]
          monitor_enter a @s0
          monitor_exit a
          state s1 1 5 reexecute [a] [] []
          guard.ne.divide_by_zero n, 0 @s1
          monitor_enter a @s0
          store.i32.8.0.field1.none a, 1
          store.i32.8.0.field1.none a, n
          monitor_exit a
          return";
    check(&[coarsen::run, LOWER], before, expect![[r#""#]]);
}
