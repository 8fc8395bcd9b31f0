//! The templates. Jumps that are not conditional, and instructions that the stream encodes specially, are the tiers'.

mod arrays;
pub mod calls;
mod floats;
mod integers;
pub mod objects;

use cortado_classfile::BasicType::{self, *};
use cortado_classfile::Opcode::{self, *};
use cortado_runtime::code::Quick;
use cortado_runtime::frames::layout;
use cortado_x64::{Alu, Cond, R11, RAX, RSI, Shift, Size, VecOp};

pub use arrays::new_array_of;

use crate::masm::{Input, frame, size_of_value};
use crate::stubs::{Service, Stub};
use crate::tier::Tier;

/// The condition of `ifeq` to `ifle` and of the comparisons of two operands.
pub fn condition(opcode: Opcode) -> Cond {
    match opcode {
        Ifeq | IfIcmpeq | IfAcmpeq | Ifnull => Cond::Equal,
        Ifne | IfIcmpne | IfAcmpne | Ifnonnull => Cond::NotEqual,
        Iflt | IfIcmplt => Cond::Less,
        Ifge | IfIcmpge => Cond::GreaterEqual,
        Ifgt | IfIcmpgt => Cond::Greater,
        _ => Cond::LessEqual,
    }
}

/// Emits an instruction that needs no linking. A load or store is named by its general opcode.
pub fn emit(t: &mut impl Tier, opcode: Opcode) {
    let operand = opcode.pops().first().copied().unwrap_or(Void);
    let result = opcode.pushes().unwrap_or(Void);
    let past = |first: Opcode| opcode as i32 - first as i32;
    match opcode {
        Nop => {}
        AconstNull => t.push_constant(Reference, 0),
        IconstM1 | Iconst0 | Iconst1 | Iconst2 | Iconst3 | Iconst4 | Iconst5 => {
            t.push_constant(Int, past(Iconst0).into())
        }
        Lconst0 | Lconst1 => t.push_constant(Long, past(Lconst0).into()),
        Fconst0 | Fconst1 | Fconst2 => t.push_constant(Float, (past(Fconst0) as f32).to_bits().into()),
        Dconst0 | Dconst1 => t.push_constant(Double, f64::from(past(Dconst0)).to_bits() as i64),
        Bipush | Sipush => {
            let value = t.immediate();
            push_input(t, Int, value);
        }

        Iload | Lload | Fload | Dload | Aload => t.load_local(result),
        Istore | Lstore | Fstore | Dstore | Astore => {
            let value = t.pop_input(operand);
            let local = t.local_for_store();
            let value = not_in_memory(t, operand, value);
            // The whole slot, so that any later load of it is forwarded from this store.
            t.masm().store_value(Long, local, value);
        }
        Iinc => {
            let (local, amount) = (t.local_for_store(), t.immediate());
            match amount {
                Input::Reg(amount) => t.masm().alu_to(Alu::Add, Size::S32, local, amount),
                Input::Imm(amount) => t.masm().alu_imm(Alu::Add, Size::S32, local, amount),
                Input::Mem(_) => unreachable!("an immediate is narrower than 32 bits"),
            }
        }
        Pop | Pop2 | Dup | DupX1 | DupX2 | Dup2 | Dup2X1 | Dup2X2 | Swap => {
            let (count, order) = opcode.shuffle().expect("a shuffle");
            t.shuffle(count, order);
        }

        Iadd | Ladd => integers::binary(t, Alu::Add, result),
        Isub | Lsub => integers::binary(t, Alu::Sub, result),
        Iand | Land => integers::binary(t, Alu::And, result),
        Ior | Lor => integers::binary(t, Alu::Or, result),
        Ixor | Lxor => integers::binary(t, Alu::Xor, result),
        Imul | Lmul => integers::multiply(t, result),
        Idiv | Ldiv | Irem | Lrem => integers::divide(t, result, matches!(opcode, Irem | Lrem)),
        Ineg | Lneg => integers::negate(t, result),
        Ishl | Lshl => integers::shift(t, Shift::Shl, result),
        Ishr | Lshr => integers::shift(t, Shift::Sar, result),
        Iushr | Lushr => integers::shift(t, Shift::Shr, result),
        I2l | L2i => integers::resize(t, operand, result),
        I2b => integers::narrow(t, Byte),
        I2c => integers::narrow(t, Char),
        I2s => integers::narrow(t, Short),
        Lcmp => integers::compare_longs(t),

        Fadd | Dadd => floats::binary(t, [VecOp::Addss, VecOp::Addsd], result),
        Fsub | Dsub => floats::binary(t, [VecOp::Subss, VecOp::Subsd], result),
        Fmul | Dmul => floats::binary(t, [VecOp::Mulss, VecOp::Mulsd], result),
        Fdiv | Ddiv => floats::binary(t, [VecOp::Divss, VecOp::Divsd], result),
        Frem | Drem => floats::remainder(t, result),
        Fneg | Dneg => floats::negate(t, result),
        I2f | I2d | L2f | L2d => floats::from_integer(t, operand, result),
        F2i | F2l | D2i | D2l => floats::to_integer(t, operand, result),
        F2d | D2f => floats::resize(t, operand, result),
        Fcmpl | Dcmpl | Fcmpg | Dcmpg => floats::compare(t, operand, matches!(opcode, Fcmpg | Dcmpg)),

        Ifeq | Ifne | Iflt | Ifge | Ifgt | Ifle | Ifnull | Ifnonnull => compare_and_branch(t, opcode, Input::Imm(0)),
        IfIcmpeq | IfIcmpne | IfIcmplt | IfIcmpge | IfIcmpgt | IfIcmple | IfAcmpeq | IfAcmpne => {
            let right = t.pop_input(operand);
            compare_and_branch(t, opcode, right);
        }

        Iaload | Laload | Faload | Daload | Aaload | Baload | Caload | Saload => arrays::load(t, opcode),
        Iastore | Lastore | Fastore | Dastore | Aastore | Bastore | Castore | Sastore => arrays::store(t, opcode),
        Arraylength => arrays::length(t),

        Athrow => call_with_object(t, Service::Throw.address()),
        Monitorenter => call_with_object(t, Stub::Lock.address()),
        Monitorexit => call_with_object(t, Stub::Unlock.address()),
        _ => panic!("{} has no template of its own", opcode.mnemonic()),
    }
}

/// Emits an instruction that has a site.
pub fn emit_linked(t: &mut impl Tier, quick: Quick) {
    match quick {
        Quick::GetField(held) => objects::get_field(t, held),
        Quick::PutField(held) => objects::put_field(t, held),
        Quick::GetStatic(held) => objects::get_static(t, held),
        Quick::PutStatic(held) => objects::put_static(t, held),
        Quick::Invoke(dispatch, slots) => calls::invoke(t, Some(dispatch), [Void, Int, Long][usize::from(slots)]),
        Quick::NearConstant(held) | Quick::Constant(held) => objects::constant(t, held),
        Quick::New => objects::new_instance(t),
        Quick::NewArray => new_array_of(t, |t| t.link().target),
        Quick::CheckCast => objects::check_cast(t),
        Quick::InstanceOf => objects::instance_of(t),
        Quick::NarrowReturn(_) | Quick::UnlockAndReturn | Quick::RegisterAndReturn => panic!("a return has no site"),
    }
}

/// Puts the result of a method in `rax`, and returns.
pub fn return_value(t: &mut impl Tier, result: BasicType) {
    if result != Void {
        t.pop_to(result.on_stack(), RAX);
    }
    let m = t.masm();
    m.narrow(result, RAX);
    m.leave();
    m.ret();
}

/// Comes before the return of `Object`'s constructor.
pub fn register_receiver(t: &mut impl Tier) {
    t.masm().mov(Size::S32, RSI, frame(layout::slot(0)));
    t.call(Stub::RegisterFinalizer.address());
}

fn push_input(t: &mut impl Tier, held: BasicType, value: Input) {
    match value {
        Input::Imm(value) => t.push_constant(held, value.into()),
        _ => {
            let reg = t.temp();
            t.masm().load(size_of_value(held), reg, value);
            t.push(held, reg);
        }
    }
}

/// A value that one instruction can store. It may use `r11`.
fn not_in_memory(t: &mut impl Tier, held: BasicType, value: Input) -> Input {
    match value {
        Input::Mem(_) => t.masm().in_register(size_of_value(held), value, R11).into(),
        _ => value,
    }
}

fn compare_and_branch(t: &mut impl Tier, opcode: Opcode, right: Input) {
    let left = t.pop_input(opcode.pops()[0]);
    t.masm().compare(Size::S32, left, right, R11);
    t.branch(condition(opcode));
}

pub fn call_with_object(t: &mut impl Tier, address: u32) {
    t.pop_to(Reference, RSI);
    t.call(address);
}
