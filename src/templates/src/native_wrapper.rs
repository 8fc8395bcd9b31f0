//! Direct calls of native methods that are hot.
//!
//! A wrapper does what [`native::call_native`] does, with the signature built in. It finds all else through the method
//! in `ebx`, so methods with the same basic types share one. Whatever is unusual (an unbound method, a full stack, a
//! full block of local references) it leaves to the general entry, before it has changed anything.
//!
//! ```text
//!   rbp - 4    the method, as in any native frame
//!   rbp - 16   an address in the general entry  \  what a callee's frame would start with, so that the
//!   rbp - 24   rbp                              /  anchor can point here and stack walks need no new case
//!   rsp ...    the C arguments that have no register
//! ```
//!
//! C preserves `r12` and `r13`, which keep the bounds of the caller's frame of local references.

use std::sync::Mutex;

use cortado_classfile::BasicType;
use cortado_runtime::code::BlobKind;
use cortado_runtime::frames::{Anchor, layout};
use cortado_runtime::native::{self, BLOCK_SIZE, Binding, Crossing, Env, JObject, JniState, ReferenceKind, SLOT_SIZE};
use cortado_runtime::threads::State;
use cortado_runtime::{Class, Method, MethodRef, Thread};
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::masm::*;
use crate::stubs::Stub;

const TOP: Mem = thread(Env::OFFSET + JniState::LOCALS_TOP_OFFSET);
const BASE: Mem = thread(Env::OFFSET + JniState::LOCALS_BASE_OFFSET);
const STATE: Mem = thread(Thread::STATE_OFFSET);
const OUTER_BASE: Reg = R12;
const OUTER_TOP: Reg = R13;
const CODE: Reg = RAX;
const TEMP: Reg = R11;
const FALSE_CALLEE: i32 = -24;
const VECTOR_ARGUMENTS: [Xmm; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
/// With more, the block would too seldom have room.
const MAX_REFERENCES: usize = 32;

#[derive(PartialEq)]
struct Signature {
    is_static: bool,
    /// With the receiver, and as they are on the operand stack.
    parameters: Vec<BasicType>,
    result: BasicType,
}

/// The wrapper for a native method that is not synchronized. `None` if the code cache is full.
pub(crate) fn wrapper(method: MethodRef) -> Option<u32> {
    static WRAPPERS: Mutex<Vec<(Signature, u32)>> = Mutex::new(Vec::new());
    let is_static = method.flags.is_static();
    let receiver = (!is_static).then_some(BasicType::Reference);
    let parameters =
        receiver.into_iter().chain(method.crossing().parameters.iter().map(|it| it.basic_type.on_stack())).collect();
    let signature = Signature { is_static, parameters, result: method.result_type };
    if signature.references().count() > MAX_REFERENCES {
        return None;
    }
    let mut wrappers = WRAPPERS.lock().ok()?;
    if let Some((_, entry)) = wrappers.iter().find(|(known, _)| *known == signature) {
        return Some(*entry);
    }
    let mut masm = Masm::default();
    signature.emit(&mut masm);
    let entry = masm.install(BlobKind::Stub("wrapper of native methods"))?.start;
    wrappers.push((signature, entry));
    Some(entry)
}

impl Signature {
    /// Each parameter's type, and where the Java caller has put it.
    fn arguments(&self) -> impl Iterator<Item = (BasicType, Rm)> {
        self.parameters.iter().scan(0, |next, &held| {
            let slot = std::mem::replace(next, *next + held.slots());
            Some((held, argument(slot)))
        })
    }

    fn references(&self) -> impl Iterator<Item = Rm> {
        self.arguments().filter(|(held, _)| held.is_reference()).map(|(_, place)| place)
    }

    fn emit(&self, m: &mut Masm) {
        self.decline_if_unusual(m);
        m.enter_frame();
        m.store(S32, frame(layout::NATIVE_METHOD), METHOD);
        m.store_imm(S64, frame(FALSE_CALLEE + layout::RETURN_ADDRESS), Stub::NativeEntry.address() as i32 + 1);
        m.store(S64, frame(FALSE_CALLEE), RBP);
        m.lea(S64, TEMP, frame(FALSE_CALLEE));
        m.store(S64, Mem::base(THREAD, Anchor::OFFSET), TEMP);
        self.root_references(m);
        let frame_size = self.pass_arguments(m);

        m.store_imm(S32, STATE, State::Native as i32);
        m.call_indirect(CODE);
        m.store_imm(S32, STATE, State::Java as i32);
        if matches!(self.result, BasicType::Float | BasicType::Double) {
            m.mov_from_xmm(S64, RAX, XMM0);
        }
        m.cmp_imm(S32, thread(Thread::POLL_OFFSET), 0);
        m.detour(Cond::NotEqual, |m| {
            m.mov(S64, RDI, THREAD);
            m.preserving(&[RAX], |m| m.call_leaf(native::wait_at_safepoint as *const ()));
        });

        m.store(S64, BASE, OUTER_BASE);
        m.store(S64, TOP, OUTER_TOP);
        m.alu_imm(Alu::Add, S64, RSP, frame_size);
        m.pop(RBP);
        m.cmp_imm(S32, thread(Thread::EXCEPTION_OFFSET), 0);
        m.jcc_absolute(Cond::NotEqual, Stub::ThrowPending.address());
        self.convert_result(m);
        m.ret();
    }

    /// Otherwise it has loaded [`CODE`] and [`OUTER_TOP`].
    fn decline_if_unusual(&self, m: &mut Masm) {
        let general = Stub::NativeEntry.address();
        m.compare_stack_limit(RSP);
        m.jcc_absolute(Cond::Below, general);
        m.mov(S64, CODE, member(METHOD, Binding::OFFSET));
        m.mov(S64, CODE, member(CODE, Crossing::CODE_OFFSET));
        m.test(S64, CODE, CODE);
        m.jcc_absolute(Cond::Equal, general);
        m.mov(S64, OUTER_TOP, TOP);
        if let needed @ 1.. = self.references().count() * SLOT_SIZE {
            m.mov(S32, TEMP, OUTER_TOP);
            m.unary(Unary::Neg, S32, TEMP);
            m.alu_imm(Alu::And, S32, TEMP, BLOCK_SIZE as i32 - 1);
            m.cmp_imm(S32, TEMP, needed as i32);
            m.jcc_absolute(Cond::Below, general);
        }
    }

    /// Starts a frame of local references, and replaces each reference among the arguments by one.
    fn root_references(&self, m: &mut Masm) {
        m.mov(S64, OUTER_BASE, BASE);
        m.store(S64, BASE, OUTER_TOP);
        let mut used = 0;
        for place in self.references() {
            let reg = if let Rm::Reg(reg) = place { reg } else { R10 };
            if let Rm::Mem(mem) = place {
                m.mov(S32, reg, mem);
            }
            m.store(S32, member(OUTER_TOP, used), reg);
            m.lea(S64, TEMP, member(OUTER_TOP, used));
            m.test(S32, reg, reg);
            m.cmov(Cond::NotEqual, S64, reg, TEMP);
            if let Rm::Mem(mem) = place {
                m.store(S64, mem, reg);
            }
            used += SLOT_SIZE;
        }
        if used > 0 {
            m.lea(S64, TEMP, member(OUTER_TOP, used));
            m.store(S64, TOP, TEMP);
        }
    }

    /// Moves the arguments to where C expects them. Returns how far it has lowered the stack pointer.
    fn pass_arguments(&self, m: &mut Masm) -> i32 {
        // The two conventions have the same integer registers.
        let (mut integers, mut vectors) =
            (ARGUMENTS[1 + usize::from(self.is_static)..].iter(), VECTOR_ARGUMENTS.iter());
        let (mut to_integers, mut to_stack) = (Vec::new(), Vec::new());
        for (held, place) in self.arguments() {
            match held {
                BasicType::Float | BasicType::Double => match vectors.next() {
                    Some(&xmm) => m.mov_to_xmm(S64, xmm, place),
                    None => to_stack.push(place),
                },
                _ => match integers.next() {
                    Some(&reg) => to_integers.push((reg, place)),
                    None => to_stack.push(place),
                },
            }
        }
        let size = (FALSE_CALLEE.unsigned_abs() + to_stack.len() as u32 * layout::SLOT_SIZE as u32)
            .next_multiple_of(layout::STACK_ALIGNMENT);
        m.alu_imm(Alu::Sub, S64, RSP, size as i32);
        for (number, place) in (0..).zip(to_stack) {
            m.mov(S64, TEMP, place);
            m.store(S64, Mem::base(RSP, number * layout::SLOT_SIZE), TEMP);
        }
        m.load_all(
            to_integers
                .iter()
                .filter_map(|&(to, from)| if let Rm::Reg(from) = from { Some((to, from.into())) } else { None }),
        );
        to_integers.iter().filter(|(_, from)| matches!(from, Rm::Mem(_))).for_each(|&(to, from)| m.mov(S64, to, from));

        m.lea(S64, RDI, thread(Env::OFFSET));
        if self.is_static {
            m.mov(S32, RSI, member(METHOD, Method::HOLDER_OFFSET));
            m.alu_imm(Alu::Add, S32, RSI, (Class::MIRROR_OFFSET + ReferenceKind::Lent as usize) as i32);
        }
        size as i32
    }

    /// As [`native::to_java`] does. The slot of a local reference is still intact, although its frame has ended.
    fn convert_result(&self, m: &mut Masm) {
        match self.result {
            BasicType::Boolean => {
                m.test(S8, RAX, RAX);
                m.setcc(Cond::NotEqual, RAX);
                m.movzx(S8, RAX, RAX);
            }
            BasicType::Reference => {
                m.test_imm(S8, RAX, JObject::KIND_MASK as i32);
                let other_kind = m.cold(|m| {
                    m.alu_imm(Alu::And, S64, RAX, !JObject::KIND_MASK as i32);
                    m.mov(S32, RAX, member(RAX, 0));
                    m.keep_alive(RAX);
                    m.ret();
                });
                m.jcc(Cond::NotEqual, other_kind);
                m.test(S64, RAX, RAX);
                m.unless(Cond::Equal, |m| m.mov(S32, RAX, member(RAX, 0)));
            }
            held => m.narrow(held, RAX),
        }
    }
}
