//! The Java program that a subcommand runs, as the user has typed it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use cortado::{Jdk, Vm, stored_link};

/// The `java` of a folder that links this JDK with Cortado.
pub fn launcher(jdk: Option<PathBuf>) -> Result<PathBuf> {
    Ok(stored_link(&Jdk::find(jdk)?, &Vm::own()?)?.join("bin/java"))
}

pub struct Program {
    launcher: PathBuf,
    arguments: Vec<OsString>,
}

impl Program {
    /// The words are the arguments of `java`, and may begin with `java` itself. A path to it chooses its JDK.
    pub fn new(mut jdk: Option<PathBuf>, mut words: Vec<OsString>) -> Result<Self> {
        if words
            .first()
            .is_some_and(|first| Path::new(first).ends_with("java") && !first.as_encoded_bytes().starts_with(b"-"))
        {
            let java = PathBuf::from(words.remove(0));
            if java != Path::new("java") {
                jdk = jdk.or(Some(Jdk::of_launcher(&java)?.home));
            }
        }
        ensure!(!words.is_empty(), "no program is named: give the arguments of java, such as -jar app.jar");
        Ok(Self { launcher: launcher(jdk)?, arguments: words })
    }

    /// The program's own options come after these, and so win.
    pub fn command(&self, options: impl IntoIterator<Item = impl Into<OsString>>) -> Command {
        let mut command = Command::new(&self.launcher);
        command.args(options.into_iter().map(Into::into)).args(&self.arguments);
        command
    }
}

/// The first bytes that a program has written to `log`, up to `limit`.
pub fn read_log(mut log: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
