//! HotSpot's options that are not in our table: those that are accepted, and those that ask for a missing service.

/// The names of the flags of HotSpot 17, 21 and 25, and of older ones that start scripts still carry.
/// Each is followed by `b` (boolean), `n` (number) or `s` (text).
const ACCEPTED: &str = include_str!("hotspot_flags.txt");

/// Beginnings of options, and the service that each needs.
const MISSING_SERVICES: &[(&str, &str)] = &[
    ("-XX:StartFlightRecording", "flight recorder"),
    ("-XX:+EnableJVMCI", "compiler interface (JVMCI)"),
    ("-XX:+UseJVMCICompiler", "compiler interface (JVMCI)"),
    ("-XX:+UseGraalJIT", "compiler interface (JVMCI)"),
    ("-Xshare:dump", "class data archives"),
    ("-XX:AOTMode=record", "class data archives"),
    ("-XX:AOTMode=create", "class data archives"),
];

/// Flags that are another way to write an option that we know: the flag as set, and its meaning here.
const SYNONYMS: &[(&str, &str)] = &[
    ("+PrintGC", "-Xlog:gc"),
    ("+PrintGCDetails", "-Xlog:gc*"),
    ("+VerifyBeforeGC", "-XX:+VerifyHeap"),
    ("+VerifyAfterGC", "-XX:+VerifyHeap"),
    ("-UseCompiler", "-Xint"),
    ("-BytecodeVerificationRemote", "-Xverify:none"),
    ("+BytecodeVerificationLocal", "-Xverify:all"),
    ("+PrintNMTStatistics", "-XX:+PrintMapsAtExit"),
    ("+PerfDisableSharedMem", "-XX:-UsePerfData"),
    ("+PrintFlagsInitial", "-XX:+PrintFlagsFinal"),
    ("+PrintVMOptions", "-XX:+PrintCommandLineFlags"),
];

/// What an accepted flag's value must look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Boolean,
    Number,
    Text,
}

pub(super) fn accepted() -> impl Iterator<Item = (&'static str, Form)> {
    ACCEPTED.split_ascii_whitespace().filter_map(|entry| entry.split_once(':')).map(|(name, form)| match form {
        "b" => (name, Form::Boolean),
        "n" => (name, Form::Number),
        _ => (name, Form::Text),
    })
}

pub(super) fn form_of(flag: &str) -> Option<Form> {
    accepted().find(|(name, _)| *name == flag).map(|(_, form)| form)
}

pub(super) fn missing_service(option: &str) -> Option<&'static str> {
    MISSING_SERVICES.iter().find(|(start, _)| option.starts_with(start)).map(|(_, service)| *service)
}

pub(super) fn synonym(flag: &str) -> Option<&'static str> {
    SYNONYMS.iter().find(|(theirs, _)| *theirs == flag).map(|(_, ours)| *ours)
}
