//! The steps by which the built-in loaders define a class of a module.

super::jdk_table! {
    BuiltinClassLoader = "jdk/internal/loader/BuiltinClassLoader" {
        field ucp: Object;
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
}
