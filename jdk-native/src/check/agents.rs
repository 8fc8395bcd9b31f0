//! What JVMTI must know of the checker: IDs pass between the two interfaces, and callbacks have frames of their own.

use cortado_platform::Addr;
use cortado_runtime::Thread;

use super::ids::Member;
use super::site::{Edge, Site};
use super::{is_on, state};

/// The ID by which native code knows a member.
pub fn id_of(member: Member) -> usize {
    let issue = || state::with(|state| state.ids.issue(member, Site::of_function(Edge::Entry, Addr::NULL)));
    if is_on() { issue() as usize } else { member.address() }
}

/// The address of the member that an ID names. 0 for one that the checker knows to be wrong.
pub fn member_address(id: u64) -> usize {
    if is_on() { state::with(|state| state.ids.check(id)).map_or(0, |id| id.member.address()) } else { id as usize }
}

/// An agent's code, whose local references have no limit and end when it does.
pub struct AgentFrame(Option<(usize, Option<Site>)>);

impl AgentFrame {
    pub fn enter(t: &Thread) -> AgentFrame {
        let enter = |state: &mut state::State| {
            let outer = (state.locals.depth(), state.unchecked.take());
            state.locals.enter(t, None);
            state.locals.ensure(usize::MAX);
            outer
        };
        AgentFrame(is_on().then(|| state::with(enter)))
    }
}

impl Drop for AgentFrame {
    fn drop(&mut self) {
        if let Some((depth, unchecked)) = self.0 {
            state::with(|state| (_, state.unchecked) = (state.locals.leave(depth), unchecked));
        }
    }
}
