//! Load elimination: the values that memory cells are known to hold, and what makes them unknown again.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{Access, Binary, Block, Graph, Location, MemType, Op, Range, Type, Value};
use crate::world::Constant;

/// How many cells are remembered. The oldest make room, which keeps every operation here short.
const CAPACITY: usize = 48;
/// How many more cells a new list has room for.
const ROOM: usize = 6;

/// The locations that some code may change.
#[derive(Clone, Default)]
pub struct Writes {
    everything: bool,
    locations: SmallVec<[Location; 8]>,
}

impl Writes {
    pub fn everything() -> Writes {
        Writes { everything: true, ..Writes::default() }
    }

    pub fn of_blocks(graph: &Graph, blocks: &[Block]) -> Writes {
        let mut writes = Writes::default();
        let insts = blocks.iter().flat_map(|&block| &graph[block].insts);
        insts.filter_map(|&inst| graph[inst].op.writes()).for_each(|location| writes.add(location));
        writes
    }

    pub fn add(&mut self, location: Location) {
        match location {
            Location::Any => self.everything = true,
            Location::Native => {}
            _ if self.locations.contains(&location) => {}
            _ => self.locations.push(location),
        }
    }

    /// Whether a store names this very location.
    pub fn names(&self, location: Location) -> bool {
        self.locations.contains(&location)
    }

    /// Whether a cell of `location` may change; `is_final` says that only a store in sight could do that.
    pub fn may_change(&self, location: Location, is_final: bool) -> bool {
        self.everything && !is_final || self.names(location)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    base: Value,
    /// [`Value::NONE`] if the offset is all.
    index: Value,
    shift: u8,
    ty: MemType,
    is_final: bool,
    offset: i64,
    location: Location,
}

/// Known cells and their values, shared between blocks until one changes them.
#[derive(Clone, Default)]
pub(super) struct Memory(Option<Rc<Vec<(Cell, Value)>>>);

impl Memory {
    /// What all of `states` agree on.
    pub fn common<'m>(mut states: impl Iterator<Item = &'m Memory>) -> Memory {
        let mut common = states.next().cloned().unwrap_or_default();
        for other in states {
            if common.cells().as_ptr() != other.cells().as_ptr() {
                common.retain(|known| other.cells().contains(known));
            }
        }
        common
    }

    pub fn forget(&mut self, writes: &Writes) {
        self.retain(|(cell, _)| !writes.may_change(cell.location, cell.is_final));
    }

    fn cells(&self) -> &[(Cell, Value)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn retain(&mut self, keep: impl Fn(&(Cell, Value)) -> bool) {
        match &mut self.0 {
            Some(cells) if !cells.iter().any(&keep) => self.0 = None,
            Some(cells) if !cells.iter().all(&keep) => Rc::make_mut(cells).retain(keep),
            _ => {}
        }
    }

    fn remember(&mut self, cell: Cell, value: Value) {
        let shared = self.0.get_or_insert_with(|| Rc::new(Vec::with_capacity(ROOM)));
        if Rc::strong_count(shared) > 1 {
            // A plain copy would be full, and be copied again at once.
            let mut own = Vec::with_capacity(shared.len() + ROOM);
            own.extend_from_slice(shared);
            *shared = Rc::new(own);
        }
        let cells = Rc::make_mut(shared);
        if cells.len() == CAPACITY {
            cells.drain(..CAPACITY / 4);
        }
        cells.push((cell, value));
    }
}

impl Simplifier<'_> {
    /// The cell that an access names, unless it is never to be merged.
    fn cell(&self, access: Access, address: &[Value]) -> Option<Cell> {
        let is_final = match access.location {
            Location::Field(field) => self.world.is_trusted_final(field),
            Location::Element(_) => false,
            _ => return None,
        };
        let (index, offset) = self.split_index(access, address);
        let Access { shift, ty, location, .. } = access;
        Some(Cell { base: address[0], index, shift, ty, is_final, offset, location })
    }

    /// The variable part of an address after its base, and the constant part.
    fn split_index(&self, access: Access, address: &[Value]) -> (Value, i64) {
        let offset = i64::from(access.offset);
        let Some(&index) = address.get(1) else {
            return (Value::NONE, offset);
        };
        let (variable, constant) = match self.known_bits(index) {
            Some(constant) => (Value::NONE, constant),
            None => self.as_binary_const(index, Binary::Add).unwrap_or((index, 0)),
        };
        (variable, offset.wrapping_add(constant << access.shift))
    }

    pub(super) fn fold_load(&mut self, access: Access, address: &[Value]) -> Option<Value> {
        let constant = match (self.graph[address[0]].op, self.split_index(access, address)) {
            (Op::Object(cell), (Value::NONE, offset)) => self.world.constant_in_object(cell, offset, access),
            (Op::Const(base), (Value::NONE, offset))
                if access.location == Location::Immutable && self.graph[address[0]].ty == Type::I32 && base != 0 =>
            {
                self.world.constant_in_metadata((base + offset) as u32, access)
            }
            (Op::Box(class), _) if self.world.box_layout(class).value == access => {
                return Some(self.graph[address[0]].args[0]);
            }
            _ => None,
        };
        match constant {
            Some(Constant::Bits(bits)) => Some(self.graph.constant(access.ty.value_type(), bits)),
            Some(Constant::Address(address)) => Some(self.graph.address(address)),
            Some(Constant::Object(cell)) => Some(self.graph.object(cell)),
            None => {
                let cell = self.cell(access, address)?;
                self.memory.cells().iter().rev().find(|(known, _)| *known == cell).map(|&(_, value)| value)
            }
        }
    }

    /// Moves the constant of an index `i + c` into the offset, if `i` can be an index itself.
    pub(super) fn fold_index(&self, access: Access, index: Value) -> Option<(Access, Value)> {
        let (base, constant) = self.as_binary_const(index, Binary::Add)?;
        let is_valid = self.graph[base].ty == Type::I64 || self.range(base).is_non_negative();
        let offset = access.offset.checked_add(i32::from(i16::try_from(constant).ok()?) << access.shift)?;
        is_valid.then_some((Access { offset, ..access }, base))
    }

    /// Whether two cells of one location cannot overlap.
    fn are_disjoint(&self, a: &Cell, b: &Cell) -> bool {
        let is_apart = |a: &Cell, b: &Cell| a.offset.saturating_add(1 << a.ty.shift()) <= b.offset;
        // Two `I32` indexes that differ by a constant are both in range, so neither has wrapped around.
        let is_comparable = a.index == b.index && (a.shift == b.shift || !a.index.is_some());
        is_comparable && (is_apart(a, b) || is_apart(b, a))
            || a.base != b.base && self.are_distinct_allocations(a.base, b.base)
    }

    pub(super) fn track_memory(&mut self, inst: Value, op: Op, args: &[Value]) {
        if let (Op::Load(_), &[_, index]) | (Op::Store(_), &[_, index, _]) = (op, args)
            && self.graph[index].ty == Type::I32
        {
            self.assume_range(index, Range::LENGTH);
        }
        match op {
            Op::Load(access) => {
                if let Some(cell) = self.cell(access, args) {
                    self.memory.remember(cell, inst);
                }
            }
            Op::Store(access) if let Some(cell) = self.cell(access, &args[..args.len() - 1]) => {
                let mut memory = std::mem::take(&mut self.memory);
                memory.retain(|(known, _)| known.location != cell.location || self.are_disjoint(known, &cell));
                let value = args[args.len() - 1];
                if self.graph[value].ty != Type::I32 || self.range(value).is_within(Range::stored(access.ty)) {
                    memory.remember(cell, value);
                }
                self.memory = memory;
            }
            _ => {
                if let Some(location) = op.writes() {
                    let mut writes = Writes::default();
                    writes.add(location);
                    self.memory.forget(&writes);
                }
            }
        }
    }
}
