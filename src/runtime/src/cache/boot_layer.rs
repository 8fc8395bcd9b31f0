//! Resolving and defining the JDK's modules is most of a boot, and gives the same objects each time. The class
//! library skips it when it finds the built-in loaders and the boot layer in two static fields.

use std::sync::{LazyLock, OnceLock};

use cortado_cache::{Item, Key};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::modules::SavedModules;
use super::objects::{Exclusions, Graph, Walk};
use super::{CACHE, Cache};
use crate::jdk::archive::{self, ArchivedBootLayer, ArchivedClassLoaders, ModuleBootstrap};
use crate::jdk::loaders::BuiltinClassLoader;
use crate::jdk::{JdkClass, JdkField, lang};
use crate::object::Object;
use crate::{Handle, Thread, Throws, log, options};

const ROOTS: [(&JdkClass, &JdkField<Object>); 2] = [
    (&ArchivedClassLoaders::CLASS, &ArchivedClassLoaders::archivedClassLoaders),
    (&ArchivedBootLayer::CLASS, &ArchivedBootLayer::archivedBootLayer),
];

/// The numbered properties of `--add-modules`, which the library removes as it reads them.
const ADDED_MODULES: &str = "jdk.module.addmods.";

/// The properties of the options that adjust the finished layer. Part of their effect lies outside its objects, so
/// the library applies them again.
const ADJUSTMENTS: [&str; 5] = [
    "jdk.module.addreads.",
    "jdk.module.addexports.",
    "jdk.module.addopens.",
    "jdk.module.enable.native.access.",
    "sun.java.launcher.mode",
];

/// Where the layer is kept, unless it cannot be, and the item until it is used.
static PLACE: LazyLock<Option<(Key, Mutex<Option<Item>>)>> = LazyLock::new(|| {
    let cache = CACHE.as_ref()?;
    let key = cache.key("modules", root_modules()?);
    Some((key, Mutex::new(cache.read(key))))
});

/// The layer that this run has made, as it was before the program could change it.
static UNSAVED: OnceLock<(Key, Snapshot<'static>)> = OnceLock::new();

#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    #[serde(borrow)]
    graph: Graph<'a>,
    #[serde(borrow)]
    modules: SavedModules<'a>,
}

/// Runs `System.initPhase2`. False if the module system has refused to start, and has said why.
pub(crate) fn start_module_system(t: &mut Thread) -> Throws<bool> {
    let place = PLACE.as_ref().map(|(key, item)| (*key, item.lock().take()));
    let restored = match &place {
        Some((key, Some(item))) => restore(t, *key, item)?,
        _ => false,
    };
    let place = place.map(|(key, _)| key);
    let started = lang::System::initPhase2.call(t, &[false.into(), false.into()])?.int() == 0;
    match place.filter(|_| started) {
        Some(_) if restored => adjust(t)?,
        Some(key) => take_snapshot(t, key)?,
        None => {}
    }
    // Making the layer uses up hashes and restoring it does not, but a program should get the same ones either way.
    t.restart_identity_hashes();
    Ok(started)
}

fn is_adjustment(property: &str) -> bool {
    ADJUSTMENTS.iter().any(|prefix| property.starts_with(prefix))
}

fn boot_layer(t: &Thread) -> Option<Handle> {
    lang::System::CLASS.get().mirror(t).read_ref(&lang::System::bootLayer).map(|layer| layer.root(t))
}

/// The options are part of the key, so the library has accepted them before.
fn adjust(t: &mut Thread) -> Throws<()> {
    if !options::get().properties.keys().any(is_adjustment) {
        return Ok(());
    }
    let layer = boot_layer(t);
    let steps = [
        &ModuleBootstrap::addExtraReads,
        &ModuleBootstrap::addExtraExportsAndOpens,
        &ModuleBootstrap::add_extra_exports,
        &ModuleBootstrap::addEnableNativeAccess,
    ];
    steps.iter().filter(|step| step.exists()).try_for_each(|step| step.call(t, &[layer.as_ref().into()]).map(drop))
}

/// The options that choose among the JDK's modules, unless another one makes the layer depend on more than the JDK.
fn root_modules() -> Option<Vec<(&'static str, &'static str)>> {
    let options = options::get();
    let keys =
        options.properties.keys().filter(|key| key.starts_with("jdk.module.") || key.starts_with("jdk.system.module."));
    let (choices, others): (Vec<_>, Vec<_>) = keys.partition(|&key| {
        key == "jdk.module.main"
            || key == "jdk.module.illegal.native.access"
            || key.starts_with(ADDED_MODULES)
            || is_adjustment(key)
    });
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

fn restore(t: &mut Thread, key: Key, item: &Item) -> Throws<bool> {
    let Ok(Snapshot { graph, modules }) = postcard::from_bytes(item) else { return Ok(false) };
    let wanted: Vec<_> = (0..ROOTS.len() as u32).chain(modules.objects()).collect();
    let objects = graph.restore(t, &wanted)?;
    let Ok(objects) = objects.inspect_err(|reason| log!(Info, "cache", "miss {key}: {reason}")) else {
        return Ok(false);
    };
    if ArchivedClassLoaders::CLASS.get().is_initialized() {
        log!(Info, "cache", "miss {key}: the built-in loaders exist already");
        return Ok(false);
    }
    for ((class, field), root) in ROOTS.into_iter().zip(&objects) {
        class.initialized(t)?.mirror(t).write_ref(t, field, Some(root.get(t)));
    }
    modules.define(t, &objects[ROOTS.len()..])?;
    graph.initialize_classes(t)?;
    for key in options::get().properties.keys().filter(|key| key.starts_with(ADDED_MODULES)) {
        let key = t.new_string(key)?;
        lang::System::clearProperty.call(t, &[(&key).into()])?;
    }
    log!(Info, "cache", "hit {key}: {} objects", graph.count());
    Ok(true)
}

fn take_snapshot(t: &mut Thread, key: Key) -> Throws<()> {
    let layer = boot_layer(t);
    ArchivedBootLayer::archive.call(t, &[layer.as_ref().into()])?;

    let exclusions = Exclusions {
        // The library sets the class path and the loaders' maps anew, and the VM its records.
        fields: &[
            (BuiltinClassLoader::CLASS.get(), BuiltinClassLoader::ucp.offset(), size_of::<u32>()),
            (lang::ClassLoader::CLASS.get(), lang::ClassLoader::classLoaderValueMap.offset(), size_of::<u32>()),
            (lang::ClassLoader::CLASS.get(), lang::ClassLoader::vm_loader.offset(), size_of::<u64>()),
            (lang::Module::CLASS.get(), lang::Module::vm_module.offset(), size_of::<u64>()),
        ],
        receivers: &[&archive::ClassLoaders::CLASS, &archive::BootLoader::CLASS, &BuiltinClassLoader::CLASS]
            .map(JdkClass::get),
    };
    let roots = ROOTS.into_iter().filter_map(|(class, field)| class.get().mirror(t).read_ref(field));
    let saved = Walk::from(t, roots, &exclusions).and_then(|walk| {
        let snapshot = Snapshot { modules: SavedModules::among(&walk)?, graph: walk.into_graph() };
        UNSAVED.get_or_init(|| (key, snapshot));
        Ok(())
    });
    saved.unwrap_or_else(|reason| log!(Info, "cache", "did not write {key}: {reason}"));
    Ok(())
}

pub(super) fn read_ahead() {
    LazyLock::force(&PLACE);
}

pub(super) fn is_due() -> bool {
    UNSAVED.get().is_some()
}

pub(super) fn save(cache: &Cache) {
    UNSAVED.get().inspect(|(key, snapshot)| cache.write(*key, snapshot));
}
