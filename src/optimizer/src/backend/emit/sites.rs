//! The places where the runtime may meet a frame, and their translation into its metadata.

use cortado_runtime::frames::layout;
use cortado_runtime::optimized::{
    FieldWidth, FrameId, FrameRecord, Metadata, MetadataWriter, ObjectRecord, Resumption, Root, SiteKind, Source, Width,
};

use super::Emitter;
use crate::backend::lir::{Function, Kind, Vreg};
use crate::backend::regalloc::{Place, Snapshot};
use crate::ir::{Graph, Id, MemType, Op, Reason, Resume, State, Table, Type, Value, VirtualField, VirtualObject};
use crate::vm::method_of_id;

pub struct Sites {
    /// The offset in the code, the instruction, and the kind, in which a call has no handler yet.
    noted: Vec<(u32, usize, SiteKind)>,
    written: Table<State, Option<FrameId>>,
    /// The last state that each value was found to be part of.
    part_of: Table<Vreg, Option<State>>,
}

impl Sites {
    pub fn new(graph: &Graph, function: &Function) -> Sites {
        let (written, part_of) = (Table::filled(graph.states.len(), None), Table::filled(function.vregs.len(), None));
        Sites { noted: Vec::new(), written, part_of }
    }
}

pub fn width_of(ty: Type) -> Option<Width> {
    match ty {
        Type::I32 | Type::F32 => Some(Width::Narrow),
        Type::I64 | Type::F64 => Some(Width::Wide),
        Type::Ref => Some(Width::Reference),
        Type::Void | Type::Vector => None,
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn snapshot(&self) -> &'a Snapshot {
        &self.allocation.snapshots[self.allocation.assignments[self.at].snapshot as usize]
    }

    /// Makes the return address of the call just emitted a site of the present instruction.
    pub(super) fn note_site(&mut self, kind: SiteKind) {
        self.sites.noted.push((self.m.offset(), self.at, kind));
    }

    /// Makes a trap of the next machine instruction deoptimize.
    pub(super) fn note_trap(&mut self, reason: Reason) {
        self.sites.noted.push((self.m.offset() + 1, self.at, SiteKind::Guard(reason as u8)));
    }

    /// A bound on the stack that the interpreter's frames would take, were the frame deoptimized.
    pub(super) fn deoptimized_size(&self) -> u32 {
        let mut sizes = Table::filled(self.graph.states.len(), None);
        let states = self.function.insts.iter().filter_map(|inst| inst.state);
        states.map(|state| self.size_of_frames(state, &mut sizes)).max().unwrap_or(0)
    }

    fn size_of_frames(&self, state: State, sizes: &mut Table<State, Option<u32>>) -> u32 {
        let frame = &self.graph[state];
        let size = sizes[state].unwrap_or_else(|| {
            let own = method_of_id(frame.method).code.data().map_or(0, |data| data.frame_size());
            own + layout::STACK_ARGUMENTS as u32 + frame.caller.map_or(0, |caller| self.size_of_frames(caller, sizes))
        });
        *sizes[state].insert(size)
    }

    pub(super) fn describe_sites(&mut self) -> Metadata {
        let (function, allocation) = (self.function, self.allocation);
        let mut writer = MetadataWriter::default();
        for (offset, at, mut kind) in std::mem::take(&mut self.sites.noted) {
            (self.at, self.inst) = (at, &function.insts[at]);
            let (state, snapshot) = (self.inst.state.expect("a site has a state"), self.snapshot());
            if let SiteKind::Call { handler, .. } = &mut kind {
                *handler = self.handler_offset();
            }
            let frame = self.describe_frame(&mut writer, state);
            function.state_uses(self.inst).iter().for_each(|&vreg| self.sites.part_of[vreg] = Some(state));
            let in_state = snapshot.registers.iter().filter(|&(_, vreg)| self.sites.part_of[vreg] == Some(state));
            let registers = in_state.map(|(register, vreg)| (register.index() as u8, vreg.index() as u32));
            // A guard's values are read before anything can collect, and its frame never goes on.
            let roots = allocation.roots(function, snapshot).take_while(|_| self.inst.kind.is_safepoint());
            let roots = roots.map(|root| match root {
                Place::Register(register) => Root::Register(register.index() as u8),
                Place::Home(vreg) => Root::Slot(self.slot_of(vreg).expect("a reference at home has a slot")),
            });
            writer.add_site(offset, kind, frame, roots, registers);
        }
        writer.finish()
    }

    /// Where the present call goes on if it throws.
    fn handler_offset(&self) -> Option<u32> {
        let blocks = self.function.blocks.values().as_slice();
        let block = &blocks[blocks.partition_point(|block| block.insts.end as usize <= self.at)];
        // Only the move of a floating-point result may come between a call and its `Catch`.
        let mut rest = self.function.insts[self.at + 1..block.insts.end as usize].iter().take(2);
        let next = rest.find(|inst| !matches!(inst.kind, Kind::Unary(_)))?;
        (next.kind == Kind::Catch).then(|| self.m.offset_of(self.labels[block.successors[1]]))?
    }

    fn describe_frame(&mut self, writer: &mut MetadataWriter, state: State) -> FrameId {
        if let Some(id) = self.sites.written[state] {
            return id;
        }
        let frame = &self.graph[state];
        let record = FrameRecord {
            method: frame.method.0,
            caller: frame.caller.map(|caller| self.describe_frame(writer, caller)),
            bci: frame.bci,
            resumption: match frame.resume {
                Resume::Reexecute => Resumption::Reexecute,
                Resume::AfterCall => Resumption::AfterCall,
                Resume::Rethrow => Resumption::Rethrow,
            },
            holds_locks: !frame.locks().is_empty(),
        };
        let values = frame.values.iter().map(|&value| self.describe_value(value));
        let objects = frame.objects.iter().map(|object| self.describe_object(object));
        let id = writer.add_frame(record, values, frame.locks().len(), objects);
        *self.sites.written[state].insert(id)
    }

    fn describe_object(&self, object: &VirtualObject) -> ObjectRecord {
        let describe_field = |field: &VirtualField| {
            let width =
                if field.ty == MemType::Ref { FieldWidth::Reference } else { FieldWidth::Primitive(field.ty.shift()) };
            (field.offset as u32, width, self.describe_value(field.value))
        };
        ObjectRecord {
            name: object.name.index() as u32,
            class: object.class.0,
            length: object.length,
            cache: object.cache.map(|cache| (cache.array.0, cache.low)),
            fields: object.fields.iter().map(describe_field).collect(),
        }
    }

    fn describe_value(&self, value: Value) -> Source {
        let Some(node) = self.graph.nodes.get(value) else { return Source::Constant(0) };
        match (node.op, width_of(node.ty), self.function.vreg_of[value]) {
            (Op::Const(bits), Some(Width::Wide), _) => Source::Constant(bits as u64),
            (Op::Const(bits), ..) => Source::Constant((bits as u32).into()),
            (Op::Object(cell), ..) => Source::Cell(cell.0),
            (Op::Virtual, ..) => Source::Virtual(value.index() as u32),
            (_, Some(width), Some(vreg)) => {
                Source::Computed { width, name: vreg.index() as u32, slot: self.slot_of(vreg).unwrap_or(0) }
            }
            _ => unreachable!("a frame state cannot hold {value:?}"),
        }
    }
}
