//! The passes that change a loop's shape.

use expect_test::expect;

use super::check;
use crate::passes::Pass::*;
use crate::simplify::Stage::Late;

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
    check(
        &[Bound, Strips, Simplify(Late)],
        &counting("i32", 524_288, "n", "more:i32 = xor sum, i"),
        expect![[r#"
        b0(v0:ref, v1:i32, v2:i64) 1:
          v3:i64 = convert v1
          jump 0, 0 -> b1
        b1(v4:i32, v5:i32) 4:
          state s0 1 4 reexecute [v4, v5] [] []
          poll @s0
          v6:i64 = convert v4
          v7:i64 = add v6, 131072L
          v8:i64 = min v3, v7
          v9:i32 = convert v8
          jump v4, v5 -> b2
        b2(v10:i32, v11:i32) 524288:
          branch.lt v10, v9 -> b3, b4
        b3() 524288:
          v12:i32 = xor v10, v11
          v13:i32 = add v10, 1
          jump v13, v12 -> b2
        b4() 4:
          branch.lt v10, v1 -> b5, b6
        b5() 3:
          jump v10, v11 -> b1
        b6() 1:
          return v11
    "#]],
    );
}

#[test]
fn a_long_counter_becomes_an_offset_whose_checks_leave_the_strip() {
    let body = "guard.ult.intrinsic i, size @s0\n more:i32 = mul sum, 3";
    let passes = [Narrow, Simplify(Late), Hoist, Bound, Simplify(Late)];
    check(
        &passes,
        &counting("i64", 100, "n", body),
        expect![[r#"
        b0(v0:ref, v1:i64, v2:i64) 1:
          jump 0L, 0 -> b1
        b1(v3:i64, v4:i32) 1:
          state s0 1 4 reexecute [v3, v4] [] []
          poll @s0
          v5:i64 = sub v1, v3
          v6:i64 = select.ult v5, 8192L, v5, 8192L
          v7:i32 = convert v6
          v8:i32 = select.lt v3, v1, v7, 0
          v9:i32 = max v8, 0
          v10:i32 = min v9, 8192
          v11:i64 = convert v10
          v12:i64 = add v11, -1L
          v13:i64 = add v3, v12
          state s1 1 4 reexecute [v3, v4] [] []
          guard.ult.loop_predicate v3, 2305843009213693952L @s1
          v14:i64 = add v13, 1L
          guard.le.loop_predicate v14, v2 @s1
          jump v4, 0 -> b2
        b2(v15:i32, v16:i32) 100:
          v17:i64 = convert v16
          v18:i64 = add v3, v17
          branch.lt v16, v10 -> b3, b4
        b3() 100:
          v19:i32 = mul v15, 3
          v20:i32 = add v16, 1
          jump v19, v20 -> b2
        b4() 1:
          branch.lt v18, v1 -> b5, b6
        b5() 0.0625:
          jump v18, v15 -> b1
        b6() 1:
          return v15
    "#]],
    );
}

#[test]
fn a_second_counter_is_checked_once_and_an_inequality_becomes_a_limit() {
    let before = counting("i32", 100, "n", "guard.ult.range_check sum, 500 @s0\n more:i32 = add sum, 2");
    check(
        &[Hoist, Simplify(Late)],
        &before.replace("branch.lt", "branch.ne"),
        expect![[r#"
        b0(v0:ref, v1:i32, v2:i64) 1:
          v3:i64 = convert v1
          state s0 1 4 reexecute [0, 0] [] []
          guard.ge.loop_predicate v1, 0 @s0
          v4:i64 = add v3, -1L
          v5:i64 = shl v4, 1
          v6:i64 = add v5, 1L
          guard.le.loop_predicate v6, 500L @s0
          jump 0, 0 -> b1
        b1(v7:i32, v8:i32) 100:
          state s1 1 4 reexecute [v7, v8] [] []
          poll @s1
          branch.lt v7, v1 -> b2, b3
        b2() 100:
          v9:i32 = add v8, 2
          v10:i32 = add v7, 1
          jump v10, v9 -> b1
        b3() 1:
          return v8
    "#]],
    );
}

#[test]
fn a_small_loop_is_written_out() {
    let body = "x:i32 = load.i32.16.2.element_i32.none a, i\n more:i32 = add sum, x";
    check(
        &[Flatten, Simplify(Late)],
        &counting("i32", 4, "3", body),
        expect![[r#"
        b0(v0:ref, v1:i32, v2:i64) 1:
          v3:i32 = load.i32.16.2.element_i32.none v0, 0
          v4:i32 = load.i32.16.2.element_i32.none v0, 1
          v5:i32 = add v3, v4
          v6:i32 = load.i32.16.2.element_i32.none v0, 2
          v7:i32 = add v5, v6
          return v7
    "#]],
    );
}

#[test]
fn a_conditional_sum_becomes_a_blend() {
    let body = "x:i32 = load.i8.16.0.element_i8.none a, i\n up:i32 = add sum, x\n more:i32 = select.le x, 0, sum, up";
    check(
        &[Bound, Vectorize, Simplify(Late)],
        &counting("i32", 16, "16", body),
        expect![[r#"
        b0(v0:ref, v1:i32, v2:i64) 1:
          v3:vector = vector.broadcast.i32 0
          jump 0, v3 -> b1
        b1(v4:i32, v5:vector) 3:
          branch.lt v4, 9 -> b2, b3
        b2() 2:
          v6:vector = vector.load.i32.whole.i8.16.0.element_i8.none v0, v4
          v7:vector = vector.binary.i32.add v5, v6
          v8:vector = vector.compare.i32.gt v6, v3
          v9:vector = vector.blend v8, v7, v5
          v10:i32 = add v4, 8
          jump v10, v9 -> b1
        b3() 1:
          v11:i32 = vector.reduce.i32.whole.add v5
          vector.leave
          jump v4, v11 -> b4
        b4(v12:i32, v13:i32) 4:
          branch.lt v12, 16 -> b5, b6
        b5() 4:
          v14:i32 = load.i8.16.0.element_i8.none v0, v12
          v15:i32 = add v13, v14
          v16:i32 = select.le v14, 0, v13, v15
          v17:i32 = add v12, 1
          jump v17, v16 -> b4
        b6() 1:
          return v13
    "#]],
    );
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
    check(
        &[Unswitch],
        before,
        expect![[r#"
        b0(v0:i32) 1:
          branch.eq v0, 0 -> b1, b5
        b1() 0.75:
          jump 1 -> b2
        b2(v1:i32) 75:
          branch.lt v1, 999 -> b3, b4
        b3() 75:
          v2:i32 = shl v1, 1
          jump v2 -> b2
        b4() 0.5:
          jump v1 -> b9
        b5() 0.25:
          jump 1 -> b6
        b6(v3:i32) 25:
          branch.lt v3, 999 -> b7, b8
        b7() 25:
          v4:i32 = mul v3, 3
          jump v4 -> b6
        b8() 0.5:
          jump v3 -> b9
        b9(v5:i32) 1:
          return v5
    "#]],
    );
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
    check(
        &[Coarsen, Lower],
        before,
        expect![[r#"
        b0(v0:ref, v1:i32) 1:
          state s0 1 0 reexecute [v0] [] [v0]
          monitor_enter v0 @s0
          branch.ne v1, 0 -> b1, b2
        b1() 1:
          store.i32.8.0.field1.none v0, v1
          monitor_exit v0
          return
        b2() 0.000001:
          monitor_exit v0
          state s1 1 5 reexecute [v0] [] []
          deopt.divide_by_zero @s1
    "#]],
    );
}
