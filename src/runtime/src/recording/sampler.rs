//! The measurements that a recording repeats: memory, page faults and stacks.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use cortado_platform::process;
use cortado_recording::Event;

use super::{generations, is_on, with_file, write};
use crate::{Thread, gc};

/// The kernel walks the page tables for each sample, so a large process is sampled less often.
const REST_PER_SAMPLE_TIME: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_UNFLUSHED: Duration = Duration::from_millis(100);

pub(super) fn run(t: &mut Thread) {
    let mut next_sample = Instant::now();
    while is_on() {
        if Instant::now() >= next_sample {
            let before = cortado_platform::clock::thread_cpu_time();
            sample(t);
            let cost = cortado_platform::clock::thread_cpu_time() - before;
            next_sample = Instant::now() + (cost * REST_PER_SAMPLE_TIME).max(SHORTEST_REST);
        }
        t.blocking(|| {
            with_file(BufWriter::flush);
            std::thread::sleep(next_sample.saturating_duration_since(Instant::now()).min(LONGEST_UNFLUSHED));
        });
    }
}

pub(super) fn sample(_t: &mut Thread) {
    let process::Faults { minor, major } = process::faults();
    write(Event::Faults { minor, major });
    if let Some(resident) = process::resident_size() {
        write(Event::Memory {
            rss_bytes: super::count(resident),
            owners: Vec::new(),
            heap: generations(gc::heap().usage()),
        });
    }
}

pub(super) fn sample_own_stack(_t: &Thread) {}
