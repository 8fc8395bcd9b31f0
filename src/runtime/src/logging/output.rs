//! One destination of log messages: a standard stream, or a file that is rotated by size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process;
use std::time::SystemTime;

use cortado_platform::thread::OsThreadId;
use cortado_platform::{clock, machine};

use super::request::{Decorator, Level, Selection, Selector};
use super::{date, start_time, write_quietly};
use crate::options::{self, OptionError};

pub(super) struct Output {
    pub name: String,
    /// The last that matches a message decides.
    selectors: Vec<Selector>,
    decorators: Vec<Decorator>,
    sink: Sink,
}

enum Sink {
    Stdout,
    Stderr,
    File(RotatingFile),
}

impl Output {
    /// What is logged with no `-Xlog`.
    pub fn standard() -> Self {
        Self {
            name: "stdout".to_owned(),
            selectors: vec![Selector { tags: Vec::new(), allows_more: true, level: Level::Warning }],
            decorators: vec![Decorator::Uptime, Decorator::Level, Decorator::Tags],
            sink: Sink::Stdout,
        }
    }

    pub fn open(selection: &Selection) -> Result<Self, OptionError> {
        let name = selection.output.clone();
        let sink = match name.as_str() {
            "stdout" => Sink::Stdout,
            "stderr" => Sink::Stderr,
            _ => Sink::File(
                RotatingFile::create(selection).map_err(|cause| OptionError::File { path: name.clone(), cause })?,
            ),
        };
        Ok(Self { name, selectors: Vec::new(), decorators: Vec::new(), sink })
    }

    pub fn select(&mut self, selection: &Selection) {
        self.selectors.extend_from_slice(&selection.selectors);
        self.decorators.clone_from(&selection.decorators);
    }

    pub fn lowest_level(&self) -> Level {
        self.selectors.iter().map(|selector| selector.level).min().unwrap_or(Level::Off)
    }

    pub fn wants(&self, level: Level, tags: &str) -> bool {
        self.selectors.iter().rfind(|selector| selector.matches(tags)).is_some_and(|selector| level >= selector.level)
    }

    pub fn write(&mut self, level: Level, tags: &str, message: &str) {
        let (now, uptime) = (clock::wall(), start_time().elapsed());
        let mut line = String::new();
        for decorator in &self.decorators {
            let text = match decorator {
                Decorator::Time => date(now),
                Decorator::Uptime => format!("{:.3}s", uptime.as_secs_f64()),
                Decorator::TimeMillis => format!("{}ms", now.as_millis()),
                Decorator::UptimeMillis => format!("{}ms", uptime.as_millis()),
                Decorator::UptimeNanos => format!("{}ns", uptime.as_nanos()),
                Decorator::Hostname => machine::host_name(),
                Decorator::Pid => process::id().to_string(),
                Decorator::Tid => OsThreadId::current().0.to_string(),
                Decorator::Level => level.name().to_owned(),
                Decorator::Tags => tags.to_owned(),
            };
            line.extend(["[", &text, "]"]);
        }
        line.extend([if line.is_empty() { "" } else { " " }, message, "\n"]);
        match &mut self.sink {
            Sink::Stdout => write_quietly(io::stdout(), &line),
            Sink::Stderr => write_quietly(io::stderr(), &line),
            Sink::File(file) => file.write(&line),
        }
    }
}

/// A log file. When it is full, or left from an earlier run, it replaces the oldest of `PATH.0`, `PATH.1` and so on.
struct RotatingFile {
    path: String,
    file: File,
    written: usize,
    /// Zero where the file is not rotated.
    size_limit: usize,
    count: usize,
}

impl RotatingFile {
    fn create(selection: &Selection) -> io::Result<Self> {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let now = now.trim_end_matches('Z').replace('T', "_").replace(':', "-");
        let path = options::with_process_id(&selection.output).replace("%t", &now);
        // A device or a pipe is never moved.
        let is_special = fs::metadata(&path).is_ok_and(|existing| !existing.is_file()) || path.starts_with("/dev/");
        let count = if is_special { 0 } else { selection.file_count };
        let file = start_afresh(&path, count)?;
        Ok(Self { path, file, written: 0, size_limit: if count == 0 { 0 } else { selection.file_size }, count })
    }

    fn write(&mut self, line: &str) {
        // A full disk must not stop the VM.
        _ = self.file.write_all(line.as_bytes());
        self.written += line.len();
        if (1..=self.written).contains(&self.size_limit)
            && let Ok(file) = start_afresh(&self.path, self.count)
        {
            (self.file, self.written) = (file, 0);
        }
    }
}

fn start_afresh(path: &str, kept: usize) -> io::Result<File> {
    let archives = (0..kept).map(|number| format!("{path}.{number}"));
    if let Some(oldest) = archives.min_by_key(|archive| fs::metadata(archive).and_then(|m| m.modified()).ok()) {
        // On the first run there is nothing to keep.
        _ = fs::rename(path, oldest);
    }
    File::create(path)
}
