//! Pairs of instructions that the interpreter runs with one dispatch.
//!
//! Slots have no types, so the stream needs only the loads and stores of `int` and `long`. The opcodes that this frees
//! stand for common pairs. Only the first opcode of a pair is replaced, so a jump to the second finds it as it was.

use cortado_classfile::Opcode::{self, *};

/// The opcode `stands_in` runs `first` and then `second`.
#[derive(Clone, Copy)]
pub struct Fusion {
    pub stands_in: Opcode,
    pub first: Opcode,
    pub second: Opcode,
}

macro_rules! fusions {
    ($($stands_in:ident = $first:ident + $second:ident;)*) => {
        impl Fusion {
            pub const ALL: &[Fusion] = &[$(Fusion { stands_in: $stands_in, first: $first, second: $second }),*];
        }

        /// The opcode for a pair, if it has one.
        pub(super) fn fuse(first: Opcode, second: Opcode) -> Option<Opcode> {
            match (first, second) {
                $(($first, $second) => Some($stands_in),)*
                _ => None,
            }
        }
    };
}

fusions! {
    Aload0 = Iload0 + Getfield;
    Aload1 = Iload1 + Getfield;
    Aload2 = Iload2 + Getfield;
    Aload3 = Iload3 + Getfield;
    Aload = Iload + Getfield;
    Fload0 = Iload0 + Invokevirtual;
    Fload1 = Iload1 + Invokevirtual;
    Fload2 = Iload2 + Invokevirtual;
    Fload3 = Iload3 + Invokevirtual;
    Fload = Iload + Invokevirtual;
    Dload0 = Iload0 + Iload0;
    Dload1 = Iload0 + Iload1;
    Dload2 = Iload0 + Iload2;
    Dload3 = Iload0 + Iload3;
    Dload = Iload0 + Iload;
    Fstore0 = Iload1 + Iload0;
    Fstore1 = Iload1 + Iload2;
    Fstore2 = Iload2 + Iload3;
    Fstore3 = Iload3 + Iload;
    Fstore = Iload + Iload;
    Astore0 = Istore + Iload0;
    Astore1 = Istore1 + Iload1;
    Astore2 = Istore2 + Iload2;
    Astore3 = Istore3 + Iload3;
    Astore = Istore + Iload;
    Dstore0 = Iconst0 + Ireturn;
    Dstore1 = Iconst1 + Ireturn;
    Dstore2 = Iconst1 + Goto;
    Dstore3 = Iinc + Goto;
    Dstore = Iload0 + Invokespecial;
}

/// The opcode that the stream has in place of a load or a store. Others are their own.
pub fn untyped(opcode: Opcode) -> Opcode {
    // The first opcode of each group, whose types come in the order int, long, float, double, reference.
    let (first, per_type) = match opcode {
        _ if (Iload..=Aload).contains(&opcode) => (Iload, 1),
        _ if (Iload0..=Aload3).contains(&opcode) => (Iload0, 4),
        _ if (Istore..=Astore).contains(&opcode) => (Istore, 1),
        _ if (Istore0..=Astore3).contains(&opcode) => (Istore0, 4),
        _ => return opcode,
    };
    Opcode::from_byte(first as u8 + ((opcode as u8 - first as u8) & (2 * per_type - 1)))
        .expect("an opcode of the group")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untyped_opcodes_move_the_same_slots() {
        let effect = |opcode: Opcode| {
            let popped: Vec<_> = opcode.pops().iter().map(|it| it.slots()).collect();
            (popped, opcode.pushes().map(|it| it.slots()), opcode.implicit_local().map(|it| it.1), opcode.flags())
        };
        Opcode::all().for_each(|opcode| assert_eq!(effect(opcode), effect(untyped(opcode)), "{opcode:?}"));
    }

    #[test]
    fn each_freed_opcode_stands_for_one_pair_of_remaining_ones() {
        let mut used: Vec<_> = Fusion::ALL.iter().map(|fusion| fusion.stands_in).collect();
        used.sort();
        assert_eq!(used, Opcode::all().filter(|&opcode| untyped(opcode) != opcode).collect::<Vec<_>>());
        assert!(Fusion::ALL.iter().all(|it| untyped(it.first) == it.first && untyped(it.second) == it.second));
    }
}
