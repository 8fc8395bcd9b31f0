//! The sections of the page. The templates escape every name that comes from a recording.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use cortado_recording::Generations;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{self, MOST_SERIES, Series, Style};
use super::summary::{Observations, Summary, durations};
use crate::units::{KIB, MIB, millis, size};

const STYLE: &str = include_str!("style.css");
const THREADS_DRAWN: usize = 5;
const THREADS_LISTED: usize = 20;

pub fn render(summary: &Summary) -> Result<String> {
    let Summary { header, seen, .. } = summary;
    let pauses = seen.all_pauses();
    let figures = [
        ("Length", format!("{:.2} s", seen.length.as_secs_f64())),
        ("Most resident", size(seen.peak_rss_bytes)),
        ("Collections", seen.collections.to_string()),
        ("Paused", millis(pauses.total)),
        ("Longest pause", millis(pauses.longest)),
        ("Threads", seen.threads.len().to_string()),
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { (header.program) " on Cortado" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (header.program) " on Cortado" }
                p .note { "JDK " (header.jdk) ", process " (header.pid) ", started " (header.started) }
                @for caveat in summary.caveats() { p .caveat { (caveat) } }
                dl { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
                h2 { "Resident memory by owner" } (resident(seen)?)
                h2 { "Generations" } (generations(seen)?)
                h2 { "Pauses" } (pause_lengths(seen)?)
                h2 { "Stack depths" } (stacks(seen)?)
                h2 { "Page faults and commits" } (paging(seen)?)
                h2 { "Compilations" } (compilations(seen))
            }
        }
    };
    Ok(page.into_string())
}

fn resident(seen: &Observations) -> Result<Markup> {
    let mut peaks: BTreeMap<&str, u64> = BTreeMap::new();
    for (name, &bytes) in seen.resident.iter().flat_map(|(_, owners)| owners) {
        peaks.entry(name).and_modify(|peak| *peak = bytes.max(*peak)).or_insert(bytes);
    }
    let mut names: Vec<&str> = peaks.keys().copied().collect();
    names.sort_by_key(|name| Reverse(peaks[name]));
    let (largest, rest) = names.split_at(names.len().min(MOST_SERIES - 1));
    let series = |name: String, members: &[&str]| {
        let sum = |owners: &BTreeMap<String, u64>| -> f64 {
            members.iter().filter_map(|&member| owners.get(member)).map(|&bytes| bytes as f64 / MIB).sum()
        };
        Series { name, points: seen.resident.iter().map(|(time, owners)| (*time, sum(owners))).collect() }
    };
    let each = largest.iter().map(|name| series(format!("{name} (up to {})", size(peaks[name])), &[name]));
    let others = (!rest.is_empty()).then(|| series(format!("{} others", rest.len()), rest));
    chart(seen, Style::Stacked, "MiB", each.chain(others).collect())
}

fn generations(seen: &Observations) -> Result<Markup> {
    let series = |name: &str, part: fn(&Generations) -> u64| Series {
        name: name.to_owned(),
        points: seen.generations.iter().map(|(time, heap)| (*time, part(heap) as f64 / MIB)).collect(),
    };
    let parts = vec![
        series("old", |heap| heap.old_bytes),
        series("survivors", |heap| heap.survivor_bytes),
        series("eden", |heap| heap.eden_bytes),
    ];
    chart(seen, Style::Stacked, "MiB of objects", parts)
}

fn pause_lengths(seen: &Observations) -> Result<Markup> {
    let series = seen.pauses.iter().map(|(kind, pauses)| Series {
        name: kind.clone(),
        points: pauses.iter().map(|&(time, length)| (time, length.as_secs_f64() * 1e3)).collect(),
    });
    let rows = seen.pauses.iter().map(|(kind, pauses)| {
        let sum = durations([pauses]);
        [kind.clone(), sum.count.to_string(), millis(sum.total), millis(sum.longest)]
    });
    Ok(
        html! { (chart(seen, Style::Stems, "ms", series.collect())?) (table(["Kind", "Count", "In all", "Longest"], rows)) },
    )
}

fn stacks(seen: &Observations) -> Result<Markup> {
    let mut threads: Vec<_> = seen.threads.values().collect();
    threads.sort_by_cached_key(|thread| Reverse(thread.deepest()));
    let series = threads.iter().take(THREADS_DRAWN).map(|thread| {
        let marks = thread.high_water.iter().copied().chain([(seen.length, thread.deepest())]);
        Series { name: thread.name.clone(), points: marks.map(|(time, bytes)| (time, bytes as f64 / KIB)).collect() }
    });
    let rows = threads.iter().take(THREADS_LISTED);
    let rows = rows.map(|thread| [thread.name.clone(), size(thread.deepest()), size(thread.stack_bytes)]);
    Ok(html! {
        (chart(seen, Style::Lines, "KiB, deepest so far", series.collect())?)
        (table(["Thread", "Deepest", "Stack size"], rows))
        @if threads.len() > THREADS_LISTED { p .note { "The deepest " (THREADS_LISTED) " of " (threads.len()) "." } }
    })
}

fn paging(seen: &Observations) -> Result<Markup> {
    let points = [(Duration::ZERO, 0)].iter().chain(&seen.faults).map(|&(time, faults)| (time, faults as f64 / 1e3));
    let faults = Series { name: "page faults so far".to_owned(), points: points.collect() };
    let rows = seen.traffic.iter().map(|(owner, it)| {
        let (commits, uncommits) = (it.commits.to_string(), it.uncommits.to_string());
        [owner.clone(), commits, size(it.committed_bytes), uncommits, size(it.uncommitted_bytes)]
    });
    Ok(html! {
        (chart(seen, Style::Lines, "thousands", vec![faults])?)
        (table(["Owner", "Commits", "Committed", "Uncommits", "Given back"], rows))
    })
}

fn compilations(seen: &Observations) -> Markup {
    let rows = seen.tiers.iter().map(|(name, tier)| {
        let slowest = format!("{}, {}", tier.slowest, millis(tier.durations.longest));
        [name.clone(), tier.durations.count.to_string(), millis(tier.durations.total), size(tier.code_bytes), slowest]
    });
    table(["Tier", "Methods", "Time", "Code", "Slowest"], rows)
}

fn chart(seen: &Observations, style: Style, unit: &str, series: Vec<Series>) -> Result<Markup> {
    if series.iter().all(|each| each.points.is_empty()) {
        return Ok(html! { p .note { "None in this recording." } });
    }
    Ok(html! {
        figure {
            (PreEscaped(charts::draw(style, unit, seen.length, &series)?))
            figcaption {
                @for (index, each) in series.iter().enumerate() {
                    span { i style={ "background:" (charts::colour(index)) } {} (each.name) }
                }
            }
        }
    })
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Markup {
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            table {
                tr { @for heading in headings { th { (heading) } } }
                @for row in rows { tr { @for cell in row { td { (cell) } } } }
            }
        }
    }
}
