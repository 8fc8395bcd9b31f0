//! The items: plans and profiles, each for one program and for the JDK at large.
//!
//! A program that has no item yet borrows the JDK's, and keeps what it has used of it.

use std::sync::{LazyLock, OnceLock};

use cortado_cache::Key;

use super::table::{Draft, Entry, MethodKey, Table};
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
    "-XX:Recording=",
    "-XX:HeapDumpPath=",
    "-XX:ErrorFile=",
    "-XX:+PrintMaps",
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
    pub plans: Option<Table>,
    /// Only a compilation needs them.
    profiles: OnceLock<Option<Table>>,
}

pub(super) static SHELF: LazyLock<Shelf> = LazyLock::new(|| {
    let own = open(Kind::Plans, Owner::Program);
    let owner = if own.is_some() { Owner::Program } else { Owner::Jdk };
    let plans = own.or_else(|| open(Kind::Plans, owner)).filter(|plans| plans.method_count() > 0);
    Shelf { owner, plans, profiles: OnceLock::new() }
});

impl Shelf {
    /// It is empty if the method has had only baseline code.
    pub fn plan(&self, method: MethodKey) -> Option<Entry<'_>> {
        self.plans.as_ref()?.get(method)
    }

    pub fn profile(&self, method: MethodKey) -> Option<Entry<'_>> {
        self.plans.as_ref()?;
        self.profiles.get_or_init(|| open(Kind::Profiles, self.owner)).as_ref()?.get(method)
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

pub(super) fn open(kind: Kind, owner: Owner) -> Option<Table> {
    let cache = CACHE.as_ref()?;
    let key = key(cache, kind, owner);
    let table = cache.store.open(key).and_then(|item| Table::open(item, key));
    let table = table.inspect_err(|miss| log!(Info, "cache", "miss {key}: {miss}")).ok()?;
    log!(Info, "cache", "hit {key}: {} methods", table.method_count());
    Some(table)
}

pub(super) fn write(cache: &Cache, kind: Kind, owner: Owner, draft: &Draft<'_>) {
    let key = key(cache, kind, owner);
    cache.write_bytes(key, &draft.finish(key));
}
