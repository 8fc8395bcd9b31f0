//! Why a set of options is refused. Where HotSpot refuses the same, a message starts with its words.

use std::{fmt, io};

#[derive(Debug)]
pub enum OptionError {
    Unknown { option: String, nearest: Option<&'static str> },
    UnknownFlag { flag: String, nearest: Option<&'static str> },
    MalformedFlag { flag: String, expected: &'static str },
    Invalid { what: &'static str, option: String },
    MissingService { option: String, service: &'static str },
    Conflict(&'static str),
    File { path: String, cause: io::Error },
    AlreadyParsed,
}

impl OptionError {
    pub(crate) fn invalid(what: &'static str, option: &str) -> Self {
        Self::Invalid { what, option: option.to_owned() }
    }
}

impl fmt::Display for OptionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = |nearest: &Option<&str>| nearest.map(|n| format!("\nDid you mean '{n}'?")).unwrap_or_default();
        match self {
            Self::Unknown { option, nearest } => write!(f, "Unrecognized option: {option}{}", advice(nearest)),
            Self::UnknownFlag { flag, nearest } => write!(f, "Unrecognized VM option '{flag}'{}", advice(nearest)),
            Self::MalformedFlag { flag, expected } => {
                write!(f, "Improperly specified VM option '{flag}': expected {expected}")
            }
            Self::Invalid { what, option } => write!(f, "Invalid {what}: {option}"),
            Self::MissingService { option, service } => write!(f, "Cannot use {option}: Cortado has no {service}"),
            Self::Conflict(message) => f.write_str(message),
            Self::File { path, cause } => write!(f, "Could not open '{path}': {cause}"),
            Self::AlreadyParsed => f.write_str("This process has already had a VM"),
        }
    }
}

impl std::error::Error for OptionError {}

/// The candidate that `given` is most likely a misspelling of.
pub(super) fn nearest(given: &str, candidates: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    const LEAST_LIKENESS: f64 = 0.6;
    let given = given.to_lowercase();
    candidates
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&given, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
