//! Core reflection, and the boxes of primitives.

super::jdk_table! {
    Field = "java/lang/reflect/Field" {
        field clazz: Object;
        field slot: i32;
        field name: Object;
        field type_ as "type": Object;
        field modifiers: i32;
        field trustedFinal: bool;
        field signature: Object;
        field annotations: Object;
    }
    Method = "java/lang/reflect/Method" {
        field clazz: Object;
        field slot: i32;
        field name: Object;
        field returnType: Object;
        field parameterTypes: Object;
        field exceptionTypes: Object;
        field modifiers: i32;
        field signature: Object;
        field annotations: Object;
        field parameterAnnotations: Object;
        field annotationDefault: Object;
    }
    Constructor = "java/lang/reflect/Constructor" {
        field clazz: Object;
        field slot: i32;
        field parameterTypes: Object;
        field exceptionTypes: Object;
        field modifiers: i32;
        field signature: Object;
        field annotations: Object;
        field parameterAnnotations: Object;
    }
    Parameter = "java/lang/reflect/Parameter" {
        method new as "<init>": "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V";
    }
    RecordComponent = "java/lang/reflect/RecordComponent" {
        field clazz: Object;
        field name: Object;
        field type_ as "type": Object;
        field accessor: Object;
        field signature: Object;
        field annotations: Object;
        field typeAnnotations: Object;
    }
    InvocationTargetException = "java/lang/reflect/InvocationTargetException" {
        method new as "<init>": "(Ljava/lang/Throwable;)V";
    }
    ConstantPool = "jdk/internal/reflect/ConstantPool" {
        field constantPoolOop: Object;
    }
    MethodAccessorImpl = "jdk/internal/reflect/MethodAccessorImpl" {}
    Record = "java/lang/Record" {}
    Boolean = "java/lang/Boolean" { field value: bool; }
    Character = "java/lang/Character" { field value: u16; }
    Byte = "java/lang/Byte" { field value: i8; }
    Short = "java/lang/Short" { field value: i16; }
    Integer = "java/lang/Integer" {
        field value: i32;
        method valueOf: "(I)Ljava/lang/Integer;";
    }
    Long = "java/lang/Long" { field value: i64; }
    Float = "java/lang/Float" { field value: f32; }
    Double = "java/lang/Double" { field value: f64; }
}
