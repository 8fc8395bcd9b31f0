//! The objects of the heap by class, in the layout that tools know from HotSpot.

use std::cmp::Reverse;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::threads::stop_the_world;
use crate::{ClassRef, Thread, gc};

/// Counts the reachable objects, with the world stopped.
pub fn class_histogram(t: &mut Thread) -> String {
    let mut rows: Vec<_> = stop_the_world(Some(t), |world| {
        let mut classes = FxHashMap::<u32, (ClassRef, usize, usize)>::default();
        gc::for_each_reachable(world, |object| {
            let (_, count, bytes) = classes.entry(object.class().address()).or_insert((object.class(), 0, 0));
            (*count, *bytes) = (*count + 1, *bytes + gc::size_of(object).get());
        });
        classes.into_values().map(|(class, count, bytes)| (Reverse(bytes), with_module(class), count)).collect()
    });
    rows.sort_unstable();
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{:-<55}\n", "");
    for (rank, (Reverse(bytes), class, count)) in (1..).zip(&rows) {
        _ = writeln!(text, "{rank:>4}: {count:>13}  {bytes:>13}  {class}");
    }
    let (count, bytes) = rows.iter().fold((0, 0), |(count, bytes), row| (count + row.2, bytes + row.0.0));
    text + &format!("Total {count:>13}  {bytes:>13}\n")
}

fn with_module(class: ClassRef) -> String {
    match (&class.module().name, class.module().version()) {
        (Some(module), Some(version)) => format!("{class} ({module}@{version})"),
        (Some(module), None) => format!("{class} ({module})"),
        (None, _) => class.to_string(),
    }
}
