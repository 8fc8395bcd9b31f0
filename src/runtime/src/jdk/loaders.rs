//! The steps by which the built-in loaders define a class of a module.

super::jdk_table! {
    BuiltinClassLoader = "jdk/internal/loader/BuiltinClassLoader" {
        method findLoadedModule: "(Ljava/lang/String;)Ljdk/internal/loader/BuiltinClassLoader$LoadedModule;";
    }
    LoadedModule = "jdk/internal/loader/BuiltinClassLoader$LoadedModule" {
        method codeSourceURL: "()Ljava/net/URL;";
    }
    CodeSource = "java/security/CodeSource" {
        method new as "<init>": "(Ljava/net/URL;[Ljava/security/CodeSigner;)V";
    }
    SecureClassLoader = "java/security/SecureClassLoader" {
        method getProtectionDomain: "(Ljava/security/CodeSource;)Ljava/security/ProtectionDomain;";
    }
    ClassLoader = "java/lang/ClassLoader" {
        method getNamedPackage: "(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/NamedPackage;";
    }
    System = "java/lang/System" {
        field security: Object, in 17..=21;
    }
}
