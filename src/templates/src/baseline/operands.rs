//! Where each operand is, and the baseline compiler as a [`Tier`].

use cortado_heap::layout::NULL_GUARD;
use cortado_runtime::ClassRef;
use cortado_runtime::code::Dispatch;
use cortado_runtime::metadata::Low;
use smallvec::SmallVec;

use super::*;
use crate::masm::{Input, SERVICE_ARGUMENTS, size_of_value};
use crate::tier::LinkInputs;

/// Those that need no prefix come first, and `rcx`, which shifts and divisions claim, late.
const REGISTERS: [Reg; 7] = [RAX, RDI, RSI, RDX, RCX, R8, R9];
const FLOAT_REGISTERS: u8 = 8;
/// Bounds the searches through the operands that are not in the frame.
const MOST_UNFLUSHED: usize = 32;

/// One slot of the operand stack.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Place {
    /// In its own slot of the frame.
    Frame,
    /// The second slot of a `long` or `double`.
    Padding,
    Constant(i64),
    Local(usize, Size),
    /// Several operands may share a register.
    Reg(Reg),
    Xmm(Xmm, Size),
}

pub struct Operands {
    locals: usize,
    /// This many of the deepest operands are in the frame.
    flushed: usize,
    /// The others.
    places: Vec<Place>,
    /// The registers that the current template has been given, as bits; those for floats are the upper half.
    taken: u32,
    /// The registers that the current template has been given the method's receiver in.
    receivers: u32,
}

impl Place {
    fn register_bit(self) -> u32 {
        match self {
            Place::Reg(reg) => 1 << reg.number(),
            Place::Xmm(xmm, _) => 1 << (16 + xmm.number()),
            _ => 0,
        }
    }
}

impl Operands {
    pub fn new(locals: usize) -> Operands {
        Operands { locals, flushed: 0, places: Vec::new(), taken: 0, receivers: 0 }
    }

    pub fn depth(&self) -> usize {
        self.flushed + self.places.len()
    }

    pub fn reset(&mut self, depth: usize) {
        self.places.clear();
        self.flushed = depth;
    }

    pub fn end_instruction(&mut self) {
        (self.taken, self.receivers) = (0, 0);
    }

    pub fn home(&self, position: usize) -> Mem {
        frame(layout::slot(self.locals + position))
    }

    /// The registers that hold operands.
    fn occupied(&self) -> u32 {
        self.places.iter().fold(0, |bits, place| bits | place.register_bit())
    }

    fn pop_slot(&mut self) -> Place {
        self.places.pop().unwrap_or_else(|| {
            self.flushed -= 1;
            Place::Frame
        })
    }

    /// Pops a value. Its register is not given to another.
    fn pop(&mut self, slots: usize) -> Popped {
        let place = (0..slots).map(|_| self.pop_slot()).last().expect("a value has a slot");
        self.taken |= place.register_bit();
        Popped { place, home: self.home(self.depth()) }
    }
}

#[derive(Clone, Copy)]
struct Popped {
    place: Place,
    home: Mem,
}

impl Popped {
    /// Absent if no instruction can read it as it is.
    fn input(self, size: Size) -> Option<Input> {
        match self.place {
            Place::Frame | Place::Padding => Some(self.home.into()),
            Place::Local(number, _) => Some(frame(layout::slot(number)).into()),
            Place::Reg(reg) => Some(reg.into()),
            Place::Constant(bits) if size == S32 => Some(Input::Imm(bits as i32)),
            Place::Constant(bits) => i32::try_from(bits).ok().map(Input::Imm),
            Place::Xmm(..) => None,
        }
    }

    /// Loads the value whatever its type, and leaves the flags alone.
    fn load(self, m: &mut Masm, dst: Reg) {
        match self.place {
            Place::Frame => m.mov(S64, dst, self.home),
            Place::Padding => {}
            Place::Constant(bits) => m.mov_imm(dst, bits),
            Place::Local(number, size) => m.mov(size, dst, frame(layout::slot(number))),
            Place::Reg(reg) => m.load(S64, dst, reg),
            Place::Xmm(xmm, size) => m.mov_from_xmm(size, dst, xmm),
        }
    }

    /// The value in a form that one instruction can store or push whole. It may use `r11`.
    fn storable(self, m: &mut Masm) -> Input {
        self.input(S64).filter(|input| !matches!(input, Input::Mem(_))).unwrap_or_else(|| {
            self.load(m, R11);
            R11.into()
        })
    }
}

impl Compiler {
    /// Moves to the frame the operands that are `chosen`.
    fn spill(&mut self, chosen: impl Fn(Place) -> bool) {
        for index in 0..self.operands.places.len() {
            let (place, home) = (self.operands.places[index], self.operands.home(self.operands.flushed + index));
            if !matches!(place, Place::Frame | Place::Padding) && chosen(place) {
                let value = Popped { place, home }.storable(&mut self.masm);
                self.masm.store_value(BasicType::Long, home, value);
                self.operands.places[index] = Place::Frame;
            }
        }
    }

    /// Takes one of `candidates`: a free one, or else that of the deepest operand.
    fn take_register(&mut self, candidates: impl Iterator<Item = Place> + Clone) -> Place {
        let (taken, occupied) = (self.operands.taken, self.operands.occupied());
        let available = candidates.filter(|it| it.register_bit() & taken == 0);
        let place = available.clone().find(|it| it.register_bit() & occupied == 0).unwrap_or_else(|| {
            let bits = self.operands.places.iter().map(|place| place.register_bit());
            let mut held = bits.filter_map(|bit| available.clone().find(|it| it.register_bit() == bit));
            held.next().expect("a template needs few registers")
        });
        self.spill(|other| other.register_bit() == place.register_bit());
        self.operands.taken |= place.register_bit();
        place
    }

    fn push_place(&mut self, held: BasicType, place: Place) {
        self.operands.places.push(place);
        if held.slots() == 2 {
            self.operands.places.push(Place::Padding);
        }
        if self.operands.places.len() > MOST_UNFLUSHED {
            self.flush();
        }
    }

    fn load_into(&mut self, value: Popped, dst: Reg) -> Reg {
        value.load(&mut self.masm, dst);
        if self.keeps_this && matches!(value.place, Place::Local(0, _)) {
            self.operands.receivers |= Place::Reg(dst).register_bit();
        }
        dst
    }

    fn load_into_temp(&mut self, value: Popped) -> Reg {
        let reg = self.temp();
        self.load_into(value, reg)
    }

    fn is_receiver(&self, object: Reg) -> bool {
        self.operands.receivers & Place::Reg(object).register_bit() != 0
    }

    /// Calls `address`, with `depth` operands left in the frame.
    fn call_holding(&mut self, address: u32, depth: usize) {
        self.masm.call_absolute(address);
        let returned = self.masm.here();
        self.stop(returned, 0, depth);
    }
}

impl Tier for Compiler {
    fn masm(&mut self) -> &mut Masm {
        &mut self.masm
    }

    fn pop_input(&mut self, held: BasicType) -> Input {
        let value = self.operands.pop(held.slots());
        value.input(size_of_value(held)).unwrap_or_else(|| self.load_into_temp(value).into())
    }

    fn pop_shared(&mut self, held: BasicType) -> Reg {
        match self.operands.pop(held.slots()) {
            Popped { place: Place::Reg(reg), .. } => reg,
            value => self.load_into_temp(value),
        }
    }

    fn pop(&mut self, held: BasicType) -> Reg {
        let taken = self.operands.taken;
        let value = self.operands.pop(held.slots());
        match value.place {
            Place::Reg(reg) if value.place.register_bit() & (taken | self.operands.occupied()) == 0 => reg,
            _ => self.load_into_temp(value),
        }
    }

    fn pop_to(&mut self, held: BasicType, reg: Reg) {
        let taken = self.operands.taken;
        let value = self.operands.pop(held.slots());
        self.operands.taken = taken;
        self.claim(reg);
        self.load_into(value, reg);
    }

    fn claim(&mut self, reg: Reg) {
        self.spill(|place| place == Place::Reg(reg));
        self.operands.taken |= Place::Reg(reg).register_bit();
    }

    fn temp(&mut self) -> Reg {
        let Place::Reg(reg) = self.take_register(REGISTERS.into_iter().map(Place::Reg)) else { unreachable!() };
        reg
    }

    fn pop_float(&mut self, held: BasicType) -> Xmm {
        let (taken, size) = (self.operands.taken, size_of_value(held));
        let value = self.operands.pop(held.slots());
        if let Place::Xmm(xmm, _) = value.place
            && value.place.register_bit() & (taken | self.operands.occupied()) == 0
        {
            return xmm;
        }
        let xmm = self.float_temp();
        match (value.place, value.input(size)) {
            (Place::Xmm(shared, _), _) => self.masm.sse(VecOp::Movaps, xmm, shared),
            (_, Some(Input::Mem(mem))) => self.masm.mov_to_xmm(size, xmm, mem),
            (_, Some(Input::Reg(reg))) => self.masm.mov_to_xmm(size, xmm, reg),
            _ => {
                value.load(&mut self.masm, R11);
                self.masm.mov_to_xmm(size, xmm, R11);
            }
        }
        xmm
    }

    fn float_temp(&mut self) -> Xmm {
        let candidates = (0..FLOAT_REGISTERS).map(|number| Place::Xmm(Xmm::new(number), S64));
        let Place::Xmm(xmm, _) = self.take_register(candidates) else { unreachable!() };
        xmm
    }

    fn peek_constant(&self, held: BasicType) -> Option<i64> {
        let Place::Constant(bits) = *self.operands.places.iter().nth_back(held.slots() - 1)? else { return None };
        Some(if held.slots() == 2 { bits } else { (bits as i32).into() })
    }

    fn push(&mut self, held: BasicType, reg: Reg) {
        self.push_place(held, Place::Reg(reg));
    }

    fn push_float(&mut self, held: BasicType, xmm: Xmm) {
        self.push_place(held, Place::Xmm(xmm, size_of_value(held)));
    }

    fn push_constant(&mut self, held: BasicType, bits: i64) {
        self.push_place(held, Place::Constant(if held.slots() == 2 { bits } else { (bits as u32).into() }));
    }

    fn shuffle(&mut self, count: usize, order: &[usize]) {
        let mut taken: SmallVec<[Popped; 4]> = (0..count).map(|_| self.operands.pop(1)).collect();
        taken.reverse();
        for (original, value) in taken.iter_mut().enumerate() {
            let moves = order.iter().enumerate().any(|(position, &source)| source == original && position != original);
            if moves && value.place == Place::Frame {
                value.place = Place::Reg(self.load_into_temp(*value));
            }
        }
        self.operands.places.extend(order.iter().map(|&source| taken[source].place));
        self.operands.taken = 0;
    }

    fn flush(&mut self) {
        self.spill(|_| true);
        self.operands.reset(self.operands.depth());
    }

    fn load_local(&mut self, held: BasicType) {
        self.push_place(held, Place::Local(self.instruction.local().into(), size_of_value(held)));
    }

    fn local_for_store(&mut self) -> Mem {
        // A store never changes the slot of another value that is still to be read, as a pair lies in its first.
        let local = usize::from(self.instruction.local());
        self.spill(|place| matches!(place, Place::Local(number, _) if number == local));
        frame(layout::slot(local))
    }

    fn immediate(&mut self) -> Input {
        Input::Imm(if self.instruction.opcode == Opcode::Iinc {
            self.instruction.increment()
        } else {
            self.instruction.int()
        })
    }

    fn link(&mut self) -> LinkInputs {
        if let Some(link) = self.link {
            return LinkInputs { target: link.target.into(), detail: link.detail.into() };
        }
        let site = Mem::absolute(self.data.site(self.instruction.bci).address());
        LinkInputs { target: site.offset(Link::TARGET_OFFSET).into(), detail: site.offset(Link::DETAIL_OFFSET).into() }
    }

    fn known_class(&self) -> Option<ClassRef> {
        // SAFETY: only templates of instructions that link to a class ask, and it lives as long as this method does.
        unsafe { Low::target(self.link?.target) }
    }

    fn type_cell(&self) -> Option<u32> {
        let has_cell = self.instruction.opcode != Opcode::Invokespecial;
        (has_cell && (self.counts || self.link.is_none())).then(|| self.profile.cell_address(self.instruction.bci))
    }

    fn branch(&mut self, cond: Cond) {
        self.branch_if(cond);
    }

    fn fuse_branch(&mut self, accepts: impl Fn(Cond) -> bool) -> Option<Cond> {
        let next = self.code.instruction_at(self.instruction.next());
        let is_test = (Opcode::Ifeq..=Opcode::Ifle).contains(&next.opcode) && !self.blocks.is_target(next.bci);
        let cond = Some(bytecodes::condition(next.opcode)).filter(|&cond| is_test && accepts(cond))?;
        self.instruction = next;
        Some(cond)
    }

    fn check_null(&mut self, object: Reg) {
        if !self.is_receiver(object) {
            self.masm.test(S32, object, object);
            self.throw_if(Cond::Equal, Service::ThrowNull, &[]);
        }
    }

    fn check_null_by_access(&mut self, object: Reg, offset: Input) {
        if !self.traps_on_null || !matches!(offset, Input::Imm(offset) if (offset as usize) < NULL_GUARD) {
            self.check_null(object);
        } else if !self.is_receiver(object) {
            let access = self.masm.here();
            self.stop(access, 1, 0);
        }
    }

    fn throw_if(&mut self, cond: Cond, service: Service, arguments: &[Input]) {
        let moves: SmallVec<[_; 2]> = SERVICE_ARGUMENTS.into_iter().zip(arguments.iter().copied()).collect();
        let returned = self.masm.label();
        self.stop(returned, 0, 0);
        let throw = self.masm.cold(move |m| {
            m.load_all(moves);
            m.call_absolute(service.address());
            m.bind(returned);
        });
        self.masm.jcc(cond, throw);
    }

    fn call_checker(&mut self, address: u32) {
        self.call_holding(address, 0);
    }

    fn call(&mut self, address: u32) {
        self.flush();
        self.call_holding(address, self.operands.depth());
        self.operands.end_instruction();
    }

    fn pass_arguments(&mut self, dispatch: Option<Dispatch>) {
        let slots = self.call_shape().0;
        let mut arguments: SmallVec<[Popped; 8]> = (0..slots).map(|_| self.operands.pop(1)).collect();
        arguments.reverse();
        self.flush();
        if dispatch == Some(Dispatch::Appendix) {
            let cell = self.link().detail;
            bytecodes::objects::load_cell(&mut self.masm, R10, cell);
            arguments.push(Popped { place: Place::Reg(R10), home: self.operands.home(self.operands.depth() + slots) });
        }

        let (in_registers, on_stack) = arguments.split_at(arguments.len().min(ARGUMENTS.len()));
        self.pushed_arguments = on_stack.len().next_multiple_of(2) as i32 * layout::SLOT_SIZE;
        if on_stack.len() % 2 == 1 {
            self.masm.push(RAX);
        }
        for argument in on_stack.iter().rev() {
            match argument.storable(&mut self.masm) {
                Input::Imm(value) => self.masm.push_imm(value),
                Input::Reg(reg) => self.masm.push(reg),
                Input::Mem(mem) => self.masm.push(mem),
            }
        }
        let copy = arguments.last().filter(|_| self.may_link_to_member()).map(|last| (RAX, last));
        let moves = || ARGUMENTS.into_iter().zip(in_registers).chain(copy);
        let from_register = |(dst, value): (Reg, &Popped)| match value.place {
            Place::Reg(src) => Some((dst, src.into())),
            _ => None,
        };
        self.masm.load_all(moves().filter_map(from_register));
        for (dst, &value) in moves().filter(|&it| from_register(it).is_none()) {
            self.load_into(value, dst);
        }
    }

    fn call_selector(&mut self, address: u32) {
        self.call_holding(address, self.operands.depth());
    }

    fn call_method(&mut self, result: BasicType) {
        self.masm.call_method();
        let returned = self.masm.here();
        self.stop(returned, 0, self.operands.depth());
        if self.pushed_arguments > 0 {
            self.masm.alu_imm(Alu::Add, S64, RSP, self.pushed_arguments);
        }
        if matches!(result, BasicType::Int | BasicType::Float) {
            self.masm.mov(S32, RAX, RAX);
        }
        if result != BasicType::Void {
            self.push(result, RAX);
        }
    }
}
