//! Method handles and call sites.

super::jdk_table! {
    MethodHandle = "java/lang/invoke/MethodHandle" {
        field form: Object;
        field type_ as "type": Object;
    }
    LambdaForm = "java/lang/invoke/LambdaForm" {
        field vmentry: Object;
    }
    MemberName = "java/lang/invoke/MemberName" {
        field clazz: Object;
        field name: Object;
        field type_ as "type": Object;
        field flags: i32;
        /// The address of the `Method` or `Field`, once resolved. `clazz` keeps it loaded.
        injected vm_target: i32;
    }
    /// Only stack walks use it, from 25 on.
    ResolvedMethodName = "java/lang/invoke/ResolvedMethodName" {
        field vmholder: Object, in 25..=25;
        /// The address of the `Method`.
        injected vm_target: i32;
    }
    MethodType = "java/lang/invoke/MethodType" {
        field rtype: Object;
        field ptypes: Object;
    }
    CallSite = "java/lang/invoke/CallSite" {
        field target: Object;
    }
    MethodHandleNatives = "java/lang/invoke/MethodHandleNatives" {
        method findMethodHandleType: "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        method linkMethodHandleConstant:
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        method linkMethod: "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;\
            [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        method linkCallSite: "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
            Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;", in 21..=25;
        method linkCallSiteAt as "linkCallSite": "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;\
            Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;", in 17..=17;
        method linkDynamicConstant: "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
            Ljava/lang/Object;)Ljava/lang/Object;", in 21..=25;
        method linkDynamicConstantAt as "linkDynamicConstant": "(Ljava/lang/Object;ILjava/lang/Object;\
            Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;", in 17..=17;
    }
}
