//! From the text of options to [`Options`].

use std::env;
use std::path::PathBuf;

use cortado_platform::Bytes;

use super::AgentOption;
use super::error::{OptionError, nearest};
use super::foreign::{self, Form};
use super::listing::Origin;
use super::sources::Argument;
use super::table::{FLAGS, Options};
use super::value::{Mode, Verification, parse_size};
use crate::logging::LogRequest;

type Outcome = Result<(), OptionError>;

/// What an option outside `-XX` does.
enum Action {
    /// Stands for these options. `{}` is replaced by the rest of its text.
    Means(&'static [&'static str]),
    /// Sets these flags to the size that follows; the first text names it in an error.
    Size(&'static str, &'static [&'static str]),
    /// Sets this property to the rest of its text.
    Property(&'static str),
    /// Sets the next of the properties `NAME.0`, `NAME.1` and so on.
    NumberedProperty(&'static str),
    Run(fn(&mut Parser, &str) -> Outcome),
    Set(fn(&mut Options)),
    Ignore,
}
use Action::{Ignore, Means, NumberedProperty, Property, Run, Set, Size};

/// The options outside `-XX`. A trailing `*` matches any text, and the first matching row counts.
#[rustfmt::skip]
static STANDARD: &[(&str, Action)] = &[
    ("-D*", Run(Parser::define)),
    ("-XX:Flags=*", Ignore),
    ("-XX:*", Run(Parser::flag)),
    ("-Xmx*", Size("maximum heap size", &["MaxHeapSize"])),
    ("-Xms*", Size("initial heap size", &["InitialHeapSize", "MinHeapSize"])),
    ("-Xmn*", Size("initial young generation size", &["NewSize", "MaxNewSize"])),
    ("-Xss*", Run(Parser::stack_size)),
    ("-Xint", Set(|o| o.mode = Mode::Interpreted)),
    ("-Xcomp", Set(|o| o.mode = Mode::Compiled)),
    ("-Xmixed", Set(|o| o.mode = Mode::Mixed)),
    ("-Xbatch", Means(&["-XX:-BackgroundCompilation"])),
    ("-Xrs", Means(&["-XX:+ReduceSignalUsage"])),
    ("-Xnoclassgc", Means(&["-XX:-ClassUnloading"])),
    ("-Xcheck:jni", Means(&["-XX:+CheckJNICalls"])),
    ("-Xverify", Set(|o| o.verification = Verification::All)),
    ("-Xverify:all", Set(|o| o.verification = Verification::All)),
    ("-Xverify:remote", Set(|o| o.verification = Verification::Remote)),
    ("-Xverify:none", Set(|o| o.verification = Verification::None)),
    ("-Xbootclasspath/a:*", Run(Parser::append_to_boot_class_path)),
    ("-javaagent:*", Means(&["-agentlib:instrument={}"])),
    ("-agentlib:*", Run(|p, text| p.add_agent(AgentOption::parse(text, '=')))),
    ("-agentpath:*", Run(|p, text| p.add_agent(AgentOption { is_path: true, ..AgentOption::parse(text, '=') }))),
    ("-Xrun*", Run(|p, text| p.add_agent(AgentOption { is_xrun: true, ..AgentOption::parse(text, ':') }))),
    ("-Xlog", Means(&["-Xlog:all"])),
    ("-Xlog:*", Run(Parser::log)),
    ("-Xloggc:*", Means(&["-Xlog:gc:file={}"])),
    ("-verbose", Means(&["-verbose:class"])),
    ("-verbose:class", Means(&["-Xlog:class+load,class+unload"])),
    ("-verbose:module", Means(&["-Xlog:module+load,module+unload"])),
    ("-verbose:gc", Means(&["-Xlog:gc"])),
    ("-verbose:jni", Means(&["-Xlog:jni+resolve=debug"])),
    ("-ea", Set(|o| o.assertions.add("", true))),
    ("-da", Set(|o| o.assertions.add("", false))),
    ("-ea:*", Run(|parser, target| parser.assert(target, true))),
    ("-da:*", Run(|parser, target| parser.assert(target, false))),
    ("-esa", Set(|o| o.assertions.system_default = true)),
    ("-dsa", Set(|o| o.assertions.system_default = false)),
    ("-enableassertions*", Means(&["-ea{}"])),
    ("-disableassertions*", Means(&["-da{}"])),
    ("-enablesystemassertions", Means(&["-esa"])),
    ("-disablesystemassertions", Means(&["-dsa"])),
    ("--enable-preview", Set(|o| o.enable_preview = true)),
    ("--finalization=enabled", Set(|o| o.disable_finalization = false)),
    ("--finalization=disabled", Set(|o| o.disable_finalization = true)),
    ("--add-modules=*", NumberedProperty("jdk.module.addmods")),
    ("--add-reads=*", NumberedProperty("jdk.module.addreads")),
    ("--add-exports=*", NumberedProperty("jdk.module.addexports")),
    ("--add-opens=*", NumberedProperty("jdk.module.addopens")),
    ("--enable-native-access=*", NumberedProperty("jdk.module.enable.native.access")),
    ("--patch-module=*", Run(Parser::patch_module)),
    ("--module-path=*", Property("jdk.module.path")),
    ("--upgrade-module-path=*", Property("jdk.module.upgrade.path")),
    ("--limit-modules=*", Property("jdk.module.limitmods")),
    ("--illegal-native-access=*", Property("jdk.module.illegal.native.access")),
    ("--sun-misc-unsafe-memory-access=*", Property("sun.misc.unsafe.memory.access")),
    ("--illegal-access=*", Ignore),
    ("-Xshare:auto", Means(&["-XX:+UseStartupCache"])),
    ("-Xshare:on", Means(&["-XX:+UseStartupCache"])),
    ("-Xshare:off", Means(&["-XX:-UseStartupCache"])),
    ("-Xdebug", Ignore),
    ("-Xnoagent", Ignore),
    ("-Xfuture", Ignore),
    ("-Xmaxf*", Ignore),
    ("-Xminf*", Ignore),
    // These carry a function of the host, which the invocation API takes from them.
    ("vfprintf", Ignore),
    ("exit", Ignore),
    ("abort", Ignore),
];

/// Properties that the launcher adds, which are not among the VM's input arguments.
const LAUNCHER_PROPERTIES: [&str; 3] = ["-Djava.class.path=", "-Dsun.java.command=", "-Dsun.java.launcher"];
const SMALLEST_HEAP: Bytes = Bytes::mib(2);
const SMALLEST_STACK_KIB: u32 = 136;
const LARGEST_STACK_KIB: u32 = 1 << 20;

pub(super) struct Parser {
    options: Options,
    /// Of the option in hand.
    origin: Origin,
}

impl Parser {
    pub fn parse(arguments: &[Argument], ignore_unrecognized: bool) -> Result<Options, OptionError> {
        // This flag also covers the options before it.
        let lenient = arguments.iter().rev().find_map(|argument| match argument.text.as_str() {
            "-XX:+IgnoreUnrecognizedVMOptions" => Some(true),
            "-XX:-IgnoreUnrecognizedVMOptions" => Some(false),
            _ => None,
        });
        let mut parser = Self { options: Options::default(), origin: Origin::Default };
        for Argument { text, origin } in arguments {
            parser.origin = *origin;
            // The JNI specification lets a host have only the non-standard options skipped.
            let may_skip =
                lenient == Some(true) || ignore_unrecognized && (text.starts_with("-X") || text.starts_with('_'));
            match parser.option(text) {
                Err(OptionError::Unknown { .. } | OptionError::UnknownFlag { .. }) if may_skip => {}
                outcome => outcome?,
            }
            if !LAUNCHER_PROPERTIES.iter().any(|start| text.starts_with(start)) {
                parser.options.arguments.push(text.clone());
            }
        }
        parser.finish()
    }

    fn option(&mut self, option: &str) -> Outcome {
        if let Some(service) = foreign::missing_service(option) {
            return Err(OptionError::MissingService { option: option.to_owned(), service });
        }
        let found = STANDARD.iter().find_map(|(pattern, action)| match pattern.strip_suffix('*') {
            Some(start) => Some((action, option.strip_prefix(start)?)),
            None => (*pattern == option).then_some((action, "")),
        });
        let Some((action, rest)) = found else {
            let name = option.split_inclusive('=').next().unwrap_or(option);
            let known = STANDARD.iter().map(|(pattern, _)| pattern.trim_end_matches('*'));
            return Err(OptionError::Unknown { option: option.to_owned(), nearest: nearest(name, known) });
        };
        match action {
            Means(others) => others.iter().try_for_each(|other| self.option(&other.replace("{}", rest)))?,
            Size(what, flags) => {
                let size = parse_size(rest).ok_or_else(|| OptionError::invalid(what, option))?;
                flags.iter().try_for_each(|flag| self.flag(&format!("{flag}={size}")))?;
            }
            Property(key) => self.options.properties.set(*key, rest),
            NumberedProperty(family) => self.add_numbered(family, rest),
            Run(run) => run(self, rest)?,
            Set(set) => set(&mut self.options),
            Ignore => {}
        }
        Ok(())
    }

    /// Takes what follows `-XX:`.
    fn flag(&mut self, flag: &str) -> Outcome {
        if let Some(meaning) = foreign::synonym(flag) {
            return self.option(meaning);
        }
        let (name, text, is_switch) = match (flag.split_at_checked(1), flag.split_once('=')) {
            (Some(("+", name)), _) => (name, "true", true),
            (Some(("-", name)), _) => (name, "false", true),
            (_, Some((name, text))) => (name, text, false),
            _ => (flag, "", false),
        };
        let malformed = |expected| OptionError::MalformedFlag { flag: flag.to_owned(), expected };
        let check_switch = |wanted: bool| match (wanted, is_switch) {
            (true, false) => Err(malformed("+ or - before the name")),
            (false, true) => Err(malformed("= and a value after the name")),
            _ => Ok(()),
        };
        if let Some(ours) = FLAGS.iter().find(|ours| ours.name == name) {
            let value = (ours.write)(&mut self.options);
            check_switch(value.kind() == "bool")?;
            value.assign(text).ok_or_else(|| malformed("a number"))?;
        } else if let Some(form) = foreign::form_of(name) {
            check_switch(form == Form::Boolean)?;
            if form == Form::Number && text.parse::<f64>().is_err() && parse_size(text).is_none() {
                return Err(malformed("a number"));
            }
        } else {
            let known = FLAGS.iter().map(|ours| ours.name).chain(foreign::accepted().map(|(name, _)| name));
            let flag = flag.trim_start_matches(['+', '-']).to_owned();
            return Err(OptionError::UnknownFlag { flag, nearest: nearest(name, known) });
        }
        self.options.given.push((name.to_owned(), text.to_owned(), self.origin));
        Ok(())
    }

    fn define(&mut self, definition: &str) -> Outcome {
        let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
        // Only their own options may set the properties of the module system.
        let is_reserved = key.starts_with("jdk.module.")
            && (key.starts_with("jdk.module.patch.")
                || STANDARD.iter().any(|(_, action)| match action {
                    Property(name) | NumberedProperty(name) => key.starts_with(name),
                    _ => false,
                }));
        if !is_reserved {
            self.options.properties.set(key, value);
        }
        Ok(())
    }

    fn add_numbered(&mut self, family: &str, value: &str) {
        let number = self.options.properties.keys().filter(|key| key.starts_with(family)).count();
        self.options.properties.set(format!("{family}.{number}"), value);
    }

    fn add_agent(&mut self, agent: AgentOption) -> Outcome {
        if agent.library == AgentOption::JAVA_AGENTS {
            self.add_numbered("jdk.module.addmods", "java.instrument");
        }
        self.options.agents.push(agent);
        Ok(())
    }

    fn assert(&mut self, target: &str, enabled: bool) -> Outcome {
        self.options.assertions.add(target, enabled);
        Ok(())
    }

    fn stack_size(&mut self, size: &str) -> Outcome {
        let kib = parse_size(size).map(|bytes| bytes.div_ceil(1024)).filter(|&kib| kib <= LARGEST_STACK_KIB as usize);
        let kib = kib.ok_or_else(|| OptionError::invalid("thread stack size", &format!("-Xss{size}")))?;
        self.flag(&format!("ThreadStackSize={kib}"))
    }

    fn append_to_boot_class_path(&mut self, path: &str) -> Outcome {
        self.options.boot_class_path_append.extend(split_path(path));
        Ok(())
    }

    fn patch_module(&mut self, patch: &str) -> Outcome {
        let (module, path) =
            patch.split_once('=').ok_or_else(|| OptionError::invalid("--patch-module, with no '='", patch))?;
        if module == "java.base" && self.options.module_patches.iter().any(|(patched, _)| patched == module) {
            return Err(OptionError::Conflict("Cannot specify java.base more than once to --patch-module"));
        }
        self.options.module_patches.push((module.to_owned(), split_path(path).collect()));
        self.add_numbered("jdk.module.patch", patch);
        Ok(())
    }

    fn log(&mut self, request: &str) -> Outcome {
        let parsed = LogRequest::parse(request).ok_or_else(|| OptionError::invalid("-Xlog option", request))?;
        self.options.logs.push(parsed);
        Ok(())
    }

    /// Settles what depends on several options.
    fn finish(mut self) -> Result<Options, OptionError> {
        if self.options.wants_management_agent() {
            self.add_numbered("jdk.module.addmods", "jdk.management.agent");
        }
        let mut options = self.options;
        if options.tiered_stop_at_level == 0 {
            options.mode = Mode::Interpreted;
        }
        // Frames differ in size by tier, and when a method changes its tier depends on timing.
        if options.repeatable_stack_depth && options.mode != Mode::Interpreted {
            (options.mode, options.tiered_stop_at_level) = (Mode::Compiled, 1);
        }
        // All interpreted methods would have the interpreter's name.
        if options.name_code_for_gdb {
            options.baseline_threshold.get_or_insert(0);
        }
        // HotSpot reads a zero in these as "not chosen".
        for size in [
            &mut options.initial_heap_size,
            &mut options.min_heap_size,
            &mut options.pretenure_size_threshold,
            &mut options.max_direct_memory_size,
        ] {
            size.take_if(|size| size.get() == 0);
        }
        for count in [
            &mut options.parallel_gc_threads,
            &mut options.active_processor_count,
            &mut options.stress_gc,
            &mut options.stress_deoptimization,
        ] {
            count.take_if(|count| *count == 0);
        }
        match first_conflict(&options) {
            Some(message) => Err(OptionError::Conflict(message)),
            None => Ok(options),
        }
    }
}

fn split_path(path: &str) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).filter(|entry| !entry.as_os_str().is_empty())
}

fn first_conflict(o: &Options) -> Option<&'static str> {
    let percentages = [o.max_ram_percentage, o.min_ram_percentage, o.initial_ram_percentage.unwrap_or(0.0)];
    let collectors = [o.use_serial_gc, o.use_parallel_gc, o.use_epsilon_gc];
    // Start scripts pass these empty, which is harmless.
    let names_folders = |key| o.properties.get(key).is_some_and(|folders| !matches!(folders, "" | "\"\""));
    let rules = [
        (names_folders("java.ext.dirs"), "-Djava.ext.dirs is not supported. Use -classpath instead."),
        (
            names_folders("java.endorsed.dirs"),
            "-Djava.endorsed.dirs is not supported. Use upgradeable modules instead.",
        ),
        (o.max_heap_size.is_some_and(|limit| limit < SMALLEST_HEAP), "Too small maximum heap"),
        (
            o.max_heap_size.is_some() && o.initial_heap_size.max(o.min_heap_size) > o.max_heap_size,
            "Initial heap size set to a larger value than the maximum heap size",
        ),
        (percentages.iter().any(|share| !(0.0..=100.0).contains(share)), "A RAM percentage must be from 0 to 100"),
        (collectors.into_iter().filter(|&chosen| chosen).count() > 1, "Multiple garbage collectors selected"),
        (o.survivor_ratio == Some(0), "SurvivorRatio must be at least 1"),
        (o.max_tenuring_threshold > Some(16), "MaxTenuringThreshold must be from 0 to 16"),
        (o.tiered_stop_at_level > 4, "TieredStopAtLevel must be from 0 to 4"),
        (
            (1..SMALLEST_STACK_KIB).contains(&o.thread_stack_kib),
            "The Java thread stack size specified is too small. Specify at least 136k",
        ),
        (o.thread_stack_kib > LARGEST_STACK_KIB, "ThreadStackSize must be at most 1 GiB"),
    ];
    rules.into_iter().find(|(is_broken, _)| *is_broken).map(|(_, message)| message)
}
