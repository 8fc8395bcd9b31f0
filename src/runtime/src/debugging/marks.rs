//! Breakpoints and watched fields. Both become *marks* on instructions, and a method with a mark is interpreted.

use std::alloc::Layout;
use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use cortado_classfile::{Bci, Instruction, Opcode};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{AgentId, Denial, Kept, is_debuggable};
use crate::class::State;
use crate::code::{MethodData, generator, stubs, tiering};
use crate::metadata::for_each_domain;
use crate::threads::{World, stop_the_world};
use crate::{ClassRef, FieldRef, MethodRef, Thread, speculation};

/// What an agent has asked to hear of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    /// The method is an [id](crate::Method::id).
    Break(MethodRef, Bci),
    Read(FieldRef),
    Write(FieldRef),
}

struct Request {
    agent: AgentId,
    point: Point,
    /// Keeps the point's class loaded.
    _mirror: Kept,
}

struct Requests {
    /// By class, since a tool that measures coverage sets one on every line.
    breakpoints: FxHashMap<ClassRef, Vec<Request>>,
    watches: Vec<Request>,
}

static REQUESTS: Mutex<Requests> =
    Mutex::new(Requests { breakpoints: FxHashMap::with_hasher(FxBuildHasher), watches: Vec::new() });

impl Requests {
    /// Those that may mark a method of the class.
    fn affecting(&self, class: ClassRef) -> impl Iterator<Item = &Request> {
        self.breakpoints.get(class).into_iter().flatten().chain(&self.watches)
    }

    /// Changes the list that has the requests for this point.
    fn edit<R>(&mut self, point: Point, edit: impl FnOnce(&mut Vec<Request>) -> R) -> R {
        let Point::Break(..) = point else { return edit(&mut self.watches) };
        let mut list = self.breakpoints.remove(point.class()).unwrap_or_default();
        let outcome = edit(&mut list);
        // Only a request keeps the class loaded.
        self.breakpoints.extend((!list.is_empty()).then(|| (point.class(), list)));
        outcome
    }
}

/// The marks of one body of a method.
#[derive(Default)]
#[repr(C)]
pub struct Marks {
    /// From an instruction in the stream to its byte in a table, or 0 until there is one.
    distance: AtomicU32,
    any: AtomicBool,
}

impl Marks {
    /// From the `MethodData`.
    pub const DISTANCE_OFFSET: i32 = offset_of!(MethodData, optimization.marks.distance) as i32;
    pub const ANY_OFFSET: i32 = offset_of!(MethodData, optimization.marks.any) as i32;

    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Acquire)
    }
}

impl Point {
    fn class(self) -> ClassRef {
        match self {
            Point::Break(method, _) => method.holder(),
            Point::Read(field) | Point::Write(field) => field.holder(),
        }
    }

    /// Whether a field instruction of `method` may turn out to hit this point.
    fn may_be_hit_by(self, method: MethodRef, instruction: &Instruction<'_>) -> bool {
        let ((Point::Read(field), Opcode::Getfield | Opcode::Getstatic)
        | (Point::Write(field), Opcode::Putfield | Opcode::Putstatic)) = (self, instruction.opcode)
        else {
            return false;
        };
        let named = method.pool().file.pool().member_ref(instruction.cp_index());
        (named.name, named.descriptor) == (field.name(), field.descriptor())
            && method.pool().resolved_field(instruction.cp_index()).is_none_or(|resolved| resolved == field)
    }
}

pub fn add_point(t: &mut Thread, agent: AgentId, point: Point) -> Result<(), Denial> {
    if let Point::Break(method, bci) = point {
        let code = method
            .body()
            .bytecode()
            .filter(|_| method.holder().state() >= State::Linked)
            .ok_or(Denial::NoSuchInstruction)?;
        code.instructions().find(|it| it.bci == bci).ok_or(Denial::NoSuchInstruction)?;
    }
    change(t, point, |t, requests| {
        if requests.iter().any(|it| it.agent == agent && it.point == point) {
            return Err(Denial::Duplicate);
        }
        requests.push(Request { agent, point, _mirror: Kept::object(t, Some(point.class().mirror(t))) });
        Ok(())
    })
}

pub fn remove_point(t: &mut Thread, agent: AgentId, point: Point) -> Result<(), Denial> {
    change(t, point, |_, requests| {
        let position = requests.iter().position(|it| it.agent == agent && it.point == point);
        position.map(|position| _ = requests.remove(position)).ok_or(Denial::NotFound)
    })
}

pub(super) fn remove_all(t: &mut Thread, agent: AgentId) {
    if !is_debuggable() {
        return;
    }
    stop_the_world(Some(t), |world| {
        let mut requests = REQUESTS.lock();
        let Requests { breakpoints, watches } = &mut *requests;
        breakpoints.values_mut().chain([watches]).for_each(|list| list.retain(|it| it.agent != agent));
        breakpoints.retain(|_, list| !list.is_empty());
        drop(requests);
        mark_again(world, linked_methods().into_iter().filter(|it| has_marks(it)).collect());
    });
}

type Outcome = Result<(), Denial>;

fn change(t: &mut Thread, point: Point, edit: impl FnOnce(&Thread, &mut Vec<Request>) -> Outcome) -> Outcome {
    stop_the_world(Some(t), |world| {
        let t = world.caller();
        REQUESTS.lock().edit(point, |list| edit(t, list))?;
        let methods = match point {
            Point::Break(id, _) => id.holder().bodies().filter(|body| body.id() == id).collect(),
            _ => linked_methods(),
        };
        mark_again(world, methods);
        Ok(())
    })
}

fn linked_methods() -> Vec<MethodRef> {
    let mut methods = Vec::new();
    for_each_domain(|domain| methods.extend(domain.methods().filter(|it| it.holder().state() >= State::Linked)));
    methods
}

/// A class that is redefined loses its breakpoints.
pub(super) fn clear_breakpoints(world: &World<'_>, class: ClassRef) {
    if is_debuggable() {
        REQUESTS.lock().breakpoints.remove(class);
        mark_again(world, class.bodies().collect());
    }
}

fn mark_again(world: &World<'_>, mut methods: Vec<MethodRef>) {
    let requests = REQUESTS.lock();
    methods.retain(|method| mark(method, &requests));
    drop(requests);
    speculation::bodies_changed(world, &methods, "a debugger watches an instruction");
}

/// None of the class's code has run.
pub(super) fn class_linked(class: ClassRef) {
    let requests = REQUESTS.lock();
    class.methods().iter().for_each(|method| _ = mark(method, &requests));
}

fn has_marks(method: MethodRef) -> bool {
    method.code.data().is_some_and(|data| data.optimization.marks.any())
}

/// Returns whether the method has any marks.
fn mark(method: MethodRef, requests: &Requests) -> bool {
    let Some(code) = method.bytecode() else { return false };
    let mut wanted = Vec::new();
    for &Request { point, .. } in requests.affecting(method.holder()) {
        match point {
            Point::Break(id, bci) => wanted.extend((id == method.id()).then_some(bci)),
            _ => wanted.extend(code.instructions().filter(|it| point.may_be_hit_by(method, it)).map(|it| it.bci)),
        }
    }
    if wanted.is_empty() && !has_marks(method) {
        return false;
    }
    let data = MethodData::of(method);
    let marks = &data.optimization.marks;
    table(data).iter().for_each(|mark| mark.store(0, Relaxed));
    wanted.iter().for_each(|bci| table(data)[bci.index()].store(1, Relaxed));
    marks.any.store(!wanted.is_empty(), Release);

    // A method whose work a kernel does must run its bytecode for now.
    let (usual, interpreted) = (tiering::lasting_entry(method), generator().traced_entry(method));
    if marks.any() {
        [usual, stubs().first_call].into_iter().for_each(|it| _ = method.code.replace_entry(it, interpreted));
    } else {
        method.code.replace_entry(interpreted, usual);
    }
    marks.any()
}

/// A byte for each of the bytecode.
fn table(data: &MethodData) -> &[AtomicU8] {
    let (distance, stream, length) =
        (&data.optimization.marks.distance, data.stream_at(Bci(0)), data.code().bytes().len());
    if distance.load(Relaxed) == 0 {
        let block = Layout::array::<u8>(length).expect("a method is small");
        let start = data.method().holder().domain.arena.allocate_bytes(block);
        distance.store((start.get() as u32).wrapping_sub(stream), Relaxed);
    }
    // SAFETY: the block was made above, of zeroes, and lives as long as the data.
    unsafe { std::slice::from_raw_parts(stream.wrapping_add(distance.load(Relaxed)) as usize as *const _, length) }
}

pub(super) fn is_marked(data: &MethodData, bci: Bci) -> bool {
    data.optimization.marks.any() && table(data)[bci.index()].load(Relaxed) != 0
}

/// The agents that have asked for this point.
pub(super) fn agents_at(point: Point) -> Vec<AgentId> {
    REQUESTS.lock().affecting(point.class()).filter(|it| it.point == point).map(|it| it.agent).collect()
}
