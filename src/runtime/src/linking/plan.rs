//! Linking the instructions of a prebuilt class in groups, as they were linked in an earlier run.
//!
//! What a reference to a member resolves to follows from the class that it names. So a plan lists, for each class
//! constant, the prebuilt class that it gave last time, and the members and instructions that then resolve alike. The
//! class constant itself is resolved as always, so loaders see the same requests in the same order. If it gives
//! another class, or a condition fails, the instructions are linked one by one.
//!
//! The sites of planned instructions are filled in advance. Following a plan only publishes their opcodes.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use bitflags::bitflags;
use cortado_classfile::{AccessFlags, CpIndex, Instruction, Tag};

use super::constraints::contestable_names;
use super::{ClassAccess, ConstantPool, class_access};
use crate::class::State;
use crate::code::PreparedLink;
use crate::metadata::Low;
use crate::{Class, ClassRef};

/// Sorted by class constant.
#[derive(Clone, Copy, Default)]
pub struct Plan(&'static [Group]);

struct Group {
    constant: CpIndex,
    conditions: Conditions,
    is_done: AtomicBool,
    named: Low<Class>,
    /// The named class or a supertype: the one that declares the members.
    holder: Low<Class>,
    steps: &'static [Step],
}

#[derive(Clone, Copy)]
struct Step {
    opcode: Low<AtomicU8>,
    quick: u8,
    /// The constant of the member and the address that it resolves to. Both are 0 if there is no member.
    constant: CpIndex,
    member: u32,
}

bitflags! {
    /// What must be true of the holder of a group.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) struct Conditions: u8 {
        /// It has the user's loader. Packages are then shared as they were before, and no constraint is due.
        const SAME_LOADER = 1 << 0;
        const NESTMATE = 1 << 1;
        const INITIALIZED = 1 << 2;
    }
}

impl Conditions {
    /// When `user` may use a member again that it has used in this run. `None` if that imposes loader constraints.
    pub fn of_use(user: ClassRef, holder: ClassRef, flags: AccessFlags, descriptor: &[u8]) -> Option<Conditions> {
        match user.loader() == holder.loader() {
            true if flags.is_private() && user != holder => Some(Conditions::SAME_LOADER | Conditions::NESTMATE),
            true => Some(Conditions::SAME_LOADER),
            false => contestable_names(descriptor).next().is_none().then_some(Conditions::empty()),
        }
    }

    fn hold(self, user: ClassRef, holder: ClassRef) -> bool {
        (!self.contains(Conditions::INITIALIZED) || holder.is_initialized())
            && (!self.contains(Conditions::SAME_LOADER) || holder.domain == user.domain)
            && (!self.contains(Conditions::NESTMATE) || user.is_known_nestmate_of(holder))
    }
}

/// The constants of an instruction that names a class, or a member of one.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub class: CpIndex,
    pub member: Option<CpIndex>,
}

impl Operand {
    pub fn of(pool: &ConstantPool, instruction: &Instruction<'_>) -> Option<Operand> {
        let (constants, index) = (pool.file.pool(), instruction.cp_index());
        match constants.tag(index) {
            Tag::Class => Some(Operand { class: index, member: None }),
            Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref => {
                Some(Operand { class: constants.member_class(index), member: Some(index) })
            }
            _ => None,
        }
    }
}

impl ConstantPool {
    pub(crate) fn has_plan(&self) -> bool {
        !self.plan.0.is_empty()
    }

    /// Links what is planned for a class constant, if it is resolved.
    pub(crate) fn follow_plan(&self, constant: CpIndex) {
        let (groups, named) = (self.plan.0, self.resolved_class(constant).map(Low::new));
        let groups = groups[groups.partition_point(|group| group.constant.0 < constant.0)..].iter();
        let planned = groups.take_while(|group| group.constant == constant);
        planned.filter(|group| Some(group.named) == named).for_each(|group| group.follow(self));
    }

    /// Links what is planned for the classes that the loader is known to give.
    pub(crate) fn begin_plan(&self) {
        let user = self.holder();
        for groups in self.plan.0.chunk_by(|first, second| first.constant == second.constant) {
            let named = groups[0].named.get();
            // Nothing else of a prebuilt class may be read before it is linked, or after it is unloaded.
            let is_given = named.state() >= State::Linked
                && (named.module() == user.module()
                    || (user.loader().find_loaded(named.name()) == Some(named)
                        && class_access(user.package, named) == ClassAccess::Granted));
            if is_given && self.settle(groups[0].constant, named.address()) {
                groups.iter().for_each(|group| group.follow(self));
            }
        }
    }

    /// Gives an entry its outcome. False if it has another.
    fn settle(&self, constant: CpIndex, address: u32) -> bool {
        self.entries()[constant.index()]
            .compare_exchange(0, address, Release, Relaxed)
            .err()
            .is_none_or(|it| it == address)
    }
}

impl Group {
    /// The constant has resolved to the named class.
    fn follow(&self, pool: &ConstantPool) {
        if self.is_done.load(Relaxed) || !self.conditions.hold(pool.holder(), self.holder.get()) {
            return;
        }
        self.is_done.store(true, Relaxed);
        for step in self.steps.iter().filter(|step| step.member == 0 || pool.settle(step.constant, step.member)) {
            step.opcode.store(step.quick, Release);
        }
    }
}

/// What an instruction's operand is expected to resolve to.
pub(crate) struct PlannedLink {
    pub operand: Operand,
    pub named: ClassRef,
    pub holder: ClassRef,
    /// The address of the field or method, or 0.
    pub member: u32,
    pub conditions: Conditions,
}

/// Makes the plan of a class that is not in use.
pub(crate) struct Planner {
    pool: &'static ConstantPool,
    /// One for each step, and still without any.
    groups: Vec<(Group, Step)>,
}

impl Planner {
    pub fn new(pool: &'static ConstantPool) -> Planner {
        Planner { pool, groups: Vec::new() }
    }

    /// `prepare` finds the operand resolved as `link` says.
    pub fn add(&mut self, link: &PlannedLink, prepare: impl FnOnce() -> Option<PreparedLink>) -> Option<()> {
        let (class, member) = (link.operand.class, link.operand.member.unwrap_or(CpIndex(0)));
        let outcomes = [(class, link.named.address()), (member, link.member)];
        let entries = self.pool.entries();
        outcomes.iter().for_each(|&(constant, address)| entries[constant.index()].store(address, Relaxed));
        let prepared = prepare();
        outcomes.iter().for_each(|&(constant, _)| entries[constant.index()].store(0, Relaxed));

        let PreparedLink { opcode, quick, initializes } = prepared?;
        let conditions = link.conditions | if initializes { Conditions::INITIALIZED } else { Conditions::empty() };
        let (named, holder) = (Low::new(link.named), Low::new(link.holder));
        let group = Group { constant: class, conditions, is_done: false.into(), named, holder, steps: &[] };
        self.groups.push((group, Step { opcode: Low::new(opcode), quick, constant: member, member: link.member }));
        Some(())
    }

    /// # Safety
    /// Nothing else uses the pool meanwhile.
    pub unsafe fn finish(mut self) {
        let key = |(group, _): &(Group, Step)| (group.constant.0, group.holder.address(), group.conditions);
        self.groups.sort_by_key(key);
        let arena = &self.pool.holder().domain.arena;
        let alike: Vec<_> = self.groups.chunk_by(|first, second| key(first) == key(second)).collect();
        let groups = arena.build(alike.len(), |position| {
            let rows = alike[position];
            Group { steps: arena.build(rows.len(), |row| rows[row].1), is_done: false.into(), ..rows[0].0 }
        });
        // SAFETY: the pool lies in an arena, and the caller has it to itself.
        unsafe { (*Low::new(self.pool).as_ptr()).plan = Plan(groups) };
    }
}
