//! Encodes instructions with random operands, and has an independent decoder say what they are.

use cortado_x64::Size::*;
use cortado_x64::*;
use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

const ADDRESS: u32 = 0x10000;
const SIZES: [Size; 4] = [S8, S16, S32, S64];

/// An operand as the decoder should report it.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Seen {
    General(u8, usize),
    Vector(u8),
    Memory(Mem),
    Immediate(i64),
}

fn decode(emit: impl FnOnce(&mut Assembler)) -> Instruction {
    let mut asm = Assembler::new();
    emit(&mut asm);
    let code = asm.place(ADDRESS);
    let instruction = Decoder::with_ip(64, code, ADDRESS.into(), DecoderOptions::NONE).decode();
    assert!(instruction.is_invalid() || instruction.len() == code.len(), "{code:02x?} is more than one instruction");
    instruction
}

fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}

fn general(register: Register) -> Option<Reg> {
    (register != Register::None).then(|| Reg::new(register.full_register().number() as u8))
}

fn operands(instruction: &Instruction) -> Vec<Seen> {
    let (scale, displacement) = (instruction.memory_index_scale() as u8, instruction.memory_displacement64() as i32);
    let seen = |position| match (instruction.op_kind(position), instruction.op_register(position)) {
        (OpKind::Register, register) if register.is_gpr() => {
            assert!(!(Register::AH..=Register::BH).contains(&register));
            Seen::General(register.full_register().number() as u8, register.size())
        }
        (OpKind::Register, register) => Seen::Vector(register.number() as u8),
        (OpKind::Memory, _) => {
            Seen::Memory(match (general(instruction.memory_base()), general(instruction.memory_index())) {
                (Some(base), Some(index)) => Mem::indexed(base, index, scale, displacement),
                (Some(base), None) => Mem::base(base, displacement),
                (None, Some(index)) => Mem::scaled(index, scale, displacement),
                (None, None) => Mem::absolute(displacement as u32),
            })
        }
        _ => Seen::Immediate(instruction.immediate(position) as i64),
    };
    (0..instruction.op_count()).map(seen).collect()
}

#[track_caller]
fn check(mnemonic: impl std::fmt::Debug, expected: &[Seen], emit: impl FnOnce(&mut Assembler)) {
    let instruction = decode(emit);
    assert_eq!(
        (name(&instruction), &operands(&instruction)[..]),
        (format!("{mnemonic:?}").to_lowercase().replace('"', ""), expected)
    );
}

fn any_reg(random: &mut Rng) -> Reg {
    Reg::new(random.u8(..16))
}

fn any_mem(random: &mut Rng) -> Mem {
    let displacement = [0, 127, -128, 128, -129, random.i32(..)][random.usize(..6)];
    let (base, index, scale) = (any_reg(random), any_reg(random), 1 << random.u8(..4));
    match random.u8(..8) {
        0 => Mem::absolute(random.u32(..1 << 31)),
        1 if index != RSP => Mem::scaled(index, scale, displacement),
        2..5 if index != RSP => Mem::indexed(base, index, scale, displacement),
        _ => Mem::base(base, displacement),
    }
}

fn sized(reg: Reg, size: Size) -> Seen {
    Seen::General(reg.number(), size.bytes().into())
}

fn seen(operand: Rm, size: Size) -> Seen {
    match operand {
        Operand::Reg(reg) => sized(reg, size),
        Operand::Mem(mem) => Seen::Memory(mem),
    }
}

fn cases() -> impl Iterator<Item = (Reg, Rm, Mem, Rng)> {
    (0..1000).map(|seed| {
        let mut random = Rng::with_seed(seed);
        let rm = if random.bool() { any_reg(&mut random).into() } else { any_mem(&mut random).into() };
        (any_reg(&mut random), rm, any_mem(&mut random), random)
    })
}

#[test]
fn operations_of_every_size() {
    for ((reg, rm, mem, _), size) in cases().zip(SIZES.into_iter().cycle()) {
        let (r, m, memory) = (sized(reg, size), seen(rm, size), Seen::Memory(mem));
        for op in [Alu::Add, Alu::Or, Alu::Adc, Alu::Sbb, Alu::And, Alu::Sub, Alu::Xor, Alu::Cmp] {
            check(op, &[r, m], |asm| asm.alu(op, size, reg, rm));
            check(op, &[memory, r], |asm| asm.alu_to(op, size, mem, reg));
            let value = if size == S8 { 100 } else { 1000 };
            check(op, &[m, Seen::Immediate(value.into())], |asm| asm.alu_imm(op, size, rm, value));
        }
        for op in [Unary::Inc, Unary::Dec, Unary::Not, Unary::Neg, Unary::Mul, Unary::Imul, Unary::Div, Unary::Idiv] {
            check(op, &[m], |asm| asm.unary(op, size, rm));
        }
        for op in [Shift::Rol, Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar] {
            check(op, &[m, sized(RCX, S8)], |asm| asm.shift_cl(op, size, rm));
            for count in [1, 7] {
                check(op, &[m, Seen::Immediate(count.into())], |asm| asm.shift_imm(op, size, rm, count));
            }
        }
        check("mov", &[r, m], |asm| asm.mov(size, reg, rm));
        check("mov", &[memory, r], |asm| asm.store(size, mem, reg));
        check("mov", &[memory, Seen::Immediate(9)], |asm| asm.store_imm(size, mem, 9));
        check("test", &[m, r], |asm| asm.test(size, rm, reg));
        check("test", &[m, Seen::Immediate(9)], |asm| asm.test_imm(size, rm, 9));
        check("xchg", &[m, r], |asm| asm.xchg(size, rm, reg));
        check("xadd", &[memory, r], |asm| asm.lock_xadd(size, mem, reg));
        check("cmpxchg", &[memory, r], |asm| asm.lock_cmpxchg(size, mem, reg));
        assert!(decode(|asm| asm.lock_cmpxchg(size, mem, reg)).has_lock_prefix());
    }
}

#[test]
fn operations_of_32_and_64_bits() {
    for ((reg, rm, mem, mut random), size) in cases().zip([S32, S64].into_iter().cycle()) {
        let (r, m, third) = (sized(reg, size), seen(rm, size), any_reg(&mut random));
        for op in [BitCount::Bsf, BitCount::Bsr, BitCount::Tzcnt, BitCount::Lzcnt, BitCount::Popcnt] {
            check(op, &[r, m], |asm| asm.bit_count(op, size, reg, rm));
        }
        for op in [BitTest::Bt, BitTest::Bts, BitTest::Btr, BitTest::Btc] {
            check(op, &[m, Seen::Immediate(5)], |asm| asm.bit_test_imm(op, size, rm, 5));
        }
        for op in [Bmi::Shlx, Bmi::Shrx, Bmi::Sarx, Bmi::Bzhi] {
            check(op, &[r, m, sized(third, size)], |asm| asm.bmi(op, size, reg, rm, third));
        }
        for op in [Bmi::Andn, Bmi::Pdep, Bmi::Pext, Bmi::Mulx] {
            check(op, &[r, sized(third, size), m], |asm| asm.bmi(op, size, reg, rm, third));
        }
        for from in [S8, S16] {
            check("movsx", &[r, seen(rm, from)], |asm| asm.movsx(size, from, reg, rm));
            check("movzx", &[sized(reg, S32), seen(rm, from)], |asm| asm.movzx(from, reg, rm));
        }
        for factor in [-128, 128] {
            check("imul", &[r, m, Seen::Immediate(factor.into())], |asm| asm.imul_imm(size, reg, rm, factor));
        }
        check("movsxd", &[sized(reg, S64), seen(rm, S32)], |asm| asm.movsx(S64, S32, reg, rm));
        check("imul", &[r, m], |asm| asm.imul(size, reg, rm));
        check("lea", &[r, Seen::Memory(mem)], |asm| asm.lea(size, reg, mem));
        check("rorx", &[r, m, Seen::Immediate(3)], |asm| asm.rorx(size, reg, rm, 3));
        check("bswap", &[r], |asm| asm.bswap(size, reg));
        check("cmovl", &[r, m], |asm| asm.cmov(Cond::Less, size, reg, rm));
        check("seta", &[seen(rm, S8)], |asm| asm.setcc(Cond::Above, rm));
        check("push", &[seen(rm, S64)], |asm| asm.push(rm));
        check("pop", &[seen(rm, S64)], |asm| asm.pop(rm));
        check("call", &[seen(rm, S64)], |asm| asm.call_indirect(rm));
        check("jmp", &[seen(rm, S64)], |asm| asm.jmp_indirect(rm));
    }
}

#[test]
fn constants_take_the_shortest_form() {
    for (value, length) in [(0, 5), (u32::MAX.into(), 5), (-1, 7), (i32::MIN.into(), 7), (1 << 32, 10), (i64::MIN, 10)]
    {
        let instruction = decode(|asm| asm.mov_imm(RBX, value));
        assert_eq!((instruction.immediate(1) as i64, instruction.len()), (value, length));
    }
}

/// Each row of the table must decode to its own name in one of the shapes that an operation can have.
#[test]
fn every_vector_operation_is_what_it_is_called() {
    for (&op, (reg, _, mem, _)) in VecOp::ALL.iter().cycle().zip(cases()) {
        let (xmm, expected) = (Xmm::new(reg.number()), format!("v{op:?}").to_lowercase());
        let shapes = [Width::W128, Width::W256].into_iter().flat_map(|width| {
            [(XmmRm::from(mem), None), (mem.into(), Some(0)), (XMM9.into(), None)]
                .map(|(rm, control)| (width, rm, control))
        });
        let mut decoded = shapes.map(|(width, rm, control)| {
            let mut asm = Assembler::new();
            match control {
                Some(control) => asm.avx_unary_imm(op, width, xmm, rm, control),
                None => asm.avx_unary(op, width, xmm, rm),
            }
            Decoder::new(64, asm.place(0), DecoderOptions::NONE).decode()
        });
        assert!(decoded.any(|instruction| name(&instruction) == expected), "{op:?}");
    }
}

#[test]
fn vector_operands() {
    use VecOp::*;
    for (reg, rm, mem, mut random) in cases() {
        let [a, b, c] = [(); 3].map(|()| Xmm::new(random.u8(..16)));
        let ([x, y, z], memory) = ([a, b, c].map(|xmm| Seen::Vector(xmm.number())), Seen::Memory(mem));
        check("addsd", &[x, memory], |asm| asm.sse(Addsd, a, mem));
        check("movsd", &[memory, x], |asm| asm.sse_store(Movsd, mem, a));
        check("cvtsi2sd", &[x, seen(rm, S64)], |asm| asm.sse_from_int(Cvtsi2sd, S64, a, rm));
        check("cvttss2si", &[sized(reg, S32), x], |asm| asm.sse_to_int(Cvttss2si, S32, reg, a));
        check("movq", &[x, seen(rm, S64)], |asm| asm.mov_to_xmm(S64, a, rm));
        check("movd", &[seen(rm, S32), x], |asm| asm.mov_from_xmm(S32, rm, a));
        check("vpaddd", &[x, y, z], |asm| asm.avx(Paddd, Width::W256, a, b, c));
        check("vfmadd231pd", &[x, y, memory], |asm| asm.avx(Fmadd231pd, Width::W256, a, b, mem));
        check("vmovdqu", &[memory, x], |asm| asm.avx_store(Movdqu, Width::W256, mem, a));
        check("vcvtsi2ss", &[x, y, seen(rm, S32)], |asm| asm.avx_from_int(Cvtsi2ss, S32, a, b, rm));
        check("vcvttsd2si", &[sized(reg, S64), x], |asm| asm.avx_to_int(Cvttsd2si, Width::W128, S64, reg, a));
        check("vmovd", &[x, seen(rm, S32)], |asm| asm.avx_mov_to_xmm(S32, a, rm));
        check("vmovq", &[seen(rm, S64), x], |asm| asm.avx_mov_from_xmm(S64, rm, a));
    }
}

#[test]
fn labels_and_relocations_reach_their_targets() {
    for padding in [0, 125, 126, 127, 1000] {
        let mut asm = Assembler::new();
        let (back, forward, table) = (asm.here(), asm.label(), asm.label());
        asm.nops(padding);
        asm.jcc(Cond::Below, back);
        asm.jmp_short(forward);
        asm.call_absolute(0x7000_0000);
        asm.cmp_imm(S32, Mem::label(table), 1000);
        asm.jmp_table(table, RAX, RCX);
        asm.bind(forward);
        asm.bind(table);
        let end = u64::from(ADDRESS + asm.offset());
        asm.data_address(back);
        let (code, entry) = asm.place(ADDRESS).split_last_chunk().unwrap();
        let decoder = Decoder::with_ip(64, code, ADDRESS.into(), DecoderOptions::NONE);
        let found: Vec<_> = decoder.into_iter().filter(|instruction| name(instruction) != "nop").collect();

        assert_eq!((name(&found[0]), found[0].len()), ("jb".into(), if padding <= 126 { 2 } else { 6 }));
        assert_eq!([0, 1, 2].map(|index| found[index].near_branch64()), [ADDRESS.into(), end, 0x7000_0000]);
        assert_eq!([3, 4].map(|index| found[index].memory_displacement64()), [end; 2]);
        assert_eq!(u32::from_le_bytes(*entry), ADDRESS);
    }
}
