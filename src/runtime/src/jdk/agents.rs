//! What agents and attached tools need of the class library.

super::jdk_table! {
    Modules = "jdk/internal/module/Modules" {
        method loadModule: "(Ljava/lang/String;)Ljava/lang/Module;";
        method transformedByAgent: "(Ljava/lang/Module;)V";
    }
    Support = "jdk/internal/vm/VMSupport" {
        method serializePropertiesToByteArray: "()[B";
        method serializeAgentPropertiesToByteArray: "()[B";
    }
}
