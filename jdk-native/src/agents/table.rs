//! The functions of JVMTI. Those that have no row are reserved, or need a capability that is not offered.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{Call, InVm, Plain, enter_vm};
use super::capabilities::Can;
use super::environment::Agent;
use super::error::{Error, Status};
use super::locals::Object;
use super::phases::Phase;
use super::*;

type Entry = unsafe extern "C" fn(Option<Agent>, u64, u64, u64, u64, u64, f64) -> u32;
pub type Functions = [Entry; 156];

/// # Safety
/// The arguments are those of `function`.
unsafe fn dispatch(
    agent: Option<Agent>,
    needs: Can,
    words: [u64; 5],
    real: f64,
    function: fn(&mut Call) -> Status,
) -> u32 {
    let run = || {
        let agent = agent.filter(|agent| !agent.is_disposed.load(Relaxed)).ok_or(Error::INVALID_ENVIRONMENT)?;
        Error::MUST_POSSESS_CAPABILITY.unless(agent.capabilities().contains(needs))?;
        // SAFETY: the caller's promise.
        function(&mut unsafe { Call::new(agent, words, real) })
    };
    Error::of(run()).0
}

fn plain<P>(function: impl Plain<P>, call: &mut Call) -> Status {
    function.run(call)
}

/// For a function that reads a method or a field. No class is unloaded while the thread is in the VM.
fn on_member<P>(function: impl Plain<P>, call: &mut Call) -> Status {
    enter_vm(|_| function.run(call))
}

fn in_vm<P>(function: impl InVm<P>, call: &mut Call) -> Status {
    Error::WRONG_PHASE.unless(!(Phase::OnLoad.is_now() || Phase::Primordial.is_now() || Phase::Dead.is_now()))?;
    enter_vm(|t| {
        let status = function.run(t.ok_or(Error::UNATTACHED_THREAD)?, call);
        // A handle must not be dropped in native code.
        call.holder = None;
        status
    })
}

extern "C" fn not_offered(_: Option<Agent>, _: u64, _: u64, _: u64, _: u64, _: u64, _: f64) -> u32 {
    Error::MUST_POSSESS_CAPABILITY.0
}

/// A row has the function's number in `jvmti.h`, how it is called, the function, and the capabilities that it needs.
macro_rules! functions {
    ($($number:literal $kind:ident $function:expr $(, $needs:ident)*;)*) => {{
        let mut table: Functions = [not_offered; _];
        $({
            unsafe extern "C" fn entry(agent: Option<Agent>, a: u64, b: u64, c: u64, d: u64, e: u64, real: f64) -> u32 {
                // SAFETY: the agent passes what `jvmti.h` declares, and so does the function.
                unsafe { dispatch(agent, Can::empty() $(| Can::$needs)*, [a, b, c, d, e], real, |call| $kind($function, call)) }
            }
            table[$number - 1] = entry;
        })*
        table
    }};
}

pub fn functions() -> &'static Functions {
    &FUNCTIONS
}

static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    functions! {
        2 plain events::set_mode;
        3 in_vm modules::all;
        4 in_vm threads::all;
        5 in_vm threads::set_suspended::<true>, SUSPEND;
        6 in_vm threads::set_suspended::<false>, SUSPEND;
        7 in_vm threads::stop, SIGNAL;
        8 in_vm threads::interrupt, SIGNAL;
        9 in_vm threads::info;
        10 in_vm monitors::owned, OWNED_MONITORS;
        11 in_vm monitors::contended, CONTENDED_MONITOR;
        12 in_vm threads::run_agent;
        13 in_vm threads::top_groups;
        14 in_vm threads::group_info;
        15 in_vm threads::group_children;
        16 in_vm frames::frame_count;
        17 in_vm threads::state;
        18 in_vm threads::current;
        19 in_vm frames::location;
        20 in_vm frames::notify_pop, FRAME_POPS;
        21 in_vm locals::get::<Object>, LOCALS;
        22 in_vm locals::get::<i32>, LOCALS;
        23 in_vm locals::get::<i64>, LOCALS;
        24 in_vm locals::get::<f32>, LOCALS;
        25 in_vm locals::get::<f64>, LOCALS;
        26 in_vm locals::set::<Object>, LOCALS;
        27 in_vm locals::set::<i32>, LOCALS;
        28 in_vm locals::set::<i64>, LOCALS;
        29 in_vm locals::set::<f32>, LOCALS;
        30 in_vm locals::set::<f64>, LOCALS;
        31 plain monitors::create;
        32 plain monitors::destroy;
        33 plain monitors::enter;
        34 plain monitors::exit;
        35 plain monitors::wait;
        36 plain monitors::notify::<1>;
        37 plain monitors::notify::<{ usize::MAX }>;
        38 in_vm points::breakpoint::<true>, BREAK;
        39 in_vm points::breakpoint::<false>, BREAK;
        40 in_vm modules::named;
        41 in_vm points::watch_reads::<true>, WATCH_READS;
        42 in_vm points::watch_reads::<false>, WATCH_READS;
        43 in_vm points::watch_writes::<true>, WATCH_WRITES;
        44 in_vm points::watch_writes::<false>, WATCH_WRITES;
        45 in_vm classes::is_modifiable;
        46 plain system::allocate;
        47 plain system::deallocate;
        48 in_vm classes::signature;
        49 in_vm classes::status;
        50 in_vm classes::source_file, SOURCE_FILE;
        51 in_vm classes::modifiers;
        52 in_vm classes::methods;
        53 in_vm classes::fields;
        54 in_vm classes::interfaces;
        55 in_vm classes::is_interface;
        56 in_vm classes::is_array;
        57 in_vm classes::loader;
        58 in_vm tags::hash;
        59 in_vm monitors::usage, MONITOR_USAGE;
        60 on_member members::field_name;
        61 in_vm members::field_class;
        62 on_member members::field_modifiers;
        63 on_member members::field_is_synthetic, SYNTHETIC;
        64 on_member members::method_name;
        65 in_vm members::method_class;
        66 on_member members::method_modifiers;
        67 in_vm frames::forget_pops, FRAME_POPS;
        68 on_member members::max_locals;
        69 on_member members::argument_slots;
        70 on_member members::lines, LINES;
        71 on_member members::extent;
        72 on_member members::variables, LOCALS;
        73 plain redefinition::set_prefix, PREFIXES;
        74 plain redefinition::set_prefixes, PREFIXES;
        75 on_member members::bytecodes, BYTECODES;
        76 on_member members::is_native;
        77 on_member members::method_is_synthetic, SYNTHETIC;
        78 in_vm classes::all;
        79 in_vm classes::initiated_by;
        80 in_vm frames::pop, POP_FRAME;
        81 in_vm frames::force_return::<Object>, FORCE_RETURN;
        82 in_vm frames::force_return::<i32>, FORCE_RETURN;
        83 in_vm frames::force_return::<i64>, FORCE_RETURN;
        84 in_vm frames::force_return::<f32>, FORCE_RETURN;
        85 in_vm frames::force_return::<f64>, FORCE_RETURN;
        86 in_vm frames::force_void_return, FORCE_RETURN;
        87 in_vm redefinition::redefine, REDEFINE;
        88 plain system::version_number;
        89 plain capabilities::held;
        90 in_vm classes::debug_extension, DEBUG_EXTENSION;
        91 on_member members::is_obsolete;
        92 in_vm threads::set_each_suspended::<true>, SUSPEND;
        93 in_vm threads::set_each_suspended::<false>, SUSPEND;
        94 in_vm modules::add_reads;
        95 in_vm modules::add_access::<false>;
        96 in_vm modules::add_access::<true>;
        97 in_vm modules::add_uses;
        98 in_vm modules::add_provides;
        99 in_vm modules::is_modifiable;
        100 in_vm frames::all_traces;
        101 in_vm frames::listed_traces;
        102 in_vm threads::storage;
        103 in_vm threads::set_storage;
        104 in_vm frames::trace;
        106 in_vm tags::get, TAG;
        107 in_vm tags::set, TAG;
        108 in_vm tags::collect;
        109 in_vm heap::iterate_from, TAG;
        110 in_vm heap::iterate_reachable, TAG;
        111 in_vm heap::iterate_all, TAG;
        112 in_vm heap::iterate_instances, TAG;
        114 in_vm tags::objects_with, TAG;
        115 in_vm heap::follow, TAG;
        116 in_vm heap::iterate, TAG;
        118 in_vm threads::set_virtual_suspended::<true>, SUSPEND, VIRTUAL_THREADS;
        119 in_vm threads::set_virtual_suspended::<false>, SUSPEND, VIRTUAL_THREADS;
        120 plain system::set_jni_functions;
        121 plain system::jni_functions;
        122 plain events::set_callbacks;
        123 plain events::generate;
        124 plain events::extensions;
        125 plain events::extensions;
        126 plain events::set_extension_callback;
        127 plain environment::dispose;
        128 plain system::error_name;
        129 plain system::location_format;
        130 plain properties::names;
        131 plain properties::get;
        132 plain properties::set;
        133 plain phases::current;
        134 plain timers::describe::<{ timers::TOTAL_CPU }>, OWN_CPU_TIME;
        135 plain timers::own_cpu_time, OWN_CPU_TIME;
        136 plain timers::describe::<{ timers::TOTAL_CPU }>, CPU_TIME;
        137 in_vm timers::cpu_time, CPU_TIME;
        138 plain timers::describe::<{ timers::ELAPSED }>;
        139 plain timers::time;
        140 plain capabilities::potential;
        142 plain capabilities::add;
        143 plain capabilities::relinquish;
        144 plain system::processors;
        145 in_vm classes::version;
        146 in_vm classes::constant_pool, CONSTANT_POOL;
        147 plain environment::storage;
        148 plain environment::set_storage;
        149 plain properties::add_to_boot_path;
        150 plain system::set_verbose;
        151 plain properties::add_to_class_path;
        152 in_vm redefinition::retransform, RETRANSFORM;
        153 in_vm monitors::owned_depths, MONITOR_DEPTHS;
        154 in_vm tags::size;
        155 in_vm locals::receiver, LOCALS;
    }
});
