//! The least virtual machine that a heap can run in: a few classes, threads with roots, and safepoints.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, LazyLock, OnceLock};

use cortado_heap::layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET};
use cortado_heap::*;
use cortado_platform::{Bytes, Owner, Reservation};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard};

pub const ROOTS: usize = 64;
/// Every instance starts with a number, then has four references.
const ID: usize = 8;
pub const FIELDS: usize = 4;
const FIRST_FIELD: usize = 16;
const INSTANCE_SIZE: u32 = 32;
/// A mirror has this many more after those.
const STATICS: usize = 200;
const FIELDS_OF_REFERENCE: ReferenceFields = ReferenceFields { referent: 16, next: 20, discovered: 24, timestamp: ID };

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Node,
    Mirror,
    Longs,
    Array,
    Reference(Strength),
}

impl Class {
    fn word(self) -> u32 {
        static SHAPES: LazyLock<Reservation> = LazyLock::new(|| {
            const RUNS: &[Run] = &[Run { offset: FIRST_FIELD as u32, count: FIELDS as u32 }];
            let reference = |strength| Shape::reference(strength, INSTANCE_SIZE, RUNS);
            let shapes = [
                Shape::instance(INSTANCE_SIZE, RUNS),
                Shape::special(Special::Mirror, INSTANCE_SIZE, RUNS),
                Shape::primitive_array(3),
                Shape::reference_array(),
                reference(Strength::Soft),
                reference(Strength::Weak),
                reference(Strength::Final),
                reference(Strength::Phantom),
            ];
            let memory = Reservation::low(Owner("test classes"), Bytes::PAGE).unwrap();
            memory.commit(memory.base(), Bytes::PAGE).unwrap();
            // SAFETY: the page is ours.
            unsafe { memory.base().write(shapes) };
            memory
        });
        let index = match self {
            Class::Node => 0,
            Class::Mirror => 1,
            Class::Longs => 2,
            Class::Array => 3,
            Class::Reference(strength) => 4 + strength as usize,
        };
        (SHAPES.base() + Bytes::of::<Shape>() * index).get() as u32
    }
}

/// The number that an object was made with. An array keeps it beside its length.
pub fn id(object: ObjRef) -> u32 {
    // SAFETY: every test object has these bytes.
    unsafe { object.field::<u32>(id_offset(object)).read() }
}

fn id_offset(object: ObjRef) -> usize {
    if object.shape().is_array() { ARRAY_LENGTH_OFFSET + 4 } else { ID }
}

pub fn slot_count(object: ObjRef) -> usize {
    match object.shape().kind() {
        Kind::Instance | Kind::Reference(_) => FIELDS,
        Kind::Special(_) => FIELDS + STATICS,
        Kind::PrimitiveArray => 0,
        Kind::ReferenceArray => object.array_length() as usize,
    }
}

pub fn slot(object: ObjRef, index: usize) -> Slot {
    const { assert!(FIRST_FIELD == ARRAY_ELEMENTS_OFFSET) };
    assert!(index < slot_count(object));
    // SAFETY: just checked.
    unsafe { object.element(index) }
}

fn slot_of(cell: &AtomicU32) -> Slot {
    // SAFETY: every collection visits the cells of the machine.
    unsafe { Slot::at(cell.as_ptr() as usize) }
}

struct Registers {
    mutator: Mutator,
    roots: [AtomicU32; ROOTS],
}

// SAFETY: the collector uses a mutator only while its thread is stopped.
unsafe impl Sync for Registers {}

#[derive(Default)]
pub struct Machine {
    heap: OnceLock<&'static Heap>,
    /// Running threads hold this for reading.
    world: RwLock<()>,
    threads: Mutex<HashMap<usize, Arc<Registers>>>,
    next_thread: AtomicUsize,
    weak: AtomicU32,
    pub budget: Mutex<Option<Budget>>,
    pub collections: Mutex<Vec<Collection>>,
}

/// A machine with the process's one heap base to itself.
pub struct Running {
    pub machine: &'static Machine,
    pub heap: &'static Heap,
    _alone: MutexGuard<'static, ()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.heap.stop_background();
    }
}

impl Machine {
    pub fn start(config: Config) -> Running {
        static ALONE: Mutex<()> = Mutex::new(());
        let alone = ALONE.lock();
        let machine: &Machine = Box::leak(Box::default());
        let heap = *machine.heap.get_or_init(|| Heap::create(config, machine).unwrap());
        Running { machine, heap, _alone: alone }
    }

    pub fn attach(&'static self) -> Thread {
        let running = self.world.read();
        let registers = Arc::new(Registers { mutator: Mutator::new(), roots: [const { AtomicU32::new(0) }; ROOTS] });
        let (heap, number) = (self.heap.get().unwrap(), self.next_thread.fetch_add(1, SeqCst));
        heap.attach(&registers.mutator);
        self.threads.lock().insert(number, registers.clone());
        Thread { machine: self, heap, number, registers, running }
    }

    /// The one weak root.
    pub fn weak(&self) -> Slot {
        slot_of(&self.weak)
    }

    pub fn count(&self, kind: Collection) -> usize {
        self.collections.lock().iter().filter(|&&done| done == kind).count()
    }
}

impl Host for Machine {
    fn special_size(&self, _: Special, _: ObjRef) -> Option<usize> {
        Some(INSTANCE_SIZE as usize + 4 * STATICS)
    }

    fn special_slots(&self, _: Special, object: ObjRef, visit: &mut dyn FnMut(Slot)) {
        // SAFETY: the statics follow the fields.
        (FIELDS..FIELDS + STATICS).for_each(|index| visit(unsafe { object.element(index) }));
    }

    fn owned_roots(&self, _: Special, _: ObjRef, _: &mut dyn FnMut(Slot)) {}

    fn reference_fields(&self) -> ReferenceFields {
        FIELDS_OF_REFERENCE
    }

    fn soft_clock(&self) -> i64 {
        0
    }

    fn budget(&self) -> Option<Budget> {
        *self.budget.lock()
    }

    fn trim(&self) {}

    fn stop_the_world(&self, pause: &mut dyn FnMut()) {
        let _stopped = self.world.write();
        pause();
    }

    fn mutators(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.threads.lock().values().for_each(|thread| visit(&thread.mutator));
    }

    fn roots(&self, _: Scope, _: &mut dyn FnMut(Slot)) {}

    fn stack_count(&self) -> usize {
        self.threads.lock().len()
    }

    fn stack_roots(&self, stack: usize, visit: &mut dyn FnMut(Slot)) {
        let thread = self.threads.lock().values().nth(stack).unwrap().clone();
        thread.roots.iter().for_each(|cell| visit(slot_of(cell)));
    }

    fn stack_classes(&self, _: usize, _: &mut dyn FnMut(Slot)) {}

    fn weak_roots(&self, _: Scope, visit: &mut dyn FnMut(Slot)) {
        visit(self.weak());
    }

    fn unload_classes(&self, _: &dyn Fn(ObjRef) -> bool) {}

    fn collected(&self, report: &Report) {
        self.collections.lock().push(report.collection);
    }
}

pub struct Thread {
    machine: &'static Machine,
    heap: &'static Heap,
    number: usize,
    registers: Arc<Registers>,
    running: RwLockReadGuard<'static, ()>,
}

impl Thread {
    pub fn heap(&self) -> &Heap {
        self.heap
    }

    pub fn mutator(&self) -> &Mutator {
        &self.registers.mutator
    }

    pub fn root(&self, index: usize) -> Slot {
        slot_of(&self.registers.roots[index])
    }

    pub fn get(&self, root: usize) -> ObjRef {
        self.root(root).load().unwrap()
    }

    pub fn safepoint(&mut self) {
        RwLockReadGuard::bump(&mut self.running);
    }

    pub fn collect(&mut self, cause: Cause) -> Result<(), Exhausted> {
        RwLockReadGuard::unlocked(&mut self.running, || {
            let _stopped = self.machine.world.write();
            self.heap.collect(cause)
        })
    }

    pub fn collect_young(&mut self) {
        self.collect(Cause::Allocation(Bytes::WORD)).unwrap();
    }

    /// Runs a whole concurrent marking.
    pub fn mark_concurrently(&mut self) {
        self.mark_because_of(Cause::MetadataGrowth);
    }

    pub fn mark_because_of(&mut self, cause: Cause) {
        let remarks = self.machine.count(Collection::Remark);
        while self.machine.count(Collection::Remark) == remarks {
            if !self.mutator().is_marking() {
                self.collect(cause).unwrap();
            }
            RwLockReadGuard::unlocked(&mut self.running, std::thread::yield_now);
        }
    }

    /// Allocates an object. It is valid until the next safepoint.
    pub fn allocate(&mut self, class: Class, length: u32, id: u32) -> Result<ObjRef, Exhausted> {
        let size = Bytes::new(match class {
            Class::Node | Class::Reference(_) => INSTANCE_SIZE as usize,
            Class::Mirror => INSTANCE_SIZE as usize + 4 * STATICS,
            Class::Longs => layout::array_size(3, length),
            Class::Array => layout::array_size(2, length),
        });
        loop {
            // SAFETY: the size is the class's, and the length is written at once.
            unsafe {
                let inline = self.mutator().allocate(class.word(), size.get());
                if let Some(object) = inline.or_else(|| self.heap.allocate(self.mutator(), class.word(), size)) {
                    assert_eq!(object.field::<u32>(size.get() - 4).read(), 0, "new memory is zeroed");
                    if object.shape().is_array() {
                        object.field::<u32>(ARRAY_LENGTH_OFFSET).write(length);
                    }
                    object.field::<u32>(id_offset(object)).write(id);
                    return Ok(object);
                }
            }
            self.collect(Cause::Allocation(size))?;
        }
    }

    pub fn allocate_in(&mut self, root: usize, class: Class, length: u32, id: u32) {
        let object = self.allocate(class, length, id).unwrap();
        self.root(root).set(Some(object));
    }

    /// Allocates nodes onto the list in a root, until there is no memory or there are `count` more.
    pub fn grow_list(&mut self, root: usize, count: u32) -> Result<(), Exhausted> {
        (0..count).try_for_each(|id| {
            let node = self.allocate(Class::Node, 0, id)?;
            self.mutator().store(slot(node, 0), self.root(root).load());
            self.root(root).set(Some(node));
            Ok(())
        })
    }

    pub fn list(&self, root: usize) -> impl Iterator<Item = ObjRef> {
        std::iter::successors(self.root(root).load(), |&node| slot(node, 0).load())
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.heap.detach(self.mutator());
        self.machine.threads.lock().remove(&self.number);
    }
}
