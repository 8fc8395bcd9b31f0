//! Resolving and defining the JDK's modules is most of a boot, and gives the same objects each time. The class
//! library skips it when it finds the built-in loaders and the boot layer in two static fields.

use serde::{Deserialize, Serialize};

use super::modules::SavedModules;
use super::objects::{Exclusions, Graph, Walk};
use super::{CACHE, Cache};
use crate::jdk::archive::{self, ArchivedBootLayer, ArchivedClassLoaders, BuiltinClassLoader};
use crate::jdk::{JdkClass, JdkField, lang};
use crate::object::Object;
use crate::{Thread, Throws, log, options};

const ROOTS: [(&JdkClass, &JdkField<Object>); 2] = [
    (&ArchivedClassLoaders::CLASS, &ArchivedClassLoaders::archivedClassLoaders),
    (&ArchivedBootLayer::CLASS, &ArchivedBootLayer::archivedBootLayer),
];

/// The numbered properties of `--add-modules`, which the library removes as it reads them.
const ADDED_MODULES: &str = "jdk.module.addmods.";

#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    #[serde(borrow)]
    graph: Graph<'a>,
    #[serde(borrow)]
    modules: SavedModules<'a>,
}

/// Runs `System.initPhase2`. False if the module system has refused to start, and has said why.
pub(crate) fn start_module_system(t: &mut Thread) -> Throws<bool> {
    let place = CACHE.as_ref().and_then(|cache| Some((cache, cache.key("modules", root_modules()?))));
    let restored = match place {
        Some((cache, key)) => restore(t, cache, key)?,
        None => false,
    };
    let started = lang::System::initPhase2.call(t, &[false.into(), false.into()])?.int() == 0;
    if let Some((cache, key)) = place.filter(|_| started && !restored) {
        save(t, cache, key)?;
    }
    Ok(started)
}

/// The options that choose among the JDK's modules, unless another one makes the layer depend on more than the JDK.
fn root_modules() -> Option<Vec<(&'static str, &'static str)>> {
    let options = options::get();
    let keys =
        options.properties.keys().filter(|key| key.starts_with("jdk.module.") || key.starts_with("jdk.system.module."));
    let (choices, others): (Vec<_>, Vec<_>) =
        keys.partition(|&key| key == "jdk.module.main" || key.starts_with(ADDED_MODULES));
    let obstacle = match others.first() {
        Some(key) => key,
        None if !options.boot_class_path_append.is_empty() => "-Xbootclasspath/a",
        // The library asserts that no module is named on the command line.
        None if options.assertions.enabled(b"jdk/internal/module/ModuleBootstrap", true) => "-esa",
        None => return choices.into_iter().map(|key| Some((key, options.properties.get(key)?))).collect(),
    };
    log!(Info, "cache", "the boot layer is not cached with {obstacle}");
    None
}

fn restore(t: &mut Thread, cache: &Cache, key: cortado_cache::Key) -> Throws<bool> {
    let Some(item) = cache.read(key) else { return Ok(false) };
    let Ok(Snapshot { graph, modules }) = postcard::from_bytes(&item) else { return Ok(false) };
    let Some(objects) = graph.restore(t)? else {
        log!(Info, "cache", "miss {key}: an identity hash differs");
        return Ok(false);
    };
    if ArchivedClassLoaders::CLASS.get().is_initialized() {
        log!(Info, "cache", "miss {key}: the built-in loaders exist already");
        return Ok(false);
    }
    for (number, (class, field)) in ROOTS.into_iter().enumerate() {
        class.initialized(t)?.mirror(t).write_ref(t, field, objects.get(t).element(number));
    }
    modules.define(t, &objects)?;
    graph.initialize_classes(t)?;
    for key in options::get().properties.keys().filter(|key| key.starts_with(ADDED_MODULES)) {
        let key = t.new_string(key)?;
        archive::System::clearProperty.call(t, &[(&key).into()])?;
    }
    log!(Info, "cache", "hit {key}: {} objects", objects.get(t).length());
    Ok(true)
}

fn save(t: &mut Thread, cache: &Cache, key: cortado_cache::Key) -> Throws<()> {
    let layer = archive::System::CLASS.get().mirror(t).read_ref(&archive::System::bootLayer).map(|layer| layer.root(t));
    ArchivedBootLayer::archive.call(t, &[layer.as_ref().into()])?;

    let exclusions = Exclusions {
        // The library sets the class path and the loaders' maps anew, and the VM its records.
        fields: &[
            (BuiltinClassLoader::CLASS.get(), BuiltinClassLoader::ucp.offset(), size_of::<u32>()),
            (lang::ClassLoader::CLASS.get(), archive::ClassLoader::classLoaderValueMap.offset(), size_of::<u32>()),
            (lang::ClassLoader::CLASS.get(), lang::ClassLoader::vm_loader.offset(), size_of::<u64>()),
            (lang::Module::CLASS.get(), lang::Module::vm_module.offset(), size_of::<u64>()),
        ],
        receivers: &[&archive::ClassLoaders::CLASS, &archive::BootLoader::CLASS, &BuiltinClassLoader::CLASS]
            .map(JdkClass::get),
    };
    let roots = ROOTS.into_iter().filter_map(|(class, field)| class.get().mirror(t).read_ref(field));
    let saved = Walk::from(t, roots, &exclusions).and_then(|walk| {
        cache.write(key, &Snapshot { graph: walk.graph(), modules: SavedModules::among(&walk)? });
        Ok(())
    });
    saved.unwrap_or_else(|reason| log!(Info, "cache", "did not write {key}: {reason}"));
    Ok(())
}
