//! Breakpoints and watched fields.

use cortado_classfile::Bci;
use cortado_runtime::debugging::{self, Point};
use cortado_runtime::{ClassRef, FieldRef, MethodRef, Thread};

use super::environment::Agent;
use super::error::{Error, Status};

fn set_point(t: &mut Thread, agent: Agent, point: Point, is_on: bool) -> Status {
    Ok(if is_on { debugging::add_point } else { debugging::remove_point }(t, agent.id(), point)?)
}

pub fn breakpoint<const ON: bool>(t: &mut Thread, agent: Agent, method: MethodRef, at: i64) -> Status {
    set_point(t, agent, Point::Break(method, Bci(at.try_into().map_err(|_| Error::INVALID_LOCATION)?)), ON)
}

pub fn watch_reads<const ON: bool>(t: &mut Thread, agent: Agent, _: ClassRef, field: FieldRef) -> Status {
    set_point(t, agent, Point::Read(field), ON)
}

pub fn watch_writes<const ON: bool>(t: &mut Thread, agent: Agent, _: ClassRef, field: FieldRef) -> Status {
    set_point(t, agent, Point::Write(field), ON)
}
