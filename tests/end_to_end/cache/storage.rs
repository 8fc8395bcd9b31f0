//! Where the cache lives, what it holds and how it gets there.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use anyhow::{Result, ensure};
use cortado_tests::{Platform, Side, build_folder, run};

use super::{CACHE, HELLO, HIT, Project, greets_silently, logged};

pub fn private(platform: &Platform) -> Result<()> {
    const SECRET: &str = "pw-4711-geheim";
    let project = Project::new(platform)?;
    // A program may put its input into the classes that it generates.
    let main =
        "public static void main(String[] args) { kept = args[0] + System.getProperty(\"key\") + System.getenv(); }";
    project.compile(".", &format!("class Keeper {{ static String kept = \"{SECRET}\"; {main} }}"))?;
    for _cold_then_warm in 0..2 {
        let arguments = format!("-XX:-WriteCacheInBackground -Dkey={SECRET} Keeper {SECRET}");
        run(project.jdk_tool(Side::Cortado, "java", &arguments).env("KEY", SECRET))?.with_status(0)?;
    }
    ensure!(project.path(CACHE).metadata()?.mode() & 0o777 == 0o700);
    for item in project.items()? {
        ensure!(item.metadata()?.mode() & 0o777 == 0o600);
        ensure!(!String::from_utf8_lossy(&fs::read(&item)?).contains(SECRET), "{} holds the secret", item.display());
        fs::set_permissions(item, Permissions::from_mode(0o660))?;
    }
    let log = logged(project.java("Keeper x")?, "may write it")?.with_status(0)?.stderr;
    ensure!(!log.contains("] hit "), "a file that others may write was used:\n{log}");
    Ok(())
}

pub fn bounded(platform: &Platform) -> Result<()> {
    const LIMIT_MIB: u64 = 16;
    let project = Project::new(platform)?;
    let names = ["A", "B", "C", "D", "E", "F"];
    project.compile(".", &names.map(|name| HELLO.replace("Hello", name)).concat())?;
    let java = |name| project.java(&format!("-XX:StartupCacheSize={LIMIT_MIB}m {name}"))?.with_status(0);
    for name in names {
        java(name)?;
        let total: u64 = project.items()?.iter().map(|item| Ok(item.metadata()?.len())).sum::<Result<_>>()?;
        ensure!(total <= LIMIT_MIB << 20, "the cache has {total} bytes");
    }
    logged(java("F")?, HIT)?;
    ensure!(!java("A")?.stderr.contains(HIT), "the oldest item is still there");
    Ok(())
}

/// The platform's tests show that the process which does it holds no pipe.
pub fn written_after_exit(platform: &Platform) -> Result<()> {
    const PATIENCE: usize = 6000;
    let project = Project::with_hello(platform)?;
    greets_silently(run(&mut project.jdk_tool(Side::Cortado, "java", "Hello"))?)?;
    let is_whole = |item: &std::path::PathBuf| {
        item.extension().is_some_and(|it| it == "cortado") && item.to_string_lossy().contains("/prebuilt-")
    };
    let mut polls = (0..PATIENCE).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
    ensure!(polls.any(|_| project.items().is_ok_and(|items| items.iter().any(is_whole))), "nothing was written");
    logged(logged(project.java("Hello")?, HIT)?, "hit modules").map(drop)
}

pub fn prebuilt_and_read_only(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    let cortado = |arguments: &str| {
        let mut command = project.command(build_folder().join("cortado"));
        command.env("JAVA_HOME", &platform.jdk.home).arg("cache").args(arguments.split(' '));
        run(&mut command)?.with_status(0)
    };
    let listing = cortado("prebuild Hello")?.stdout;
    ensure!(listing.lines().any(|line| line.split_whitespace().take(2).eq(["modules", "1"])), "{listing}");

    let set_modes = |folder, file| {
        project.items()?.iter().try_for_each(|item| fs::set_permissions(item, Permissions::from_mode(file)))?;
        anyhow::Ok(fs::set_permissions(project.path(CACHE), Permissions::from_mode(folder))?)
    };
    set_modes(0o500, 0o400)?;
    let outcome = run(project.command(build_folder().join("cortado")).env("JAVA_HOME", &platform.jdk.home).args([
        "java",
        "-Xlog:cache:stderr",
        "Hello",
    ]));
    set_modes(0o700, 0o600)?;
    logged(logged(outcome?, HIT)?, "hit modules")?.with_status(0)?;
    ensure!(cortado("clear")?.stdout.contains("is empty"));
    Ok(())
}
