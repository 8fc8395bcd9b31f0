//! The linked folders that `cortado java` keeps for itself, one for each pair of JDK and VM library.
//!
//! A program then has a `java.home` whose `bin/java` is Cortado too, which `-XXaltjvm` would not give it.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::link::{digest, is_current, link_bare};
use crate::{Jdk, Vm};

/// A linked folder for this JDK and VM. Only the first call, and the first after an update of either, writes.
pub fn stored_link(jdk: &Jdk, vm: &Vm) -> Result<PathBuf> {
    let link_in = |store: PathBuf| {
        let folder = store.join(format!("jdk-{}-{}", jdk.release, digest((&jdk.home, vm.origin()))));
        if !is_current(jdk, vm, &folder) {
            link_bare(jdk, vm, &folder)?;
        }
        Ok(folder)
    };
    // Services and containers often have no home that they can write to.
    user_store().and_then(link_in).or_else(|_| temporary_store().and_then(link_in))
}

fn user_store() -> Result<PathBuf> {
    let store = cortado_cache::cache_home().context("no home folder")?;
    Ok(cortado_cache::check_home(&store).map(|()| store)?)
}

/// We run programs from this folder, so nobody else may have made it or be able to write to it.
fn temporary_store() -> Result<PathBuf> {
    let unusable = || format!("cannot write to the cache folder or to {}", env::temp_dir().display());
    let user = tempfile::tempfile().and_then(|file| file.metadata()).with_context(unusable)?.uid();
    let store = env::temp_dir().join(format!("cortado-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&store).with_context(unusable)?;
    let found = fs::symlink_metadata(&store)?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0;
    ensure!(is_private, "{} is not private to this user: remove it, or set XDG_CACHE_HOME", store.display());
    Ok(store)
}
