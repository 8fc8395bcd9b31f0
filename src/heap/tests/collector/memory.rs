//! Running out of memory, and giving it back.

use std::time::Duration;

use cortado_heap::{Budget, Cause, Collection, Config, Exhausted, Mode};
use cortado_platform::Bytes;

use crate::machine::{Class, Machine, id, slot};
use crate::verified;

const NODES_PER_MIB: u32 = (1 << 20) / 32;

#[test]
fn a_full_heap_fails_with_its_objects_intact_and_recovers() {
    for mode in [Mode::Concurrent, Mode::StopTheWorld] {
        let running = Machine::start(Config { mode, workers: 2, ..verified(8) });
        let mut thread = running.machine.attach();
        for _ in 0..2 {
            assert_eq!(thread.grow_list(0, u32::MAX), Err(Exhausted::Heap));
            let newest = id(thread.get(0));
            assert!(newest > 7 * NODES_PER_MIB, "only {newest} nodes fitted");
            assert!(thread.list(0).map(id).eq((0..=newest).rev()));
            thread.root(0).set(None);
        }
    }
}

#[test]
fn a_heap_that_never_collects_fails_when_it_is_full_of_garbage() {
    let running = Machine::start(Config { mode: Mode::Never, ..verified(8) });
    let mut thread = running.machine.attach();
    let fitted = std::iter::from_fn(|| thread.allocate(Class::Longs, 126, 0).ok()).count();
    assert!((8000..=8192).contains(&fitted), "{fitted} arrays of 1 KiB fitted");
    assert!(running.machine.collections.lock().is_empty());
}

#[test]
fn a_refused_commit_is_named_wherever_it_comes() {
    for point in 0..100 {
        let running = Machine::start(Config::new(Bytes::mib(256)));
        running.heap.limit_commit(Some(Bytes::kib(2100 + 130 * point)));
        let mut thread = running.machine.attach();
        let failure = std::iter::repeat_with(|| {
            thread.grow_list(0, 100)?;
            let array = thread.allocate(Class::Longs, 1000 * point as u32 + 5000, 0)?;
            thread.mutator().store(slot(thread.get(0), 1), Some(array));
            Ok(())
        })
        .find_map(Result::err);
        assert_eq!(failure, Some(Exhausted::Commit));
        thread.root(0).set(None);
        thread.collect(Cause::Explicit).unwrap();
        assert_eq!(thread.grow_list(0, 100), Ok(()));
    }
}

#[test]
fn the_rest_of_the_process_counts_against_a_container() {
    let running = Machine::start(Config::new(Bytes::mib(256)));
    *running.machine.budget.lock() = Some(Budget { limit: Bytes::mib(64), resident: Bytes::mib(64) });
    assert_eq!(running.machine.attach().grow_list(0, 32 * NODES_PER_MIB), Err(Exhausted::Container));
}

#[test]
fn young_collections_free_large_arrays_that_old_objects_held() {
    let running = Machine::start(verified(64));
    let mut thread = running.machine.attach();
    thread.allocate_in(0, Class::Node, 0, 0);
    thread.collect(Cause::Explicit).unwrap();
    for number in 0..100 {
        let array = thread.allocate(Class::Longs, 200_000, number).unwrap();
        let replaced = thread.mutator().swap(slot(thread.get(0), number as usize % 4), Some(array));
        assert_eq!(replaced.map(id), number.checked_sub(4));
    }
    assert_eq!((running.machine.count(Collection::Full), running.machine.count(Collection::Remark)), (1, 0));
}

#[test]
fn what_all_survives_is_promoted_in_place_and_given_back_when_it_dies() {
    let running = Machine::start(Config::new(Bytes::mib(256)));
    let mut thread = running.machine.attach();
    thread.grow_list(0, 48 * NODES_PER_MIB).unwrap();
    assert!(running.machine.count(Collection::InPlace) > running.machine.count(Collection::Young));
    assert!(running.heap.usage().committed >= Bytes::mib(48));

    thread.root(0).set(None);
    thread.collect(Cause::Explicit).unwrap();
    assert!(running.heap.usage().committed <= Bytes::mib(8));
}

#[test]
fn objects_are_promoted_at_the_tenuring_threshold() {
    let running = Machine::start(Config { tenuring_threshold: Some(3), ..verified(16) });
    let mut thread = running.machine.attach();
    thread.allocate_in(0, Class::Node, 0, 1);
    let young_after_each = [(); 4].map(|()| {
        thread.collect_young();
        running.heap.is_young(thread.get(0))
    });
    assert_eq!(young_after_each, [true, true, true, false]);
}

#[test]
fn a_copy_that_takes_too_long_is_taken_back() {
    let running = Machine::start(Config { workers: 2, pause_goal: Duration::from_nanos(100), ..verified(64) });
    let mut thread = running.machine.attach();
    thread.grow_list(0, NODES_PER_MIB).unwrap();
    let before: Vec<_> = thread.list(0).collect();
    thread.collect_young();
    assert_eq!(*running.machine.collections.lock(), [Collection::InPlace]);
    assert!(thread.list(0).eq(before) && thread.list(0).map(id).eq((0..NODES_PER_MIB).rev()));
    assert_eq!(running.heap.usage().survivors, Bytes::ZERO);
}

#[test]
fn an_idle_heap_is_compacted_and_given_back_unless_that_is_turned_off() {
    for uncommit in [true, false] {
        let running = Machine::start(Config { uncommit, ..verified(128) });
        let mut thread = running.machine.attach();
        thread.grow_list(0, 24 * NODES_PER_MIB).unwrap();
        thread.collect(Cause::Explicit).unwrap();
        // Every region keeps a few nodes.
        let kept: Vec<_> = thread.list(0).step_by(100).collect();
        kept.windows(2).for_each(|pair| thread.mutator().store(slot(pair[0], 0), Some(pair[1])));

        thread.mark_because_of(Cause::Idle);
        while running.heap.usage().used() > Bytes::mib(2) {
            thread.collect(Cause::Idle).unwrap();
        }
        running.heap.give_back_all();
        assert_eq!(running.machine.count(Collection::Full), 1);
        assert_eq!(running.heap.usage().committed <= Bytes::mib(10), uncommit);
    }
}
