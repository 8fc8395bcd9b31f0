//! A Java program in one file, with the comment lines that say how to build and run it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{Platform, Side, run, tests_folder, tool};

/// Where Debian's packages put the libraries that a `jars` line names.
const JARS: &str = "/usr/share/java";

pub struct Program {
    pub name: String,
    path: PathBuf,
    source: String,
}

impl Program {
    /// Every `Name.java` in a folder.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut programs = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".java")) {
                programs.push(Self { name: name.to_owned(), source: fs::read_to_string(&path)?, path });
            }
        }
        programs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(programs)
    }

    /// The words of all lines of the form `// key: words`.
    pub fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        let values = self.source.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(key));
        values.filter_map(|rest| rest.strip_prefix(':')).flat_map(str::split_whitespace)
    }

    /// The number on the line `// key: number`, if there is such a line.
    pub fn number(&self, key: &str) -> Result<Option<i32>> {
        self.words(key).next().map(str::parse).transpose().with_context(|| format!("{}: {key}", self.name))
    }

    /// Whether the `jdk` line, `21` (and later) or `17-21`, admits this release.
    pub fn runs_on(&self, release: u32) -> bool {
        let mut bounds = self.words("jdk").flat_map(|range| range.split('-')).filter_map(|bound| bound.parse().ok());
        (bounds.next().unwrap_or(0)..=bounds.next().unwrap_or(u32::MAX)).contains(&release)
    }

    /// The libraries that the program needs.
    pub fn jars(&self) -> impl Iterator<Item = PathBuf> {
        self.words("jars").map(|jar| Path::new(JARS).join(jar))
    }

    /// Adds what runs this program to a command for a `java` launcher. `flags` override the program's own.
    pub fn add_arguments(&self, launcher: &mut Command, platform: &Platform, flags: &[String]) {
        launcher.args(self.words("flags")).args(flags);
        launcher.arg(format!("-Djava.library.path={}", self.output(platform).display()));
        launcher.args(["-cp", &self.class_path(platform), &self.name]).args(self.words("args"));
    }

    fn class_path(&self, platform: &Platform) -> String {
        let entries = [self.output(platform)].into_iter().chain(self.jars());
        entries.map(|entry| entry.display().to_string()).collect::<Vec<_>>().join(":")
    }

    /// The folder of the classes and the native library, which is named for the sources.
    pub fn output(&self, platform: &Platform) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (&self.source, fs::read(self.native_source()).ok(), &platform.jdk.home).hash(&mut hasher);
        platform.work.join(format!("classes/{}-{:x}", self.name, hasher.finish()))
    }

    fn native_source(&self) -> PathBuf {
        self.path.with_extension("c")
    }

    fn is_compiled(&self, platform: &Platform) -> bool {
        self.output(platform).join(format!("{}.class", self.name)).exists()
    }

    /// Builds the native part, and returns a file with `javac`'s arguments, one on each line.
    fn prepare(&self, platform: &Platform) -> Result<PathBuf> {
        let output = self.output(platform);
        fs::create_dir_all(&output)?;
        if self.native_source().exists() {
            let include = platform.jdk.home.join("include");
            let mut cc = Command::new("cc");
            cc.args(["-O2", "-g", "-shared", "-fPIC", "-pthread", "-I"]).arg(&include).arg("-I");
            cc.arg(include.join("linux")).arg("-o").arg(output.join(format!("lib{}.so", self.name)));
            run(cc.arg(self.native_source()).arg("-lm"))?.with_status(0)?;
        }
        let (class_path, folder, source) = (self.class_path(platform), output.display(), self.path.display());
        let options: String = self.words("javac").flat_map(|option| [option, "\n"]).collect();
        let options = options.replace("{release}", &platform.jdk.release.to_string());
        let file = output.join("arguments");
        let common = "-nowarn\n-proc:none\n-encoding\nUTF-8";
        fs::write(&file, format!("{options}{common}\n-cp\n{class_path}\n-d\n{folder}\n{source}\n"))?;
        Ok(file)
    }
}

/// Compiles, with the stock JDK and in one process, those programs that have changed.
pub fn compile_all<'p>(programs: impl IntoIterator<Item = &'p Program>, platform: &Platform) -> Result<()> {
    let stale = programs.into_iter().filter(|program| !program.is_compiled(platform));
    let requests = stale.map(|program| program.prepare(platform)).collect::<Result<Vec<_>>>()?;
    if !requests.is_empty() {
        let mut java = tool(platform.home(Side::Stock).join("bin/java"));
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]).arg(tests_folder().join("support/CompileEach.java"));
        run(java.args(requests))?.with_status(0).context("the programs do not compile")?;
    }
    Ok(())
}
