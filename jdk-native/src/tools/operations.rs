//! The operations of the attach protocol. Most are older ways to ask for a [command](super::commands) of `jcmd`.

use std::fs;

use cortado_runtime::jdk::agents::Support;
use cortado_runtime::{Thread, options};

use super::arguments::Arguments;
use super::{Reply, commands};

pub fn obey(t: &mut Thread, operation: &str, [first, second, third]: [&str; 3]) -> Reply {
    let all_if = |choice: &str| ("-all", if choice == "-all" { "true" } else { "false" });
    match operation {
        "jcmd" => commands::run_line(t, first),
        "properties" => commands::text_from(t, &Support::serializePropertiesToByteArray, &[]),
        "agentProperties" => commands::text_from(t, &Support::serializeAgentPropertiesToByteArray, &[]),
        // The options of `jstack` come as one word, or as `-l -e`.
        "threaddump" => commands::print_threads(t, &Arguments::of(&[("-l", &first.contains('l').to_string())])),
        "inspectheap" => {
            let histogram = commands::class_histogram(t, &Arguments::of(&[all_if(first)]))?;
            if second.is_empty() {
                return Ok(histogram);
            }
            t.blocking(|| fs::write(second, histogram))
                .map_err(|error| format!("Unable to write {second}: {error}"))?;
            Ok(format!("Heap inspection file created: {second}\n"))
        }
        "dumpheap" => commands::heap_dump(t, &Arguments::of(&[("filename", first), all_if(second), ("-gz", third)])),
        "printflag" => options::get()
            .flag(first)
            .map(|flag| format!("{}\n", flag.settled()))
            .ok_or_else(|| format!("no such flag '{first}'")),
        "setflag" => commands::set_flag(t, &Arguments::of(&[("name", first), ("value", second)])),
        "load" => load_agent(t, first, second == "true", third),
        _ => Err(format!("Cortado has no operation {operation}")),
    }
}

fn load_agent(t: &mut Thread, library: &str, is_path: bool, arguments: &str) -> Reply {
    if !options::get().enable_dynamic_agent_loading {
        return Err("Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading.".to_owned());
    }
    let status = crate::agents::load_into_running_vm(t, library, is_path, arguments)?;
    Ok(format!("return code: {status}\n"))
}
