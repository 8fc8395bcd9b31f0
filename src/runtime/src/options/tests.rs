use std::path::Path;

use cortado_platform::Bytes;

use super::sources::{Argument, split};
use super::*;

fn parse(line: &str) -> Result<Options, OptionError> {
    let arguments = split(line, "test")?.into_iter().map(|text| Argument { text, origin: Origin::CommandLine });
    Parser::parse(&arguments.collect::<Vec<_>>(), false)
}

fn refusal(line: &str) -> String {
    parse(line).err().expect("the options are refused").to_string()
}

#[test]
fn sizes_take_any_letter_case_and_the_last_wins() {
    let options = parse("-Xmx64m -XX:MaxHeapSize=1G -Xms0x10M -Xmn4096K -Xss2m").unwrap();
    assert_eq!(options.max_heap_size, Some(Bytes::mib(1024)));
    assert_eq!(options.initial_heap_size, Some(Bytes::mib(16)));
    assert_eq!(options.max_new_size, Some(Bytes::mib(4)));
    assert_eq!(options.thread_stack_size(), Bytes::mib(2));
    for bad in ["", "k", "12q", "-1", "+1", "1.5g", "99999999999t", "1é"] {
        assert_eq!(parse_size(bad), None, "{bad}");
    }
}

#[test]
fn heap_limit_follows_memory_unless_it_is_given() {
    let limit = |line, memory| parse(line).unwrap().heap_limit(Bytes::mib(memory));
    assert_eq!(limit("", 8000), Bytes::mib(2000));
    assert_eq!(limit("", 100), Bytes::mib(50));
    assert_eq!(limit("-XX:MaxRAMPercentage=75", 8000), Bytes::mib(6000));
    assert_eq!(limit("-Xms3000m", 8000), Bytes::mib(3000));
    assert_eq!(limit("-Xmx10m -XX:MaxRAMPercentage=75", 8000), Bytes::mib(10));
}

#[test]
fn start_scripts_need_no_edit() {
    let scripts = [
        "-Xmx1G -Xms1G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 \
         -XX:+ExplicitGCInvokesConcurrent -XX:LoopUnrollLimit=15 \
         -Xlog:gc*:file=server-gc.log:time,tags:filecount=10,filesize=100M",
        "-XX:+AlwaysPreTouch -Xss1m -XX:-OmitStackTraceInFastThrow -XX:+HeapDumpOnOutOfMemoryError \
         -XX:+ExitOnOutOfMemoryError -XX:HeapDumpPath=data -XX:ErrorFile=logs/hs_err_pid%p.log \
         -Xlog:gc*,gc+age=trace,safepoint:file=logs/gc.log:utctime,level,pid,tags:filecount=32,filesize=64m",
        "-XX:+IgnoreUnrecognizedVMOptions -XX:+Nonsense --add-opens=java.base/java.lang=ALL-UNNAMED",
        "-XX:+TieredCompilation -XX:TieredStopAtLevel=1 -Xshare:auto -XX:MaxMetaspaceSize=384m -XX:MaxPermSize=1g",
        "-XX:+UnlockDiagnosticVMOptions -XX:+UnlockExperimentalVMOptions -XX:CompileCommand=quiet",
    ];
    for script in scripts {
        assert_eq!(parse(script).err().map(|error| error.to_string()), None);
    }
}

#[test]
fn refusals_say_what_is_wrong() {
    assert_eq!(refusal("-XX:+UseSerialGc"), "Unrecognized VM option 'UseSerialGc'\nDid you mean 'UseSerialGC'?");
    assert_eq!(refusal("--add-open=a/b=c"), "Unrecognized option: --add-open=a/b=c\nDid you mean '--add-opens='?");
    assert_eq!(refusal("-Xmx12q"), "Invalid maximum heap size: -Xmx12q");
    assert_eq!(refusal("-XX:+EnableJVMCI"), "Cannot use -XX:+EnableJVMCI: Cortado has no compiler interface (JVMCI)");
    assert!(refusal("-XX:UseG1GC").contains("+ or -"));
    assert!(refusal("-XX:+NewRatio").contains("a value"));
    assert!(refusal("-XX:LoopUnrollLimit=deep").contains("a number"));
    assert!(refusal("-Xms2g -Xmx1g").contains("larger value"));
    assert!(refusal("-XX:JNIErrors=ignore").ends_with(r#"expected one of "stop", "continue", "throw""#));
    assert!(refusal("-XX:ActiveProcessorCount=3g").contains("a number"));
    assert!(refusal("-XX:MaxDirectMemorySize=0x8000000000000000").contains("fit a long"));
    assert!(refusal("-Xlog:gc:file=log::filecount=99999999999").starts_with("Invalid -Xlog option"));
    assert!(refusal("-Dp='open").contains("unmatched quote"));
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("--add-opens=a/b=c --add-opens=d/e=f --patch-module=m=x:y -Djdk.module.addopens.2=g").unwrap();
    assert_eq!(options.properties.get("jdk.module.addopens.1"), Some("d/e=f"));
    assert_eq!(options.properties.get("jdk.module.addopens.2"), None);
    assert_eq!(options.properties.get("jdk.module.patch.0"), Some("m=x:y"));
    assert_eq!(options.module_patches, [("m".to_owned(), vec!["x".into(), "y".into()])]);
}

#[test]
fn the_user_replaces_only_what_is_not_the_vms_own() {
    let options = parse("-Dp=1 '-Dp=a=b c' -Djava.library.path=lib -Djava.vm.name=Other").unwrap();
    let all = options.system_properties(Path::new("/jdk"), 17, "17.0.1");
    let values = |key: &str| all.iter().filter(|(k, _)| k == key).map(|(_, v)| v.as_str()).collect::<Vec<_>>();
    assert_eq!(values("p"), ["a=b c"]);
    assert_eq!(values("java.library.path"), ["lib"]);
    assert_eq!(values("java.vm.name"), [super::VM_NAME]);
}

#[test]
fn the_most_specific_assertion_rule_wins() {
    let assertions = parse("-ea -da:a... -enableassertions:a.b... -da:a.b.C -da:...").unwrap().assertions;
    let cases = [("x/Y", true), ("a/Y", false), ("a/b/c/Y", true), ("a/b/C", false), ("ab/Y", true), ("Y", false)];
    for (class, enabled) in cases {
        assert_eq!(assertions.enabled(class.as_bytes(), false), enabled, "{class}");
    }
    assert!(!assertions.enabled(b"java/lang/String", true));
}

#[test]
fn flags_report_value_and_origin() {
    let options = parse("-Xmx4m -XX:LoopUnrollLimit=3").unwrap();
    let heap = options.flag("MaxHeapSize").unwrap();
    assert_eq!((heap.text.as_str(), heap.origin), ("4194304", Origin::CommandLine));
    assert_eq!(options.flag("Inline").unwrap().origin, Origin::Default);
    assert_eq!(options.flag("LoopUnrollLimit").unwrap().text, "3");
    assert_eq!(options.flag("Nonsense"), None);
}

#[test]
fn a_processor_count_below_one_leaves_it_to_the_machine() {
    assert_eq!(parse("-XX:ActiveProcessorCount=777").unwrap().processors(), 777);
    for count in [0, -1, i32::MIN] {
        let options = parse(&format!("-XX:ActiveProcessorCount=777 -XX:ActiveProcessorCount={count}")).unwrap();
        assert_eq!(options.processors(), Options::default().processors());
    }
}
