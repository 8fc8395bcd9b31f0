//! Which folded values may be saved: those that follow from class files alone, and so tell nothing about a run.
//!
//! A static field is *plain* if its initializer computes it from literals, other plain fields and the VM's layouts.
//! Whatever comes from any other call may be an argument, a property or the environment. A boolean or a zero is
//! allowed anywhere, since a profile of the branches that test it tells as much.

use cortado_classfile::{AccessFlags, BasicType, FrameMaps, Instruction, MemberRef, Opcode, OpcodeFlags};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::linking::ConstantPool;
use crate::{ClassRef, FieldRef};

/// The bounds and sizes of the library's tables of shared boxes, unless a property has changed them.
const BOX_TABLE_NUMBERS: [u64; 3] = [127, 128, 256];
/// Fields of the library, by class and start of the name, that are known to hold only bookkeeping.
const STRUCTURAL_FIELDS: &[(&str, &str)] = &[
    ("java/lang/System", "allowSecurityManager"),
    ("java/lang/ThreadLocal", "threadLocalHashCode"),
    ("java/util/stream/StreamOpFlag", ""),
    ("jdk/internal/util/ArraysSupport", "LOG2_"),
    ("sun/util/locale/BaseLocale", "constantBaseLocales"),
];
/// How many classes deep a value is followed through other fields.
const MOST_DEPTH: usize = 8;

/// What may be saved of a constant object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Openness {
    Closed,
    /// The library's table of shared boxes.
    BoxTable,
    /// Only its length.
    Sized,
    /// A constant of an enum, as read from its own field.
    EnumConstant,
    /// All that it holds: it is a literal string, or a table of the JDK.
    Open,
}

#[derive(Default)]
pub(super) struct Privacy {
    /// By the address of a class, the positions of its static fields that are not plain.
    doubtful: FxHashMap<u32, FxHashSet<u16>>,
    depth: usize,
}

impl Privacy {
    /// `field` is absent for an element.
    pub fn may_save_number(&mut self, holder: Openness, field: Option<FieldRef>, bits: u64) -> bool {
        let Some(field) = field else { return bits == 0 || holder == Openness::Open };
        let (class, name) = (field.holder(), field.name());
        let is_in = |prefix: &[u8]| class.loader().is_boot() && class.name().starts_with(prefix);
        match () {
            _ if bits == 0 || field.basic_type == BasicType::Boolean => true,
            _ if is_structural(field) => true,
            _ if field.flags.is_static() => {
                is_box_table(field) && BOX_TABLE_NUMBERS.contains(&bits) || self.is_plain(field)
            }
            // Handles hold offsets and kinds, but for the arguments that are bound to them.
            _ if is_in(b"java/lang/invoke/") => !name.starts_with(b"arg") && field.info().is_some(),
            _ if is_in(b"java/util/concurrent/atomic/") => name == b"offset",
            _ if is_in(b"java/lang/") && class.name().ends_with(b"/Class") => field.info().is_some(),
            _ => holder == Openness::Open || holder == Openness::EnumConstant && name == b"ordinal",
        }
    }

    pub fn may_save_length(array: Openness, length: u64) -> bool {
        array >= Openness::Sized || length == 0 || array == Openness::BoxTable && BOX_TABLE_NUMBERS.contains(&length)
    }

    /// Of an object of the class `found` that was read from `field`, or from an element.
    pub fn openness(&mut self, holder: Openness, field: Option<FieldRef>, found: ClassRef) -> Openness {
        let Some(field) = field else { return if holder == Openness::Open { holder } else { Openness::Closed } };
        let is_library = field.holder().loader().is_boot();
        match () {
            _ if field.flags.contains(AccessFlags::ENUM) => Openness::EnumConstant,
            _ if !field.flags.is_static() && holder == Openness::Open => holder,
            _ if !field.flags.is_static() => {
                // The parameter types of a signature, and the like.
                let is_handle = is_library && field.holder().name().starts_with(b"java/lang/invoke/");
                if is_handle && found.is_array() && !field.name().starts_with(b"arg") {
                    Openness::Sized
                } else {
                    Openness::Closed
                }
            }
            _ if is_box_table(field) => Openness::BoxTable,
            _ if is_structural(field) => Openness::Sized,
            _ if !self.is_plain(field) => Openness::Closed,
            _ if found.name() == b"java/lang/String" => Openness::Open,
            _ if is_library && found.component().is_some_and(|it| it.is_primitive()) => Openness::Open,
            _ => Openness::Sized,
        }
    }

    fn is_plain(&mut self, field: FieldRef) -> bool {
        let class = field.holder();
        if !self.doubtful.contains_key(&class.address()) {
            if self.depth == MOST_DEPTH {
                return false;
            }
            self.depth += 1;
            let doubtful = self.read_initializer(class);
            self.depth -= 1;
            self.doubtful.insert(class.address(), doubtful);
        }
        field.flags.is_final() && !self.doubtful[&class.address()].contains(&field.index)
    }

    /// Doubt starts at a call and lasts to the end of the statement, whose stores pass it on.
    fn read_initializer(&mut self, class: ClassRef) -> FxHashSet<u16> {
        let (mut fields, mut locals) = (FxHashSet::default(), FxHashSet::default());
        let Some(initializer) = class.declared_method(b"<clinit>", b"()V") else { return fields };
        let Some(code) = initializer.bytecode() else { return fields };
        let (pool, maps) = (initializer.pool(), FrameMaps::of(initializer.info()));
        let has_loop = code.instructions().any(|instruction| jumps_back(&instruction));
        // A loop that tests a doubtful value can count up to it.
        let mut is_steered = false;
        // Where a doubtful arm of a conditional expression arrives with its value.
        let mut joins = FxHashSet::default();
        loop {
            let (before, mut is_doubtful) = ((fields.len(), locals.len(), joins.len(), is_steered), false);
            for instruction in code.instructions() {
                is_doubtful |= joins.contains(&instruction.bci);
                is_doubtful &= maps.stack_depth(instruction.bci) != Some(0);
                let field = || pool.resolved_field(instruction.cp_index());
                match instruction.opcode {
                    Opcode::Putstatic if is_doubtful => fields.extend(field().map(|field| field.index)),
                    Opcode::Getstatic => {
                        is_doubtful |= field().is_none_or(|field| match field.holder() == class {
                            true => !field.flags.is_final() || fields.contains(&field.index),
                            false => !self.is_plain(field),
                        })
                    }
                    opcode if opcode.is(OpcodeFlags::BRANCHES) => {
                        is_steered |= is_doubtful && has_loop;
                        instruction.for_each_target(|target| joins.extend(is_doubtful.then_some(target)));
                    }
                    opcode if opcode.is(OpcodeFlags::STORES) && (is_doubtful || is_steered) => {
                        _ = locals.insert(instruction.local())
                    }
                    opcode if opcode.is(OpcodeFlags::LOADS) => is_doubtful |= locals.contains(&instruction.local()),
                    _ => is_doubtful = doubt_after(pool, &instruction, is_doubtful, &maps),
                }
            }
            if !has_loop || (fields.len(), locals.len(), joins.len(), is_steered) == before {
                return fields;
            }
        }
    }
}

fn jumps_back(instruction: &Instruction<'_>) -> bool {
    let mut jumps_back = false;
    instruction.for_each_target(|target| jumps_back |= target <= instruction.bci);
    jumps_back
}

fn is_structural(field: FieldRef) -> bool {
    let is_it = |(class, name): &(&str, &str)| {
        field.holder().name() == class.as_bytes() && field.name().starts_with(name.as_bytes())
    };
    field.holder().loader().is_boot() && STRUCTURAL_FIELDS.iter().any(is_it)
}

fn is_box_table(field: FieldRef) -> bool {
    let class = field.holder();
    class.loader().is_boot() && class.package.name == b"java/lang" && class.name().ends_with(b"Cache")
}

/// For an instruction that uses no variable.
fn doubt_after(pool: &ConstantPool, instruction: &Instruction<'_>, is_doubtful: bool, maps: &FrameMaps) -> bool {
    use Opcode::*;
    let constants = pool.file.pool();
    match instruction.opcode {
        Invokevirtual | Invokespecial | Invokestatic | Invokeinterface => {
            let MemberRef { class, name, descriptor, .. } = constants.member_ref(instruction.cp_index());
            match (constants.class_name(class), name) {
                (b"jdk/internal/misc/Unsafe" | b"sun/misc/Unsafe", _)
                    if name.ends_with(b"Offset") || name.ends_with(b"Scale") =>
                {
                    let result = cortado_classfile::MethodDescriptor(descriptor).result().basic().slots();
                    is_doubtful && maps.stack_depth(instruction.next()) != Some(result as u16)
                }
                (b"jdk/internal/misc/Unsafe", b"getUnsafe" | b"<init>")
                | (b"java/lang/Runtime", b"getRuntime" | b"availableProcessors")
                | (b"java/lang/Integer" | b"java/lang/Long", b"numberOfLeadingZeros" | b"numberOfTrailingZeros")
                | (b"java/lang/Float" | b"java/lang/Double", b"floatToRawIntBits" | b"doubleToRawLongBits")
                | (b"java/lang/Math", b"min" | b"max")
                | (b"java/lang/String", b"toCharArray" | b"length") => is_doubtful,
                (_, b"values" | b"$values") => {
                    is_doubtful || pool.resolved_class(class).is_none_or(|it| !it.flags.contains(AccessFlags::ENUM))
                }
                _ => true,
            }
        }
        Ldc | Ldc2W => is_doubtful || constants.tag(instruction.cp_index()) == cortado_classfile::Tag::Dynamic,
        // An array that is plain itself may have been filled with anything.
        opcode => is_doubtful || matches!(opcode, Invokedynamic | Getfield) || (Iaload..=Saload).contains(&opcode),
    }
}
