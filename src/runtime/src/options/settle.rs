//! The last step of parsing: options that imply others, and those that are refused alone or together.

use cortado_platform::Bytes;

use super::{Mode, OptionError, Options};

const SMALLEST_HEAP: Bytes = Bytes::mib(2);
const SMALLEST_STACK_KIB: u32 = 136;
pub(super) const LARGEST_STACK_KIB: u32 = 1 << 20;

impl Options {
    pub(super) fn settle(mut self) -> Result<Options, OptionError> {
        if self.wants_management_agent() {
            self.properties.add_numbered("jdk.module.addmods", "jdk.management.agent");
        }
        if self.tiered_stop_at_level == 0 {
            self.mode = Mode::Interpreted;
        }
        // Frames differ in size by tier, and when a method changes its tier depends on timing.
        if self.repeatable_stack_depth && self.mode != Mode::Interpreted {
            (self.mode, self.tiered_stop_at_level) = (Mode::Compiled, 1);
        }
        // All interpreted methods would have the interpreter's name.
        if self.name_code_for_gdb {
            self.baseline_threshold.get_or_insert(0);
        }
        // HotSpot reads a zero in these as "not chosen".
        for size in [&mut self.initial_heap_size, &mut self.min_heap_size, &mut self.pretenure_size_threshold] {
            size.take_if(|size| size.get() == 0);
        }
        for count in [&mut self.parallel_gc_threads, &mut self.stress_gc, &mut self.stress_deoptimization] {
            count.take_if(|count| *count == 0);
        }
        match first_conflict(&self) {
            Some(message) => Err(OptionError::Conflict(message)),
            None => Ok(self),
        }
    }
}

fn first_conflict(o: &Options) -> Option<&'static str> {
    let percentages = [o.max_ram_percentage, o.min_ram_percentage, o.initial_ram_percentage.unwrap_or(0.0)];
    let collectors = [o.use_serial_gc, o.use_parallel_gc, o.use_epsilon_gc];
    // Start scripts pass these empty, which is harmless.
    let names_folders = |key| o.properties.get(key).is_some_and(|folders| !matches!(folders, "" | "\"\""));
    let rules = [
        (names_folders("java.ext.dirs"), "-Djava.ext.dirs is not supported. Use -classpath instead."),
        (
            names_folders("java.endorsed.dirs"),
            "-Djava.endorsed.dirs is not supported. Use upgradeable modules instead.",
        ),
        (o.max_heap_size.is_some_and(|limit| limit < SMALLEST_HEAP), "Too small maximum heap"),
        (
            o.max_heap_size.is_some() && o.initial_heap_size.max(o.min_heap_size) > o.max_heap_size,
            "Initial heap size set to a larger value than the maximum heap size",
        ),
        (percentages.iter().any(|share| !(0.0..=100.0).contains(share)), "A RAM percentage must be from 0 to 100"),
        (collectors.into_iter().filter(|&chosen| chosen).count() > 1, "Multiple garbage collectors selected"),
        (o.max_direct_memory_size > Some(Bytes::new(i64::MAX as usize)), "MaxDirectMemorySize must fit a long"),
        (o.survivor_ratio == Some(0), "SurvivorRatio must be at least 1"),
        (o.max_tenuring_threshold > Some(16), "MaxTenuringThreshold must be from 0 to 16"),
        (o.tiered_stop_at_level > 4, "TieredStopAtLevel must be from 0 to 4"),
        (
            (1..SMALLEST_STACK_KIB).contains(&o.thread_stack_kib),
            "The Java thread stack size specified is too small. Specify at least 136k",
        ),
        (o.thread_stack_kib > LARGEST_STACK_KIB, "ThreadStackSize must be at most 1 GiB"),
    ];
    rules.into_iter().find(|(is_broken, _)| *is_broken).map(|(_, message)| message)
}
