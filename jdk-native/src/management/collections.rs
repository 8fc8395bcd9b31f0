//! What a collector's bean tells of one collection.

use std::ffi::{CStr, c_char};

use cortado_heap::{Report, Totals, Usage};
use cortado_runtime::native::JObject;
use cortado_runtime::{Handle, Thread, Throws, gc, logging};

use super::attributes::millis;
use super::memory::{Manager, Pool};
use crate::abi::CArray;

/// `jmmExtAttributeInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExtraFigure {
    name: *const c_char,
    descriptor: u8,
    description: *const c_char,
}

/// What a `GcInfo` tells besides times and usages. The JDK requires at least one.
pub const EXTRA_FIGURES: [(&CStr, &CStr); 1] = [(c"GcThreadCount", c"Number of GC threads")];

pub fn extra_figures() -> [i32; EXTRA_FIGURES.len()] {
    [gc::heap().config().workers as i32]
}

pub fn describe_extra_figures(_: &Thread, _collector: &Handle, out: CArray<'_, ExtraFigure>, count: u32) -> usize {
    let describe = |(name, text): (&CStr, &CStr)| ExtraFigure {
        name: name.as_ptr(),
        descriptor: b'I',
        description: text.as_ptr(),
    };
    out.write(0, &EXTRA_FIGURES.map(describe)[..EXTRA_FIGURES.len().min(count as usize)]);
    EXTRA_FIGURES.len()
}

/// `jmmGCStat`. The caller fills in the arrays and the room for extra figures.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CollectionRecord {
    /// From 1; 0 if there has been no collection.
    number: i64,
    times: [i64; 2],
    usages: [JObject; 2],
    extra_room: i32,
    extra: *mut i64,
    extra_count: i32,
}

/// When a collection began and ended, in milliseconds from the VM's start.
pub fn times_of(report: &Report) -> [i64; 2] {
    let start = report.start - logging::start_time();
    [start, start + report.duration].map(millis)
}

/// Fills an array of `MemoryUsage`, which has an element for each pool.
pub fn fill_usages(t: &mut Thread, array: &Handle, heap: &Usage) -> Throws<()> {
    for pool in Pool::ALL {
        let usage = pool.figures(heap).to_java(t)?;
        array.get(t).set_element(t, pool as usize, Some(usage.get(t)));
    }
    Ok(())
}

pub fn last_collection(t: &mut Thread, collector: &Handle, out: CArray<'_, CollectionRecord>) -> Throws<()> {
    let mut record = CollectionRecord { number: 0, ..out.as_slice(1)[0] };
    out.write(0, &[record]);
    let Some(Totals { count, last: Some(report), .. }) = Manager::of(t, collector).and_then(Manager::totals) else {
        return Ok(());
    };
    for (array, usage) in record.usages.into_iter().zip([report.before, report.after]) {
        // SAFETY: the JDK has put live references there.
        if let Some(array) = unsafe { array.resolve(t) }.map(|array| array.root(t)) {
            fill_usages(t, &array, &usage)?;
        }
    }
    record.extra_count = record.extra_room.min(EXTRA_FIGURES.len() as i32);
    for (index, figure) in (0..record.extra_count as usize).zip(extra_figures()) {
        // SAFETY: the JDK has made room for that many.
        unsafe { record.extra.add(index).write(figure.into()) };
    }
    out.write(0, &[CollectionRecord { number: count as i64, times: times_of(&report), ..record }]);
    Ok(())
}
