//! A plan whose method has been called, on its way to being carried out.

use super::needs::{Classes, DAMAGED, Hindrance, NOT_LOADED};
use super::plan::Plan;
use super::table::Entry;
use super::{find_class, restore};
use crate::code::MethodData;
use crate::{Ref, Thread, boot};

pub(super) struct Waiting {
    pub data: &'static MethodData,
    entry: Entry<'static>,
    /// With the bytes of its code, or none. It is read at the first attempt.
    plan: Option<(Plan, Vec<u8>)>,
    /// How many of its classes, and then of its needs, have been seen to be there.
    met: usize,
    /// What stopped the last attempt.
    pub hindrance: Option<Hindrance>,
}

fn read(entry: Entry<'_>) -> Option<(Plan, Vec<u8>)> {
    let mut bytes = entry.read()?;
    let (plan, code) = postcard::take_from_bytes(&bytes).ok()?;
    bytes.drain(..bytes.len() - code.len());
    Some((plan, bytes))
}

impl Waiting {
    pub fn new(data: &'static MethodData, entry: Entry<'static>) -> Waiting {
        Waiting { data, entry, plan: None, met: 0, hindrance: None }
    }

    pub fn start_over(&mut self) {
        self.met = 0;
    }

    /// Returns the size of the code that has been published, if the plan has any.
    pub fn attempt(&mut self, t: &mut Thread) -> Result<Option<u32>, Hindrance> {
        self.carry_out(t).inspect_err(|&hindrance| self.hindrance = Some(hindrance))
    }

    fn carry_out(&mut self, t: &mut Thread) -> Result<Option<u32>, Hindrance> {
        if !boot::has_reached(boot::Phase::CanThrow) {
            return Err(Hindrance::NotYet("the VM is starting"));
        }
        let (plan, code) = match &mut self.plan {
            Some(plan) => plan,
            unread => unread.insert(read(self.entry).ok_or(DAMAGED)?),
        };
        while let Some(&key) = plan.classes.get(self.met) {
            find_class(t, key).ok_or(NOT_LOADED)?;
            self.met += 1;
        }
        let classes = Classes::find(t, plan)?;
        let mortal = classes.0.iter().filter_map(|class| class.domain.keep_alive_slot());
        let _held: Vec<_> = mortal.filter_map(|holder| Some(Ref::load_weak(t, holder)?.root(t))).collect();
        while let Some(&need) = plan.needs.get(self.met - plan.classes.len()) {
            classes.meet(t, need)?;
            self.met += 1;
        }
        (!code.is_empty()).then(|| restore::restore(t, self.data, &classes, code)).transpose()
    }
}
