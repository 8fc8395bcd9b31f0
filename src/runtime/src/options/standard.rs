//! The table of the options that do not start with `-XX`, and what the less plain ones do.

use std::env;
use std::path::PathBuf;

use self::Action::{Ignore, Means, NumberedProperty, Property, Run, Set, Size};
use super::parse::{Outcome, Parser};
use super::settle::LARGEST_STACK_KIB;
use super::{AgentOption, Mode, OptionError, Options, Verification, parse_size};
use crate::logging::LogRequest;

/// What an option does.
pub(super) enum Action {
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

/// A trailing `*` matches any text, and the first matching row counts.
#[rustfmt::skip]
pub(super) static STANDARD: &[(&str, Action)] = &[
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

impl Parser {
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

    fn add_agent(&mut self, agent: AgentOption) -> Outcome {
        if agent.library == AgentOption::JAVA_AGENTS {
            self.options.properties.add_numbered("jdk.module.addmods", "java.instrument");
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
        self.options.properties.add_numbered("jdk.module.patch", patch);
        Ok(())
    }

    fn log(&mut self, request: &str) -> Outcome {
        let parsed = LogRequest::parse(request).ok_or_else(|| OptionError::invalid("-Xlog option", request))?;
        self.options.logs.push(parsed);
        Ok(())
    }
}

fn split_path(path: &str) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).filter(|entry| !entry.as_os_str().is_empty())
}
