//! Flags as users and tools see them: `-XX:+PrintFlagsFinal`, `-XX:+Help` and the diagnostic bean.

use std::fmt::{self, Write};
use std::io;

use super::table::{FLAGS, Options};
use crate::logging;

/// Where a flag's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    CommandLine,
    Environment,
    File,
    /// The VM's own choice for this machine.
    Adapted,
    /// Changed through the diagnostic bean.
    Management,
    /// Changed by an attached tool.
    Tool,
}

/// A flag and its value.
#[derive(Debug, PartialEq, Eq)]
pub struct FlagValue<'o> {
    pub name: &'o str,
    /// The type, in HotSpot's spelling.
    pub kind: &'static str,
    pub text: String,
    pub origin: Origin,
    /// Whether it can change while the VM runs.
    pub is_manageable: bool,
}

/// HotSpot's flags that libraries read to learn how objects are laid out, with what is true of this VM.
const LAYOUT_FACTS: &[(&str, &str, &str)] = &[
    ("UseCompressedOops", "bool", "true"),
    ("UseCompressedClassPointers", "bool", "true"),
    ("UseCompactObjectHeaders", "bool", "true"),
    ("ObjectAlignmentInBytes", "uint", "8"),
    ("CompactStrings", "bool", "true"),
    ("UseG1GC", "bool", "false"),
    ("UseZGC", "bool", "false"),
    ("UseShenandoahGC", "bool", "false"),
];

impl FlagValue<'_> {
    /// With the value that the VM has settled on, if the user has left that open. The heap must exist.
    pub fn settled(self) -> Self {
        let config = crate::gc::heap().config();
        let chosen = match self.name {
            _ if self.origin != Origin::Default => return self,
            "MaxHeapSize" => config.max_size.get(),
            "InitialHeapSize" => config.initial_size.get(),
            "ParallelGCThreads" => config.workers,
            "MaxGCPauseMillis" => config.pause_goal.as_millis() as usize,
            _ => return self,
        };
        FlagValue { text: chosen.to_string(), origin: Origin::Adapted, ..self }
    }
}

/// As the option that would set it.
impl fmt::Display for FlagValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&as_option(self.name, &self.text))
    }
}

fn as_option(name: &str, text: &str) -> String {
    match text {
        "true" => format!("-XX:+{name}"),
        "false" => format!("-XX:-{name}"),
        _ => format!("-XX:{name}={text}"),
    }
}

impl Options {
    /// [`Self::flags`] by name, with the values that the VM has settled on. The heap must exist.
    pub fn settled_flags(&self) -> Vec<FlagValue<'_>> {
        let mut flags: Vec<_> = self.flags().map(FlagValue::settled).collect();
        flags.sort_by_key(|flag| flag.name);
        flags
    }

    /// What `-XX:+PrintFlagsFinal` prints.
    pub fn flag_table(&self) -> String {
        let mut out = "[Global flags]\n".to_owned();
        for FlagValue { name, kind, text, origin, is_manageable } in self.settled_flags() {
            let origin = match origin {
                Origin::Default => "default",
                Origin::CommandLine => "command line",
                Origin::Environment => "environment",
                Origin::File => "config file",
                Origin::Adapted => "ergonomic",
                Origin::Management => "management",
                Origin::Tool => "attach",
            };
            let class = if is_manageable { "manageable" } else { "product" };
            _ = writeln!(out, "{kind:>9} {name:<40} = {text:<30} {{{class}}} {{{origin}}}");
        }
        out
    }

    /// Every flag that has a meaning here.
    pub fn flags(&self) -> impl Iterator<Item = FlagValue<'_>> {
        let ours = FLAGS.iter().map(|flag| {
            let value = (flag.read)(self);
            let origin = self.given.iter().rfind(|given| given.0 == flag.name).map_or(Origin::Default, |g| g.2);
            let origin = value.changeable().and_then(|it| it.changed_by()).unwrap_or(origin);
            let is_manageable = value.changeable().is_some();
            FlagValue { name: flag.name, kind: value.kind(), text: value.text(), origin, is_manageable }
        });
        let facts = LAYOUT_FACTS.iter();
        ours.chain(facts.map(|&(name, kind, text)| FlagValue {
            name,
            kind,
            text: text.into(),
            origin: Origin::Default,
            is_manageable: false,
        }))
    }

    /// The flag of this name: one of [`Self::flags`], or one of HotSpot's that the user has set.
    pub fn flag(&self, name: &str) -> Option<FlagValue<'_>> {
        self.flags().find(|flag| flag.name == name).or_else(|| {
            let (name, text, origin) = self.given.iter().rfind(|given| given.0 == name)?;
            Some(FlagValue { name, kind: "ccstr", text: text.clone(), origin: *origin, is_manageable: false })
        })
    }
}

/// Prints the listings that the options ask for. The heap must exist.
pub fn print_listings() {
    let options = super::get();
    let mut out = String::new();
    if options.print_command_line_flags {
        out.extend(options.given.iter().map(|(name, text, _)| as_option(name, text) + " "));
        out.push('\n');
    }
    if options.print_flags_final {
        out += &options.flag_table();
    }
    if options.help {
        for flag in FLAGS {
            let usage = match (flag.read)(options).kind() {
                "bool" => format!("-XX:[+-]{}", flag.name),
                kind => format!("-XX:{}=<{kind}>", flag.name),
            };
            _ = writeln!(out, "{usage:<45} {}", flag.help);
        }
    }
    if !out.is_empty() {
        logging::write_quietly(io::stdout(), &out);
    }
}
