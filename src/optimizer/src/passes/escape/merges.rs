//! Virtual objects where paths meet. Fields that differ become parameters, and a parameter that gets a virtual
//! object of one shape from every path becomes a virtual object itself.

use std::rc::Rc;

use super::objects::{Contents, Objects, Status};
use super::{Rewrite, Trial};
use crate::analysis::Loops;
use crate::ir::{Access, Args, Block, Op, Value};

/// What a loop header assumed, for its back edges to bear out.
pub(super) struct Header {
    objects: Objects,
    /// The fields whose values follow the block's own parameters.
    field_params: Vec<(Value, Access)>,
}

/// A forward edge into the block that is being entered.
struct Incoming {
    pred: Block,
    objects: Objects,
    args: Args,
}

impl Trial<'_> {
    /// Runs `action` as at the end of the edge's source.
    fn on_edge<T>(&mut self, edge: &mut Incoming, action: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.objects, &mut edge.objects);
        let result = action(self);
        std::mem::swap(&mut self.objects, &mut edge.objects);
        result
    }

    pub(super) fn enter(&mut self, block: Block, loops: &Loops) {
        let latches = loops.headed_by(block).map(|id| &loops.all[id].latches);
        let preds = self.graph[block].preds.iter().filter(|pred| latches.is_none_or(|latches| !latches.contains(pred)));
        let incoming = |&pred: &Block| Incoming { pred, objects: self.at_end[pred].clone(), args: Args::new() };
        let mut edges: Vec<Incoming> = preds.map(incoming).collect();
        if self.graph[block].preds.len() <= 1 {
            self.objects = edges.pop().map(|edge| edge.objects).unwrap_or_default();
            return;
        }
        let mut params = self.merge_params(block, &mut edges);
        self.objects = self.merge_objects(block, &mut edges, &mut params);
        if latches.is_some() {
            let field_params = self.add_varying_fields(block, &mut edges, &mut params);
            self.at_header.insert(block, Header { objects: self.objects.clone(), field_params });
        }
        for Incoming { pred, args, .. } in edges {
            self.rewrites.push(Rewrite { inst: self.graph.terminator(pred), op: Op::Jump, args, state: None });
        }
        self.new_params.push((block, params));
    }

    /// Renames the objects that virtual parameters get, and gives the other parameters.
    fn merge_params(&mut self, block: Block, edges: &mut [Incoming]) -> Vec<Value> {
        let mut params = Vec::new();
        for (position, param) in self.graph[block].params.clone().into_iter().enumerate() {
            let args: Vec<_> =
                edges.iter().map(|edge| self.resolve(self.graph.jump_arg(edge.pred, position))).collect();
            let is_settled = edges.len() == self.graph[block].preds.len() && args.iter().all(|&arg| arg == args[0]);
            let first = edges[0].objects.contents(args[0]);
            let is_alike = |(edge, &arg): (&Incoming, &Value)| {
                edge.objects.contents(arg).zip(first).is_some_and(|(it, first)| it.has_shape_of(first))
            };
            if is_settled {
                self.replacements[param] = args[0];
            } else if !self.lessons.escaping.contains(param) && edges.iter().zip(&args).all(is_alike) {
                for (edge, &arg) in edges.iter_mut().zip(&args) {
                    let contents = edge.objects.take(arg).expect("it is virtual");
                    edge.objects.set(param, Status::Virtual(contents));
                }
                self.names.insert(param);
                self.sources.insert(param, args);
            } else {
                for (edge, arg) in edges.iter_mut().zip(args) {
                    let real = self.on_edge(edge, |trial| trial.require_real(arg));
                    edge.args.push(real);
                }
                params.push(param);
            }
        }
        params
    }

    fn merge_objects(&mut self, block: Block, edges: &mut [Incoming], params: &mut Vec<Value>) -> Objects {
        let first = edges[0].objects.clone();
        if edges.iter().all(|edge| edge.objects.is_shared_with(&first)) {
            return first;
        }
        let mut merged = Objects::default();
        for (name, status) in first.all() {
            let all: Option<Vec<_>> = edges.iter().map(|edge| edge.objects.contents(*name).cloned()).collect();
            if edges.iter().all(|edge| edge.objects.status(*name) == *status) {
                merged.set(*name, status.clone());
            } else if let Some(all) = all {
                merged.set(*name, self.merge_contents(block, *name, &all, edges, params));
            }
        }
        merged
    }

    fn merge_contents(
        &mut self,
        block: Block,
        name: Value,
        all: &[Rc<Contents>],
        edges: &mut [Incoming],
        params: &mut Vec<Value>,
    ) -> Status {
        if !all.iter().all(|contents| contents.has_shape_of(&all[0])) {
            return Status::Lost(name);
        }
        let mut merged = Contents { fields: Vec::new(), ..(*all[0]).clone() };
        for &(field, _) in all.iter().flat_map(|contents| &contents.fields) {
            if merged.get(field).is_some() {
                continue;
            }
            let values: Vec<_> = all.iter().map(|contents| self.field_value(contents, field)).collect();
            if values.iter().all(|&value| value == values[0]) {
                merged.set(field, values[0]);
                continue;
            }
            let mut args = Vec::new();
            for (edge, value) in edges.iter().zip(values) {
                args.push(match edge.objects.status(value) {
                    _ if !self.names.contains(value) => value,
                    Status::Real(real) => real,
                    Status::Virtual(_) => return Status::Lost(value),
                    lost => return lost,
                });
            }
            edges.iter_mut().zip(args).for_each(|(edge, arg)| edge.args.push(arg));
            merged.set(field, self.field_param(block, field, params));
        }
        Status::Virtual(Rc::new(merged))
    }

    fn field_value(&mut self, contents: &Contents, field: Access) -> Value {
        contents.get(field).unwrap_or_else(|| self.graph.constant(field.ty.value_type(), 0))
    }

    fn field_param(&mut self, block: Block, field: Access, params: &mut Vec<Value>) -> Value {
        let param = self.graph.add_node(block, Op::Param, field.ty.value_type(), &[], None);
        params.push(param);
        param
    }

    /// Gives a parameter to each field that an earlier trial saw change in the loop.
    fn add_varying_fields(
        &mut self,
        header: Block,
        edges: &mut [Incoming],
        params: &mut Vec<Value>,
    ) -> Vec<(Value, Access)> {
        let mut field_params = Vec::new();
        for &(name, _) in self.objects.clone().all() {
            for field in self.lessons.varying.get(&(header, name)).cloned().into_iter().flatten() {
                let Some(contents) = self.objects.contents(name).cloned() else { break };
                let initial = self.field_value(&contents, field);
                let initial = self.require_real(initial);
                edges.iter_mut().for_each(|edge| edge.args.push(initial));
                let param = self.field_param(header, field, params);
                self.objects.contents_mut(name).into_iter().for_each(|contents| contents.set(field, param));
                field_params.push((name, field));
            }
        }
        field_params
    }

    /// Ends a block. If it repeats a loop, checks what the header assumed.
    pub(super) fn leave(&mut self, block: Block) {
        self.at_end[block] = self.objects.clone();
        let Some(&header) = self.graph[block].succs.first() else { return };
        let Some(assumed) = self.at_header.remove(&header) else { return };
        let (mut args, mut renamed) = (Args::new(), Vec::new());
        for (position, param) in self.graph[header].params.clone().into_iter().enumerate() {
            let arg = self.resolve(self.graph.jump_arg(block, position));
            if self.names.contains(param) {
                self.sources.entry(param).or_default().push(arg);
                renamed.push((param, self.objects.take(arg).map_or(Status::Lost(param), Status::Virtual)));
            } else {
                args.push(self.require_real(arg));
            }
        }
        renamed.into_iter().for_each(|(param, status)| self.objects.set(param, status));
        for (name, before) in assumed.objects.all() {
            if let Status::Virtual(before) = before {
                self.check_repetition(header, *name, before, &assumed);
            }
        }
        for &(name, field) in &assumed.field_params {
            if let Some(contents) = self.objects.contents(name).cloned() {
                let value = self.field_value(&contents, field);
                args.push(self.require_real(value));
            }
        }
        self.rewrites.push(Rewrite { inst: self.graph.terminator(block), op: Op::Jump, args, state: None });
        self.at_header.insert(header, assumed);
    }

    fn check_repetition(&mut self, header: Block, name: Value, before: &Contents, assumed: &Header) {
        let now = match self.objects.status(name) {
            Status::Virtual(now) if now.has_shape_of(before) => now,
            Status::Lost(culprit) => return self.escape(culprit),
            _ => return self.escape(name),
        };
        for &(field, _) in now.fields.iter().chain(&before.fields) {
            let has_changed = self.field_value(&now, field) != self.field_value(before, field);
            if has_changed && !assumed.field_params.contains(&(name, field)) {
                self.lessons.varying.entry((header, name)).or_default().insert(field);
                self.has_learned = true;
            }
        }
    }
}
