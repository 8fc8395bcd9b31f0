//! The agents that the command line names.

/// One of `-agentlib`, `-agentpath`, `-Xrun` and `-javaagent`.
#[derive(Debug, PartialEq, Eq)]
pub struct AgentOption {
    /// A path, or a name without `lib` and `.so`.
    pub library: String,
    pub is_path: bool,
    pub is_xrun: bool,
    pub options: Option<String>,
}

impl AgentOption {
    /// The JDK's library that runs Java agents.
    pub const JAVA_AGENTS: &str = "instrument";

    /// `text` is the library, and then any options after `separator`.
    pub(super) fn parse(text: &str, separator: char) -> AgentOption {
        let (library, options) = text.split_once(separator).map_or((text, None), |(name, rest)| (name, Some(rest)));
        AgentOption { library: library.to_owned(), is_path: false, is_xrun: false, options: options.map(str::to_owned) }
    }
}
