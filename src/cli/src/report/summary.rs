//! What a recording says, gathered in one pass.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use cortado_recording::{Event, Generations, Header, Reader, Record};

/// Values, each with its time since the start.
pub type Timeline<T> = Vec<(Duration, T)>;

#[derive(Clone, Copy, Default)]
pub struct Durations {
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
}

impl Durations {
    fn add(&mut self, duration: Duration) {
        *self = Self {
            count: self.count + 1,
            total: self.total.saturating_add(duration),
            longest: self.longest.max(duration),
        };
    }
}

#[derive(Default)]
pub struct ThreadHistory {
    pub name: String,
    pub stack_bytes: u64,
    pub high_water: Timeline<u64>,
}

impl ThreadHistory {
    pub fn deepest(&self) -> u64 {
        self.high_water.iter().map(|&(_, bytes)| bytes).max().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Tier {
    pub durations: Durations,
    pub code_bytes: u64,
    /// The slowest compilation's method.
    pub slowest: String,
}

/// The commits and uncommits of one owner.
#[derive(Default)]
pub struct Traffic {
    pub commits: u64,
    pub committed_bytes: u64,
    pub uncommits: u64,
    pub uncommitted_bytes: u64,
}

#[derive(Default)]
pub struct Observations {
    pub length: Duration,
    pub peak_rss_bytes: u64,
    /// Resident bytes by owner.
    pub resident: Timeline<BTreeMap<String, u64>>,
    pub generations: Timeline<Generations>,
    pub faults: Timeline<u64>,
    /// The length of each pause, by its kind.
    pub pauses: BTreeMap<String, Timeline<Duration>>,
    pub collections: u64,
    pub threads: BTreeMap<u64, ThreadHistory>,
    pub tiers: BTreeMap<String, Tier>,
    pub traffic: BTreeMap<String, Traffic>,
    /// The collection that the next pause has held.
    pause_kind: Option<String>,
}

pub struct Summary {
    pub header: Header,
    pub seen: Observations,
    is_whole: bool,
    damaged_lines: usize,
}

impl Summary {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let mut reader = Reader::new(BufReader::new(File::open(path)?))?;
            let mut seen = Observations::default();
            reader.by_ref().try_for_each(|record| record.map(|record| seen.add(record)))?;
            let (is_whole, damaged_lines) = (reader.has_ended(), reader.damaged_lines());
            Ok(Self { header: reader.header().clone(), seen, is_whole, damaged_lines })
        };
        read().with_context(|| format!("cannot read the recording {}", path.display()))
    }

    /// Why the report may be partial.
    pub fn caveats(&self) -> Vec<String> {
        let seconds = self.seen.length.as_secs_f64();
        let cut =
            format!("The recording is cut short after {seconds:.2} s: the program was killed or is still running.");
        let damaged = format!("Damaged lines were passed over: {}.", self.damaged_lines);
        [(!self.is_whole).then_some(cut), (self.damaged_lines > 0).then_some(damaged)].into_iter().flatten().collect()
    }
}

pub fn durations<'a>(timelines: impl IntoIterator<Item = &'a Timeline<Duration>>) -> Durations {
    let mut sum = Durations::default();
    timelines.into_iter().flatten().for_each(|&(_, duration)| sum.add(duration));
    sum
}

impl Observations {
    pub fn all_pauses(&self) -> Durations {
        durations(self.pauses.values())
    }

    pub fn all_faults(&self) -> u64 {
        self.faults.last().map_or(0, |&(_, faults)| faults)
    }

    fn add(&mut self, Record { time_us, event }: Record) {
        let time = Duration::from_micros(time_us);
        self.length = self.length.max(time);
        match event {
            Event::Commit { owner, bytes, .. } => {
                let traffic = self.traffic.entry(owner).or_default();
                traffic.commits += 1;
                traffic.committed_bytes = traffic.committed_bytes.saturating_add(bytes);
            }
            Event::Uncommit { owner, bytes, .. } => {
                let traffic = self.traffic.entry(owner).or_default();
                traffic.uncommits += 1;
                traffic.uncommitted_bytes = traffic.uncommitted_bytes.saturating_add(bytes);
            }
            Event::Faults { minor, major } => self.faults.push((time, minor.saturating_add(major))),
            Event::Memory { rss_bytes, owners, heap } => {
                self.peak_rss_bytes = self.peak_rss_bytes.max(rss_bytes);
                self.resident.push((time, owners.into_iter().map(|owner| (owner.name, owner.rss_bytes)).collect()));
                self.generations.push((time, heap));
            }
            Event::Stacks { threads } => {
                for depth in threads {
                    self.threads.entry(depth.id).or_default().high_water.push((time, depth.high_water_bytes));
                }
            }
            Event::Collection { kind, duration_us, before, after, .. } => {
                let start = time.saturating_sub(Duration::from_micros(duration_us));
                self.generations.extend([(start, before), (time, after)]);
                self.collections += 1;
                self.pause_kind = Some(kind);
            }
            Event::Pause { duration_us, .. } => {
                let kind = self.pause_kind.take().unwrap_or_else(|| "No collection".to_owned());
                self.pauses.entry(kind).or_default().push((time, Duration::from_micros(duration_us)));
            }
            Event::ThreadStart { id, name, stack_bytes } => {
                let thread = self.threads.entry(id).or_default();
                (thread.name, thread.stack_bytes) = (name, stack_bytes);
            }
            Event::ThreadEnd { id, name } => self.threads.entry(id).or_default().name = name,
            Event::Compilation { method, tier, duration_us, code_bytes } => {
                let (tier, duration) = (self.tiers.entry(tier).or_default(), Duration::from_micros(duration_us));
                if duration >= tier.durations.longest {
                    tier.slowest = method;
                }
                tier.durations.add(duration);
                tier.code_bytes = tier.code_bytes.saturating_add(code_bytes);
            }
            Event::End | Event::Unknown => {}
        }
    }
}
