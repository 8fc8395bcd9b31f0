//! What agents and attached tools need of the class library.

super::jdk_table! {
    Modules = "jdk/internal/module/Modules" {
        method loadModule: "(Ljava/lang/String;)Ljava/lang/Module;";
        method transformedByAgent: "(Ljava/lang/Module;)V";
        method addReads: "(Ljava/lang/Module;Ljava/lang/Module;)V";
        method addExports: "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
        method addOpens: "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
        method addUses: "(Ljava/lang/Module;Ljava/lang/Class;)V";
        method addProvides: "(Ljava/lang/Module;Ljava/lang/Class;Ljava/lang/Class;)V";
    }
    ThreadConstants = "java/lang/Thread$Constants" {
        field VTHREAD_GROUP: Object, in 21..=25;
    }
    Support = "jdk/internal/vm/VMSupport" {
        method serializePropertiesToByteArray: "()[B";
        method serializeAgentPropertiesToByteArray: "()[B";
    }
}
