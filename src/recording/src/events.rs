//! What the lines hold. Sizes are in bytes and times in microseconds.

use serde::{Deserialize, Serialize};

/// The first line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
    pub pid: u32,
    pub jdk: u32,
    /// The main class, jar or module. Arguments are left out, since they may be secrets.
    pub program: String,
    /// In RFC 3339's form.
    pub started: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Since the VM was created. An event that takes time is stamped at its end.
    pub time_us: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Reserved pages became usable.
    Commit {
        owner: String,
        address: u64,
        bytes: u64,
    },
    /// Pages went back to the kernel. If they stay `usable`, they read as zero and need no new commit.
    Uncommit {
        owner: String,
        address: u64,
        bytes: u64,
        usable: bool,
    },
    /// The page faults of the process so far.
    Faults {
        minor: u64,
        major: u64,
    },
    /// What is resident now.
    Memory {
        rss_bytes: u64,
        owners: Vec<OwnerSize>,
        heap: Generations,
    },
    /// The stacks whose high-water mark has risen.
    Stacks {
        threads: Vec<StackDepth>,
    },
    Collection {
        kind: String,
        cause: String,
        duration_us: u64,
        before: Generations,
        after: Generations,
    },
    /// All threads were stopped, for a collection or anything else. The duration includes the time to stop them.
    Pause {
        duration_us: u64,
        stopping_us: u64,
    },
    ThreadStart {
        id: u64,
        name: String,
        stack_bytes: u64,
    },
    /// With the name that it had last.
    ThreadEnd {
        id: u64,
        name: String,
    },
    Compilation {
        method: String,
        tier: String,
        duration_us: u64,
        code_bytes: u64,
    },
    /// The last line of a whole recording.
    End,
    /// An event of a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnerSize {
    pub name: String,
    pub rss_bytes: u64,
}

/// What objects take in each generation, dead or alive, and what the heap holds in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Generations {
    pub eden_bytes: u64,
    pub survivor_bytes: u64,
    pub old_bytes: u64,
    pub committed_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackDepth {
    pub id: u64,
    pub high_water_bytes: u64,
}
