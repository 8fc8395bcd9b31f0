//! The JNI checker and its tools, on the faulty libraries in `tests/jni`; and embedding.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use cortado_tests::{Outcome, Platform, Program, Side, build_folder, compile_all, run, tests_folder, tool};

use crate::Check;

/// For every release.
pub const CHECKS: &[Check] = &[("embedding", embedding), ("imports", imports), ("no_false_reports", no_false_reports)];
/// For one release.
pub const TOOL_CHECKS: &[Check] =
    &[("rules", rules), ("policies", policies), ("stress", stress), ("trace", trace), ("sweep", sweep), ("lint", lint)];

/// The steps to run, and what the report says. `@name` stands for the line of that function.
#[rustfmt::skip]
const RULES: &[(&str, &[&str])] = &[
    ("foreign_env", &["JNI error in GetVersion", "not attached", "@use_env"]),
    ("foreign_local", &["JNI error in GetArrayLength", "another thread, \"main\"", "@use_local"]),
    ("no_detach", &["JNI error in AttachCurrentThread", "[not-detached]"]),
    ("pending", &["JNI error in NewIntArray", "pending java.lang.ArithmeticException", "@pending", "at Misuse.step("]),
    ("unchecked", &["JNI warning in NewIntArray", "whether CallStaticIntMethod threw"]),
    ("allocate_in_critical", &["JNI error in NewIntArray", "entered by GetPrimitiveArrayCritical"]),
    ("return_in_critical", &["JNI error in the return", "GetStringCritical was never released"]),
    ("keep_argument use_kept", &["JNI error in GetStringLength", "has returned", "created by the call of a native method"]),
    ("deleted_local", &["already deleted", "created by NewStringUTF", "deleted by DeleteLocalRef", "@deleted_local"]),
    ("popped_local", &["[stale-reference]"]),
    ("deleted_global", &["global reference that was already deleted", "deleted by DeleteGlobalRef"]),
    ("wild_reference", &["invalid reference (0x12345670)"]),
    ("wrong_delete", &["use DeleteWeakGlobalRef"]),
    ("watch collect use_kept", &["has been collected", "created by NewWeakGlobalRef"]),
    ("overflow", &["JNI warning in NewLocalRef", "[local-capacity]", "@overflow"]),
    ("unpopped", &["JNI warning", "pushed by PushLocalFrame"]),
    ("unpushed", &["JNI error in PopLocalFrame"]),
    ("leak_global*200", &["JNI warning in NewGlobalRef", "nothing holds them any more", "@leak_global"]),
    ("null_class", &["JNI error in GetMethodID: `class` is null"]),
    ("null_id", &["JNI error in CallIntMethod: `method` is a null ID"]),
    ("field_as_method", &["wrong kind of ID"]),
    ("keep_plugin_id use_plugin_id", &["whose class has been unloaded", "obtained by GetStaticMethodID"]),
    ("field_type", &["is declared long, not int"]),
    ("field_value", &["expected java.lang.String, but it is an instance of int[]"]),
    ("static_field", &["Misuse.shared:I is static"]),
    ("receiver", &["the receiver of the method Misuse.size"]),
    ("argument", &["JNI error in CallStaticVoidMethodA: argument 1", "expected java.lang.CharSequence[]"]),
    ("result_type", &["returns int, not long"]),
    ("not_constructor", &["JNI error in NewObject:", "is not a constructor"]),
    ("not_throwable", &["is not a Throwable"]),
    ("array_type", &["expected long[]"]),
    ("wrong_return", &["the result of Misuse.run has the wrong type"]),
    ("boolean_value", &["JNI warning in SetBooleanField: `value` is 4"]),
    ("plain_utf8", &["JNI error in NewStringUTF", "two surrogates"]),
    ("dotted_name", &["JNI warning in FindClass", "write \"java/lang/String\""]),
    ("bad_signature", &["JNI warning in GetMethodID", "[bad-name]"]),
    ("past_the_end", &["4 bytes past the end of 32", "lent by GetIntArrayElements"]),
    ("before_the_start", &["before the start"]),
    ("after_release", &["byte 4 of the buffer was written after", "@after_release"]),
    ("released_twice", &["already released"]),
    ("wrong_release", &["came from GetStringUTFChars"]),
    ("release_mode", &["`mode` is 7"]),
    ("modified_string", &["[modified-string]"]),
    ("leak_chars", &["JNI warning in GetStringUTFChars", "[leak]"]),
    ("held_monitor", &["JNI warning in MonitorEnter", "still held"]),
];

/// A program of `folder`, compiled.
pub fn built(platform: &Platform, folder: &str, name: &str) -> Result<Program> {
    static COMPILING: Mutex<()> = Mutex::new(());
    let program = Program::all_in(&tests_folder().join(folder))?.into_iter().find(|program| program.name == name);
    let program = program.with_context(|| format!("no program {name}"))?;
    let _alone = COMPILING.lock();
    compile_all([&program], platform).map(|()| program)
}

pub fn launch(
    mut launcher: Command,
    platform: &Platform,
    program: &Program,
    flags: &str,
    steps: &str,
) -> Result<Outcome> {
    let flags = flags.split_whitespace().chain(["--enable-native-access=ALL-UNNAMED"]);
    program.add_arguments(&mut launcher, platform, &flags.map(String::from).collect::<Vec<_>>());
    run(launcher.args(steps.split_whitespace()))
}

pub fn java(platform: &Platform) -> Command {
    tool(platform.home(Side::Cortado).join("bin/java"))
}

fn misuse(platform: &Platform, flags: &str, steps: &str) -> Result<Outcome> {
    launch(java(platform), platform, &built(platform, "jni", "Misuse")?, flags, steps)
}

pub fn holds(text: &str, parts: &[&str]) -> Result<()> {
    let missing = parts.iter().find(|part| !text.contains(**part));
    ensure!(missing.is_none(), "no {:?} in:\n{text}", missing.unwrap_or(&""));
    Ok(())
}

fn rules(platform: &Platform) -> Result<()> {
    let source = fs::read_to_string(tests_folder().join("jni/Misuse.c"))?;
    let line_of = |name: &str| {
        source.lines().position(|line| line.contains(&format!("({name})")) || line.contains(&format!("*{name}(")))
    };
    for (steps, expected) in RULES {
        let outcome = misuse(platform, "-Xcheck:jni", steps)?;
        for part in *expected {
            let line = part.strip_prefix('@').and_then(line_of).map(|index| format!("Misuse.c:{})", index + 1));
            holds(&outcome.stderr, &[line.as_deref().unwrap_or(part)]).context(steps)?;
        }
        let status = outcome.stderr.starts_with("JNI error").into();
        outcome.with_status(status).context(steps)?;
    }
    holds(&misuse(platform, "-Xcheck:jni", "unlinked")?.stdout, &["UnsatisfiedLinkError", "has C++ linkage"])
}

fn no_false_reports(platform: &Platform) -> Result<()> {
    let legal = misuse(platform, "-Xcheck:jni", "fill_cache*200 nested_criticals")?.with_status(0)?;
    ensure!(legal.stderr.is_empty(), "{}", legal.stderr);
    holds(&legal.stdout, &["nested 5"])
}

fn policies(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (report, suppressions) = (folder.path().join("report.json"), folder.path().join("suppressions"));
    let flags = format!("-XX:JNIErrors=continue -XX:JNIReport={}", report.display());
    let going_on = misuse(platform, &flags, "null_class*3 boolean_value")?.with_status(0)?;
    ensure!(going_on.stderr.matches("`class` is null").count() == 1, "{}", going_on.stderr);
    holds(&going_on.stderr, &["occurred 3 times"])?;
    holds(
        &fs::read_to_string(report)?,
        &["\"errors\": 1", "\"warnings\": 1", "\"count\": 3", "\"kind\": \"null-argument\""],
    )?;

    let throwing = misuse(platform, "-XX:JNIErrors=throw", "field_type")?.with_status(0)?;
    holds(&throwing.stdout, &["caught java.lang.InternalError: JNI error in GetIntField", "finished"])?;

    fs::write(&suppressions, "# known\nnull-argument: libMisuse.so\n*: GetIntField\n")?;
    let flag = format!("-XX:JNISuppressions={}", suppressions.display());
    let rest = misuse(platform, &flag, "null_class field_type receiver")?.with_status(1)?;
    ensure!(rest.stderr.starts_with("JNI error in CallIntMethod"), "{}", rest.stderr);
    Ok(())
}

fn stress(platform: &Platform) -> Result<()> {
    holds(&misuse(platform, "-XX:JNIBuffers=copy", "is_copy")?.stdout, &["copied 1"])?;
    holds(&misuse(platform, "-XX:JNIBuffers=pin", "is_copy moves")?.stdout, &["copied 0", "moved 0"])?;
    holds(&misuse(platform, "-XX:JNIBuffers=pin -XX:+JNIMoveObjects", "moves")?.stdout, &["moved 1"])
}

fn trace(platform: &Platform) -> Result<()> {
    let lines = misuse(platform, "-XX:TraceJNI=Misuse", "unchecked")?.with_status(0)?.stderr;
    ensure!(!lines.contains("libjava"), "{lines}");
    let call = "CallStaticIntMethod(class=Misuse.class, method=Misuse.twice:(I)I, 1) = 2";
    holds(&lines, &["[main] libMisuse.so: -> Misuse.run(\"unchecked\", int[8], \"word\", null)", call])
}

fn cortado(platform: &Platform, folder: &Path, subcommand: &str) -> Command {
    let mut command = tool(build_folder().join("cortado"));
    command.env("XDG_CACHE_HOME", folder).env("JAVA_HOME", &platform.jdk.home).arg(subcommand);
    command
}

fn sweep(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let command = cortado(platform, folder.path(), "jni-sweep");
    let lines = launch(command, platform, &built(platform, "jni", "Misuse")?, "", "careless")?.with_status(1)?.stdout;
    holds(&lines, &["1: NewIntArray at careless", ": handled\n2: NewStringUTF", "made to fail: 2; mishandled: 1"])
}

/// Compiles a C file of `tests/jni` into `output`.
fn cc(platform: &Platform, source: &str, output: PathBuf, flags: &[&str]) -> Result<PathBuf> {
    let include = platform.jdk.home.join("include");
    let mut cc = Command::new("cc");
    cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux")).arg("-o").arg(&output);
    run(cc.arg(tests_folder().join("jni").join(source)).args(flags))?.with_status(0).map(|_| output)
}

fn lint(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let classes = built(platform, "jni", "Lint")?.output(platform);
    let lint = |library: &Path| {
        run(cortado(platform, folder, "jni-lint").arg("-cp").arg(&classes).arg(library))?.with_status(1)
    };
    holds(
        &lint(&classes.join("libLint.so"))?.stdout,
        &[
            "Java_Lint_under_score has the wrong mangling",
            "Java_Lint_hidden is not exported",
            "Java_Lint_retyped__I is mangled for other parameter types",
            "Java_old_Lint_moved names another class or package",
            "error: Lint.absent()V: no symbol Java_Lint_absent",
            "Lint.overloaded(J)V: it shares Java_Lint_overloaded",
            "Java_Lint_forgottenLongAgo matches no native method",
            "native methods: 9 (1 left to RegisterNatives); errors: 5; warnings: 3",
        ],
    )?;

    let gone = cc(platform, "Lint.c", folder.join("libgone.so"), &["-shared", "-fPIC", "-Wl,-soname,libgone.so"])?;
    let needy = cc(
        platform,
        "Lint.c",
        folder.join("libneedy.so"),
        &["-shared", "-fPIC", "-Wl,--no-as-needed", &gone.to_string_lossy()],
    )?;
    holds(&lint(&needy)?.stdout, &["missing dependency libgone.so"])?;

    const MACHINE_OFFSET: usize = 18;
    const AARCH64: u8 = 183;
    let mut foreign = fs::read(&gone)?;
    foreign[MACHINE_OFFSET] = AARCH64;
    fs::write(&gone, foreign)?;
    holds(&lint(&gone)?.stdout, &["wrong architecture: it is built for 64-bit AARCH64"])
}

fn embedding(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let vm = platform.home(Side::Cortado).join("lib/server").display().to_string();
    let host = cc(
        platform,
        "host.c",
        folder.path().join("host"),
        &[&format!("-L{vm}"), &format!("-Wl,-rpath,{vm}"), "-ljvm"],
    )?;
    // Cargo's own search path has the library too, but outside any JDK.
    let embed = |arguments: &[&str]| run(tool(&host).env_remove("LD_LIBRARY_PATH").args(arguments));
    let refusal = "error hook: Unrecognized option: -Xno-such-option\nrefused -1\n";
    holds(&embed(&[])?.with_status(7)?.stdout, &[refusal, "created 0\nagain -5\nCortado\nexit hook 7\n"])?;
    holds(&embed(&["twice"])?.with_status(8)?.stdout, &["Cortado\ndeath\nexit hook 8\n"])?;
    let last_words = "output hook: FATAL ERROR in native method: 100% broken\nabort hook\n";
    holds(&embed(&["fatal"])?.with_status(9)?.stdout, &[last_words])
}

/// The JDK's libraries bind eagerly, so one missing export keeps a whole library from loading.
fn imports(platform: &Platform) -> Result<()> {
    let symbols = |which: &str, files: &[PathBuf]| -> Result<Vec<String>> {
        let listing =
            run(Command::new("nm").args(["-D", "--format=just-symbols", which]).args(files))?.with_status(0)?.stdout;
        Ok(listing.lines().filter_map(|line| line.split('@').next()).map(String::from).collect())
    };
    let files = fs::read_dir(platform.jdk.home.join("lib"))?.flatten().map(|entry| entry.path());
    let libraries: Vec<_> =
        files.filter(|path| path.is_file() && path.extension().is_some_and(|it| it == "so")).collect();
    let stock = symbols("--defined-only", &[platform.jdk.home.join("lib/server/libjvm.so")])?;
    let ours = symbols("--defined-only", &[build_folder().join("libjvm.so")])?;
    let mut missing = symbols("--undefined-only", &libraries)?;
    missing.retain(|name| stock.contains(name) && !ours.contains(name));
    ensure!(missing.is_empty(), "libjvm.so does not export {missing:?}");
    Ok(())
}
