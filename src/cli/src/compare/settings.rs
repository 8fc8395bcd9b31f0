//! The sets of options that `cortado compare` tries.

use anyhow::{Context, Result};

/// A subject with ready-made sets of options.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Subject {
    /// Small and large thread stacks
    Stack,
    /// Three sizes of the young generation
    Generations,
    /// The serial and the parallel collector
    Collector,
    /// Huge pages for all of the heap, and for none
    HugePages,
    /// A large initial heap, untouched and touched
    PreTouch,
    /// Keeping free memory
    Uncommit,
    /// Three limits on committed memory
    CommitLimit,
}

impl Subject {
    fn sets(self) -> &'static [&'static str] {
        match self {
            Self::Stack => &["-Xss256k", "-Xss16m"],
            Self::Generations => &["-Xmn4m", "-Xmn32m", "-Xmn256m"],
            Self::Collector => &["-XX:+UseSerialGC", "-XX:+UseParallelGC"],
            Self::HugePages => &["-XX:+UseTransparentHugePages", "-XX:-UseTransparentHugePages"],
            Self::PreTouch => &["-Xms256m", "-Xms256m -XX:+AlwaysPreTouch"],
            Self::Uncommit => &["-XX:-Uncommit"],
            Self::CommitLimit => &["-XX:CommitLimit=512m", "-XX:CommitLimit=128m", "-XX:CommitLimit=32m"],
        }
    }
}

pub struct Setting {
    pub name: String,
    pub options: Vec<String>,
}

/// The defaults come first, as the base of the comparison. If nothing is chosen, every subject is.
pub fn choose(subjects: &[Subject], own_sets: &[String]) -> Result<Vec<Setting>> {
    let has_choice = !subjects.is_empty() || !own_sets.is_empty();
    let subjects = if has_choice { subjects } else { clap::ValueEnum::value_variants() };
    let sets = subjects.iter().flat_map(|subject| subject.sets()).copied().chain(own_sets.iter().map(|set| set.trim()));
    let mut settings = vec![Setting { name: "default".to_owned(), options: Vec::new() }];
    for set in sets {
        let options = shlex::split(set).with_context(|| format!("a quote is not closed in: {set}"))?;
        if settings.iter().all(|known| known.options != options) {
            settings.push(Setting { name: set.to_owned(), options });
        }
    }
    Ok(settings)
}
