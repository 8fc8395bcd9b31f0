//! How the foreign function API describes a call to the VM.

super::jdk_table! {
    NativeEntryPoint = "jdk/internal/foreign/abi/NativeEntryPoint" {
        field downcallStubAddress: i64, in 21..=25;
    }
    Storage = "jdk/internal/foreign/abi/VMStorage" {
        field type_ as "type": i8, in 21..=25;
        field indexOrOffset: i32, in 21..=25;
    }
    CallRegisters = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" {
        field argRegs: Object, in 21..=25;
        field retRegs: Object, in 21..=25;
    }
    IncubatorUpcalls = "jdk/internal/foreign/abi/ProgrammableUpcallHandler" {
        method invoke: "(Ljava/lang/invoke/MethodHandle;J)V", in 17..=17;
    }
}
