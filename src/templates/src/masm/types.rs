//! Subtype checks and dispatch.

use cortado_heap::layout::CLASS_OFFSET;
use cortado_runtime::class::{LookupEntry, LookupTable};
use cortado_runtime::{Class, ClassRef};

use super::*;
use crate::stubs::Stub;

const fn table_mask(class: Reg) -> Mem {
    member(class, Class::LOOKUP_TABLE_OFFSET + LookupTable::MASK_OFFSET)
}

const fn table_entries(class: Reg) -> Mem {
    member(class, Class::LOOKUP_TABLE_OFFSET + LookupTable::ENTRIES_OFFSET)
}

impl Masm {
    pub fn load_class(&mut self, dst: Reg, object: Reg) {
        self.mov(S32, dst, field(object, CLASS_OFFSET));
    }

    /// Sets the flags to `Equal` if `class` is a subtype of `wanted`, and to `NotEqual` if not.
    pub fn test_subtype(&mut self, class: Reg, wanted: ClassRef, temp: Reg) {
        let address = wanted.address() as i32;
        match wanted.display_offset() {
            _ if wanted.is_leaf() => self.cmp_imm(S32, class, address),
            Some(offset) => self.cmp_imm(S32, member(class, offset), address),
            None => self.test_unlisted_subtype(class, Input::Imm(address), temp),
        }
    }

    /// The same for a class that is known only at run time.
    pub fn test_subtype_of_any(&mut self, class: Reg, wanted: Reg, temp: Reg) {
        let done = self.label();
        let unlisted = self.cold(move |m| {
            m.test_unlisted_subtype(class, wanted.into(), temp);
            m.jmp(done);
        });
        self.mov(S32, temp, member(wanted, Class::DISPLAY_OFFSET_OFFSET));
        self.jump_if_zero(temp, unlisted);
        self.cmp(S32, wanted, Mem::indexed(class, temp, 1, 0));
        self.bind(done);
    }

    fn test_unlisted_subtype(&mut self, class: Reg, wanted: Input, temp: Reg) {
        let done = self.label();
        let slow = self.cold(move |m| {
            m.load(S32, temp, wanted);
            m.push(temp);
            m.push(class);
            m.call_absolute(Stub::IsSubtype.address());
            m.jmp(done);
        });
        let answer = self.probe(class, wanted, temp, slow);
        self.cmp_imm(S32, answer, true.into());
        self.bind(done);
    }

    /// The value of `key` in the lookup table of `class`, if it is in its first place. The key is not memory.
    pub fn probe(&mut self, class: Reg, key: Input, temp: Reg, miss: Label) -> Mem {
        self.load(S32, temp, key);
        self.compare_entry(class, key, temp);
        self.jcc(Cond::NotEqual, miss);
        member(temp, LookupEntry::VALUE_OFFSET)
    }

    /// The same wherever the key is.
    pub fn look_up(&mut self, class: Reg, key: Reg, [temp, position]: [Reg; 2], miss: Label) -> Mem {
        let (again, found) = (self.label(), self.label());
        self.mov(S32, position, key);
        self.bind(again);
        self.mov(S32, temp, position);
        self.compare_entry(class, key.into(), temp);
        self.jcc_short(Cond::Equal, found);
        self.alu_imm(Alu::Add, S32, position, size_of::<LookupEntry>() as i32);
        self.cmp_imm(S32, member(temp, LookupEntry::KEY_OFFSET), 0);
        self.jcc(Cond::NotEqual, again);
        self.jmp(miss);
        self.bind(found);
        member(temp, LookupEntry::VALUE_OFFSET)
    }

    /// Turns the hash in `entry` into the address of an entry, and compares its key.
    fn compare_entry(&mut self, class: Reg, key: Input, entry: Reg) {
        self.alu(Alu::And, S32, entry, table_mask(class));
        self.alu(Alu::Add, S32, entry, table_entries(class));
        self.compare(S32, member(entry, LookupEntry::KEY_OFFSET), key, entry);
    }
}
