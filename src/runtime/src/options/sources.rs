//! Where options come from: the caller, two environment variables, and files that options name.

use std::{env, fs};

use super::error::OptionError;
use super::listing::Origin;
use crate::errln;

/// One option, with the place where it was found.
pub(super) struct Argument {
    pub text: String,
    pub origin: Origin,
}

/// All options of this process, the weakest first.
pub(super) fn gather(arguments: &[String]) -> Result<Vec<Argument>, OptionError> {
    let mut all = Vec::with_capacity(arguments.len());
    expand(from_environment("JAVA_TOOL_OPTIONS")?, Origin::Environment, &mut all)?;
    expand(arguments.to_vec(), Origin::CommandLine, &mut all)?;
    expand(from_environment("_JAVA_OPTIONS")?, Origin::Environment, &mut all)?;
    if let Some(path) = all.iter().rev().find_map(|argument| argument.text.strip_prefix("-XX:Flags=")) {
        let text = read(path)?;
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
        let flags = split(&lines.join("\n"), path)?.into_iter();
        all.splice(0..0, flags.map(|flag| Argument { text: format!("-XX:{flag}"), origin: Origin::File }));
    }
    Ok(all)
}

fn expand(options: Vec<String>, origin: Origin, all: &mut Vec<Argument>) -> Result<(), OptionError> {
    for text in options {
        match text.strip_prefix("-XX:VMOptionsFile=") {
            Some(_) if origin == Origin::File => {
                return Err(OptionError::Conflict("A VM options file may not refer to a VM options file"));
            }
            Some(path) => expand(split(&read(path)?, path)?, Origin::File, all)?,
            None => all.push(Argument { text, origin }),
        }
    }
    Ok(())
}

fn from_environment(variable: &str) -> Result<Vec<String>, OptionError> {
    let Some(value) = env::var_os(variable) else { return Ok(Vec::new()) };
    let value = value.to_string_lossy();
    errln!("Picked up {variable}: {value}");
    split(&value, variable)
}

fn read(path: &str) -> Result<String, OptionError> {
    let bytes = fs::read(path).map_err(|cause| OptionError::File { path: path.to_owned(), cause })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Splits at white space outside quotes. Unlike a shell, Java gives backslashes no meaning here.
pub(super) fn split(text: &str, source: &str) -> Result<Vec<String>, OptionError> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in text.chars() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quote.is_some() {
        return Err(OptionError::invalid("options, with an unmatched quote", source));
    }
    words.extend(word);
    Ok(words)
}
