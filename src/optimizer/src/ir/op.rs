//! The operations of the IR, with their operands and effects.

use strum::{Display, EnumString, FromRepr, IntoStaticStr};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Type {
    Void,
    /// Also booleans, and addresses in low space such as a `Class` or a `Method`.
    I32,
    /// Also native addresses.
    I64,
    F32,
    F64,
    /// A 32-bit heap reference, the only type that the collector sees.
    Ref,
    /// A 256-bit vector, which never lives across a safepoint.
    Vector,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    /// How many JVM slots a value of this type takes.
    pub fn slots(self) -> usize {
        match self {
            Type::Void => 0,
            Type::I64 | Type::F64 => 2,
            _ => 1,
        }
    }
}

/// The type of a value in memory. Loads extend to `I32` as the name says, and stores truncate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum MemType {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    Ref,
}

impl MemType {
    pub fn value_type(self) -> Type {
        match self {
            MemType::I8 | MemType::U8 | MemType::I16 | MemType::U16 | MemType::I32 => Type::I32,
            MemType::I64 => Type::I64,
            MemType::F32 => Type::F32,
            MemType::F64 => Type::F64,
            MemType::Ref => Type::Ref,
        }
    }

    /// The base-2 logarithm of the size in bytes.
    pub fn shift(self) -> u8 {
        match self {
            MemType::I8 | MemType::U8 => 0,
            MemType::I16 | MemType::U16 => 1,
            MemType::I32 | MemType::F32 | MemType::Ref => 2,
            MemType::I64 | MemType::F64 => 3,
        }
    }
}

/// The address of a `Class` in low space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub u32);

/// The address of a `Method` in low space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(pub u32);

/// The address of a root cell in low space. Within one graph, different cells hold different objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootCell(pub u32);

/// A test of two operands of one type.
///
/// On floats, `Eq`, `Lt`, `Le`, `Gt` and `Ge` are false for NaN, while `Ne` and the four `U` forms are true for it.
/// On integers the `U` forms are unsigned. References have only `Eq` and `Ne`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Ult,
    Ule,
    Ugt,
    Uge,
    AddOverflows,
    AddFits,
    SubOverflows,
    SubFits,
    MulOverflows,
    MulFits,
}

impl Cond {
    /// The condition that holds exactly when this one does not, for operands of type `ty`.
    pub fn negate(self, ty: Type) -> Cond {
        use Cond::*;
        let pick = |integer, float| if ty.is_float() { float } else { integer };
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt => pick(Ge, Uge),
            Le => pick(Gt, Ugt),
            Gt => pick(Le, Ule),
            Ge => pick(Lt, Ult),
            Ult => pick(Uge, Ge),
            Ule => pick(Ugt, Gt),
            Ugt => pick(Ule, Le),
            Uge => pick(Ult, Lt),
            AddOverflows => AddFits,
            AddFits => AddOverflows,
            SubOverflows => SubFits,
            SubFits => SubOverflows,
            MulOverflows => MulFits,
            MulFits => MulOverflows,
        }
    }

    /// The same test with its operands exchanged; the overflow tests of subtraction have none.
    pub fn swap(self) -> Option<Cond> {
        use Cond::*;
        Some(match self {
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
            SubOverflows | SubFits => return None,
            symmetric => symmetric,
        })
    }
}

/// Operations on one operand. The operand's type and the node's type select the variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds to the nearest integer, ties to even.
    Rint,
    /// Java's cast between any two of the four numeric types: signed, saturating, and 0 for NaN.
    Convert,
    /// `I32` to `I64`, without sign.
    ZeroExtend,
    /// The same bits as another type of that size, between integers and floats.
    Bitcast,
    ExtendI8,
    ExtendI16,
    ReverseBytes,
    /// The three counts give an `I32`, for both integer types.
    LeadingZeros,
    TrailingZeros,
    BitCount,
}

/// Operations on two operands of the node's type, with Java's meaning, unless a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor is known not to be zero, but `MIN / -1` may occur.
    Div,
    /// On floats this is C's `fmod`.
    Rem,
    UnsignedDiv,
    UnsignedRem,
    /// The upper half of the product of two `I64`.
    MulHigh,
    UnsignedMulHigh,
    And,
    Or,
    Xor,
    /// Shift and rotation counts are `I32`, taken modulo the width.
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    Min,
    Max,
    /// -1, 0 or 1 as an `I32`, for operands of any numeric type; NaN gives -1.
    CompareLess,
    /// The same for floats, but NaN gives 1.
    CompareGreater,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | MulHigh | UnsignedMulHigh | And | Or | Xor | Min | Max)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Binary::Shl | Binary::Shr | Binary::Ushr)
    }

    /// Whether the second operand is a count of bits, and so an `I32` whatever the first is.
    pub fn takes_count(self) -> bool {
        self.is_shift() || self == Binary::RotateLeft
    }

    pub fn is_division(self) -> bool {
        matches!(self, Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem)
    }
}

/// A set of memory cells. Accesses to different locations never overlap, except that `Any` overlaps all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// One instance or static field, by a number that all accesses to it share.
    Field(u32),
    /// The elements of all arrays of one type.
    Element(MemType),
    /// Memory that never changes once it can be read, such as class metadata.
    Immutable,
    /// Memory that may change or matter at any time. The access is never moved, merged or removed.
    Any,
    /// Like `Any`, but at a native address that the program gave: a fault becomes `InternalError`.
    Native,
}

/// What the collector needs of an access to a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Barrier {
    None,
    /// Log the old value while marking, and dirty the card.
    Full,
    /// The old value is known to be null.
    CardOnly,
    /// The new value is null.
    LogOnly,
    /// A load of a weak referent: log the loaded value while marking.
    KeepAlive,
}

/// A memory operand: `base + (index << shift) + offset`, where the index is optional.
///
/// A `Ref` base stands for its object's address, an `I32` base is in low space, and an `I64` base is a native
/// address. An `I32` index is not negative; an `I64` index may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub ty: MemType,
    pub shift: u8,
    pub barrier: Barrier,
    pub offset: i32,
    pub location: Location,
}

impl Access {
    /// An access with no scaling and no barrier.
    pub fn new(ty: MemType, offset: i32, location: Location) -> Access {
        Access { ty, shift: 0, barrier: Barrier::None, offset, location }
    }
}

/// Atomic updates, each a full fence. Their operands follow the base and the optional index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Atomic {
    /// `expected, new`: gives 1 if it stored, else 0.
    CompareAndSet,
    /// `expected, new`: gives the old value.
    CompareAndExchange,
    /// `new`: gives the old value.
    Exchange,
    /// `delta`: gives the old value.
    FetchAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Fence {
    /// Later loads stay later. No code on x86-64.
    Acquire,
    /// Earlier accesses stay earlier. No code on x86-64.
    Release,
    Full,
    /// The hint in a spin loop.
    Pause,
}

/// What a call calls. A Java call has one operand for each argument, and its receiver is known not to be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Direct(MethodId),
    /// Through the receiver's vtable, at this method's index.
    Virtual(MethodId),
    /// The receiver's implementation of this interface method.
    Interface(MethodId),
    /// The `Method` is the last operand, after the arguments.
    Indirect,
    /// A Rust function that takes the thread and then the operands. It may reach a safepoint and throw.
    Runtime(usize),
}

/// Why optimized code gave up. The runtime counts these by bytecode, and the next compilation avoids them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, FromRepr)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Reason {
    NullCheck = 1,
    RangeCheck,
    DivideByZero,
    NegativeSize,
    /// A cast or an array store failed.
    ClassCheck,
    /// An object was not of a class that the profile had seen.
    TypeProfile,
    /// A path ran that the profile had never seen. The state is right only if the guard has really failed.
    Unreached,
    /// A constant-pool entry was not resolved, or a class not initialized.
    Unresolved,
    /// A check that was moved out of a loop failed.
    LoopPredicate,
    /// A loop without a poll would have run for too long.
    LongLoop,
    /// An intrinsic met a case that it leaves to the library's code.
    Intrinsic,
    /// A call threw where no handler was compiled.
    Exception,
    /// The case is always left to the interpreter: it is not counted, and the code stays in use.
    Interpret,
}

/// An operation. Each comment starts with the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Op {
    /// Floats. The bits of a constant: an `I32` is sign-extended, an `F32` zero-extended, and a `Ref` is null.
    Const(i64),
    /// Floats. The object in a root cell, never null.
    Object(RootCell),
    /// Floats. The address of the current `Thread`.
    Thread,
    /// Floats. Names an object that exists only in frame states, where a `VirtualObject` describes it.
    Virtual,
    /// A block parameter.
    Param,
    /// `value`. What a replaced node leaves behind until the end of a pass; in no block.
    Alias,

    /// `a`
    Unary(Unary),
    /// `a, b`
    Binary(Binary),
    /// `a, b, c`: `a * b + c`, rounded once.
    Fma,
    /// `a, b, if_true, if_false`
    Select(Cond),

    /// `object`: the address of its `Class`.
    ClassOf,
    /// `class`: its `java.lang.Class` object. Expanded before the back end.
    MirrorOf,
    /// `mirror`: the address of the `Class` that it stands for. Expanded before the back end.
    ClassOfMirror,
    /// `array`
    ArrayLength,
    /// `class, super`: 1 if the first class is assignable to the second, else 0. `super` is usually a constant.
    IsSubclass,
    /// `base, index?`
    Load(Access),
    /// `base, index?, value`
    Store(Access),
    /// `base, index?, operands...`
    Atomic(Atomic, Access),
    Fence(Fence),
    /// `object`: keeps it reachable up to here. No code.
    KeepAlive,

    /// `class`: a zeroed instance of an initialized class. Its state re-executes.
    New,
    /// `array class, length`: a zeroed array; the length is not negative. Its state re-executes.
    NewArray,
    /// `value`: the result of this box class's `valueOf`. Expanded before the back end.
    Box(ClassId),
    /// `object`, not null. Its state is the one after the lock is taken.
    MonitorEnter,
    /// `object`, which this frame has locked. Reaches no safepoint.
    MonitorExit,

    /// `a, b`: deoptimizes unless the condition holds.
    Guard(Cond, Reason),
    /// `object`: deoptimizes if it is null. The next access to the object may do the check, by trapping.
    NullCheck,
    /// A safepoint poll.
    Poll,
    /// Offers its state to the next instruction, should an object have to be allocated for it. Removed before the
    /// back end.
    Checkpoint,
    /// `arguments...`. If it throws and `Catch` does not follow, the frame is unwound; but if a frame of the state has
    /// a handler there or holds a lock, it is deoptimized instead, for [`Reason::Exception`]. So is an allocation.
    Call(Target),
    /// `arguments...`: a C function that touches no memory and reaches no safepoint, such as `sin`.
    PureCall(usize),
    /// `arguments...`: a C function that may read any object and write this location, but reaches no safepoint.
    Kernel(usize, Option<Location>),
    Vector(super::Vector),
    /// The exception, as the first instruction of the second successor of `Catch`.
    CaughtException,

    /// `arguments...`, for the parameters of the one successor.
    Jump,
    /// `a, b`: to the first successor if the condition holds, else to the second.
    Branch(Cond),
    /// `index`, known to be within the jump table of this number in [`Graph::jump_tables`](super::Graph).
    Switch(u32),
    /// Directly follows a call: to the first successor if it returned, to the second if it threw.
    Catch,
    /// `value?`
    Return,
    /// `exception`, not null: unwinds the frame, which holds no lock.
    Throw,
    /// Deoptimizes.
    Deopt(Reason),
    /// Follows a call that never returns.
    Unreachable,
}

impl Op {
    pub fn floats(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_) | Op::Thread | Op::Virtual)
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch(_) | Switch(_) | Catch | Return | Throw | Deopt(_) | Unreachable)
    }

    /// Whether the result depends on the operands alone, so that equal nodes may be merged.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Unary(_) | Binary(_) | Fma | Select(_) | ClassOf | ArrayLength | IsSubclass | PureCall(_) => true,
            MirrorOf | ClassOfMirror => true,
            Load(access) => access.location == Location::Immutable,
            _ => false,
        }
    }

    /// Whether the node may be dropped when nothing uses its value.
    pub fn is_removable(self) -> bool {
        match self {
            Op::Load(access) => !matches!(access.location, Location::Any | Location::Native),
            Op::New | Op::Box(_) | Op::Param => true,
            _ => self.is_pure(),
        }
    }

    /// Whether the collector may run here, after which the code continues.
    pub fn is_safepoint(self) -> bool {
        matches!(self, Op::New | Op::NewArray | Op::Box(_) | Op::MonitorEnter | Op::Poll | Op::Call(_))
    }

    /// Whether the node carries a frame state.
    pub fn needs_state(self) -> bool {
        self.is_safepoint()
            || matches!(self, Op::Guard(..) | Op::NullCheck | Op::Checkpoint | Op::Deopt(_))
            || self.may_fault()
    }

    /// Whether it is an access to a native address. Its state re-executes, for the interpreter to report the fault.
    pub fn may_fault(self) -> bool {
        matches!(self, Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) if access.location == Location::Native)
    }

    /// The memory that the node may change, or that other threads may be seen to have changed after it.
    pub fn writes(self) -> Option<Location> {
        match self {
            Op::Store(access) | Op::Vector(super::Vector::Store(_, access) | super::Vector::StoreNarrowed(access)) => {
                Some(access.location)
            }
            Op::Kernel(_, writes) => writes,
            Op::Fence(Fence::Release) => None,
            Op::Atomic(..) | Op::Fence(_) | Op::MonitorEnter | Op::Call(_) => Some(Location::Any),
            _ => None,
        }
    }
}
