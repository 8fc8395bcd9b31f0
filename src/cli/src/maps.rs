//! `cortado maps`. The VM says whom its addresses serve, and this command adds the kernel's figures.

use anyhow::{Context, Result};
use cortado_platform::stack::StackBounds;
use cortado_platform::survey::{Claims, Holder, Part, Sizes, Survey, ThreadStack};
use cortado_platform::thread::OsThreadId;
use cortado_platform::{Addr, Bytes};
use serde_json::{Value, json};

use crate::attach::Vm;
use crate::output::{print, print_line};

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print only the sums by owner
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// The process id of a running Cortado, as `jps` lists it
    pid: u32,
}

pub fn run(Arguments { json, summary, pid }: Arguments) -> Result<()> {
    let vm = Vm::find(pid)?;
    let claims = read_claims(&vm.command("Cortado.claims")?).context("cannot understand the VM's answer")?;
    let survey = vm.explained(Survey::take(pid, &claims).with_context(|| format!("cannot read /proc/{pid}")))?;
    match (json, summary) {
        (true, _) => print_line(as_json(&survey)),
        (_, true) => print(survey.summary()),
        _ => print(&survey),
    }
}

fn read_claims(json: &str) -> Result<Claims> {
    let (ranges, stacks): (Vec<(usize, usize, String, String)>, Vec<_>) = serde_json::from_str(json)?;
    let mut claims = Claims::default();
    for (start, end, kind, name) in ranges {
        claims.add(Addr::new(start)..Addr::new(end), Holder { kind: kind.into(), name: name.into() });
    }
    for (low, high, guard, thread, name) in stacks {
        let (low, high, guard) = (Addr::new(low), Addr::new(high), Bytes::new(guard));
        let bounds = StackBounds { low, high, guard, ..StackBounds::default() };
        claims.add_stack(ThreadStack { thread: OsThreadId(thread), name, bounds });
    }
    Ok(claims)
}

fn as_json(survey: &Survey) -> Value {
    let with_sizes = |mut object: Value, Sizes { reserved, committed, resident, huge }| {
        let figures = [("reserved", reserved), ("committed", committed), ("rss", resident), ("huge_page", huge)];
        figures.into_iter().for_each(|(name, size)| object[format!("{name}_bytes")] = size.get().into());
        object
    };
    let mapping = |part: &Part| {
        with_sizes(json!({"start": part.range.start.to_string(), "end": part.range.end.to_string()}), part.sizes)
    };
    let owner = |(holder, sizes, parts): (&Holder, Sizes, Vec<&Part>)| {
        let mappings: Vec<_> = parts.into_iter().map(mapping).collect();
        with_sizes(json!({"name": holder.name, "kind": holder.kind, "mappings": mappings}), sizes)
    };
    let owners: Vec<_> = survey.by_holder().into_iter().map(owner).collect();
    json!({"version": JSON_VERSION, "rss_bytes": survey.resident.get(), "owners": owners})
}
