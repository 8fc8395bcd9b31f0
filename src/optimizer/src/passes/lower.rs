//! The last pass: expands the operations that the back end does not know, weakens barriers, and drops needless stores.

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::optimized::services::UNBARRIERED_LENGTH;

use crate::ir::{Access, Barrier, Binary, Block, ClassId, Cond, Graph, Location, MemType, Op, Table, Type, Value};
use crate::world::World;

pub(super) fn run(graph: &mut Graph, world: &dyn World) -> bool {
    let mut expanded = false;
    let mut newest_at_end = Table::filled(graph.blocks.len(), None);
    for block in graph.reverse_postorder() {
        let mut inherited = graph[block].preds.iter().map(|&pred| newest_at_end[pred]);
        let newest = inherited.next().filter(|&first| inherited.all(|other| other == first)).flatten();
        newest_at_end[block] = weaken_barriers(graph, block, newest);
    }
    for block in graph.reverse_postorder() {
        expanded |= drop_overwritten_stores(graph, block);
        // From the end, so that splitting the block moves nothing that is still to be seen.
        for position in (0..graph[block].insts.len()).rev() {
            let inst = graph[block].insts[position];
            match graph[inst].op {
                Op::Checkpoint => _ = graph[block].insts.remove(position),
                Op::ClassOfMirror => graph[inst].op = Op::Load(world.mirror_class_access()),
                Op::MirrorOf => graph[inst].op = Op::Load(world.class_mirror_access()),
                Op::Box(class) => expand_box(graph, world, block, position, class),
                _ => continue,
            }
            expanded = true;
        }
    }
    expanded
}

/// An object is young and unseen by the marker until the next safepoint, so stores into it need no barrier. `newest`
/// is such an object at the start of the block, and the result is one at its end.
fn weaken_barriers(graph: &mut Graph, block: Block, mut newest: Option<Value>) -> Option<Value> {
    for position in 0..graph[block].insts.len() {
        let inst = graph[block].insts[position];
        let node = &graph[inst];
        match node.op {
            Op::New => newest = Some(inst),
            Op::NewArray => {
                newest =
                    graph.as_constant(node.args[1]).filter(|&length| length <= UNBARRIERED_LENGTH.into()).map(|_| inst)
            }
            Op::Store(access) if matches!(access.barrier, Barrier::Full | Barrier::CardOnly) => {
                let barrier = match graph[node.args[node.args.len() - 1]].op {
                    _ if Some(node.args[0]) == newest => Barrier::None,
                    Op::Const(_) => Barrier::LogOnly,
                    _ => access.barrier,
                };
                graph[inst].op = Op::Store(Access { barrier, ..access });
            }
            op if op.is_safepoint() => newest = None,
            _ => {}
        }
    }
    newest
}

/// Drops a store to a field that is stored to again before anything can look at it.
fn drop_overwritten_stores(graph: &mut Graph, block: Block) -> bool {
    /// Keeps the search short in a long run of stores.
    const MOST_REMEMBERED: usize = 16;
    let (mut later, mut dropped) = (Vec::<(Value, Access)>::new(), Vec::new());
    for &inst in graph[block].insts.iter().rev() {
        let (op, args) = (graph[inst].op, &graph[inst].args[..]);
        if matches!((op, args), (Op::Store(access), &[object, _]) if later.contains(&(object, access))) {
            dropped.push(inst);
            continue;
        }
        // It may publish an object with final fields, and whoever reads those must see the earlier stores (JLS 17.5).
        let is_object = |&value: &Value| graph[value].ty == Type::Ref && !graph[value].op.floats();
        if matches!(op, Op::Store(_)) && args.last().is_some_and(is_object) {
            later.clear();
        }
        match (op, args) {
            (Op::Store(access @ Access { location: Location::Field(_), barrier: Barrier::None, .. }), &[object, _]) => {
                later.extend((later.len() < MOST_REMEMBERED).then_some((object, access)));
            }
            (Op::Load(read) | Op::Store(read), _)
                if matches!(read.location, Location::Field(_) | Location::Element(_)) =>
            {
                later.retain(|(_, access)| access.location != read.location);
            }
            (op, _) if op.is_pure() => {}
            _ => later.clear(),
        }
    }
    let changed = !dropped.is_empty();
    graph[block].insts.retain(|&inst| dropped.pop_if(|next| *next == inst).is_none());
    changed
}

/// Writes out `valueOf`: an element of the cache if there is one for the value, else a new box.
fn expand_box(graph: &mut Graph, world: &dyn World, block: Block, position: usize, class: ClassId) {
    let (inst, layout) = (graph[block].insts[position], world.box_layout(class));
    let (value, state, frequency) = (graph[inst].args[0], graph[inst].state, graph[block].frequency);
    let merge = graph.split_off(block, position + 1);
    graph[block].insts.pop();
    let mut allocating = block;
    if let Some(cache) = layout.cache {
        let ty = graph[value].ty;
        let (bias, length) =
            (graph.constant(ty, (-cache.low).into()), graph.constant(ty, world.length_of(cache.array).into()));
        let index = graph.append(block, Op::Binary(Binary::Add), ty, &[value, bias], None);
        let cached = graph.add_block(frequency / 2.0);
        allocating = graph.add_block(frequency / 2.0);
        graph.terminate(block, Op::Branch(Cond::Ult), &[index, length], &[cached, allocating]);
        let element = Access::new(MemType::Ref, ARRAY_ELEMENTS_OFFSET as i32, Location::Immutable);
        let (element, array) = (Access { shift: MemType::Ref.shift(), ..element }, graph.object(cache.array));
        let shared = graph.append(cached, Op::Load(element), Type::Ref, &[array, index], None);
        graph.terminate(cached, Op::Jump, &[shared], &[merge]);
    }
    let class = graph.address(class.0);
    let fresh = graph.append(allocating, Op::New, Type::Ref, &[class], state);
    graph.append(allocating, Op::Store(layout.value), Type::Void, &[fresh, value], None);
    graph.terminate(allocating, Op::Jump, &[fresh], &[merge]);
    let result = graph.add_param(merge, Type::Ref);
    graph.replace(inst, result);
}
