//! The system properties that the VM hands to the class library.

use std::env;
use std::path::Path;

use super::table::Options;
use super::value::Mode;

/// Libraries such as JOL refuse to run unless the name has `OpenJDK` or `HotSpot` in it.
pub const VM_NAME: &str = "Cortado for OpenJDK 64-Bit Server VM";

/// Where the stock VMs look for libraries: those of Debian and its relatives, and the others.
const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
    /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib";

/// Properties in the order given. A later one replaces an earlier one of the same name.
#[derive(Debug, Default)]
pub struct Properties(Vec<(String, String)>);

impl Properties {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub(super) fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.push((key.into(), value.into()));
    }

    /// Sets the next of `FAMILY.0`, `FAMILY.1` and so on.
    pub(super) fn add_numbered(&mut self, family: &str, value: &str) {
        let number = self.keys().filter(|key| key.starts_with(family)).count();
        self.set(format!("{family}.{number}"), value);
    }
}

impl Options {
    /// The answer of `JVM_GetProperties`, each key once, for the JDK at `java_home`, whose feature release is
    /// `release` (17) and whose full version is `version` (17.0.9+9).
    pub fn system_properties(&self, java_home: &Path, release: u32, version: &str) -> Vec<(String, String)> {
        let home = java_home.to_string_lossy();
        let library_path = match env::var("LD_LIBRARY_PATH") {
            Ok(first) if !first.is_empty() => format!("{first}:{SYSTEM_LIBRARY_PATH}"),
            _ => SYSTEM_LIBRARY_PATH.to_owned(),
        };
        let mut all = Properties::default();
        all.set("java.home", &*home);
        all.set("java.library.path", library_path);
        all.set("java.class.path", env::var("CLASSPATH").unwrap_or_default());
        all.set("java.vm.info", self.vm_info());
        all.0.extend(self.properties.0.iter().cloned());

        // The user cannot replace the rest.
        let boot_libraries = match self.properties.get("sun.boot.library.path") {
            Some(more) => format!("{home}/lib:{more}"),
            None => format!("{home}/lib"),
        };
        all.set("sun.boot.library.path", boot_libraries);
        all.set("java.vm.name", VM_NAME);
        all.set("java.vm.vendor", "Cortado");
        all.set("java.vm.version", version);
        all.set("java.vm.specification.name", "Java Virtual Machine Specification");
        all.set("java.vm.specification.vendor", "Oracle Corporation");
        all.set("java.vm.specification.version", release.to_string());
        all.set("jdk.debug", "release");
        if self.mode != Mode::Interpreted {
            all.set("sun.management.compiler", "Cortado Tiered Compilers");
        }
        // The library reads -1 as the heap's limit.
        let direct_limit = self.max_direct_memory_size.map_or("-1".into(), |limit| limit.get().to_string());
        all.set("sun.nio.MaxDirectMemorySize", direct_limit);
        if !self.boot_class_path_append.is_empty() {
            let entries: Vec<_> = self.boot_class_path_append.iter().map(|entry| entry.to_string_lossy()).collect();
            all.set("jdk.boot.class.path.append", entries.join(":"));
        }

        // The sort is stable, so the last of each key comes first, and stays.
        all.0.reverse();
        all.0.sort_by(|a, b| a.0.cmp(&b.0));
        all.0.dedup_by(|a, b| a.0 == b.0);
        all.0
    }

    /// The property `java.vm.info`.
    pub fn vm_info(&self) -> &'static str {
        match self.mode {
            Mode::Mixed => "mixed mode",
            Mode::Interpreted => "interpreted mode",
            Mode::Compiled => "compiled mode",
        }
    }
}
