//! Shell completions and manual pages, made from the same table as `--help`.

use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output::print;

/// The generated script offers options where a file is due. If it is left with no offer, bash lists the files.
const BASH_FILES: &str = r#"
_cortado_or_files() {
    _cortado "$@"
    [[ $2 == -* ]] && return
    local offer offers=("${COMPREPLY[@]}")
    COMPREPLY=()
    for offer in "${offers[@]}"; do
        [[ $offer == -* ]] || COMPREPLY+=("$offer")
    done
}
complete -F _cortado_or_files -o bashdefault -o default cortado
"#;

pub fn completions(mut command: Command, shell: Shell) -> Result<()> {
    // The library panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "cortado", &mut script);
    print(String::from_utf8(script)? + if shell == Shell::Bash { BASH_FILES } else { "" })
}

pub fn write(command: Command, folder: &Path) -> Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    fs::create_dir_all(folder)
        .and_then(|()| write_pages(&command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    Man::new(command.clone()).source(concat!("cortado ", env!("CARGO_PKG_VERSION"))).generate_to(folder)?;
    command.get_subcommands().try_for_each(|subcommand| write_pages(subcommand, folder))
}
