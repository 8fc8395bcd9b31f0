//! Addresses, loads and stores, and the null checks that they do by trapping.

use cortado_heap::layout::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, NULL_GUARD};
use cortado_x64::{Alu, Cond, RAX};

use super::{Check, Draft, Lowerer};
use crate::backend::lir::{Address, Base, Kind, Need, Operand, Origin, Output, Test};
use crate::backend::registers::{Register, RegisterSet};
use crate::ir::{Access, Atomic, Barrier, Binary, Location, MemType, Op, Range, Reason, Type, Value};

impl Lowerer<'_> {
    fn access_of(&self, load: Value) -> Access {
        match self.graph[load].op {
            Op::Load(access) => access,
            Op::ClassOf => Access::new(MemType::I32, CLASS_OFFSET as i32, Location::Immutable),
            _ => Access::new(MemType::I32, ARRAY_LENGTH_OFFSET as i32, Location::Immutable),
        }
    }

    /// Gives `draft` the address of an access, whose `parts` are a base and perhaps an index.
    pub(super) fn add_address(&mut self, draft: &mut Draft, access: Access, parts: &[Value]) {
        let (mut offset, mut index) = (access.offset, parts.get(1).copied());
        let displaced = |offset: i32, by: i64| i32::try_from(by.checked_add(offset.into())?).ok();
        let constant_index = index.and_then(|index| self.small_constant(index));
        if let Some(sum) = constant_index.and_then(|index| displaced(offset, i64::from(index) << access.shift)) {
            (offset, index) = (sum, None);
        }
        let first = draft.operands.len() as u8;
        let node = &self.graph[parts[0]];
        let absolute = self.graph.as_constant(parts[0]).filter(|_| node.ty != Type::Ref);
        let base = if let Some(address) = absolute.and_then(|bits| displaced(offset, bits)).filter(|&sum| sum >= 0) {
            offset = address;
            Base::None
        } else if node.op == Op::Thread {
            Base::Thread
        } else if node.ty == Type::Ref && index.is_some() {
            draft.operands.push(self.address_of(parts[0]));
            Base::Register
        } else {
            draft.operands.push(self.register(parts[0]));
            if node.ty == Type::Ref { Base::Object } else { Base::Register }
        };
        draft.operands.extend(index.map(|index| self.register(index)));
        if node.ty == Type::Ref && index.is_some() {
            // The address is remade from the reference whenever it is lost.
            draft.operands.push(self.operand(parts[0], Need::Alive));
        }
        draft.address = Some(Address { base, first, shift: index.map(|_| access.shift), offset, on_fault: None });
    }

    fn address_of(&mut self, object: Value) -> Operand {
        let object = self.vreg(object);
        let known = self.function.vregs[object].address;
        let vreg = known.unwrap_or_else(|| self.new_vreg(Type::I64, Origin::AddressOf(object)));
        self.function.vregs[object].address = Some(vreg);
        Operand { vreg, need: Need::Register }
    }

    /// Settles what must precede an access, and gives the check that the access can do by trapping.
    fn before_access(&mut self, value: Value, access: Access, parts: &[Value]) -> Option<Check> {
        let traps = self.options.implicit_null_checks
            && matches!(access.barrier, Barrier::None | Barrier::KeepAlive)
            && access.location != Location::Native
            && (0..NULL_GUARD as i32 / 2).contains(&access.offset);
        let check = self.pending_null_check.take_if(|(object, _)| traps && *parts == [*object]);
        self.settle();
        // An access has a state of its own if its address is native.
        check
            .map(|(_, check)| check)
            .or(self.graph[value].state.map(|state| Check { state, reason: Reason::Interpret }))
    }

    pub(super) fn check_for_null(&mut self, check: Value, reason: Reason) {
        self.settle();
        self.pending_null_check =
            self.graph[check].state.map(|state| (self.graph[check].args[0], Check { state, reason }));
    }

    pub(super) fn emit_pending_null_check(&mut self) {
        if let Some((object, Check { state, reason })) = self.pending_null_check.take() {
            let object = self.register(object);
            self.push(Draft::new(Kind::TestBits, [object, object]));
            self.push(Draft::new(Kind::Guard(Test::Is(Cond::NotEqual), reason), []).with_state(Some(state)));
        }
    }

    pub(super) fn load(&mut self, value: Value) {
        let access = self.access_of(value);
        self.deferred_load = Some((value, self.before_access(value, access, &self.graph[value].args)));
        let is_plain = access.barrier == Barrier::None && !matches!(access.location, Location::Any | Location::Native);
        if !(is_plain && self.usage.is_used_once(value)) {
            self.emit_deferred_load();
        }
    }

    pub(super) fn is_deferred(&self, value: Value) -> bool {
        self.deferred_load.is_some_and(|(load, _)| load == value)
    }

    /// Whether `value` is the deferred load, and as wide as an operand.
    pub(super) fn is_absorbable(&self, value: Value) -> bool {
        self.is_deferred(value) && self.access_of(value).ty.shift() >= MemType::I32.shift()
    }

    /// Lowers `value`, which is `load & mask`, as a load without sign if that is what it is.
    pub(super) fn load_without_sign(&mut self, value: Value, load: Value, mask: Value) -> bool {
        let ty = match (self.is_deferred(load).then(|| self.access_of(load).ty), self.small_constant(mask)) {
            (Some(MemType::I8), Some(0xff)) => MemType::U8,
            (Some(MemType::I16), Some(0xffff)) => MemType::U16,
            _ => return false,
        };
        let mut draft = Draft::new(Kind::Load(ty, Barrier::None), []);
        self.absorb_load(&mut draft);
        self.define(value, Output::Anywhere, draft);
        true
    }

    /// A test in place of whether a deferred byte equals a constant. For a short, the encoding would decode slowly.
    pub(super) fn narrow_comparison(&mut self, cond: Cond, load: Value, constant: Value) -> Option<Draft> {
        let ty = self.is_deferred(load).then(|| self.access_of(load).ty).filter(|ty| ty.shift() == 0)?;
        let fits = Range::point(self.small_constant(constant)?.into()).is_within(Range::stored(ty));
        (fits && matches!(cond, Cond::Equal | Cond::NotEqual)).then(|| {
            let mut draft = Draft::new(Kind::CompareByte, [self.operand(constant, Need::Constant)]);
            self.absorb_load(&mut draft);
            draft
        })
    }

    /// Makes the deferred load the memory operand of `draft`.
    fn absorb_load(&mut self, draft: &mut Draft) {
        if let Some((load, check)) = self.deferred_load.take() {
            self.add_address(draft, self.access_of(load), &self.graph[load].args);
            draft.trap_for(check);
        }
    }

    pub(super) fn emit_deferred_load(&mut self) {
        if let Some((load, _)) = self.deferred_load {
            let access = self.access_of(load);
            let mut draft = Draft::new(Kind::Load(access.ty, access.barrier), []);
            self.absorb_load(&mut draft);
            self.define(load, Output::Anywhere, draft.with_temps(barrier_temps(access.barrier)));
        }
    }

    /// Gives `draft` its last operand, in memory if that saves a load.
    pub(super) fn add_source(&mut self, draft: &mut Draft, value: Value, need: Need) {
        if self.is_absorbable(value) {
            self.absorb_load(draft);
        } else {
            draft.operands.push(self.operand(value, need));
        }
    }

    pub(super) fn add_source_or_immediate(&mut self, draft: &mut Draft, value: Value) {
        let need = if self.small_constant(value).is_some() { Need::Constant } else { Need::RegisterOrMemory };
        self.add_source(draft, value, need);
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        let (&stored, parts) = self.graph[value].args.split_last().expect("a store has operands");
        let check = self.before_access(value, access, parts);
        let stored = if self.usage.is_folded(stored) { self.graph[stored].args[0] } else { stored };
        // A float too can be stored as an immediate, if its bits fit.
        let is_immediate =
            self.graph.as_constant(stored).is_some_and(|bits| access.ty.shift() < 3 || i32::try_from(bits).is_ok());
        let stored = self.operand(stored, if is_immediate { Need::Constant } else { Need::Register });
        let mut draft = Draft::new(Kind::Store(access.ty, access.barrier), [stored]);
        self.add_address(&mut draft, access, parts);
        draft.trap_for(check);
        self.push(draft.with_temps(barrier_temps(access.barrier)));
    }

    /// Lowers `value` together with the load before it and the store after it, if they are one update of memory.
    pub(super) fn update_in_place(&mut self, value: Value, op: Binary, left: Value, right: Value) -> bool {
        let (load, other) =
            if op.is_commutative() && self.is_absorbable(right) { (right, left) } else { (left, right) };
        let (Some(op), Some(&next)) = (alu(op), self.rest_of_block.first()) else { return false };
        let (Op::Store(access), Some((&stored, parts))) = (self.graph[next].op, self.graph[next].args.split_last())
        else {
            return false;
        };
        let is_update = self.is_absorbable(load) && stored == value && self.usage.is_used_once(value);
        if !(is_update && self.access_of(load) == access && parts == &self.graph[load].args[..]) {
            return false;
        }
        let mut draft = Draft::new(Kind::Update(op, access.ty), [self.immediate_or(other, Need::Register)]);
        self.absorb_load(&mut draft);
        self.push(draft);
        self.rest_of_block = &self.rest_of_block[1..];
        true
    }

    pub(super) fn atomic(&mut self, value: Value, op: Atomic, access: Access) {
        let args = &self.graph[value].args;
        let compares = matches!(op, Atomic::CompareAndSet | Atomic::CompareAndExchange);
        let (parts, operands) = args.split_at(args.len() - 1 - usize::from(compares));
        let check = self.before_access(value, access, parts);
        let mut draft = Draft::new(Kind::Atomic(op, access.ty), [self.register(args[args.len() - 1])]);
        let mut output = Output::Apart;
        if compares {
            draft.operands.push(self.operand(operands[0], Need::Anywhere));
            draft.clobbers = RegisterSet::of(&[RAX]);
            output = Output::Fixed(Register::general(RAX));
        }
        self.add_address(&mut draft, access, parts);
        draft.trap_for(check);
        let barrier = if access.ty == MemType::Ref { Barrier::Full } else { Barrier::None };
        self.define(value, output, draft.with_temps(barrier_temps(barrier)));
    }
}

fn barrier_temps(barrier: Barrier) -> u8 {
    u8::from(matches!(barrier, Barrier::Full | Barrier::CardOnly))
}

/// The two-operand instruction that does `op`, if there is one.
pub fn alu(op: Binary) -> Option<Alu> {
    Some(match op {
        Binary::Add => Alu::Add,
        Binary::Sub => Alu::Sub,
        Binary::And => Alu::And,
        Binary::Or => Alu::Or,
        Binary::Xor => Alu::Xor,
        _ => return None,
    })
}
