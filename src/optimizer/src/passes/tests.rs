//! Each pass is shown a graph as text, and must leave the text that follows it.

mod loops;

use expect_test::{Expect, expect};

use super::Pass::{self, *};
use super::prune;
use crate::ir::{Access, BoxCache, ClassId, Location, MemType, MethodId, Reason, RootCell, parse, verify};
use crate::simplify::Stage::Late;
use crate::world::{BoxLayout, ClassKind, Constant, World};

/// A program whose class 200 extends class 100, whose class 300 is `int[]`, and that has no constant fields.
pub(crate) struct SmallWorld;

impl World for SmallWorld {
    fn has_vectors(&self) -> bool {
        true
    }

    fn is_subclass(&self, class: ClassId, of: ClassId) -> bool {
        class == of || (class.0, of.0) == (200, 100)
    }

    fn class_kind(&self, class: ClassId) -> ClassKind {
        if class.0 == 300 { ClassKind::Array { element: MemType::I32, component: None } } else { ClassKind::Instance }
    }

    fn only_class(&self, class: ClassId) -> Option<ClassId> {
        (class.0 != 100).then_some(class)
    }

    fn may_remove_allocation(&self, _: ClassId) -> bool {
        true
    }

    fn class_of(&self, _: RootCell) -> ClassId {
        ClassId(200)
    }

    fn length_of(&self, _: RootCell) -> i32 {
        256
    }

    fn mirror_of(&self, _: ClassId) -> Option<RootCell> {
        None
    }

    fn class_of_mirror(&self, _: RootCell) -> Option<ClassId> {
        None
    }

    fn constant_in_object(&self, _: RootCell, _: i64, _: Access) -> Option<Constant> {
        None
    }

    fn constant_in_metadata(&self, _: u32, _: Access) -> Option<Constant> {
        None
    }

    fn is_trusted_final(&self, field: u32) -> bool {
        field == 9
    }

    fn box_layout(&self, _: ClassId) -> BoxLayout {
        let cache = Some(BoxCache { array: RootCell(64), low: -128 });
        BoxLayout { value: Access::new(MemType::I32, 8, Location::Field(9)), cache }
    }

    fn class_mirror_access(&self) -> Access {
        Access::new(MemType::Ref, 40, Location::Immutable)
    }

    fn mirror_class_access(&self) -> Access {
        Access::new(MemType::I32, 8, Location::Immutable)
    }

    fn trap_count(&self, _: MethodId, _: u16, _: Reason) -> u32 {
        0
    }
}

fn check(passes: &[Pass], before: &str, after: Expect) {
    let mut graph = parse(before).unwrap();
    verify(&graph).unwrap();
    for pass in passes {
        pass.run(&mut graph, &SmallWorld);
        prune::run(&mut graph);
        verify(&graph).unwrap_or_else(|error| panic!("{error}\n{graph}"));
    }
    after.assert_eq(&graph.to_string());
}

const SUM_OF_ARRAY: &str = "
    b0(array:ref, n:i32) 1:
      jump 0, 0 -> b1
    b1(i:i32, sum:i32) 100:
      state s0 1 4 reexecute [array, n, i, sum] [] []
      poll @s0
      branch.lt i, n -> b2, b3
    b2() 99:
      null_check array @s0
      length:i32 = array_length array
      guard.ult.range_check i, length @s0
      x:i32 = load.i32.16.2.element_i32.none array, i
      more:i32 = add sum, x
      next:i32 = add i, 1
      jump next, more -> b1
    b3() 1:
      return sum";

#[test]
fn repeated_checks_and_loads_are_dropped_until_a_call() {
    let before = "
        b0(a:ref):
          state s0 1 0 reexecute [] [] []
          null_check a @s0
          x:i32 = load.i32.8.0.field1.none a
          null_check a @s0
          y:i32 = load.i32.8.0.field1.none a
          call.direct.7 x, y @s0
          z:i32 = load.i32.8.0.field1.none a
          return z";
    check(
        &[Simplify(Late)],
        before,
        expect![[r#"
        b0(v0:ref) 1:
          state s0 1 0 reexecute [] [] []
          null_check v0 @s0
          v1:i32 = load.i32.8.0.field1.none v0
          call.direct.7 v1, v1 @s0
          v2:i32 = load.i32.8.0.field1.none v0
          return v2
    "#]],
    );
}

#[test]
fn a_masked_hash_needs_no_range_check() {
    let before = "
        b0(table:ref, hash:i32):
          state s0 1 0 reexecute [] [] []
          n:i32 = array_length table
          guard.gt.unreached n, 0 @s0
          mask:i32 = sub n, 1
          i:i32 = and mask, hash
          guard.ult.range_check i, n @s0
          return i";
    check(
        &[Simplify(Late)],
        before,
        expect![[r#"
        b0(v0:ref, v1:i32) 1:
          v2:i32 = array_length v0
          state s0 1 0 reexecute [] [] []
          guard.gt.unreached v2, 0 @s0
          v3:i32 = add v2, -1
          v4:i32 = and v1, v3
          return v4
    "#]],
    );
}

#[test]
fn checks_leave_a_counted_loop_with_its_poll() {
    check(
        &[Hoist, Bound, Simplify(Late)],
        SUM_OF_ARRAY,
        expect![[r#"
            b0(v0:ref, v1:i32) 1:
              state s0 1 4 reexecute [v0, v1, 0, 0] [] []
              guard.ne.loop_predicate v0, null @s0
              v2:i32 = array_length v0
              guard.le.loop_predicate v1, v2 @s0
              state s1 1 4 reexecute [v0, v1, 0, 0] [] []
              guard.le.long_loop v1, 131072 @s1
              jump 0, 0 -> b1
            b1(v3:i32, v4:i32) 100:
              branch.lt v3, v1 -> b2, b3
            b2() 99:
              v5:i32 = load.i32.16.2.element_i32.none v0, v3
              v6:i32 = add v4, v5
              v7:i32 = add v3, 1
              jump v7, v6 -> b1
            b3() 1:
              return v4
        "#]],
    );
}

#[test]
fn an_unrolled_loop_shares_its_index() {
    check(
        &[Hoist, Bound, Simplify(Late), Unroll, Simplify(Late)],
        SUM_OF_ARRAY,
        expect![[r#"
            b0(v0:ref, v1:i32) 1:
              state s0 1 4 reexecute [v0, v1, 0, 0] [] []
              guard.ne.loop_predicate v0, null @s0
              v2:i32 = array_length v0
              guard.le.loop_predicate v1, v2 @s0
              state s1 1 4 reexecute [v0, v1, 0, 0] [] []
              guard.le.long_loop v1, 131072 @s1
              v3:i64 = convert v1
              v4:i64 = add v3, -3L
              v5:i64 = max v4, -2147483648L
              v6:i32 = convert v5
              jump 0, 0 -> b1
            b1(v7:i32, v8:i32) 25:
              branch.lt v7, v6 -> b2, b3
            b2() 25:
              v9:i32 = load.i32.16.2.element_i32.none v0, v7
              v10:i32 = add v8, v9
              v11:i32 = load.i32.20.2.element_i32.none v0, v7
              v12:i32 = add v10, v11
              v13:i32 = load.i32.24.2.element_i32.none v0, v7
              v14:i32 = add v12, v13
              v15:i32 = load.i32.28.2.element_i32.none v0, v7
              v16:i32 = add v14, v15
              v17:i32 = add v7, 4
              jump v17, v16 -> b1
            b3() 1:
              jump v7, v8 -> b4
            b4(v18:i32, v19:i32) 2:
              branch.lt v18, v1 -> b5, b6
            b5() 1.9799999:
              v20:i32 = load.i32.16.2.element_i32.none v0, v18
              v21:i32 = add v19, v20
              v22:i32 = add v18, 1
              jump v22, v21 -> b4
            b6() 1:
              return v19
        "#]],
    );
}

#[test]
fn a_load_stays_behind_the_test_that_gives_its_object_a_type() {
    let before = "
        b0(object:ref, flag:i32) 1:
          jump -> b1
        b1() 100:
          state s0 1 4 reexecute [object] [] []
          poll @s0
          class:i32 = class_of object
          branch.eq class, 200 -> b2, b3
        b2() 99:
          x:i32 = load.i32.8.0.field1.none object
          store.i32.0.0.native.none 64L, x @s0
          jump -> b1
        b3() 1:
          return";
    check(
        &[Hoist],
        before,
        expect![[r#"
        b0(v0:ref, v1:i32) 1:
          state s0 1 4 reexecute [v0] [] []
          guard.ne.loop_predicate v0, null @s0
          v2:i32 = class_of v0
          jump -> b1
        b1() 100:
          poll @s0
          branch.eq v2, 200 -> b2, b3
        b2() 99:
          v3:i32 = load.i32.8.0.field1.none v0
          store.i32.0.0.native.none 64L, v3 @s0
          jump -> b1
        b3() 1:
          return
    "#]],
    );
}

#[test]
fn a_field_that_a_loop_steps_is_read_once() {
    let before = "
        b0(reader:ref) 1:
          jump -> b1
        b1() 100:
          state s0 1 4 reexecute [reader] [] []
          poll @s0
          position:i32 = load.i32.8.0.field1.none reader
          branch.lt position, 50 -> b2, b3
        b2() 99:
          next:i32 = add position, 1
          store.i32.8.0.field1.none reader, next
          jump -> b1
        b3() 1:
          return position";
    check(
        &[Promote],
        before,
        expect![[r#"
            b0(v0:ref) 1:
              state s0 1 4 reexecute [v0] [] []
              guard.ne.loop_predicate v0, null @s0
              v1:i32 = load.i32.8.0.field1.none v0
              jump v1 -> b1
            b1(v2:i32) 100:
              poll @s0
              branch.lt v2, 50 -> b2, b3
            b2() 99:
              v3:i32 = add v2, 1
              store.i32.8.0.field1.none v0, v3
              jump v3 -> b1
            b3() 1:
              return v2
        "#]],
    );
}

#[test]
fn a_loop_that_only_counts_becomes_a_product() {
    let before = "
        b0(x:i32) 1:
          jump 3, x -> b1
        b1(i:i32, sum:i32) 8:
          branch.lt i, 10 -> b2, b3
        b2() 7:
          more:i32 = add sum, 5
          next:i32 = add i, 1
          jump next, more -> b1
        b3() 1:
          return sum";
    check(
        &[Collapse, Simplify(Late)],
        before,
        expect![[r#"
            b0(v0:i32) 1:
              v1:i32 = add v0, 35
              return v1
        "#]],
    );
}

#[test]
fn a_locked_object_that_changes_in_a_loop_becomes_a_parameter() {
    let before = "
        b0(n:i32) 1:
          state s0 1 0 reexecute [n] [] []
          cell:ref = new 200 @s0
          jump -> b1
        b1() 10:
          state s1 1 4 reexecute [n, cell] [] [cell]
          monitor_enter cell @s1
          old:i32 = load.i32.8.0.field1.none cell
          new:i32 = add old, 1
          store.i32.8.0.field1.none cell, new
          poll @s1
          monitor_exit cell
          branch.lt new, n -> b2, b3
        b2() 9:
          jump -> b1
        b3() 1:
          return new";
    check(
        &[Escape],
        before,
        expect![[r#"
        b0(v0:i32) 1:
          jump 0 -> b1
        b1(v1:i32) 10:
          v2:i32 = add v1, 1
          state s0 1 4 reexecute [v0, virtual3] [] [virtual3] virtual3 200 [8 i32 v2]
          poll @s0
          branch.lt v2, v0 -> b2, b3
        b2() 9:
          jump v2 -> b1
        b3() 1:
          return v2
    "#]],
    );
}

#[test]
fn an_object_is_allocated_only_on_the_cold_path_that_needs_it() {
    let before = "
        b0(n:i32) 1:
          state s0 1 0 reexecute [n] [] []
          key:ref = new 200 @s0
          store.i32.8.0.field1.none key, n
          branch.eq n, 0 -> b1, b2
        b1() 0.01:
          state s1 1 9 reexecute [] [key] []
          checkpoint @s1
          return key
        b2() 0.99:
          return null";
    check(
        &[Escape, Lower],
        before,
        expect![[r#"
        b0(v0:i32) 1:
          branch.eq v0, 0 -> b1, b2
        b1() 0.01:
          state s0 1 9 reexecute [] [virtual1] [] virtual1 200 [8 i32 v0]
          v2:ref = new 200 @s0
          store.i32.8.0.field1.none v2, v0
          return v2
        b2() 0.99:
          return null
    "#]],
    );
}

#[test]
fn an_overwritten_store_stays_if_an_object_is_published_in_between() {
    let before = "
        b0(inner:ref, outer:ref, shared:ref) 1:
          store.i32.8.0.field1.none inner, 0
          store.i32.8.0.field1.none inner, 1
          store.ref.8.0.field2.none shared, outer
          store.i32.8.0.field1.none inner, 2
          return";
    check(
        &[Lower],
        before,
        expect![[r#"
        b0(v0:ref, v1:ref, v2:ref) 1:
          store.i32.8.0.field1.none v0, 1
          store.ref.8.0.field2.none v2, v1
          store.i32.8.0.field1.none v0, 2
          return
    "#]],
    );
}

#[test]
fn boxes_that_meet_stay_virtual_and_others_use_the_cache() {
    let before = "
        b0(n:i32) 1:
          state s0 1 0 reexecute [n] [] []
          branch.eq n, 0 -> b1, b2
        b1() 0.5:
          x:ref = box.400 1 @s0
          jump x -> b3
        b2() 0.5:
          y:ref = box.400 n @s0
          jump y -> b3
        b3(either:ref) 1:
          value:i32 = load.i32.8.0.field9.none either
          result:ref = box.400 value @s0
          return result";
    check(
        &[Escape, Lower],
        before,
        expect![[r#"
        b0(v0:i32) 1:
          branch.eq v0, 0 -> b1, b2
        b1() 0.5:
          jump 1 -> b3
        b2() 0.5:
          jump v0 -> b3
        b3(v1:i32) 1:
          v2:i32 = add v1, 128
          branch.ult v2, 256 -> b4, b5
        b4() 0.5:
          v3:ref = load.ref.16.2.immutable.none object64, v2
          jump v3 -> b6
        b5() 0.5:
          state s0 1 0 reexecute [v0] [] []
          v4:ref = new 400 @s0
          store.i32.8.0.field9.none v4, v1
          jump v4 -> b6
        b6(v5:ref) 1:
          return v5
    "#]],
    );
}

#[test]
fn an_unpredictable_diamond_becomes_a_minimum() {
    let before = "
        b0(a:i32, b:i32) 1:
          branch.lt a, b -> b1, b2
        b1() 0.5:
          jump a -> b3
        b2() 0.5:
          jump b -> b3
        b3(least:i32) 1:
          return least";
    check(
        &[Select, Simplify(Late)],
        before,
        expect![[r#"
        b0(v0:i32, v1:i32) 1:
          v2:i32 = min v0, v1
          return v2
    "#]],
    );
}

/// How many vector stores a loop gets that stores the element `from` bytes into an array at 20 bytes into `target`.
fn vector_stores(from: i32, target: &str) -> usize {
    let text = format!(
        "b0(a:ref, b:ref, n:i32) 1:
           jump 0 -> b1
         b1(i:i32) 20:
           branch.lt i, n -> b2, b3
         b2() 19:
           x:i32 = load.i32.{from}.2.element_i32.none a, i
           store.i32.20.2.element_i32.none {target}, i, x
           next:i32 = add i, 1
           jump next -> b1
         b3() 1:
           return"
    );
    let mut graph = parse(&text).unwrap();
    Vectorize.run(&mut graph, &SmallWorld);
    prune::run(&mut graph);
    verify(&graph).unwrap();
    let printed = graph.to_string();
    assert_eq!(parse(&printed).unwrap().to_string(), printed);
    printed.matches("vector.store").count()
}

#[test]
fn a_loop_gets_vectors_unless_it_reads_what_it_has_just_stored() {
    assert_eq!([vector_stores(24, "a"), vector_stores(16, "b"), vector_stores(16, "a")], [1, 1, 0]);
}
