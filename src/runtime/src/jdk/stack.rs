//! Stack traces, stack walks and access control.

super::jdk_table! {
    StackTraceElement = "java/lang/StackTraceElement" {
        field declaringClassObject: Object;
        field classLoaderName: Object;
        field moduleName: Object;
        field moduleVersion: Object;
        field declaringClass: Object;
        field methodName: Object;
        field fileName: Object;
        field lineNumber: i32;
        /// Decides how each element prints its loader and module.
        method of: "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;", in 21..=25;
    }
    StackWalker = "java/lang/StackWalker" {}
    AbstractStackWalker = "java/lang/StackStreamFactory$AbstractStackWalker" {
        method doStackWalk: "(JIIII)Ljava/lang/Object;";
    }
    ClassFrameInfo = "java/lang/ClassFrameInfo" {
        field classOrMemberName: Object, in 25..=25;
        field flags: i32, in 25..=25;
    }
    StackFrameInfo = "java/lang/StackFrameInfo" {
        field bci: i32;
        field memberName: Object, in 17..=21;
        field name: Object, in 25..=25;
        field type_ as "type": Object, in 25..=25;
    }
    AccessController = "java/security/AccessController" {}
    AccessControlContext = "java/security/AccessControlContext" {
        field context: Object, in 17..=21;
        field privilegedContext: Object, in 17..=21;
        field isPrivileged: bool, in 17..=21;
        field isAuthorized: bool, in 17..=21;
    }
    ProtectionDomain = "java/security/ProtectionDomain" {}
}
