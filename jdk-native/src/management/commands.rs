//! The bean `com.sun.management:type=DiagnosticCommand`, which has an operation for each command of `jcmd`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr;

use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::{Handle, Ref, Thread, Throws};
use parking_lot::Mutex;

use crate::abi::CArray;
use crate::tools::arguments::{Form, parameters};
use crate::tools::commands::{self, Access, COMMANDS, Command};

/// `dcmdInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CommandRecord {
    name: *const c_char,
    description: *const c_char,
    impact: *const c_char,
    permission_class: *const c_char,
    permission_name: *const c_char,
    permission_action: *const c_char,
    parameter_count: i32,
    is_enabled: bool,
}

/// `dcmdArgInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ParameterRecord {
    name: *const c_char,
    description: *const c_char,
    kind: *const c_char,
    default: *const c_char,
    is_required: bool,
    is_option: bool,
    may_repeat: bool,
    /// Among those that are no options.
    position: i32,
}

/// A part of the table of commands as a C string. The JDK reads it after the call has returned.
fn lasting(text: &'static str) -> *const c_char {
    static MADE: Mutex<BTreeMap<&str, CString>> = Mutex::new(BTreeMap::new());
    MADE.lock().entry(text).or_insert_with(|| CString::new(text).expect("the table has no null")).as_ptr()
}

fn offered() -> impl Iterator<Item = &'static Command> {
    COMMANDS.iter().filter(|command| command.access != Access::Local)
}

fn find(t: &mut Thread, name: &str) -> Throws<&'static Command> {
    let found = offered().find(|command| command.name == name);
    found.ok_or_else(|| t.throw(&errors::IllegalArgumentException, format_args!("Unknown diagnostic command '{name}'")))
}

/// The class, name and action of what a security manager is asked for.
fn permission(access: Access) -> (&'static CStr, &'static CStr, Option<&'static CStr>) {
    const MANAGEMENT: &CStr = c"java.lang.management.ManagementPermission";
    match access {
        Access::Monitor => (MANAGEMENT, c"monitor", None),
        Access::Control | Access::Local => (MANAGEMENT, c"control", None),
        Access::Properties => (c"java.util.PropertyPermission", c"*", Some(c"read")),
    }
}

pub fn names(t: &mut Thread) -> Throws<Handle> {
    let names: Vec<_> = offered().map(|command| command.name).collect();
    t.build_array(lang::String::CLASS.get(), names, |t, name| t.new_string(name).map(Some))
}

pub fn describe(t: &mut Thread, names: &Handle, records: CArray<'_, CommandRecord>) -> Throws<()> {
    let names: Vec<_> = names.get(t).references().map(|name| name.map(Ref::to_text).unwrap_or_default()).collect();
    for (index, name) in names.iter().enumerate() {
        let command = find(t, name)?;
        let (class, name, action) = permission(command.access);
        let record = CommandRecord {
            name: lasting(command.name),
            description: lasting(command.help),
            impact: lasting(command.impact),
            permission_class: class.as_ptr(),
            permission_name: name.as_ptr(),
            permission_action: action.map_or(ptr::null(), CStr::as_ptr),
            parameter_count: parameters(command.syntax).count() as i32,
            is_enabled: true,
        };
        records.write(index, &[record]);
    }
    Ok(())
}

pub fn describe_parameters(t: &mut Thread, name: &Handle, records: CArray<'_, ParameterRecord>) -> Throws<()> {
    let name = name.get(t).to_text();
    let mut positions = 0..;
    for (index, parameter) in parameters(find(t, &name)?.syntax).enumerate() {
        let (is_switch, is_option) = (parameter.form == Form::Switch, parameter.form != Form::Bare);
        let record = ParameterRecord {
            name: lasting(parameter.name),
            description: lasting(parameter.syntax),
            kind: if is_switch { c"BOOLEAN" } else { c"STRING" }.as_ptr(),
            default: if is_switch { c"false".as_ptr() } else { ptr::null() },
            is_required: parameter.is_required,
            is_option,
            may_repeat: false,
            position: if is_option { None } else { positions.next() }.unwrap_or(-1),
        };
        records.write(index, &[record]);
    }
    Ok(())
}

/// The JDK begins the line with the name of a command that was offered.
pub fn run(t: &mut Thread, line: &Handle) -> Throws<Handle> {
    let line = line.get(t).to_text();
    let text = commands::run_line(t, &line).map_err(|cause| t.throw(&errors::IllegalArgumentException, cause))?;
    t.new_string(&text)
}

/// The commands never change, so there is nothing to announce.
pub fn announce_changes(_: &Thread) {}
