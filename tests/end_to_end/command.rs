//! The `cortado` command: finding a JDK, linking, and refusing.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use cortado_tests::{Platform, build_folder, run};

use crate::Check;

pub const CHECKS: &[Check] = &[
    ("finds_the_jdk_in_order", |_| finds_the_jdk_in_order()),
    ("links_again_and_keeps_foreign_files", |_| links_again_and_keeps_foreign_files()),
    ("refuses_in_one_line", |_| refuses_in_one_line()),
    ("a_closed_pipe_is_no_failure", |_| a_closed_pipe_is_no_failure()),
    ("bash_leaves_files_to_the_shell", |_| bash_leaves_files_to_the_shell()),
    ("a_linked_folder_runs_cortado", a_linked_folder_runs_cortado),
    ("java_needs_no_home_folder", java_needs_no_home_folder),
];

/// The command, in an environment that has no JDK.
fn cortado(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(build_folder().join("cortado"));
    command.current_dir(folder).env("PATH", folder.join("nowhere")).args(arguments);
    command
}

/// As much of a JDK as linking looks at.
fn mock_jdk(parent: &Path, version: &str) -> Result<PathBuf> {
    let home = parent.canonicalize()?.join(version);
    fs::create_dir_all(home.join("bin"))?;
    fs::create_dir_all(home.join("lib/server"))?;
    fs::write(home.join("release"), format!("JAVA_VERSION=\"{version}\"\n"))?;
    for file in ["bin/java", &format!("bin/tool{version}"), "lib/modules", "lib/server/libjvm.so"] {
        fs::write(home.join(file), version)?;
    }
    Ok(home)
}

fn finds_the_jdk_in_order() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let (named, at_home, on_path) = (mock_jdk(folder, "17")?, mock_jdk(folder, "21")?, mock_jdk(folder, "25")?);
    symlink(on_path.join("bin/java"), folder.join("java"))?;
    let chosen = |command: &mut Command| -> Result<String> {
        run(command.env("PATH", folder))?.with_status(0)?;
        Ok(fs::read_to_string(folder.join("linked/lib/modules"))?)
    };
    let link = || cortado(folder, &["link", "linked"]);
    ensure!(chosen(link().arg("--jdk").arg(&named).env("JAVA_HOME", &at_home))? == "17");
    ensure!(chosen(link().arg("--jdk").arg(named.join("bin/java")))? == "17", "a launcher stands for its JDK");
    ensure!(chosen(link().env("JAVA_HOME", &at_home))? == "21");
    ensure!(chosen(link().env("JAVA_HOME", "linked"))? == "21", "a linked folder stands for its stock JDK");
    ensure!(chosen(&mut link())? == "25");
    Ok(())
}

fn links_again_and_keeps_foreign_files() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let (folder, linked) = (temporary.path(), temporary.path().join("linked"));
    let (_, newer) = (mock_jdk(folder, "17")?, mock_jdk(folder, "21")?);
    run(&mut cortado(folder, &["link", "--jdk", "17", "linked"]))?.with_status(0)?;
    fs::write(linked.join("bin/mine"), "")?;
    fs::remove_dir_all(linked.join("lib"))?;
    symlink(newer.join("lib"), linked.join("lib"))?;
    run(&mut cortado(folder, &["link", "--jdk", "21", "linked"]))?.with_status(0)?;

    ensure!(linked.join("bin/mine").exists() && linked.join("bin/tool21").exists());
    ensure!(!linked.join("bin/tool17").exists() && !linked.join("bin/java").is_symlink());
    ensure!(linked.join("lib/server/libjvm.so").canonicalize()? == build_folder().join("libjvm.so").canonicalize()?);
    ensure!(fs::read_to_string(newer.join("lib/server/libjvm.so"))? == "21", "the stock JDK was changed");
    Ok(())
}

fn refuses_in_one_line() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let (stock, _) = (mock_jdk(folder, "17")?, mock_jdk(folder, "11.0.2")?);
    symlink(&stock, folder.join("alias"))?;
    let cases = [
        ("link out", "no JDK found"),
        ("java -version", "no JDK found"),
        ("link --jdk absent out", "absent is not a JDK"),
        ("link --jdk . out", "is not a JDK"),
        ("link --jdk 11.0.2 out", "is JDK 11, which is not supported"),
        ("link --jdk 17 17", "inside the stock JDK"),
        ("link --jdk 17 out/../alias/new", "inside the stock JDK"),
        ("link --jdk 17 11.0.2", "cortado did not make it"),
        ("link --jdk 17 11.0.2/release", "cannot link"),
        ("link --jkd 17 out", "unexpected argument '--jkd'"),
        ("link", "<DIR>"),
        ("lnik", "'link'"),
        ("-jar app.jar", "after 'cortado java'"),
        ("maps one", "see 'cortado help maps'"),
    ];
    for (line, complaint) in cases {
        let outcome = run(&mut cortado(folder, &line.split(' ').collect::<Vec<_>>()))?;
        let is_clear = outcome.stderr.lines().count() == 1 && outcome.stderr.contains(complaint);
        ensure!(is_clear && !outcome.status.success(), "cortado {line}: {outcome:?}");
    }
    ensure!(!folder.join("out").exists() && !stock.join("new").exists(), "a refused link left a folder");
    Ok(())
}

fn a_closed_pipe_is_no_failure() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    for arguments in [["cache", "show"], ["completions", "zsh"]] {
        let (_, writer) = std::io::pipe()?;
        let mut command = cortado(temporary.path(), &arguments);
        let outcome = command.env("CORTADO_CACHE_DIR", temporary.path()).stdout(writer).output()?;
        ensure!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome:?}");
    }
    Ok(())
}

fn bash_leaves_files_to_the_shell() -> Result<()> {
    let script = r#"
        source <("$0" completions bash)
        offers() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _cortado_or_files "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        offers cortado li; offers cortado java -jar ''; offers cortado maps --s"#;
    let offers = run(Command::new("bash").args(["-c", script]).arg(build_folder().join("cortado")))?.stdout;
    ensure!(offers == "link\n\n--summary\n", "{offers}");
    Ok(())
}

fn a_linked_folder_runs_cortado(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let linked = temporary.path().canonicalize()?.join("größe und mehr/jdk");
    run(cortado(temporary.path(), &["link", "--jdk"]).arg(&platform.jdk.home).arg(&linked))?.with_status(0)?;
    let mut java = Command::new(linked.join("bin/java"));
    let report = run(java.args(["-XshowSettings:properties", "-version"]))?.with_status(0)?.stderr;
    let home = format!("java.home = {}\n", linked.display());
    ensure!(report.contains("java.vm.name = Cortado") && report.contains(&home), "{report}");
    Ok(())
}

fn java_needs_no_home_folder(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let mut command = cortado(temporary.path(), &["java", "--jdk"]);
    command.arg(&platform.jdk.home).arg("--version").env_remove("XDG_CACHE_HOME").env("HOME", "/dev/null");
    let version = run(command.env("TMPDIR", temporary.path()))?.with_status(0)?.stdout;
    ensure!(version.contains("Cortado"), "{version}");
    Ok(())
}
