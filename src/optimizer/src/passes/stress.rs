//! For testing: forced deoptimizations exercise frame states.

use std::sync::atomic::AtomicU32;

use crate::ir::{Access, Binary, Cond, Graph, Location, MemType, Op, Reason, Type};

static GUARDS_PASSED: AtomicU32 = AtomicU32::new(0);

/// Makes every Nth check or poll that runs deoptimize.
pub fn deoptimize_periodically(graph: &mut Graph, period: u32) {
    let counter = graph.long(GUARDS_PASSED.as_ptr() as i64);
    let access = Access::new(MemType::I32, 0, Location::Any);
    let (zero, one, period) = (graph.int(0), graph.int(1), graph.int(period.max(1) as i32));
    for block in graph.reverse_postorder() {
        for inst in std::mem::take(&mut graph[block].insts) {
            // The guard of a kernel may run its call again only if the kernel has declined.
            let follows_kernel = graph[inst].args.iter().any(|&arg| matches!(graph[arg].op, Op::Kernel(..)));
            let must_fail = follows_kernel || matches!(graph[inst].op, Op::Guard(_, Reason::Unreached));
            if matches!(graph[inst].op, Op::Guard(..) | Op::NullCheck | Op::Poll) && !must_fail {
                let before = graph.append(block, Op::Load(access), Type::I32, &[counter], None);
                let count = graph.append(block, Op::Binary(Binary::Add), Type::I32, &[before, one], None);
                graph.append(block, Op::Store(access), Type::Void, &[counter, count], None);
                let phase = graph.append(block, Op::Binary(Binary::UnsignedRem), Type::I32, &[count, period], None);
                graph.append(
                    block,
                    Op::Guard(Cond::Ne, Reason::Interpret),
                    Type::Void,
                    &[phase, zero],
                    graph[inst].state,
                );
            }
            graph[block].insts.push(inst);
        }
    }
}
