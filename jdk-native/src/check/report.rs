//! From faults to reports: printed once for each kind and site, counted after that, and kept for the JSON file.

use std::fmt::Write;
use std::{fs, io};

use cortado_platform::process;
use cortado_platform::source::SourceFrame;
use cortado_runtime::options::{self, JniErrors};
use cortado_runtime::{Thread, errln, frames, stack, threads};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;

use super::fault::{Fault, Kind, Severity};
use super::site::{self, Site};
use super::{state, suppressions};

const MAX_JAVA_FRAMES: usize = 24;
const FAILURE_STATUS: i32 = 1;

pub struct Finding {
    pub kind: Kind,
    pub function: &'static str,
    message: String,
    thread: Option<String>,
    pub native_frames: Vec<SourceFrame>,
    pub java_frames: Vec<String>,
    history: Vec<(&'static str, &'static str, Vec<SourceFrame>)>,
    count: u64,
}

struct Findings {
    list: Vec<Finding>,
    /// Where each is in the list. One that is ignored is in none.
    places: FxHashMap<(Kind, Site), Option<usize>>,
}

/// Never held across a safepoint.
static FINDINGS: Mutex<Findings> =
    Mutex::new(Findings { list: Vec::new(), places: FxHashMap::with_hasher(FxBuildHasher) });

/// Writes an empty report, so that a bad path shows at once, and a crash leaves no earlier run's.
pub fn start() -> Result<(), String> {
    write_json(&[]).map_err(|error| format!("Cannot write the JNI report: {error}"))
}

/// Reports `fault`, and does what the options say about an error. Without `t` there are no Java frames.
#[cold]
pub fn raise(mut t: Option<&mut Thread>, mut fault: Box<Fault>) {
    let (site, key) = (fault.site.unwrap_or_default(), (fault.kind, fault.site.unwrap_or_default()));
    let known = FINDINGS.lock().places.get(&key).copied();
    let place = known.unwrap_or_else(|| {
        if let Some(t) = t.as_deref_mut() {
            find_owner(t, &mut fault);
        }
        let is_beyond_help =
            fault.kind.severity() != Severity::Fatal && site.library().is_some_and(|it| site::is_in_jdk(&it));
        let finding = (!is_beyond_help).then(|| Finding::new(t.as_deref(), &fault, site));
        let finding = finding.filter(|finding| !suppressions::cover(finding));
        let Findings { list, places } = &mut *FINDINGS.lock();
        *places.entry(key).or_insert_with(|| {
            let finding = finding?;
            process::write_error(finding.text().as_bytes());
            list.push(finding);
            save(list);
            Some(list.len() - 1)
        })
    });
    let Some(place) = place else { return };
    let headline = {
        let finding = &mut FINDINGS.lock().list[place];
        finding.count += 1;
        finding.is_error().then(|| finding.headline())
    };
    match (headline, options::get().jni_errors.unwrap_or(JniErrors::Stop)) {
        (Some(_), JniErrors::Stop) => stop(),
        (Some(headline), JniErrors::Throw) => state::with(|state| {
            let depth = state.natives.len();
            if depth > 0 && state.errors.last().is_none_or(|first| first.0 != depth) {
                state.errors.push((depth, headline));
            }
        }),
        _ => {}
    }
}

/// A reference that this thread does not know may be a local one of another thread.
fn find_owner(t: &mut Thread, fault: &mut Fault) {
    let Some(reference) = fault.stranger else { return };
    let owner = threads::stop_the_world(Some(t), |world| {
        let owner = world.threads().find(|thread| thread.jni.locals.position(reference).is_some())?;
        Some(owner.carrier_name())
    });
    if let Some(owner) = owner {
        fault.kind = Kind::WrongThread;
        _ = write!(
            fault.message,
            " here: it is a local reference of another thread, \"{owner}\". Share it with NewGlobalRef"
        );
    }
}

/// Exit handlers are not run: they would meet a library that is in the middle of a call.
fn stop() -> ! {
    finish();
    process::flush_c_streams();
    process::exit_immediately(FAILURE_STATUS)
}

/// Tells of the repeats, and completes the JSON file.
pub fn finish() {
    let findings = FINDINGS.lock();
    for finding in findings.list.iter().filter(|finding| finding.count > 1) {
        let place = finding.native_frames.first().map(|frame| format!(" at {frame}")).unwrap_or_default();
        errln!(
            "JNI {} in {} [{}]{place} occurred {} times",
            finding.severity(),
            finding.function,
            finding.kind.name(),
            finding.count
        );
    }
    save(&findings.list);
}

fn save(findings: &[Finding]) {
    if let Err(error) = write_json(findings) {
        errln!("Cannot write the JNI report: {error}");
    }
}

fn write_json(findings: &[Finding]) -> io::Result<()> {
    let Some(path) = &options::get().jni_report else { return Ok(()) };
    let path = options::with_process_id(&path.to_string_lossy());
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    let all: Vec<_> = findings.iter().map(Finding::json).collect();
    let report = json!({ "errors": errors, "warnings": findings.len() - errors, "findings": all });
    fs::write(&path, format!("{report:#}\n")).map_err(|error| io::Error::other(format!("{path}: {error}")))
}

impl Finding {
    fn new(t: Option<&Thread>, fault: &Fault, site: Site) -> Finding {
        let t = t.filter(|_| fault.is_current);
        let java_frames = t.into_iter().flat_map(frames::java_frames).take(MAX_JAVA_FRAMES);
        Finding {
            kind: fault.kind,
            function: site.function(),
            message: fault.message.clone(),
            thread: t.and_then(Thread::current_object).map(threads::object::name),
            native_frames: if fault.is_current { site::current_frames(site) } else { site.frames() },
            java_frames: java_frames.map(|frame| stack::Location::from(frame).to_string()).collect(),
            history: fault.history.iter().map(|&(deed, site)| (deed, site.function(), site.frames())).collect(),
            count: 0,
        }
    }

    fn is_error(&self) -> bool {
        self.kind.severity() != Severity::Warning
    }

    fn severity(&self) -> &'static str {
        if self.is_error() { "error" } else { "warning" }
    }

    fn headline(&self) -> String {
        format!("JNI {} in {}: {} [{}]", self.severity(), self.function, self.message, self.kind.name())
    }

    fn text(&self) -> String {
        fn section(text: &mut String, title: &str, frames: &[impl std::fmt::Display]) {
            if !frames.is_empty() {
                _ = writeln!(text, "  {title}:");
                frames.iter().for_each(|frame| _ = writeln!(text, "    at {frame}"));
            }
        }
        let mut text = self.headline() + "\n";
        section(&mut text, "native frames", &self.native_frames);
        section(
            &mut text,
            &format!("Java frames of thread \"{}\"", self.thread.as_deref().unwrap_or_default()),
            &self.java_frames,
        );
        for (deed, function, frames) in &self.history {
            section(&mut text, &format!("{deed} by {function}"), frames);
        }
        text
    }

    fn json(&self) -> serde_json::Value {
        let frame = |frame: &SourceFrame| {
            let (file, line) = frame.line.clone().unzip();
            let library = frame.library.to_string_lossy();
            json!({ "function": frame.function, "file": file, "line": line, "library": library, "offset": frame.offset })
        };
        let frames = |frames: &[SourceFrame]| frames.iter().map(frame).collect::<Vec<_>>();
        let event = |(deed, function, at): &(_, _, Vec<_>)| json!({ "event": deed, "function": function, "native_frames": frames(at) });
        json!({
            "severity": self.severity(),
            "kind": self.kind.name(),
            "function": self.function,
            "message": self.message,
            "count": self.count.max(1),
            "thread": self.thread,
            "native_frames": frames(&self.native_frames),
            "java_frames": self.java_frames,
            "history": self.history.iter().map(event).collect::<Vec<_>>(),
        })
    }
}
