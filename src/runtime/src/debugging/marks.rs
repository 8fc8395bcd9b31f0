//! Breakpoints and watched fields. Both become *marks* on instructions, and a method with a mark is interpreted.

use std::alloc::Layout;
use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use cortado_classfile::{Bci, Instruction, Opcode};
use parking_lot::Mutex;

use super::{AgentId, Denial, Detail, Event, Kept, is_debuggable, post};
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

static REQUESTS: Mutex<Vec<Request>> = Mutex::new(Vec::new());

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
    let points: Vec<_> = REQUESTS.lock().iter().filter(|it| it.agent == agent).map(|it| it.point).collect();
    points.into_iter().for_each(|point| _ = remove_point(t, agent, point));
}

fn change<R>(t: &mut Thread, point: Point, edit: impl FnOnce(&Thread, &mut Vec<Request>) -> R) -> R {
    stop_the_world(Some(t), |world| {
        let outcome = edit(world.stopper().expect("the caller is a Java thread"), &mut REQUESTS.lock());
        let mut methods = Vec::new();
        match point {
            Point::Break(method, _) => methods = bodies(method.holder()),
            _ => for_each_domain(|domain| {
                methods.extend(domain.methods().filter(|it| it.holder().state() >= State::Linked))
            }),
        }
        mark_again(world, methods);
        outcome
    })
}

/// A class that is redefined loses its breakpoints.
pub(crate) fn clear_breakpoints(world: &World<'_>, class: ClassRef) {
    if is_debuggable() {
        REQUESTS.lock().retain(|it| !matches!(it.point, Point::Break(method, _) if method.holder() == class));
        mark_again(world, bodies(class));
    }
}

fn bodies(class: ClassRef) -> Vec<MethodRef> {
    class.methods().iter().chain(class.domain.successors().into_iter().filter(|it| it.holder() == class)).collect()
}

fn mark_again(world: &World<'_>, mut methods: Vec<MethodRef>) {
    let requests = REQUESTS.lock();
    methods.retain(|method| mark(method, &requests));
    drop(requests);
    speculation::bodies_changed(world, &methods, "a debugger watches an instruction");
}

/// The class has been verified, and none of its code has run.
#[inline]
pub(crate) fn class_linked(t: &mut Thread, class: ClassRef) {
    if is_debuggable() {
        let requests = REQUESTS.lock();
        class.methods().iter().for_each(|method| _ = mark(method, &requests));
    }
    post(t, Event::ClassPrepare, &[Detail::Class(class)]);
}

/// Returns whether the method has any marks.
fn mark(method: MethodRef, requests: &[Request]) -> bool {
    let Some(code) = method.bytecode() else { return false };
    let mut wanted = Vec::new();
    for &Request { point, .. } in requests {
        match point {
            Point::Break(id, bci) => {
                wanted.extend((id.holder() == method.holder() && id == method.id()).then_some(bci))
            }
            _ => wanted.extend(code.instructions().filter(|it| point.may_be_hit_by(method, it)).map(|it| it.bci)),
        }
    }
    if wanted.is_empty() && !method.code.data().is_some_and(|data| data.optimization.marks.any()) {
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
    REQUESTS.lock().iter().filter(|it| it.point == point).map(|it| it.agent).collect()
}
