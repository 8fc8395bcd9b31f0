//! What each instruction does to the virtual objects, and what is left of it.

use std::rc::Rc;

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use super::objects::{Contents, Status};
use super::{MOST_OBJECTS, Rewrite, Trial, candidate};
use crate::ir::{Access, Args, Barrier, Binary, Block, Cond, Location, MemType, Op, State, Type, Unary, Value};
use crate::world::ClassKind;

/// What becomes of an instruction that has a virtual operand.
enum Outcome {
    Dropped,
    Replaced(Value),
    Becomes(Op, Args),
    /// It needs its operands to be real.
    Kept,
}

impl Trial<'_> {
    pub(super) fn walk(&mut self, block: Block) {
        let mut insts = Vec::with_capacity(self.graph[block].insts.len());
        let mut checkpoint = None;
        for position in 0..self.graph[block].insts.len() {
            let inst = self.graph[block].insts[position];
            let op = self.graph[inst].op;
            match op {
                Op::New | Op::NewArray | Op::Box(_) if self.virtualize(inst) => continue,
                Op::Jump => {}
                _ if !self.visit(inst, checkpoint, &mut insts) => {
                    checkpoint = checkpoint.filter(|_| op.is_removable());
                    continue;
                }
                Op::Checkpoint => checkpoint = self.graph[inst].state,
                _ => checkpoint = checkpoint.filter(|_| op.is_pure()),
            }
            insts.push(inst);
        }
        self.new_insts.push((block, insts));
    }

    fn virtualize(&mut self, inst: Value) -> bool {
        let may = !self.lessons.escaping.contains(inst) && self.objects.all().len() < MOST_OBJECTS;
        let Some((class, length)) = candidate(self.graph, self.world, inst).filter(|_| may) else { return false };
        let is_box = matches!(self.graph[inst].op, Op::Box(_));
        let boxed = is_box.then(|| (self.world.box_layout(class).value, self.resolve(self.graph[inst].args[0])));
        self.names.insert(inst);
        let contents = Contents { class, length, is_box, locks: 0, fields: Vec::from_iter(boxed) };
        self.objects.set(inst, Status::Virtual(Rc::new(contents)));
        true
    }

    /// Tells whether the instruction stays. Allocations that it needs go to `insts`.
    fn visit(&mut self, inst: Value, checkpoint: Option<State>, insts: &mut Vec<Value>) -> bool {
        let node = &self.graph[inst];
        let (mut op, mut args, old_state) = (node.op, node.args.clone(), node.state);
        let mentions_name = args.iter().any(|&arg| self.names.contains(self.resolve(arg)));
        if mentions_name {
            args.iter_mut().for_each(|arg| *arg = self.current(*arg));
            match self.on_virtual(inst, op, &args) {
                Outcome::Dropped => return false,
                Outcome::Replaced(value) => {
                    self.replacements[inst] = value;
                    return false;
                }
                Outcome::Becomes(new_op, new_args) => (op, args) = (new_op, new_args),
                Outcome::Kept => {}
            }
            for arg in &mut args {
                if let Some(state) = checkpoint {
                    self.allocate(*arg, state, self.graph[inst].block, insts);
                }
                *arg = self.require_real(*arg);
            }
        }
        let state = old_state.map(|state| self.describe(state));
        if mentions_name || state != old_state {
            self.rewrites.push(Rewrite { inst, op, args, state });
        }
        true
    }

    fn on_virtual(&mut self, inst: Value, op: Op, args: &[Value]) -> Outcome {
        if let Op::Guard(Cond::Eq | Cond::Ne, _) | Op::Branch(Cond::Eq | Cond::Ne) | Op::Select(Cond::Eq | Cond::Ne) =
            op
        {
            return self.compare(op, args);
        }
        let name = args[0];
        let Some(contents) = self.objects.contents(name).cloned() else { return Outcome::Kept };
        match op {
            Op::NullCheck | Op::KeepAlive => Outcome::Dropped,
            Op::ClassOf => Outcome::Replaced(self.graph.address(contents.class.0)),
            Op::ArrayLength if let Some(length) = contents.length => Outcome::Replaced(self.graph.int(length as i32)),
            Op::MonitorEnter | Op::MonitorExit if !contents.is_box => {
                let contents = self.objects.contents_mut(name).expect("it is virtual");
                contents.locks =
                    if op == Op::MonitorEnter { contents.locks + 1 } else { contents.locks.saturating_sub(1) };
                Outcome::Dropped
            }
            Op::Load(access) if let Some(field) = self.field(&contents, access, args.get(1)) => {
                let value = contents.get(field).unwrap_or_else(|| self.graph.constant(self.graph[inst].ty, 0));
                self.loaded(field.ty, value)
            }
            Op::Store(access) if !contents.is_box => {
                let (&value, address) = args.split_last().expect("a store has a value");
                let Some(field) = self.field(&contents, access, address.get(1)) else { return Outcome::Kept };
                self.objects.contents_mut(name).expect("it is virtual").set(field, value);
                Outcome::Dropped
            }
            _ => Outcome::Kept,
        }
    }

    /// The plain access to the one whole field or element that an access names.
    fn field(&self, contents: &Contents, access: Access, index: Option<&Value>) -> Option<Access> {
        let index = index.map_or(Some(0), |&index| self.graph.as_constant(index))?;
        let offset = i32::try_from(index.checked_mul(1 << access.shift)?).ok()?.checked_add(access.offset)?;
        let is_whole = match (access.location, self.world.class_kind(contents.class)) {
            (Location::Field(_), ClassKind::Instance) => true,
            (Location::Element(_), ClassKind::Array { element, .. }) if element == access.ty => {
                let (bytes, size) = (offset - ARRAY_ELEMENTS_OFFSET as i32, 1 << element.shift());
                bytes >= 0 && bytes % size == 0 && bytes / size < contents.length? as i32
            }
            _ => false,
        };
        let barrier = if access.ty == MemType::Ref { Barrier::Full } else { Barrier::None };
        is_whole.then_some(Access { offset, shift: 0, barrier, ..access })
    }

    /// What a load of `ty` gives after `value` was stored.
    fn loaded(&mut self, ty: MemType, value: Value) -> Outcome {
        let mut masked = |mask| Outcome::Becomes(Op::Binary(Binary::And), [value, self.graph.int(mask)][..].into());
        match ty {
            MemType::I8 => Outcome::Becomes(Op::Unary(Unary::ExtendI8), [value][..].into()),
            MemType::I16 => Outcome::Becomes(Op::Unary(Unary::ExtendI16), [value][..].into()),
            MemType::U8 => masked(u8::MAX.into()),
            MemType::U16 => masked(u16::MAX.into()),
            _ => Outcome::Replaced(value),
        }
    }

    /// A virtual object equals only itself, but a box may turn out to be a shared one.
    fn compare(&mut self, op: Op, args: &[Value]) -> Outcome {
        let virtuals: Vec<_> = args[..2].iter().filter_map(|&arg| self.objects.contents(arg)).collect();
        let is_trivial = args[0] == args[1] || args[..2].iter().any(|&arg| self.graph.as_constant(arg).is_some());
        if virtuals.is_empty() || !is_trivial && virtuals.iter().any(|contents| contents.is_box) {
            return Outcome::Kept;
        }
        let mut args = Args::from_slice(args);
        (args[0], args[1]) = (self.graph.int(i32::from(args[0] != args[1])), self.graph.int(0));
        Outcome::Becomes(op, args)
    }

    /// Allocates an object and all virtual objects that it reaches, unless one of them is locked.
    fn allocate(&mut self, name: Value, checkpoint: State, block: Block, insts: &mut Vec<Value>) {
        let group = self.reachable([name]);
        if group.is_empty() || group.iter().any(|(_, contents)| contents.locks > 0) {
            return;
        }
        let state = Some(self.describe(checkpoint));
        for (name, contents) in &group {
            let class = self.graph.address(contents.class.0);
            let (op, args) = match contents.length {
                Some(length) => (Op::NewArray, vec![class, self.graph.int(length as i32)]),
                None if contents.is_box => (Op::Box(contents.class), vec![contents.fields[0].1]),
                None => (Op::New, vec![class]),
            };
            let real = self.graph.add_node(block, op, Type::Ref, &args, state);
            insts.push(real);
            self.objects.set(*name, Status::Real(real));
        }
        for (name, contents) in group.iter().filter(|(_, contents)| !contents.is_box) {
            for &(field, value) in &contents.fields {
                let args = [self.current(*name), self.current(value)];
                insts.push(self.graph.add_node(block, Op::Store(field), Type::Void, &args, None));
            }
        }
    }
}
