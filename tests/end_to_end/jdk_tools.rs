//! The JDK's own tools, run from a linked folder: their output must be the stock JDK's, byte for byte.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform, Side, run, tests_folder, tool};

use crate::Check;

pub const CHECKS: &[Check] =
    &[("javac", |platform| javac(platform, "")), ("jar_and_javap", jar_and_javap), ("javac_errors", javac_errors)];

pub const TIER_CHECKS: &[Check] = &[
    ("javac_interpreted", |platform| javac(platform, "-J-Xint")),
    ("javac_compiled", |platform| javac(platform, "-J-Xcomp")),
    ("javac_in_full_code_cache", |platform| javac(platform, "-J-XX:ReservedCodeCacheSize=1m")),
    ("javac_in_a_small_heap", |platform| javac(platform, "-J-Xmx24m -J-Xmn1m -J-XX:+VerifyHeap")),
];

/// Between them these have records, sealed classes, lambdas, generics and switches.
const SOURCES: [&str; 3] =
    ["bench/programs/Algebra.java", "bench/programs/OrderStreams.java", "support/RandomSupport.java"];

fn use_tool(platform: &Platform, side: Side, folder: &Path, line: &str) -> Result<Outcome> {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    run(tool(platform.home(side).join("bin").join(name)).current_dir(folder).args(arguments.split_whitespace()))
}

fn compile(platform: &Platform, side: Side, folder: &Path, flags: &str) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut javac = tool(platform.home(side).join("bin/javac"));
    javac.args(flags.split_whitespace()).args(["-g", "-d"]).arg(folder);
    run(javac.args(SOURCES.map(|source| tests_folder().join(source))))?.with_status(0)?;
    files_in(folder)
}

fn files_in(folder: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let read = |entry: fs::DirEntry| Ok((entry.file_name().into(), fs::read(entry.path())?));
    fs::read_dir(folder)?.map(|entry| read(entry?)).collect()
}

fn javac(platform: &Platform, flags: &str) -> Result<()> {
    let stock = compile(platform, Side::Stock, tempfile::tempdir()?.path(), "-J-XX:TieredStopAtLevel=1")?;
    let ours = compile(platform, Side::Cortado, tempfile::tempdir()?.path(), flags)?;
    ensure!(stock.len() > SOURCES.len() && ours == stock, "the class files differ from the stock JDK's");
    Ok(())
}

fn javac_errors(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("Wrong.java"), "class Wrong { int n = \"text\"; Absent a; }")?;
    let complain = |side| use_tool(platform, side, folder.path(), "javac Wrong.java")?.with_status(1);
    let (ours, stock) = (complain(Side::Cortado)?, complain(Side::Stock)?);
    ensure!(ours.stderr == stock.stderr, "{}", ours.stderr);
    Ok(())
}

fn jar_and_javap(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let classes = compile(platform, Side::Stock, &folder.join("classes"), "-J-XX:TieredStopAtLevel=1")?;
    use_tool(platform, Side::Cortado, folder, "jar --create --no-manifest --file all.jar -C classes .")?
        .with_status(0)?;
    fs::create_dir(folder.join("unpacked"))?;
    use_tool(platform, Side::Stock, &folder.join("unpacked"), "jar --extract --file ../all.jar")?.with_status(0)?;
    ensure!(files_in(&folder.join("unpacked"))? == classes, "the jar does not hold what was put in it");
    for line in ["jar --list --file all.jar", "javap -v -p -cp all.jar Algebra", "javap -c java.util.Optional"] {
        let stock = use_tool(platform, Side::Stock, folder, line)?.with_status(0)?;
        use_tool(platform, Side::Cortado, folder, line)?.matches(&stock)?;
    }
    Ok(())
}
