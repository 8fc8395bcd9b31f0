//! The VM's flags, for `HotSpotDiagnosticMXBean`.

use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::native::JObject;
use cortado_runtime::options::{self, FlagValue, Origin};
use cortado_runtime::{Handle, Ref, Thread, Throws};

use crate::abi::CArray;

/// `jmmVMGlobal`. One with no name is skipped.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FlagRecord {
    name: u64,
    value: u64,
    kind: u32,
    origin: u32,
    traits: u32,
    reserved: [usize; 2],
}

const WRITEABLE_AND_EXTERNAL: u32 = 0b11;

#[repr(u32)]
enum Kind {
    Boolean = 1,
    Text,
    Long,
    Double,
}

pub fn names(t: &mut Thread) -> Throws<Handle> {
    let names: Vec<_> = options::get().flags().map(|flag| flag.name).collect();
    t.build_array(lang::String::CLASS.get(), names, |t, name| t.new_string(name).map(Some))
}

/// Describes the named flags, or with no names all of them. Returns how many it has found.
pub fn fill(t: &mut Thread, names: Option<&Handle>, records: CArray<'_, FlagRecord>, count: u32) -> Throws<usize> {
    let options = options::get();
    let flags: Vec<_> = match names {
        Some(names) => names.get(t).references().map(|name| options.flag(&name?.to_text())).collect(),
        None => options.flags().map(Some).collect(),
    };
    let mut found = 0;
    for (index, flag) in flags.into_iter().take(count as usize).enumerate() {
        found += usize::from(flag.is_some());
        records.write(index, &[flag.map_or(Ok(FlagRecord::default()), |flag| record(t, flag.settled()))?]);
    }
    Ok(found)
}

fn record(t: &mut Thread, flag: FlagValue<'_>) -> Throws<FlagRecord> {
    let origin = match flag.origin {
        Origin::Default => 1,
        Origin::CommandLine => 2,
        Origin::Management => 3,
        Origin::Environment => 4,
        Origin::File => 5,
        Origin::Adapted => 6,
        Origin::Tool => 7,
    };
    let mut local_string = |text: &str| {
        let string = t.new_string(text)?;
        Ok(t.jni.locals.add(Some(string.get(t).raw())).0)
    };
    let (kind, value) = match (flag.text.parse::<bool>(), flag.text.parse::<i64>(), flag.text.parse::<f64>()) {
        _ if flag.is_manageable && flag.kind == "ccstr" => (Kind::Text, local_string(&flag.text)?),
        (Ok(switch), ..) => (Kind::Boolean, switch.into()),
        (_, Ok(number), _) => (Kind::Long, number as u64),
        (.., Ok(fraction)) => (Kind::Double, fraction.to_bits()),
        _ => (Kind::Text, local_string(&flag.text)?),
    };
    let traits = if flag.is_manageable { WRITEABLE_AND_EXTERNAL } else { 0 };
    Ok(FlagRecord { name: local_string(flag.name)?, value, kind: kind as u32, origin, traits, ..Default::default() })
}

/// `value` is a C union, which holds what the flag's record has said.
pub fn set(t: &mut Thread, name: &Handle, value: JObject) -> Throws<()> {
    let (options, name) = (options::get(), name.get(t).to_text());
    let text = match options.flag(&name).filter(|flag| flag.is_manageable).map(|flag| flag.kind) {
        Some("bool") => (value.0 as u8 != 0).to_string(),
        // SAFETY: for such a flag the JDK passes a reference.
        Some("ccstr") => unsafe { value.resolve(t) }.map(Ref::to_text).unwrap_or_default(),
        _ => (value.0 as i64).to_string(),
    };
    options.change(&name, &text, Origin::Management).map_err(|cause| t.throw(&errors::IllegalArgumentException, cause))
}
