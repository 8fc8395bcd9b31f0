//! `jcmd VM.native_memory`: the survey of the process, in the line shape of HotSpot's native memory tracking.

use std::collections::BTreeMap;

use cortado_platform::Bytes;
use cortado_platform::survey::{Sizes, Survey};
use cortado_runtime::{Thread, observe};
use parking_lot::Mutex;

use super::Reply;
use super::arguments::Arguments;
use super::commands::without_proc;

type Sums = BTreeMap<String, Sizes>;

/// Scripts look for these names. Every other kind of owner keeps its own.
const CATEGORIES: [(&str, &[&str]); 5] = [
    ("Java Heap", &["Java heap", "eden", "survivors", "old", "free heap"]),
    ("Class", &["metadata", "cache"]),
    ("Thread", &["thread stacks", "guards"]),
    ("Code", &["code", "code index", "dispatch tables"]),
    ("GC", &["card table", "collector tables"]),
];

static BASELINE: Mutex<Option<Sums>> = Mutex::new(None);

fn sums(survey: &Survey) -> Sums {
    let mut sums = Sums::new();
    for (kind, sizes) in survey.by_kind() {
        let category = CATEGORIES.iter().find(|(_, kinds)| kinds.contains(&kind)).map_or(kind, |(name, _)| name);
        let sum = sums.entry(category.to_owned()).or_default();
        *sum = *sum + sizes;
    }
    sums
}

pub fn report(t: &mut Thread, arguments: &Arguments) -> Reply {
    let unit = arguments.text("scale").unwrap_or("KB").to_ascii_uppercase();
    let (unit, scale) = match unit.trim_end_matches('B') {
        "" | "1" => ("", Bytes::new(1)),
        "K" => ("KB", Bytes::kib(1)),
        "M" => ("MB", Bytes::mib(1)),
        "G" => ("GB", Bytes::gib(1)),
        _ => return Err(format!("The scale must be KB, MB or GB, not '{unit}'")),
    };
    let survey = observe::survey(t).map_err(without_proc)?;
    let mut now = sums(&survey);
    if arguments.switch("baseline")? {
        *BASELINE.lock() = Some(now);
        return Ok("Baseline taken\n".to_owned());
    }
    let earlier = match arguments.switch("summary.diff")? {
        true => BASELINE.lock().clone().ok_or("No baseline for comparison")?,
        false => now.clone(),
    };
    earlier.keys().for_each(|name| _ = now.entry(name.clone()).or_default());

    let figures = |now: Sizes, earlier: Sizes| {
        let figure = |name, pick: fn(Sizes) -> Bytes| {
            let [now, earlier] = [now, earlier].map(|sizes| ((pick(sizes) + scale / 2) / scale) as i64);
            let change = if now == earlier { String::new() } else { format!(" {:+}{unit}", now - earlier) };
            format!("{name}={now}{unit}{change}")
        };
        [
            figure("reserved", |it| it.reserved),
            figure("committed", |it| it.committed),
            figure("resident", |it| it.resident),
        ]
        .join(", ")
    };
    let mut text =
        format!("\nNative Memory Tracking:\n\nTotal: {}\n\n", figures(survey.total(), earlier.values().copied().sum()));
    let mut rows: Vec<_> = now.into_iter().collect();
    rows.sort_by_key(|(_, sizes)| std::cmp::Reverse(sizes.resident));
    for (name, sizes) in rows {
        text += &format!("-{name:>26} ({})\n", figures(sizes, earlier.get(&name).copied().unwrap_or_default()));
    }
    Ok(if arguments.switch("detail")? { format!("{text}\n{survey}") } else { text })
}
