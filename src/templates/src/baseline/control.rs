//! Jumps and switches, and the counts of where they go.

use super::*;

/// A switch compares with up to this many keys in a row.
const LINEAR_CASES: usize = 4;

impl Compiler {
    /// The label of a block that is entered with the operands as they are now, which are flushed.
    fn label_of(&mut self, bci: Bci) -> Label {
        let target = &mut self.targets[self.blocks.containing(bci)];
        target.depth = Some(self.operands.depth() as u16);
        target.label
    }

    /// The counter with this number in the instruction's cell.
    fn counter(&self, number: usize) -> Mem {
        Mem::absolute(self.profile.cell_address(self.instruction.bci)).offset((number * size_of::<u32>()) as i32)
    }

    pub(super) fn branch_if(&mut self, cond: Cond) {
        self.flush();
        let target = self.label_of(self.instruction.target());
        if !self.counts {
            return self.masm.jcc(cond, target);
        }
        let taken = self.counter(0);
        self.masm.unless(cond.negated(), |m| {
            m.unary(Unary::Inc, S32, taken);
            m.jmp(target);
        });
        self.masm.unary(Unary::Inc, S32, taken.offset(size_of::<u32>() as i32));
    }

    pub(super) fn jump(&mut self) {
        if self.instruction.opcode == Opcode::Jsr {
            self.push_constant(BasicType::Int, self.instruction.next().0.into());
        }
        self.flush();
        let target = self.label_of(self.instruction.target());
        self.masm.jmp(target);
    }

    pub(super) fn return_from_subroutine(&mut self) {
        self.flush();
        self.masm.mov(S32, RAX, frame(layout::slot(self.instruction.local().into())));
        for &bci in self.blocks.return_addresses().iter().filter(|bci| bci.index() < self.code.bytes().len()) {
            self.masm.cmp_imm(S32, RAX, bci.0 as i32);
            self.masm.jcc(Cond::Equal, self.targets[self.blocks.containing(bci)].label);
        }
        self.masm.ud2();
    }

    /// Where the switch goes for its outcome with this number.
    fn outcome(&mut self, number: usize, bci: Bci) -> Label {
        let target = self.label_of(bci);
        if !self.counts {
            return target;
        }
        let counter = self.counter(number);
        self.masm.cold(move |m| {
            m.unary(Unary::Inc, S32, counter);
            m.jmp(target);
        })
    }

    pub(super) fn switch(&mut self) {
        let key = self.pop(BasicType::Int);
        self.flush();
        let switch = self.instruction.switch();
        let default = self.outcome(0, switch.default());
        let cases: Vec<_> = (1..).zip(switch.cases()).map(|(n, (key, bci))| (key, self.outcome(n, bci))).collect();
        let m = &mut self.masm;
        if self.instruction.opcode == Opcode::Lookupswitch || cases.len() <= LINEAR_CASES {
            return search(m, key, &cases, default);
        }
        m.alu_imm(Alu::Sub, S32, key, cases[0].0);
        m.cmp_imm(S32, key, cases.len() as i32);
        m.jcc(Cond::AboveEqual, default);
        let table = m.cold(move |m| cases.iter().for_each(|&(_, target)| m.data_address(target)));
        m.jmp_table(table, key, R11);
    }
}

fn search(m: &mut Masm, key: Reg, cases: &[(i32, Label)], default: Label) {
    if cases.len() <= LINEAR_CASES {
        for &(value, target) in cases {
            m.cmp_imm(S32, key, value);
            m.jcc(Cond::Equal, target);
        }
        return m.jmp(default);
    }
    let ((low, high), upper) = (cases.split_at(cases.len() / 2), m.label());
    m.cmp_imm(S32, key, high[0].0);
    m.jcc(Cond::GreaterEqual, upper);
    search(m, key, low, default);
    m.bind(upper);
    search(m, key, high, default);
}
