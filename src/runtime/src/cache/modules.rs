//! The VM's side of a saved boot layer: what the class library had told it about each module.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::objects::Walk;
use crate::jdk::lang;
use crate::loading::{Audience, Module, ModuleDefinition};
use crate::{Handle, Loader, Thread, Throws};

/// Modules refer to each other by their position in the list.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedModules<'a>(#[serde(borrow)] Vec<SavedModule<'a>>);

#[derive(Serialize, Deserialize)]
struct SavedModule<'a> {
    /// The number of the `Module` in the graph.
    object: u32,
    is_open: bool,
    version: Option<&'a str>,
    location: Option<&'a str>,
    reads: Vec<u16>,
    #[serde(borrow)]
    packages: Vec<SavedPackage<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SavedPackage<'a> {
    name: &'a [u8],
    /// Absent if it is exported to all.
    friends: Option<Vec<u16>>,
}

impl SavedModules<'_> {
    pub fn among(walk: &Walk<'_>) -> Result<SavedModules<'static>, String> {
        let objects = walk.objects.iter().enumerate().filter(|(_, object)| lang::Module::CLASS.is(object.class()));
        let named = objects.filter(|(_, object)| object.read_ref(&lang::Module::name).is_some());
        let modules: Vec<_> =
            named.filter_map(|(number, &object)| Some((number as u32, Module::of(object)?))).collect();
        if modules.iter().any(|(_, module)| module.name.as_ref().is_some_and(|name| name.starts_with("jdk.incubator.")))
        {
            return Err("the warning about incubator modules is due at each start".into());
        }
        let positions: FxHashMap<_, u16> = modules.iter().map(|(_, module)| module.id).zip(0..).collect();
        let mut targets: FxHashMap<_, Vec<u16>> = FxHashMap::default();
        for (from, to) in modules.iter().flat_map(|(_, module)| module.edges()) {
            targets.entry(from).or_default().extend(positions.get(&to));
        }
        let mut targets_of = |id| targets.remove(&id).unwrap_or_default();
        let save = |&(object, module): &(u32, &'static Module)| {
            let (is_open, version, location) = (module.is_open(), module.version(), module.location());
            SavedModule { object, is_open, version, location, reads: targets_of(module.id), packages: Vec::new() }
        };
        let mut saved: Vec<_> = modules.iter().map(save).collect();
        for package in Loader::builtins().flat_map(Loader::packages) {
            let Some(&position) = positions.get(&package.module.id) else { continue };
            let friends = (!package.is_exported_to_all()).then(|| targets_of(package.id));
            saved[usize::from(position)].packages.push(SavedPackage { name: package.name, friends });
        }
        Ok(SavedModules(saved))
    }

    /// The numbers of the `Module` objects in the graph.
    pub fn objects(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|saved| saved.object)
    }

    /// `objects` are the restored ones.
    pub fn define(&self, t: &mut Thread, objects: &[Handle]) -> Throws<()> {
        let mut modules = Vec::with_capacity(self.0.len());
        for (saved, object) in self.0.iter().zip(objects) {
            let packages: Vec<_> = saved.packages.iter().map(|package| package.name).collect();
            let (version, location) = (saved.version.map(str::to_owned), saved.location.map(str::to_owned));
            Module::define(
                t,
                ModuleDefinition { object, is_open: saved.is_open, version, location, packages: &packages },
            )?;
            modules.extend(Module::of(object.get(t)));
        }
        for (saved, module) in self.0.iter().zip(&modules) {
            saved.reads.iter().for_each(|&other| module.add_reads(Some(modules[usize::from(other)])));
            let exported = saved.packages.iter().filter(|it| it.friends.as_ref().is_none_or(|all| !all.is_empty()));
            for (saved, package) in exported.filter_map(|it| Some((it, module.loader.package(it.name)?))) {
                match &saved.friends {
                    None => package.export(Audience::Everyone),
                    Some(friends) => {
                        friends.iter().for_each(|&it| package.export(Audience::One(modules[usize::from(it)])))
                    }
                }
            }
        }
        Ok(())
    }
}
