//! `cortado cache`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use cortado_cache::{DEFAULT_LIMIT, Store};

use crate::output::print_line;
use crate::program::Program;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List what the cache holds (the default)
    Show,
    /// Delete everything in the cache
    Clear,
    /// Fill the cache by running a program, for example while a container image is built
    #[command(disable_help_flag = true)]
    Prebuild {
        /// The arguments of `java` [default: just start the VM]
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
}

pub fn run(action: Option<Action>, jdk: Option<PathBuf>) -> Result<()> {
    let store = Store::of_user(DEFAULT_LIMIT).context("there is no home folder: set CORTADO_CACHE_DIR")?;
    let folder = store.folder().display();
    match action.unwrap_or(Action::Show) {
        Action::Show => {}
        Action::Clear => store.clear().with_context(|| format!("cannot clear {folder}"))?,
        Action::Prebuild { arguments } => {
            let (arguments, output) = match arguments.is_empty() {
                true => (vec!["--version".into()], Stdio::null()),
                false => (arguments, Stdio::inherit()),
            };
            let mut java = Program::new(jdk, arguments)?.command(["-XX:-WriteCacheInBackground"]);
            let status = java.stdout(output).status().context("cannot run java")?;
            ensure!(status.success(), "the program failed ({status})");
            ensure!(
                store.list().is_ok_and(|items| !items.is_empty()),
                "nothing was written to {folder}; -Xlog:cache says why"
            );
        }
    }
    let mut kinds: BTreeMap<String, (usize, usize)> = BTreeMap::new();
    for item in store.list().with_context(|| format!("cannot read {folder}"))? {
        let (count, size) = kinds.entry(item.kind).or_default();
        (*count, *size) = (*count + 1, *size + item.size.get());
    }
    print_line(format_args!("{folder}{}", if kinds.is_empty() { " is empty" } else { "" }))?;
    kinds.iter().try_for_each(|(kind, (count, size))| {
        print_line(format_args!("  {kind:12}{count:5} items{:9} KiB", size.div_ceil(1024)))
    })
}
