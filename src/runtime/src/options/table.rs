//! The table of `-XX` flags. A flag's type decides how it is parsed; an `Option` is `None` while the VM may adapt.

use std::path::PathBuf;

use cortado_platform::Bytes;

use super::assertions::Assertions;

use super::listing::Origin;
use super::live::Live;
use super::properties::Properties;
use super::value::{JniBuffers, JniErrors, Mode, Value, Verification};
use crate::logging::LogRequest;

/// One `-XX` flag.
pub(super) struct Flag {
    pub name: &'static str,
    pub help: &'static str,
    pub read: fn(&Options) -> &dyn Value,
    pub write: fn(&mut Options) -> &mut dyn Value,
}

macro_rules! options {
    (
        settings { $($(#[$doc:meta])* $visibility:vis $setting:ident: $setting_type:ty,)* }
        flags { $($name:literal $field:ident: $type:ty = $default:expr, $help:literal;)* }
    ) => {
        /// Everything that the user has asked of this VM.
        pub struct Options {
            $($(#[$doc])* $visibility $setting: $setting_type,)*
            $(#[doc = concat!("`-XX:", $name, "`: ", $help)] pub $field: $type,)*
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($setting: Default::default(),)* $($field: $default,)* }
            }
        }

        pub(super) static FLAGS: &[Flag] =
            &[$(Flag { name: $name, help: $help, read: |o| &o.$field, write: |o| &mut o.$field },)*];
    };
}

options! {
    settings {
        /// `-Xint`, `-Xcomp` or `-Xmixed`.
        pub mode: Mode,
        /// `-Xverify`.
        pub verification: Verification,
        /// `-D` options, and the module options in the form that the class library reads.
        pub properties: Properties,
        /// `-ea`, `-da`, `-esa` and `-dsa`.
        pub assertions: Assertions,
        /// `--enable-preview`.
        pub enable_preview: bool,
        /// `--finalization=disabled`.
        pub disable_finalization: bool,
        /// `-Xbootclasspath/a`: jars and folders that the boot loader searches after the runtime image.
        pub boot_class_path_append: Vec<PathBuf>,
        /// `--patch-module`: each module, with the jars and folders that are searched before it.
        pub module_patches: Vec<(String, Vec<PathBuf>)>,
        /// The options as given, without those that the launcher adds: `RuntimeMXBean.getInputArguments`.
        pub arguments: Vec<String>,
        /// In the order of their start.
        pub agents: Vec<super::AgentOption>,
        pub(super) logs: Vec<LogRequest>,
        /// Every flag that was set, HotSpot's accepted ones too, with its text.
        pub(super) given: Vec<(String, String, Origin)>,
    }
    flags {
        // Heap
        "MaxHeapSize" max_heap_size: Option<Bytes> = None, "Limit of the heap (-Xmx)";
        "InitialHeapSize" initial_heap_size: Option<Bytes> = None, "Size of the heap at the start (-Xms)";
        "MinHeapSize" min_heap_size: Option<Bytes> = None, "Size below which the heap does not shrink (-Xms)";
        "MaxRAM" max_ram: Option<Bytes> = None, "Memory to assume, in place of the machine's or the container's";
        "MaxRAMPercentage" max_ram_percentage: f64 = 25.0, "Limit of the heap, as a share of memory";
        "MinRAMPercentage" min_ram_percentage: f64 = 50.0, "Limit of the heap where memory is small, as a share of it";
        "InitialRAMPercentage" initial_ram_percentage: Option<f64> = None, "Initial heap, as a share of memory";
        "NewSize" new_size: Option<Bytes> = None, "Least size of the young generation (-Xmn)";
        "MaxNewSize" max_new_size: Option<Bytes> = None, "Greatest size of the young generation (-Xmn)";
        "NewRatio" new_ratio: Option<u32> = None, "Size of the old generation over the young one's";
        "SurvivorRatio" survivor_ratio: Option<u32> = None, "Size of eden over one survivor space's";
        "MaxTenuringThreshold" max_tenuring_threshold: Option<u32> = None, "Collections survived before promotion";
        "PretenureSizeThreshold" pretenure_size_threshold: Option<Bytes> = None, "Larger objects are allocated old";
        "MaxMetaspaceSize" max_metaspace_size: Option<Bytes> = None, "Limit of class metadata";
        "MaxDirectMemorySize" max_direct_memory_size: Option<Bytes> = None, "Limit of direct buffers";
        "AlwaysPreTouch" always_pre_touch: bool = false, "Touch heap pages when they are committed";
        "UseTransparentHugePages" use_transparent_huge_pages: Option<bool> = None, "Ask for huge pages for the heap";
        "Uncommit" uncommit: bool = true, "Give free heap regions back to the system";
        "CommitLimit" commit_limit: Option<Bytes> = None, "Make commits fail past this total, as if memory had run out";
        "UseContainerSupport" use_container_support: bool = true, "Respect the limits of the control group";
        "ActiveProcessorCount" active_processor_count: i32 = -1, "Processors to assume, if above zero";

        // Collector
        "UseSerialGC" use_serial_gc: bool = false, "Collect with one worker and no concurrency";
        "UseParallelGC" use_parallel_gc: bool = false, "Collect with no concurrency";
        "UseEpsilonGC" use_epsilon_gc: bool = false, "Never collect";
        "ParallelGCThreads" parallel_gc_threads: Option<u32> = None, "Workers of a collection";
        "MaxGCPauseMillis" max_gc_pause_millis: Option<u32> = None, "Pause that the collector aims to stay under";
        "DisableExplicitGC" disable_explicit_gc: bool = false, "Ignore System.gc()";
        "SoftRefLRUPolicyMSPerMB" soft_ref_ms_per_mb: u32 = 1000, "Life of an unused soft reference for each free MB";
        "ClassUnloading" class_unloading: bool = true, "Unload the classes of unreachable loaders (-Xnoclassgc)";
        "ExitOnOutOfMemoryError" exit_on_out_of_memory_error: bool = false, "Exit with status 3 when memory runs out";
        "CrashOnOutOfMemoryError" crash_on_out_of_memory_error: bool = false, "Abort when memory runs out";
        "OnOutOfMemoryError" on_out_of_memory_error: Option<String> = None, "Shell command to run when memory first runs out; %p is the process id";
        "HeapDumpOnOutOfMemoryError" heap_dump_on_out_of_memory_error: Live<bool> = Live::default(), "Dump the heap when memory first runs out";
        "HeapDumpPath" heap_dump_path: Live<Option<String>> = Live::default(), "File or folder for that dump; %p is the process id";
        "HeapDumpGzipLevel" heap_dump_gzip_level: Live<u32> = Live::default(), "Compress that dump, from 1 (fast) to 9 (small)";
        "StressGC" stress_gc: Option<u32> = None, "Collect at every Nth allocation";
        "VerifyHeap" verify_heap: bool = false, "Check the heap before and after each collection";
        "VerifyHeapInterval" verify_heap_interval: u32 = 1, "Check it around only one in this many pauses";

        // Threads and the runtime
        "ThreadStackSize" thread_stack_kib: u32 = 1024, "Stack of each Java thread, in KiB (-Xss)";
        "RepeatableStackDepth" repeatable_stack_depth: bool = false, "Run only baseline code, so that StackOverflowError always comes at the same depth";
        "MaxJavaStackTraceDepth" max_java_stack_trace_depth: u32 = 1024, "Frames kept in a stack trace; 0 keeps all";
        "StackTraceInThrowable" stack_trace_in_throwable: bool = true, "Record stack traces in exceptions";
        "ShowHiddenFrames" show_hidden_frames: bool = false, "Keep hidden methods in stack traces";
        "ShowCodeDetailsInExceptionMessages" helpful_null_pointers: bool = true, "Say what was null";
        "ReduceSignalUsage" reduce_signal_usage: bool = false, "Leave HUP, INT, TERM and QUIT to the host (-Xrs)";
        "MaxFDLimit" max_fd_limit: bool = true, "Raise the limit of open files to the hard one";
        "LinkCallSitesDirectly" link_directly: bool = true, "Write lambdas, concatenations and record methods in the VM";
        "DisableAttachMechanism" disable_attach: bool = false, "Do not let tools such as jstack attach";
        "AllowRedefinitionToAddDeleteMethods" redefinition_adds_methods: bool = false,
            "Let an agent add and remove private methods that are static or final";
        "EnableDynamicAgentLoading" enable_dynamic_agent_loading: bool = true, "Let an attached tool load a Java agent";

        // The JNI checker. Each of these turns it on.
        "CheckJNICalls" check_jni: bool = false, "Check the use of JNI (-Xcheck:jni)";
        "JNIErrors" jni_errors: Option<JniErrors> = None, "What a JNI error does: stop (the default), continue or throw";
        "JNIReport" jni_report: Option<PathBuf> = None, "File to write the checker's findings to, as JSON";
        "JNISuppressions" jni_suppressions: Option<PathBuf> = None, "File that lists findings to ignore";
        "JNIBuffers" jni_buffers: Option<JniBuffers> = None, "How arrays are lent to native code: always copy, or always pin";
        "JNIMoveObjects" jni_move_objects: bool = false, "Collect the young generation at every JNI call";
        "JNIFailAllocation" jni_fail_allocation: Option<u32> = None, "Make the Nth JNI call that allocates fail";
        "TraceJNI" trace_jni: Vec<String> = Vec::new(), "Print the JNI calls of libraries whose names contain one of these, or of all";

        // Compilers
        "TieredStopAtLevel" tiered_stop_at_level: u32 = 4, "Last tier: 0 interpreter, 1 to 3 baseline, 4 optimizer";
        "BackgroundCompilation" background_compilation: bool = true, "Optimize while the program goes on (-Xbatch)";
        "BaselineThreshold" baseline_threshold: Option<u32> = None, "Calls and loop turns before baseline compilation";
        "OptimizeThreshold" optimize_threshold: Option<u32> = None, "Calls and loop turns before optimization";
        "UseOnStackReplacement" use_on_stack_replacement: bool = true, "Enter compiled code from a running loop";
        "ReservedCodeCacheSize" reserved_code_cache_size: Option<Bytes> = None, "Limit of generated code";
        "ImplicitNullChecks" implicit_null_checks: bool = true, "Let null checks trap instead of testing";
        "UseAVX" use_avx: u32 = 2, "Below 2, optimized code keeps to SSE2";
        "Inline" inline: bool = true, "Inline calls";
        "MaxInlineSize" max_inline_size: u32 = 40, "Most bytes of bytecode to inline at a warm call";
        "FreqInlineSize" freq_inline_size: u32 = 330, "Most bytes of bytecode to inline at a hot call";
        "InlineSmallCode" inline_small_code: u32 = 2500, "Call a method whose optimized code has more bytes than this";
        "MaxInlineLevel" max_inline_level: u32 = 14, "Most nested calls to inline";
        "NodeCountInliningCutoff" inlining_budget: u32 = 5000, "Size of the IR at which only accessors are still inlined";
        "DoEscapeAnalysis" escape_analysis: bool = true, "Replace objects that do not escape by their fields";
        "UseSuperWord" vectorize: bool = true, "Vectorize loops";
        "DisablePasses" disable_passes: Vec<String> = Vec::new(), "Passes of the optimizer to leave out";
        "OptimizeOnly" optimize_only: Vec<String> = Vec::new(), "Optimize only methods whose names contain one of these";
        "StressOptimizer" stress_optimizer: bool = false, "Optimize each method as soon as it runs";
        "StressDeoptimization" stress_deoptimization: Option<u32> = None, "Deoptimize at every Nth guard";
        "StressSafepoints" stress_safepoints: Option<u32> = None, "Collect at every Nth poll and allocation, in any tier";
        "VerifyIR" verify_ir: bool = false, "Check the IR after each pass, the register allocation and stack maps";

        // Start-up cache
        "UseStartupCache" use_cache: bool = true, "Keep what speeds up the next start (-Xshare:off)";
        "CacheCode" cache_code: bool = true, "Keep profiles and optimized code in the start-up cache";
        "WriteCacheInBackground" write_cache_in_background: bool = true, "Let the program exit before the cache is written";
        "StartupCacheSize" cache_size: Bytes = cortado_cache::DEFAULT_LIMIT, "Limit of the start-up cache";

        // Looking inside
        "PrintCompilation" print_compilation: bool = false, "Print each compilation";
        "PrintInlining" print_inlining: bool = false, "Print inlining decisions, with reasons";
        "TraceDeoptimization" trace_deoptimization: bool = false, "Print each deoptimization, with its reason";
        "PrintIR" print_ir: Vec<String> = Vec::new(), "Print the IR of methods whose names contain one of these";
        "PrintIRGraph" print_ir_graph: bool = false, "Print that IR as Graphviz graphs";
        "PrintAssembly" print_assembly: bool = false, "Print generated code";
        "DumpPerfMapAtExit" perf_map: bool = false, "Name generated code for perf, in /tmp/perf-PID.map";
        "Recording" recording: Option<PathBuf> = None, "File to write events to, for cortado report";
        "NameCodeForGdb" name_code_for_gdb: bool = false, "Compile each method before it runs, and name the code for gdb";
        "PrintMapsAtExit" print_maps_at_exit: Live<bool> = Live::default(), "List the memory by owner when the VM ends";
        "PrintMapsOnOutOfMemoryError" print_maps_on_out_of_memory_error: Live<bool> = Live::default(), "List it when memory first runs out";
        "PrintLayout" print_layout: Option<String> = None, "Print where the fields of this class lie, and exit";
        "PrintConcurrentLocks" print_concurrent_locks: Live<bool> = Live::default(), "List java.util.concurrent locks in the thread dump of SIGQUIT";
        "UsePerfData" use_perf_data: bool = true, "Publish counters for jps and jstat";
        "StartAttachListener" start_attach_listener: bool = false, "Listen for tools from the start, and not from their first signal";
        "PrintFlagsFinal" print_flags_final: bool = false, "List every flag with its value";
        "PrintCommandLineFlags" print_command_line_flags: bool = false, "List the flags that were set";
        "Help" help: bool = false, "List every flag with its meaning";
        "IgnoreUnrecognizedVMOptions" ignore_unrecognized: bool = false, "Skip unknown options";
    }
}
