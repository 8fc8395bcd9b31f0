//! `cortado record`, `report` and `compare`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cortado_tests::{Outcome, Platform, build_folder, run, tests_folder, tool};
use serde_json::Value;
use tempfile::TempDir;

use crate::Check;

pub const CHECKS: &[Check] = &[
    ("has_every_kind_of_event", has_every_kind_of_event),
    ("reports_what_is_left_of_a_cut_one", reports_what_is_left_of_a_cut_one),
    ("refuses_clearly", refuses_clearly),
    ("compares_settings", compares_settings),
];

const RECORDING: &str = "größe 1.jsonl";
const PAGE: &str = "größe 1.html";

fn cortado(platform: &Platform, folder: &Path, arguments: &[&str]) -> Result<Outcome> {
    let mut command = tool(build_folder().join("cortado"));
    run(command.current_dir(folder).arg("--jdk").arg(&platform.jdk.home).args(arguments))
}

fn compiled(platform: &Platform) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let mut javac = tool(platform.jdk.home.join("bin/javac"));
    javac
        .args(["-J-XX:TieredStopAtLevel=1", "-d"])
        .arg(folder.path())
        .arg(tests_folder().join("support/Eventful.java"));
    run(&mut javac)?.with_status(0)?;
    Ok(folder)
}

fn recorded(platform: &Platform) -> Result<TempDir> {
    let folder = compiled(platform)?;
    let arguments = ["record", "-o", RECORDING, "--", "java", "-Xbatch", "-Xshare:off", "Eventful", "7", "secret"];
    ensure!(cortado(platform, folder.path(), &arguments)?.with_status(7)?.stdout == "20000\n");
    Ok(folder)
}

fn has_every_kind_of_event(platform: &Platform) -> Result<()> {
    let folder = recorded(platform)?;
    let text = fs::read_to_string(folder.path().join(RECORDING))?;
    let lines: Vec<Value> = text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(lines[0]["version"] == 1 && lines[0]["program"] == "Eventful" && !text.contains("secret"));
    ensure!(lines[1..].is_sorted_by_key(|line| line["time_us"].as_u64()) && lines[lines.len() - 1]["event"] == "end");
    let of_kind = |kind: &'static str| lines.iter().filter(move |line| line["event"] == kind);
    for kind in ["commit", "uncommit", "faults", "memory", "collection", "pause", "thread_end"] {
        ensure!(of_kind(kind).next().is_some(), "no {kind}");
    }
    for tier in ["baseline", "optimized"] {
        ensure!(of_kind("compilation").any(|line| line["tier"] == tier), "nothing is {tier}");
    }
    let is_diver = |line: &&Value| line["name"].as_str().is_some_and(|name| name.ends_with("größe \\ \n"));
    let diver = &of_kind("thread_start").find(is_diver).context("the thread's name is lost")?["id"];
    let marks = of_kind("stacks").flat_map(|line| line["threads"].as_array()).flatten();
    let deepest = marks.filter(|mark| mark["id"] == *diver).filter_map(|mark| mark["high_water_bytes"].as_u64()).max();
    ensure!(deepest > Some(20_000 * 8), "20,000 frames in {deepest:?} bytes");
    Ok(())
}

fn reports_what_is_left_of_a_cut_one(platform: &Platform) -> Result<()> {
    let folder = recorded(platform)?;
    let report = || -> Result<(String, String)> {
        let outcome = cortado(platform, folder.path(), &["report", RECORDING])?.with_status(0)?;
        Ok((outcome.stderr, fs::read_to_string(folder.path().join(PAGE))?))
    };
    let (warning, page) = report()?;
    ensure!(warning.is_empty() && !page.contains("cut short") && page.matches("<svg").count() == 5, "{warning}");
    let whole = fs::read(folder.path().join(RECORDING))?;
    let header = whole.iter().position(|&byte| byte == b'\n').context("no header")?;
    for length in [header + 9, whole.len() * 2 / 3] {
        fs::write(folder.path().join(RECORDING), &whole[..length])?;
        let (warning, page) = report()?;
        ensure!(warning.contains("cut short") && page.contains("cut short"), "{warning}");
    }
    Ok(())
}

fn refuses_clearly(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("notes"), "hello\n")?;
    fs::copy(tests_folder().join("../src/recording/tests/version-1.jsonl"), folder.path().join("old.html"))?;
    let cases = [
        ("report", "has no recording"),
        ("report absent", "cannot read the recording absent"),
        ("report notes", "does not start with"),
        ("report old.html", "would replace the recording"),
        ("record -- java", "no program is named"),
        ("record -o absent/file -- -version", "Could not record to absent/file"),
        ("compare --vary moon -- -version", "huge-pages"),
        ("compare --with ' -- -version", "quote"),
    ];
    for (line, complaint) in cases {
        let outcome = cortado(platform, folder.path(), &line.split(' ').collect::<Vec<_>>())?;
        let is_clear = outcome.stderr.contains(complaint) || outcome.stdout.contains(complaint);
        ensure!(is_clear && !outcome.status.success(), "cortado {line}: {outcome:?}");
    }
    Ok(())
}

fn compares_settings(platform: &Platform) -> Result<()> {
    let folder = compiled(platform)?;
    let compare = |options: &[&str]| {
        let arguments = [&["compare", "--runs", "1", "--with", "-Xmx8m"], options, &["--", "Eventful", "0"]].concat();
        Ok::<_, anyhow::Error>(cortado(platform, folder.path(), &arguments)?.with_status(0)?.stdout)
    };
    let table = compare(&[])?;
    ensure!(
        table.contains("peak memory") && table.contains("-Xmx8m failed") && table.contains("OutOfMemory"),
        "{table}"
    );
    let json: Value = serde_json::from_str(&compare(&["--json", "--vary", "generations"])?)?;
    let [_, small, _, large, _] = &json["results"].as_array().context("no results")?[..] else {
        anyhow::bail!("{json}")
    };
    let is_greater = |a: &Value, b: &Value, figure: &str| a[figure].as_u64() > b[figure].as_u64();
    ensure!(is_greater(small, large, "pauses") && is_greater(large, small, "peak_rss_bytes"), "{json}");
    Ok(())
}

/// The browser builds the page, and the thread's name stays text in it.
pub fn page_in_a_browser(platform: &Platform) -> Result<()> {
    let folder = recorded(platform)?;
    cortado(platform, folder.path(), &["report", RECORDING, "-o", "page.html"])?.with_status(0)?;
    let mut browser = tool("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    browser.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]);
    // Chromium refuses to run as root with its sandbox.
    browser.args((folder.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
    let dom = run(browser.current_dir(folder.path()).arg(folder.path().join("page.html")))?.with_status(0)?.stdout;
    ensure!(dom.matches("<svg").count() == 5 && dom.contains("<polygon") && dom.contains("eden (up to"), "{dom}");
    ensure!(dom.contains("&lt;img src=x") && dom.contains("größe") && dom.contains("<body>"), "{dom}");
    ensure!(["<img", "<script", "<link", "url("].iter().all(|loader| !dom.contains(loader)), "{dom}");
    Ok(())
}
