//! Frame states: the interpreter frames that an optimized frame stands for at one instruction.

use strum::{Display, EnumString};

use super::{ClassId, MemType, MethodId, RootCell, Value};

crate::ir::define_id! {
    /// Names a [`FrameState`]. Instructions and inlined frames share states freely.
    pub State, "s"
}

/// How the interpreter continues a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Resume {
    /// Run the bytecode at `bci`, whose operands are on the stack.
    Reexecute,
    /// The bytecode at `bci` is in progress and its operands are popped: push its result, if any, and go on with the
    /// next. Every caller of an inlined frame is in this state, and so is the frame of a `Call`.
    AfterCall,
    /// Throw the one value on the stack at `bci`.
    Rethrow,
}

/// One interpreter frame, and through `caller` those it is inlined into.
#[derive(Clone, Debug)]
pub struct FrameState {
    pub caller: Option<State>,
    pub method: MethodId,
    pub bci: u16,
    pub resume: Resume,
    pub local_count: u16,
    pub stack_count: u16,
    /// Locals, the operand stack from its bottom, then locked objects from the oldest (that of a synchronized method
    /// is the first). Dead slots and the second slots of longs and doubles are [`Value::NONE`]. A null among the locks
    /// says that the one before it was held already, and so was not taken: deoptimization takes it.
    pub values: Box<[Value]>,
    /// In the innermost frame only: the contents of each `Op::Virtual` that any frame or object here refers to.
    /// Deoptimization allocates them, and locks them once for each time that a frame lists them as locked.
    pub objects: Vec<VirtualObject>,
}

impl FrameState {
    pub fn locals(&self) -> &[Value] {
        &self.values[..self.local_count as usize]
    }

    pub fn stack(&self) -> &[Value] {
        &self.values[self.local_count as usize..][..self.stack_count as usize]
    }

    pub fn locks(&self) -> &[Value] {
        &self.values[self.local_count as usize + self.stack_count as usize..]
    }

    /// Every value that this one frame and its objects name.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let fields = self.objects.iter().flat_map(|object| &object.fields).map(|field| field.value);
        self.values.iter().copied().filter(|value| value.is_some()).chain(fields)
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let fields = self.objects.iter_mut().flat_map(|object| &mut object.fields).map(|field| &mut field.value);
        self.values.iter_mut().filter(|value| value.is_some()).chain(fields)
    }
}

/// An object whose allocation was removed.
#[derive(Clone, Debug)]
pub struct VirtualObject {
    /// Its `Op::Virtual` node.
    pub name: Value,
    pub class: ClassId,
    /// The length, if it is an array.
    pub length: Option<u32>,
    /// Fields that are not listed are zero. Virtual objects may refer to each other in cycles.
    pub fields: Vec<VirtualField>,
    /// Set for a result of `valueOf`, which has exactly one field listed.
    pub cache: Option<BoxCache>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualField {
    /// Bytes from the start of the object.
    pub offset: i32,
    pub ty: MemType,
    pub value: Value,
}

/// The library's shared boxes: if `value - low` is an index of the array, the box is that element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxCache {
    pub array: RootCell,
    pub low: i32,
}
