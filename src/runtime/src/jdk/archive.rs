//! The places where the class library accepts objects of an earlier run.

super::jdk_table! {
    ArchivedClassLoaders = "jdk/internal/loader/ArchivedClassLoaders" {
        field archivedClassLoaders: Object;
    }
    ArchivedBootLayer = "jdk/internal/module/ArchivedBootLayer" {
        field archivedBootLayer: Object;
        method archive: "(Ljava/lang/ModuleLayer;)V";
    }
    ModuleBootstrap = "jdk/internal/module/ModuleBootstrap" {
        method addExtraReads: "(Ljava/lang/ModuleLayer;)V";
        method addExtraExportsAndOpens: "(Ljava/lang/ModuleLayer;)Z", in 17..=21;
        method add_extra_exports as "addExtraExportsAndOpens": "(Ljava/lang/ModuleLayer;)V", in 25..=25;
        method addEnableNativeAccess: "(Ljava/lang/ModuleLayer;)V";
    }
    ClassLoaders = "jdk/internal/loader/ClassLoaders" {}
    BootLoader = "jdk/internal/loader/BootLoader" {}
}
