//! Threads rewire random graphs, and compare them with models that the collector never touches.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;

use cortado_heap::{Cause, Collection, Config, Mode, ObjRef};
use cortado_platform::Bytes;
use fastrand::Rng;

use crate::machine::{Class, Machine, ROOTS, Thread, id, slot, slot_count};
use crate::verified;

/// The first root holds a wide array, so that much stays alive for long.
const TABLE: u32 = 3000;

struct Graph {
    thread: Thread,
    random: Rng,
    /// For the number of each object, the numbers in those of its slots that are not null.
    edges: HashMap<u32, HashMap<usize, u32>>,
    roots: [u32; ROOTS],
    next_id: u32,
}

impl Graph {
    fn new(thread: Thread, seed: u64) -> Graph {
        let mut graph =
            Graph { thread, random: Rng::with_seed(seed), edges: HashMap::new(), roots: [0; ROOTS], next_id: 0 };
        graph.create(0, Class::Array, TABLE);
        (1..ROOTS).for_each(|root| graph.create(root, Class::Node, 0));
        graph
    }

    fn create(&mut self, root: usize, class: Class, length: u32) {
        self.next_id += 1;
        self.thread.allocate_in(root, class, length, self.next_id);
        self.roots[root] = self.next_id;
        // The hash shares the header with the age and the forwarding bits.
        self.thread.get(root).identity_hash(|| self.next_id);
    }

    fn random_slot(&mut self) -> Option<(ObjRef, usize)> {
        let root = if self.random.u8(..3) == 0 { 0 } else { self.random.usize(..ROOTS) };
        let object = self.thread.get(root);
        (slot_count(object) > 0).then(|| (object, self.random.usize(..slot_count(object))))
    }

    fn link(&mut self, object: ObjRef, index: usize, value: Option<ObjRef>) {
        self.thread.mutator().store(slot(object, index), value);
        let edges = self.edges.entry(id(object)).or_default();
        match value {
            Some(value) => edges.insert(index, id(value)),
            None => edges.remove(&index),
        };
    }

    fn step(&mut self) {
        let root = self.random.usize(1..ROOTS);
        match self.random.u32(..10_000) {
            0 => self.create(root, Class::Longs, 40_000),
            1 => self.create(root, Class::Array, 150_000),
            2..40 => self.create(root, Class::Mirror, 0),
            40..1000 => {
                let (class, length) =
                    (self.random.choice([Class::Longs, Class::Array]).unwrap(), self.random.u32(..400));
                self.create(root, class, length);
            }
            1000..4000 => self.create(root, Class::Node, 0),
            4000..7000 => {
                let value = Some(self.thread.get(root));
                if let Some((object, index)) = self.random_slot() {
                    self.link(object, index, value);
                }
            }
            // Moving the only reference from the heap into a root is what the marker must not miss.
            _ => {
                let Some((object, index)) = self.random_slot() else { return };
                let Some(value) = slot(object, index).load() else { return };
                assert_eq!(id(value), self.edges[&id(object)][&index]);
                self.link(object, index, None);
                self.thread.root(root).set(Some(value));
                self.roots[root] = id(value);
            }
        }
    }

    fn compare(&mut self) {
        let mut unscanned: Vec<ObjRef> = (0..ROOTS).map(|root| self.thread.get(root)).collect();
        assert!(unscanned.iter().map(|&object| id(object)).eq(self.roots));
        let mut seen = HashMap::new();
        while let Some(object) = unscanned.pop() {
            if let Some(earlier) = seen.insert(id(object), object) {
                assert_eq!(earlier, object, "an object was copied twice");
                continue;
            }
            assert_eq!(object.existing_hash().map(NonZeroU32::get), Some(id(object)));
            let targets = (0..slot_count(object)).filter_map(|index| Some((index, slot(object, index).load()?)));
            let found = targets.inspect(|&(_, target)| unscanned.push(target)).map(|(index, it)| (index, id(it)));
            assert_eq!(found.collect::<HashMap<_, _>>(), *self.edges.entry(id(object)).or_default());
        }
        self.edges.retain(|id, _| seen.contains_key(id));
    }

    fn run(&mut self, rounds: usize) {
        for round in 0..rounds {
            let pinned = self.thread.get(1 + round % (ROOTS - 1));
            let pinned_id = id(pinned);
            self.link(self.thread.get(0), 0, Some(pinned));
            self.thread.heap().pin(pinned);
            for step in 0..4000 {
                self.step();
                if step % 64 == 0 {
                    self.thread.safepoint();
                }
            }
            let still_there = slot(self.thread.get(0), 0).load().filter(|&object| id(object) == pinned_id);
            assert!(still_there.is_none_or(|object| object == pinned), "a pinned object moved");
            self.thread.heap().unpin(pinned);
            if round % 4 == 0 {
                self.compare();
            }
            if round % 16 == 5 {
                self.thread.collect(Cause::MetadataGrowth).unwrap();
            }
        }
        self.compare();
    }
}

/// Returns the kinds of collection that took place.
fn mutate(config: Config, threads: u64, rounds: usize) -> HashSet<Collection> {
    let running = Machine::start(config);
    let machine = running.machine;
    std::thread::scope(|scope| {
        for seed in 0..threads {
            scope.spawn(move || Graph::new(machine.attach(), seed).run(rounds));
        }
    });
    machine.collections.lock().iter().copied().collect()
}

#[test]
fn graphs_survive_every_kind_of_collection() {
    let config = Config { workers: 3, stress: NonZeroU32::new(1500), ..verified(128) };
    let done = mutate(config, 3, 40);
    use Collection::*;
    for kind in [Young, InPlace, ConcurrentStart, Remark, Mixed, Full] {
        assert!(done.contains(&kind), "no {kind:?} among {done:?}");
    }
}

#[test]
fn graphs_survive_concurrent_marking() {
    let config = Config { workers: 2, max_young: Some(Bytes::mib(1)), ..verified(96) };
    assert!(mutate(config, 4, 48).contains(&Collection::Remark));
}

#[test]
fn graphs_survive_with_one_worker_and_no_concurrency() {
    let config = Config { mode: Mode::StopTheWorld, pretenure_size: Some(Bytes::kib(1)), ..verified(48) };
    assert_eq!(mutate(config, 2, 32), HashSet::from([Collection::Young, Collection::Full]));
}
