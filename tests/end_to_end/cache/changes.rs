//! The cache is never stale.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use cortado::Vm;
use cortado_tests::{Platform, build_folder, run};

use super::{HIT, Project, logged};

pub fn boot_layer(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.compile_support("BootLayer.java")?;
    let adjustments = "--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.nio.ch=java.sql \
        --add-reads=java.xml=java.sql --enable-native-access=ALL-UNNAMED BootLayer";
    for arguments in ["BootLayer", "--add-modules=ALL-DEFAULT BootLayer", adjustments] {
        let stock = project.stock(arguments)?;
        for expected in ["wrote modules", "hit modules"] {
            logged(project.java(arguments)?, expected)?.matches(&stock)?;
        }
    }
    logged(project.java("--limit-modules=java.sql BootLayer")?, "not cached")?.with_status(0)?;
    ensure!(project.java("-Xshare:off BootLayer")?.with_status(0)?.stderr.is_empty());
    Ok(())
}

/// The bytes of `Main` and `Leaf` stay the same, while what they were linked to changes.
pub fn changed_supertypes(platform: &Platform) -> Result<()> {
    const MAIN: &str = r#"
        class Leaf extends Base { int own = 7; int tag() { return own + size; } }
        class Main {
            static void show(java.util.function.IntSupplier value) {
                try { System.out.println(value.getAsInt()); } catch (LinkageError e) { System.out.println(e.getClass()); }
            }
            static int sum(Base base) { int sum = 0; for (int i = 0; i < 100_000; i++) sum += base.weight(); return sum; }
            public static void main(String[] args) {
                Base leaf = new Leaf();
                show(() -> leaf.tag());
                show(() -> leaf.size);
                show(() -> Base.count());
                show(() -> sum(leaf));
                show(() -> sum(Base.other()));
            }
        }"#;
    let base = |fields, methods, other| {
        format!(
            "class Base {{ {fields} {methods} int weight() {{ return 1; }} static Base other() {{ return {other}; }} }}"
        )
    };
    let (size, methods) = ("int size = 3;", "int tag() { return 0; } static int count() { return 5; }");
    let project = Project::new(platform)?;
    project.compile(".", &(base(size, methods, "new Leaf()") + MAIN))?;
    project.warm_up("Main")?;
    let changes = [
        base("long first = 1; int second = 2, size = 4;", &format!("void added() {{}} {methods}"), "new Leaf()"),
        base("private int size;", "private int tag() { return 1; } int count() { return 6; }", "new Base()"),
        base(size, methods, "new Base() { int weight() { return 2; } }"),
    ];
    changes
        .iter()
        .try_for_each(|source| project.compile(".", source).and_then(|()| project.check_warm("Main").map(drop)))
}

pub fn changed_jars(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    for (name, digit) in [("one", 1), ("two", 2)] {
        let main = "class Main { public static void main(String[] args) { System.out.println(Part.digit()); } }";
        project.compile(name, &format!("{main} class Part {{ static int digit() {{ return {digit}; }} }}"))?;
        project.stock_tool("jar", &format!("--create --no-compress --file {name}.jar -C {name} ."))?;
    }
    project.warm_up("-cp one.jar:two.jar Main")?;
    let jar = project.path("one.jar");
    let set_time = |time| File::options().write(true).open(&jar)?.set_modified(time);
    let (time, size) = (SystemTime::now() - Duration::from_secs(1000), jar.metadata()?.len());
    set_time(time)?;
    let log = project.check_warm("-cp one.jar:two.jar Main")?.stderr;
    let counts = log.lines().find_map(|line| line.strip_suffix(" classes were prebuilt")?.rsplit_once("] "));
    let (taken, wanted) = counts.and_then(|counts| counts.1.split_once(" of ")).context("no count in the log")?;
    ensure!(taken == wanted, "a touched jar has missed:\n{log}");

    ensure!(project.check_warm("-cp two.jar:one.jar Main")?.stdout == "2\n");
    ensure!(project.check_warm("-cp one.jar:two.jar Main")?.stdout == "1\n");
    ensure!(fs::copy(project.path("two.jar"), &jar)? == size);
    set_time(time)?;
    ensure!(project.check_warm("-cp one.jar:two.jar Main")?.stdout == "2\n");
    Ok(())
}

/// A class that was verified becomes invalid, with the same bytes, when another class changes.
pub fn failed_verification(platform: &Platform) -> Result<()> {
    const MAJOR_VERSION_OFFSET: usize = 7;
    const VERSION_WITHOUT_STACK_MAPS: u8 = 49;
    let user = |n| format!("class User{n} {{ static Number get() {{ return new Value(); }} }}");
    let (users, calls): (String, String) = (0..20).map(|n| (user(n), format!("User{n}.get();"))).unzip();
    let value = "class Value extends java.util.concurrent.atomic.AtomicLong {}";
    for is_old in [false, true] {
        let project = Project::new(platform)?;
        project.compile(
            ".",
            &format!("{users} {value} class Main {{ public static void main(String[] a) {{ {calls} }} }}"),
        )?;
        for path in (0..20).filter(|_| is_old).map(|n| project.path(&format!("User{n}.class"))) {
            let mut bytes = fs::read(&path)?;
            bytes[MAJOR_VERSION_OFFSET] = VERSION_WITHOUT_STACK_MAPS;
            fs::write(path, bytes)?;
        }
        project.warm_up("Main")?;
        project.compile(".", "class Value {}")?;
        logged(logged(project.java("Main")?, "hit classes")?, "VerifyError")?;
    }
    Ok(())
}

/// The same bytes are in one run-time package in one run and in two in the next, and are unloaded meanwhile.
pub fn other_loaders(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.compile_support("SplitLoaders.java")?;
    project.warm_up("SplitLoaders together")?;
    for arguments in ["SplitLoaders apart", "SplitLoaders together apart together", "SplitLoaders apart together"] {
        project.check_warm(arguments)?;
    }
    Ok(())
}

pub fn agent(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.compile_support("Rewriter.java")?;
    fs::write(project.path("manifest"), "Premain-Class: Rewriter\n")?;
    project.stock_tool("jar", "--create --file agent.jar --manifest manifest")?;
    project.warm_up("Rewriter")?;
    for (arguments, expected) in [("-javaagent:agent.jar Rewriter", "new"), ("Rewriter", "old")].repeat(2) {
        let outcome = project.java(arguments)?.with_status(0)?;
        ensure!(outcome.stdout == format!("{expected} text\n{expected} text\n"), "{arguments}: {}", outcome.stdout);
    }
    Ok(())
}

/// Its image has the same size and time, as in a reproducible build.
pub fn upgraded_jdk(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    cortado::link(&platform.jdk, &Vm::File(build_folder().join("libjvm.so")), &project.path("jdk"))?;
    let java =
        || run(project.command(project.path("jdk/bin/java")).args(["-Xlog:cache:stderr", "Hello"]))?.with_status(0);
    java()?;
    logged(java()?, HIT)?;

    let release = project.path("jdk/release");
    let facts = fs::read_to_string(&release)?;
    fs::remove_file(&release)?;
    fs::write(release, facts + "SOURCE=\"a later one\"\n")?;
    let log = java()?.stderr;
    ensure!(!log.contains("] hit "), "an item of another JDK was used:\n{log}");
    Ok(())
}

/// An image with a program in it is made again, with the same size and time.
pub fn rebuilt_image(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    cortado::link(&platform.jdk, &Vm::File(build_folder().join("libjvm.so")), &project.path("jdk"))?;
    let (release, image) = (project.path("jdk/release"), project.path("jdk/lib/modules"));
    let (facts, original) = (fs::read_to_string(&release)?, image.canonicalize()?);
    fs::remove_file(&release)?;
    fs::write(release, facts.replace("MODULES=\"", "MODULES=\"app "))?;
    let java =
        || run(project.command(project.path("jdk/bin/java")).args(["-Xlog:cache:stderr", "Hello"]))?.with_status(0);
    java()?;
    logged(java()?, HIT)?;

    fs::remove_file(&image)?;
    fs::copy(&original, &image)?;
    fs::File::open(&image)?.set_modified(original.metadata()?.modified()?)?;
    let log = java()?.stderr;
    ensure!(!log.contains("] hit "), "an item of another image was used:\n{log}");
    Ok(())
}

/// Programs come to depend on the order of a hash table, which the stock JDK keeps from run to run.
pub fn identity_hashes(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    let body = "System.out.println(new Object().hashCode());";
    project.compile(".", &format!("class Hash {{ public static void main(String[] args) {{ {body} }} }}"))?;
    let cold = project.java("Hash")?.with_status(0)?;
    logged(project.java("Hash")?, HIT)?.matches(&cold)
}
