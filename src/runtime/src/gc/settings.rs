//! From the user's options and the machine to the settings of the heap.

use std::num::NonZeroU32;
use std::time::Duration;

use cortado_heap::{Config, MAX_HEAP_SIZE, Mode};
use cortado_platform::{Bytes, machine};

use super::budget::memory;
use crate::options;

pub fn from_options() -> Result<Config, String> {
    let options = options::get();
    let max_size = match options.max_heap_size {
        Some(size) if size > MAX_HEAP_SIZE + Bytes::mib(4) => {
            return Err(format!("The heap cannot be larger than 32G, and {size} was asked for"));
        }
        Some(size) => size,
        // The rest of the VM needs address space too.
        None => {
            options.heap_limit(memory()).min(machine::address_space_limit().map_or(MAX_HEAP_SIZE, |limit| limit / 4))
        }
    };
    let defaults = Config::new(max_size);
    let young_by_ratio = options.new_ratio.map(|ratio| max_size / (ratio as usize + 1));
    Ok(Config {
        mode: match (options.use_epsilon_gc, options.use_serial_gc || options.use_parallel_gc) {
            (true, _) => Mode::Never,
            (_, true) => Mode::StopTheWorld,
            _ => Mode::Concurrent,
        },
        initial_size: options.initial_heap(memory()).unwrap_or_default(),
        min_size: options.min_heap_size.unwrap_or_default(),
        min_young: options.new_size.or(young_by_ratio.filter(|_| options.max_new_size.is_none())),
        max_young: options.max_new_size.or(young_by_ratio).map(|size| size.max(options.new_size.unwrap_or(size))),
        survivor_ratio: options.survivor_ratio.map(|ratio| ratio.max(1)),
        // Only young objects move at each collection.
        tenuring_threshold: options.max_tenuring_threshold.or(options.jni_move_objects.then_some(u32::MAX)),
        pretenure_size: options.pretenure_size_threshold.filter(|&size| size != Bytes::ZERO),
        workers: workers(),
        pause_goal: options
            .max_gc_pause_millis
            .map_or(defaults.pause_goal, |ms| Duration::from_millis(ms.max(1).into())),
        soft_life_per_mib: Duration::from_millis(options.soft_ref_ms_per_mb.into()),
        pretouch: options.always_pre_touch,
        uncommit: options.uncommit,
        huge_pages: options.use_transparent_huge_pages,
        stress: options.stress_gc.or(options.stress_safepoints).and_then(NonZeroU32::new),
        verify: NonZeroU32::new(options.verify_heap_interval).filter(|_| options.verify_heap),
        ..defaults
    })
}

fn workers() -> usize {
    /// Beyond this many, memory is the limit, and only every second processor adds a worker.
    const ONE_FOR_EACH: usize = 8;
    let options = options::get();
    let processors = options.processors();
    match options.parallel_gc_threads {
        _ if options.use_serial_gc => 1,
        Some(threads @ 1..) => threads as usize,
        _ => processors.min(ONE_FOR_EACH) + processors.saturating_sub(ONE_FOR_EACH) / 2,
    }
}
