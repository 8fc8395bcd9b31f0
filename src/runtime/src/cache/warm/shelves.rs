//! The items: plans and profiles, each for one program and for the JDK at large.
//!
//! A program that has no item yet borrows the JDK's, and keeps what it has used of it.

use std::sync::{LazyLock, OnceLock};

use cortado_cache::{Item, Key};

use super::table::{Draft, Table};
use crate::cache::{CACHE, Cache};
use crate::{log, options};

/// Options that change neither what is compiled nor how.
const IRRELEVANT_OPTIONS: &[&str] = &[
    "-D",
    "--add-",
    "--module",
    "--enable-native-access",
    "-Xlog",
    "-verbose",
    "-Xms",
    "-Xmx",
    "-Xss",
    "-XX:+PrintCompilation",
    "-XX:+TraceDeoptimization",
    "-XX:+DumpPerfMapAtExit",
    "-XX:-WriteCacheInBackground",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Program,
    Jdk,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plans,
    Profiles,
}

/// What this run starts from.
pub(super) struct Shelf {
    pub owner: Owner,
    pub plans: Table<'static>,
    /// Only a compilation needs them.
    profiles: OnceLock<Table<'static>>,
}

pub(super) static SHELF: LazyLock<Shelf> = LazyLock::new(|| {
    let found = |owner| Some((owner, open(Kind::Plans, owner)?));
    let (owner, plans) = found(Owner::Program).or_else(|| found(Owner::Jdk)).unwrap_or((Owner::Jdk, Table::default()));
    Shelf { owner, plans, profiles: OnceLock::new() }
});

impl Shelf {
    pub fn profiles(&self) -> Table<'static> {
        *self.profiles.get_or_init(|| open(Kind::Profiles, self.owner).unwrap_or_default())
    }
}

fn key(cache: &Cache, kind: Kind, owner: Owner) -> Key {
    let is_relevant = |option: &&String| !IRRELEVANT_OPTIONS.iter().any(|prefix| option.starts_with(prefix));
    let options: Vec<_> = options::get().arguments.iter().filter(is_relevant).collect();
    let name = match (kind, owner) {
        (Kind::Plans, Owner::Program) => "code",
        (Kind::Plans, Owner::Jdk) => "jdkcode",
        (Kind::Profiles, Owner::Program) => "profiles",
        (Kind::Profiles, Owner::Jdk) => "jdkprofiles",
    };
    cache.key(name, (options, (owner == Owner::Program).then(crate::cache::program)))
}

pub(super) fn open(kind: Kind, owner: Owner) -> Option<Table<'static>> {
    let cache = CACHE.as_ref()?;
    let key = key(cache, kind, owner);
    let item: &Item = Box::leak(Box::new(cache.read(key)?));
    Table::parse(item).inspect(|table| log!(Info, "cache", "hit {key}: {} methods", table.len()))
}

pub(super) fn write(cache: &Cache, kind: Kind, owner: Owner, draft: &Draft<'_>) {
    cache.write_bytes(key(cache, kind, owner), &draft.finish());
}
