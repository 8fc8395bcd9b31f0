//! What is cleared and enqueued, by each kind of collection.

use cortado_heap::{Cause, Strength};

use crate::machine::{Class, Machine, Running, Thread, id, slot};
use crate::verified;

const OBJECT: usize = 0;
const REFERENT: usize = 0;
const DISCOVERED: usize = 2;

const COLLECTIONS: [fn(&mut Thread); 3] =
    [Thread::collect_young, Thread::mark_concurrently, |thread| thread.collect(Cause::Explicit).unwrap()];

/// Makes an object, and a reference to it of each strength, numbered as the root that holds it.
fn refer(thread: &mut Thread, strengths: &[Strength]) {
    thread.allocate_in(OBJECT, Class::Node, 0, 42);
    for (root, &strength) in (1..).zip(strengths) {
        thread.allocate_in(root, Class::Reference(strength), 0, root as u32);
        thread.mutator().store(slot(thread.get(root), REFERENT), Some(thread.get(OBJECT)));
    }
}

fn referent(thread: &Thread, root: usize) -> Option<u32> {
    slot(thread.get(root), REFERENT).load().map(id)
}

fn take_pending(running: &Running, thread: &Thread) -> Vec<u32> {
    let head = running.heap.take_pending_references(thread.mutator());
    let list = std::iter::successors(head, |&reference| thread.mutator().swap(slot(reference, DISCOVERED), None));
    let mut ids: Vec<u32> = list.map(id).collect();
    ids.sort();
    ids
}

#[test]
fn a_reachable_referent_is_kept_and_followed() {
    let running = Machine::start(verified(16));
    let mut thread = running.machine.attach();
    for collect in COLLECTIONS {
        refer(&mut thread, &[Strength::Weak, Strength::Final, Strength::Phantom]);
        running.machine.weak().set(Some(thread.get(OBJECT)));
        collect(&mut thread);
        assert!((1..=3).all(|root| slot(thread.get(root), REFERENT).load() == Some(thread.get(OBJECT))));
        assert_eq!(running.machine.weak().load(), Some(thread.get(OBJECT)));
        assert!(!running.heap.has_pending_references());
    }
}

#[test]
fn weak_goes_before_the_finalizer_and_phantom_after() {
    let running = Machine::start(verified(16));
    let mut thread = running.machine.attach();
    for collect in COLLECTIONS {
        refer(&mut thread, &[Strength::Weak, Strength::Final, Strength::Phantom]);
        running.machine.weak().set(Some(thread.get(OBJECT)));
        thread.root(OBJECT).set(None);
        collect(&mut thread);
        assert_eq!([1, 2, 3].map(|root| referent(&thread, root)), [None, Some(42), Some(42)]);
        assert_eq!(take_pending(&running, &thread), [1, 2]);
        assert_eq!(running.machine.weak().load().map(id), Some(42));

        thread.mutator().store(slot(thread.get(2), REFERENT), None);
        thread.collect(Cause::Explicit).unwrap();
        assert_eq!((referent(&thread, 3), running.machine.weak().load()), (None, None));
        assert_eq!(take_pending(&running, &thread), [3]);
    }
}

#[test]
fn a_soft_reference_lasts_until_memory_runs_out() {
    let running = Machine::start(verified(4));
    let mut thread = running.machine.attach();
    refer(&mut thread, &[Strength::Soft, Strength::Weak]);
    thread.root(OBJECT).set(None);
    COLLECTIONS.into_iter().for_each(|collect| collect(&mut thread));
    assert_eq!([1, 2].map(|root| referent(&thread, root)), [Some(42); 2]);

    assert!(thread.grow_list(9, u32::MAX).is_err());
    assert_eq!(take_pending(&running, &thread), [1, 2]);
}
