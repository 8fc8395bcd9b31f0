//! The measurements that a recording repeats: page faults, memory and stacks. Without `/proc` there are only faults.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use cortado_platform::stack::StackBounds;
use cortado_platform::survey::PageMap;
use cortado_platform::{Bytes, clock, process};
use cortado_recording::{Event, OwnerSize, StackDepth};
use parking_lot::Mutex;

use super::{count, generations, is_on, with_file, write};
use crate::{Thread, gc, observe};

/// The kernel walks the page tables for each sample, so a large process is sampled less often.
const REST_PER_SAMPLE_TIME: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_UNFLUSHED: Duration = Duration::from_millis(100);

static PAGES: LazyLock<Option<PageMap>> = LazyLock::new(|| PageMap::open(std::process::id()).ok());
/// The stack of each live thread, with the high-water mark that was recorded last.
static STACKS: Mutex<BTreeMap<u64, (StackBounds, Bytes)>> = Mutex::new(BTreeMap::new());

pub(super) fn run(t: &mut Thread) {
    let mut next_sample = Instant::now() + SHORTEST_REST;
    while is_on() {
        t.blocking(|| {
            with_file(BufWriter::flush);
            std::thread::sleep(next_sample.saturating_duration_since(Instant::now()).min(LONGEST_UNFLUSHED));
        });
        if Instant::now() >= next_sample {
            let before = clock::thread_cpu_time();
            sample(t);
            let cost = clock::thread_cpu_time() - before;
            next_sample = Instant::now() + (cost * REST_PER_SAMPLE_TIME).max(SHORTEST_REST);
        }
    }
}

pub(super) fn sample(t: &mut Thread) {
    let process::Faults { minor, major } = process::faults();
    write(Event::Faults { minor, major });
    if let Ok(survey) = observe::survey(t) {
        let resident = survey.by_kind().into_iter().filter(|(_, sizes)| sizes.resident > Bytes::ZERO);
        let owners =
            resident.map(|(name, sizes)| OwnerSize { name: name.to_owned(), rss_bytes: count(sizes.resident) });
        let (rss_bytes, heap) = (count(survey.resident), generations(gc::heap().usage()));
        write(Event::Memory { rss_bytes, owners: owners.collect(), heap });
    }
    t.blocking(|| {
        let ids: Vec<_> = STACKS.lock().keys().copied().collect();
        write_risen_marks(ids);
    });
}

pub(super) fn watch_stack(t: &Thread) {
    STACKS.lock().insert(t.life.serial, (t.stack.bounds(), Bytes::ZERO));
}

/// Measures the stack for the last time.
pub(super) fn forget_stack(t: &Thread) {
    write_risen_marks([t.life.serial]);
    STACKS.lock().remove(&t.life.serial);
}

fn write_risen_marks(ids: impl IntoIterator<Item = u64>) {
    // The lock is taken for each stack, so that threads can start and end meanwhile.
    let risen = |id| {
        let mut stacks = STACKS.lock();
        let (bounds, recorded) = stacks.get_mut(&id)?;
        *recorded = PAGES.as_ref()?.high_water_mark(bounds).ok().filter(|mark| mark > recorded)?;
        Some(StackDepth { id, high_water_bytes: count(*recorded) })
    };
    let threads: Vec<_> = ids.into_iter().filter_map(risen).collect();
    if !threads.is_empty() {
        write(Event::Stacks { threads });
    }
}
