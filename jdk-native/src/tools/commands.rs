//! The commands of `jcmd`, with HotSpot's names, and the two that `cortado maps` and `cortado stacks` use.
//! The `DiagnosticCommand` bean is made from the same table.

use std::path::Path;

use cortado_platform::{Bytes, clock};
use cortado_runtime::gc::{self, Cause};
use cortado_runtime::jdk::agents::{Modules, Support};
use cortado_runtime::jdk::management::{Agent, ThreadDumper};
use cortado_runtime::jdk::references::Finalizer;
use cortado_runtime::jdk::{self, JdkMethod};
use cortado_runtime::logging::{self, LogRequest};
use cortado_runtime::observe::{self, DumpOptions};
use cortado_runtime::options::{self, Origin};
use cortado_runtime::{Arg, Thread, metadata, threads};

use super::arguments::{Arguments, words};
use super::{Reply, native_memory, take_exception};
use crate::invocation::full_version;

pub struct Command {
    pub name: &'static str,
    pub syntax: &'static str,
    pub access: Access,
    /// How much it disturbs the program, in the words of the `DiagnosticCommand` bean.
    pub impact: &'static str,
    pub help: &'static str,
    run: fn(&mut Thread, &Arguments) -> Reply,
}

/// Who may run a command, besides an attached tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A client of the `DiagnosticCommand` bean that has the permission to monitor the VM.
    Monitor,
    /// One that has the permission to control it.
    Control,
    /// One that may read all system properties.
    Properties,
    /// Nobody.
    Local,
}

macro_rules! commands {
    ($($name:literal $syntax:literal $access:ident $impact:ident => $run:expr, $help:literal;)*) => {
        pub static COMMANDS: &[Command] = &[$(Command {
            name: $name,
            syntax: $syntax,
            access: Access::$access,
            impact: stringify!($impact),
            help: $help,
            run: $run,
        }),*];
    };
}

commands! {
    "Compiler.perfmap" "" Control Low => perf_map, "Name the generated code for perf, in /tmp/perf-PID.map.";
    "Cortado.claims" "" Local Low => claims, "List whom each address serves, as JSON, for `cortado maps`.";
    "Cortado.stacks" "" Monitor Medium => stacks,
        "Print the bounds, zones, high-water mark and frames of each thread's stack.";
    "GC.class_histogram" "[-all] [-parallel=N]" Monitor High => class_histogram,
        "Count the reachable objects by class, after a full collection unless -all is given.";
    "GC.heap_dump" "[-all] [-gz=LEVEL] [-overwrite] [-parallel=N] <filename>" Local High => heap_dump,
        "Write the reachable objects to an HPROF file, after a full collection unless -all is given.";
    "GC.heap_info" "" Monitor Low => heap_info, "Print the sizes of the heap's spaces and of class metadata.";
    "GC.run" "" Control High => collect, "Run a full collection.";
    "GC.run_finalization" "" Control Medium => |t, _| text_from(t, &Finalizer::runFinalization, &[]),
        "Run pending finalizers.";
    "ManagementAgent.start_local" "" Local Low => start_local_management,
        "Start the JMX server for tools of this user.";
    "Thread.dump_to_file" "[-overwrite] [-format=plain|json] <filepath>" Control Medium => dump_threads_to_file,
        "Write the stacks of platform and virtual threads to a file, on JDK 21 and later.";
    "Thread.print" "[-l] [-e]" Monitor Medium => print_threads,
        "Print the threads' stacks and deadlocks; with -l, also the java.util.concurrent locks that they hold.";
    "VM.command_line" "" Monitor Low => command_line, "Print the options and the command that the VM was started with.";
    "VM.flags" "[-all]" Monitor Low => flags, "Print the flags that were set or chosen, or all of them.";
    "VM.log" "[what=SELECTORS] [output=FILE] [decorators=NAMES] [output_options=OPTIONS] [disable]" Control Low => log,
        "Change what is logged, as one more -Xlog option would.";
    "VM.native_memory" "[summary] [detail] [baseline] [summary.diff] [scale=KB|MB|GB]" Monitor Medium
        => native_memory::report, "Print the memory of the whole process by owner. It needs no option at the start.";
    "VM.set_flag" "<name> [<value>]" Control Low => set_flag,
        "Change one of the flags that VM.flags -all marks as manageable.";
    "VM.system_properties" "" Properties Low => |t, _| text_from(t, &Support::serializePropertiesToByteArray, &[]),
        "Print the system properties.";
    "VM.uptime" "[-date]" Monitor Low => uptime, "Print the time since the VM started.";
    "VM.version" "" Monitor Low => version, "Print the versions of the VM and the JDK.";
    "help" "[-all] [<command>]" Monitor Low => help, "List the commands, or explain one.";
}

fn find(name: &str) -> Result<&'static Command, String> {
    let found = COMMANDS.iter().find(|command| command.name == name);
    found.ok_or_else(|| format!("Unknown diagnostic command '{name}'. The command 'help' lists those of Cortado."))
}

pub fn run_line(t: &mut Thread, line: &str) -> Reply {
    let words = words(line)?;
    let (name, rest) = words.split_first().map_or(("help", &[][..]), |(name, rest)| (name, rest));
    let command = find(name)?;
    if rest.iter().any(|word| ["-h", "-help", "--help"].contains(&&**word)) {
        return Ok(explain(command));
    }
    let arguments = Arguments::parse(command.syntax, rest);
    (command.run)(t, &arguments.map_err(|cause| format!("{cause}. Syntax: {name} {}", command.syntax))?)
}

/// Calls a method that returns its text as bytes, or nothing.
pub fn text_from(t: &mut Thread, method: &JdkMethod, arguments: &[Arg<'_>]) -> Reply {
    match method.call(t, arguments).map_err(|_| take_exception(t))? {
        cortado_runtime::Value::Ref(Some(bytes)) => Ok(String::from_utf8_lossy(bytes.get(t).elements()).into_owned()),
        _ => Ok(String::new()),
    }
}

fn explain(command: &Command) -> String {
    format!("{0}\n{1}\n\nSyntax: {0} {2}\n", command.name, command.help, command.syntax)
}

fn help(_: &mut Thread, arguments: &Arguments) -> Reply {
    if arguments.switch("-all")? {
        return Ok(COMMANDS.iter().map(|command| explain(command) + "\n").collect());
    }
    if let Some(name) = arguments.text("command") {
        return find(name).map(explain);
    }
    let names: String = COMMANDS.iter().flat_map(|command| [command.name, "\n"]).collect();
    Ok(format!("The following commands are available:\n{names}\nUse 'help <command>' to learn more about one.\n"))
}

pub fn without_proc(error: std::io::Error) -> String {
    format!("The VM cannot read its own entries in /proc: {error}")
}

/// Two lists: of `[start, end, kind, name]`, and of `[low, high, guard, thread, name]` for the stacks. An empty line
/// ends them, as it does each stack of the next command.
fn claims(t: &mut Thread, _: &Arguments) -> Reply {
    let claims = observe::claims(t).map_err(without_proc)?;
    let ranges = claims.ranges().map(|(range, it)| (range.start.get(), range.end.get(), &it.kind, &it.name));
    let stacks = claims.stacks().iter();
    let stacks =
        stacks.map(|it| (it.bounds.low.get(), it.bounds.high.get(), it.bounds.guard.get(), it.thread.0, &it.name));
    let lists = (ranges.collect::<Vec<_>>(), stacks.collect::<Vec<_>>());
    serde_json::to_string(&lists).map(|json| json + "\n\n").map_err(|error| error.to_string())
}

fn perf_map(t: &mut Thread, _: &Arguments) -> Reply {
    observe::write_perf_map(t).map(|()| String::new())
}

fn stacks(t: &mut Thread, _: &Arguments) -> Reply {
    observe::describe_stacks(t).map_err(without_proc)
}

fn collect(t: &mut Thread, _: &Arguments) -> Reply {
    gc::collect(t, Cause::Explicit);
    Ok(String::new())
}

pub fn class_histogram(t: &mut Thread, arguments: &Arguments) -> Reply {
    if !arguments.switch("-all")? {
        gc::collect(t, Cause::Explicit);
    }
    Ok(observe::class_histogram(t))
}

fn file_name(arguments: &Arguments, name: &str) -> Result<String, String> {
    Ok(options::with_process_id(arguments.required(name)?))
}

pub fn heap_dump(t: &mut Thread, arguments: &Arguments) -> Reply {
    let level = |text: &str| {
        let level = text.parse().ok().filter(|level| (1..=9).contains(level));
        level.ok_or_else(|| format!("The compression level must be from 1 to 9, not '{text}'"))
    };
    let wishes = DumpOptions {
        collect: !arguments.switch("-all")?,
        overwrite: arguments.switch("-overwrite")?,
        gzip_level: arguments.text("-gz").map_or(Ok(0), level)?,
    };
    let path = file_name(arguments, "filename")?;
    observe::dump_heap(t, Path::new(&path), wishes).map(|outcome| format!("Dumping heap to {path} ...\n{outcome}"))
}

fn heap_info(_: &mut Thread, _: &Arguments) -> Reply {
    let (heap, metadata, kib) = (gc::heap().usage(), metadata::usage(), |size: Bytes| size / Bytes::kib(1));
    let line = |name: &str, total, used| format!(" {name:<14} total {}K, used {}K\n", kib(total), kib(used));
    let [used, committed, reserved] = [metadata.used, metadata.committed, metadata.reserved].map(kib);
    Ok([
        line("Cortado heap", heap.committed, heap.used()),
        line(" eden", heap.eden_committed, heap.eden),
        line(" survivors", heap.survivors_committed, heap.survivors),
        line(" old", heap.old_committed(), heap.old),
        format!("  limit         {}K\n", kib(gc::heap().max_size())),
        format!(" Metaspace      used {used}K, committed {committed}K, reserved {reserved}K\n"),
    ]
    .concat())
}

fn start_local_management(t: &mut Thread, _: &Arguments) -> Reply {
    let module = t.new_string("jdk.management.agent").map_err(|_| take_exception(t))?;
    Modules::loadModule.call(t, &[(&module).into()]).map_err(|_| take_exception(t))?;
    text_from(t, &Agent::startLocalManagementAgent, &[])
}

fn dump_threads_to_file(t: &mut Thread, arguments: &Arguments) -> Reply {
    let method = match arguments.text("-format").unwrap_or("plain") {
        _ if !ThreadDumper::dumpThreads.exists() => return Err("Thread.dump_to_file needs JDK 21 or later".to_owned()),
        "plain" => &ThreadDumper::dumpThreads,
        "json" => &ThreadDumper::dumpThreadsToJson,
        other => return Err(format!("The format must be plain or json, not '{other}'")),
    };
    let path = t.new_string(&file_name(arguments, "filepath")?).map_err(|_| take_exception(t))?;
    text_from(t, method, &[(&path).into(), arguments.switch("-overwrite")?.into()])
}

pub fn print_threads(t: &mut Thread, arguments: &Arguments) -> Reply {
    Ok(threads::thread_dump(t, arguments.switch("-l")?))
}

fn command_line(_: &mut Thread, _: &Arguments) -> Reply {
    let options = options::get();
    let property = |key, default| options.properties.get(key).unwrap_or(default);
    Ok(format!(
        "VM Arguments:\njvm_args: {}\njava_command: {}\njava_class_path (initial): {}\nLauncher Type: {}\n",
        options.arguments.join(" "),
        property("sun.java.command", "<unknown>"),
        property("java.class.path", "<not set>"),
        property("sun.java.launcher", "generic"),
    ))
}

fn flags(_: &mut Thread, arguments: &Arguments) -> Reply {
    let options = options::get();
    if arguments.switch("-all")? {
        return Ok(options.flag_table());
    }
    let chosen = options.settled_flags().into_iter().filter(|flag| flag.origin != Origin::Default);
    Ok(chosen.map(|flag| flag.to_string()).collect::<Vec<_>>().join(" ") + "\n")
}

pub fn set_flag(_: &mut Thread, arguments: &Arguments) -> Reply {
    let (name, value) = (arguments.required("name")?, arguments.text("value").unwrap_or_default());
    options::get().change(name, value, Origin::Tool).map(|()| String::new())
}

fn log(_: &mut Thread, arguments: &Arguments) -> Reply {
    let part = |name| arguments.text(name).unwrap_or_default();
    let request = match arguments.switch("disable")? {
        true => "disable".to_owned(),
        false => {
            let (what, output) = (arguments.required("what")?, arguments.text("output").unwrap_or("stdout"));
            let output = output.strip_prefix("file=").unwrap_or(output);
            format!("{what}:\"{output}\":{}:{}", part("decorators"), part("output_options"))
        }
    };
    let parsed = LogRequest::parse(&request).ok_or_else(|| format!("Invalid request: -Xlog:{request}"))?;
    logging::apply(&parsed).map(|()| String::new()).map_err(|error| error.to_string())
}

fn uptime(_: &mut Thread, arguments: &Arguments) -> Reply {
    let date = if arguments.switch("-date")? { logging::date(clock::wall()) + ": " } else { String::new() };
    Ok(format!("{date}{:.3} s\n", logging::start_time().elapsed().as_secs_f64()))
}

fn version(_: &mut Thread, _: &Arguments) -> Reply {
    Ok(format!("{} version {}\nJDK {}\n", options::VM_NAME, full_version(), jdk::release()))
}
