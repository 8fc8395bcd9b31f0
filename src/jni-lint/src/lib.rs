//! Matches native methods with the symbols of shared libraries, without running anything.
//!
//! `cortado jni-lint` checks a whole class path with it, and the JNI checker explains an `UnsatisfiedLinkError`.
#![forbid(unsafe_code)]

mod dependencies;
mod diagnosis;
mod library;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::PathBuf;

use cortado_classfile::jni_name;
use diagnosis::{NearMiss, Suspects};
pub use library::Library;

/// How the checker starts the line that tells `cortado jni-sweep` which allocation it has made fail.
pub const FAILED_ALLOCATION: &str = "JNI stress: failing ";

/// A method that is declared `native`. The names are modified UTF-8, as in its class file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NativeMethod {
    pub class: Vec<u8>,
    pub name: Vec<u8>,
    pub descriptor: Vec<u8>,
}

impl NativeMethod {
    /// The short symbol and the long one, in the order in which the VM looks for them.
    fn symbols(&self) -> Option<[String; 2]> {
        jni_name::symbols(&self.class, &self.name, &self.descriptor)
    }

    fn mangled_name(&self) -> Option<String> {
        jni_name::mangle(&self.name)
    }
}

impl fmt::Display for NativeMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [class, name, descriptor] =
            [&self.class, &self.name, &self.descriptor].map(|bytes| String::from_utf8_lossy(bytes));
        write!(f, "{}.{name}{descriptor}", class.replace('/', "."))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Severity {
    /// A method cannot link, or a library cannot load.
    Error,
    Warning,
    Note,
}

pub struct Finding {
    pub severity: Severity,
    pub subject: String,
    pub message: String,
}

impl Finding {
    fn error(subject: impl ToString, message: String) -> Finding {
        Finding { severity: Severity::Error, subject: subject.to_string(), message }
    }

    fn warning(subject: impl ToString, message: String) -> Finding {
        Finding { severity: Severity::Warning, ..Finding::error(subject, message) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", format!("{:?}", self.severity).to_lowercase(), self.subject, self.message)
    }
}

/// Everything that is wrong between `methods` and the libraries at `paths`.
pub fn lint(methods: &[NativeMethod], paths: &[PathBuf]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut libraries = Vec::new();
    for path in paths {
        match Library::read(path) {
            Ok(library) => libraries.push(library),
            Err(cause) => findings.push(Finding::error(path.display(), cause)),
        }
    }
    for library in &libraries {
        dependencies::check(library, &libraries, &mut findings);
    }

    let mut owners: BTreeMap<String, Vec<&NativeMethod>> = BTreeMap::new();
    let mut unlinked = Vec::new();
    for method in methods {
        let is_exported = |symbol: &String| libraries.iter().any(|library| library.exported.contains(symbol));
        match method.symbols().into_iter().flatten().find(is_exported) {
            Some(symbol) => owners.entry(symbol).or_default().push(method),
            None => unlinked.push(method),
        }
    }
    for (symbol, overloads) in owners.iter().filter(|(_, methods)| methods.len() > 1) {
        for method in overloads {
            let [_, long] = method.symbols().unwrap_or_default();
            findings
                .push(Finding::warning(method, format!("it shares {symbol} with an overload; its own name is {long}")));
        }
    }

    let suspects = Suspects::new(&libraries, |symbol| owners.contains_key(symbol));
    let registrars = registrars(&unlinked, &libraries);
    let mut explained = HashSet::new();
    for method in unlinked {
        let miss = suspects.near_miss(method);
        explained.extend(miss.as_ref().map(|miss| miss.symbol));
        findings.push(judge(method, &registrars, miss));
    }
    for library in &libraries {
        for symbol in library.exported.iter().filter(|s| !owners.contains_key(*s) && !explained.contains(s.as_str())) {
            match diagnosis::cxx_function_name(symbol) {
                Some(name @ ("JNI_OnLoad" | "JNI_OnUnload")) => {
                    let cause = format!("{name} has C++ linkage, so it is never called: declare it extern \"C\"");
                    findings.push(Finding::warning(library.path.display(), cause));
                }
                name if name.unwrap_or(symbol).starts_with("Java_") => {
                    findings
                        .push(Finding::warning(library.path.display(), format!("{symbol} matches no native method")));
                }
                _ => {}
            }
        }
    }
    findings
}

/// A library whose code the VM would run, and the names and descriptors that it could give to `RegisterNatives`.
type Registrar<'a> = (&'a Library, HashSet<&'a [u8]>);

fn registrars<'a>(methods: &[&'a NativeMethod], libraries: &'a [Library]) -> Vec<Registrar<'a>> {
    let texts: HashSet<&[u8]> = methods.iter().flat_map(|method| [&*method.name, &*method.descriptor]).collect();
    let running = libraries.iter().filter(|library| library.exports_any("JNI_OnLoad") || library.exports_any("Java_"));
    running.filter(|_| !texts.is_empty()).map(|library| (library, library.mentioned(&texts))).collect()
}

/// The verdict on a method that has no symbol.
fn judge(method: &NativeMethod, registrars: &[Registrar], miss: Option<NearMiss>) -> Finding {
    let mut registrars = registrars.iter().filter(|(_, texts)| texts.contains(&*method.name));
    if let Some((library, _)) = registrars.clone().find(|(_, texts)| texts.contains(&*method.descriptor)) {
        let message = format!("no symbol, but {} can bind it with RegisterNatives", library.path.display());
        return Finding { severity: Severity::Note, ..Finding::error(method, message) };
    }
    // A library that is meant to be shaded puts the class names into its descriptors at run time.
    let names_classes = method.descriptor.contains(&b';');
    match registrars.find(|(library, _)| miss.is_none() && library.exports_any("JNI_OnLoad")) {
        Some((library, _)) => {
            let message = format!(
                "no symbol; {} holds its name for RegisterNatives, but not its descriptor",
                library.path.display()
            );
            if names_classes { Finding::warning(method, message) } else { Finding::error(method, message) }
        }
        None => Finding::error(method, no_symbol(method, miss)),
    }
}

/// Why `method` did not link against `libraries`.
pub fn explain(method: &NativeMethod, libraries: &[Library]) -> String {
    let symbols = method.symbols().unwrap_or_default();
    match libraries.iter().find(|library| symbols.iter().any(|symbol| library.exported.contains(symbol))) {
        Some(library) => format!("{} has its symbol, but another class loader has loaded that", library.path.display()),
        None => no_symbol(method, Suspects::new(libraries, |_| false).near_miss(method)),
    }
}

/// Why the library at `path` did not load, as far as its file tells.
pub fn explain_load(path: PathBuf) -> Vec<String> {
    let errors = lint(&[], &[path]).into_iter().filter(|finding| finding.severity == Severity::Error);
    errors.map(|finding| format!("{}: {}", finding.subject, finding.message)).collect()
}

fn no_symbol(method: &NativeMethod, miss: Option<NearMiss>) -> String {
    let Some([short, long]) = method.symbols() else {
        return "its name cannot be written as a symbol, so only RegisterNatives can bind it".into();
    };
    let missing = format!("no symbol {short} or {long}");
    miss.map_or(missing.clone(), |miss| format!("{missing}; {}", miss.explanation))
}
