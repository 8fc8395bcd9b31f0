//! `VectorSupport`. The Vector API runs its own Java code for each operation, and asks only for the preferred shape.

use std::arch::is_x86_feature_detected;

use cortado_runtime::{ClassRef, Handle, Thread, Throws};

use crate::abi::{self, NativeClass, natives};

pub static NATIVES: &[NativeClass] = &[natives!("jdk/internal/vm/vector/VectorSupport" {
    "registerNatives"() => abi::nothing,
    "getMaxLaneCount"(element) => max_lanes,
    "getCPUFeatures"() => features,
})];

/// Each extension that the library asks about, whether this processor has it, and its width in bytes.
fn extensions() -> impl Iterator<Item = (&'static str, usize)> {
    let all = [
        ("sse2", true, 16),
        ("avx", is_x86_feature_detected!("avx"), 16),
        ("avx2", is_x86_feature_detected!("avx2"), 32),
        ("avx512f", is_x86_feature_detected!("avx512f"), 32),
        ("avx512dq", is_x86_feature_detected!("avx512dq"), 64),
    ];
    all.into_iter().filter(|extension| extension.1).map(|(name, _, width)| (name, width))
}

fn max_lanes(_: &Thread, element: ClassRef) -> i32 {
    let widest = extensions().map(|(_, width)| width).max().filter(|_| element.is_primitive());
    widest.and_then(|width| width.checked_div(element.basic_type().size())).map_or(-1, |lanes| lanes as i32)
}

fn features(t: &mut Thread) -> Throws<Handle> {
    t.new_string(&extensions().map(|(name, _)| name).collect::<Vec<_>>().join(", "))
}
