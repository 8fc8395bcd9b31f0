//! `-XX:TraceJNI`: a line for each JNI call of a library, and for each of its native methods.

use cortado_classfile::BasicType;
use cortado_platform::process;
use cortado_runtime::native::JObject;
use cortado_runtime::{MethodRef, Ref, Text, Thread, jdk, options, threads};

use super::call::Words;
use super::ids::Member;
use super::parameters::text_at;
use super::site::{self, Site};
use super::state::{self, State};
use crate::abi::variadic::VaList;
use crate::jni::calls::{Source, ValueArray};
use crate::jni::row::{Form, Role, Row, Type};

const MAX_CHARACTERS: usize = 60;

/// What matters about the library that a call comes from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub is_jdk: bool,
    pub is_traced: bool,
}

pub fn origin(site: Site) -> Origin {
    let look_up = || {
        let library = site.library().unwrap_or_default();
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        let is_traced = options::get().trace_jni.iter().any(|wanted| wanted == "all" || name.contains(wanted));
        Origin { is_jdk: site::is_in_jdk(&library), is_traced }
    };
    state::with(|state| *state.origins.entry(site.return_address()).or_insert_with(look_up))
}

/// The call is described before it is made, since it may delete its own arguments.
pub fn describe_call(t: &Thread, row: &Row, site: Site, words: Words, real: f64) -> String {
    state::with(|state| {
        let mut parts = Vec::new();
        for (index, &(name, wanted)) in row.parameters.iter().enumerate() {
            let is_real = wanted == Type::Element && matches!(row.element, BasicType::Float | BasicType::Double);
            match (wanted, row.role) {
                (Type::Arguments, Role::Call(_, form)) => {
                    parts.extend(arguments(t, state, words[index - 1], form, words[index]))
                }
                _ => parts.push(format!(
                    "{name}={}",
                    show(t, state, row, wanted, if is_real { real.to_bits() } else { words[index] })
                )),
            }
        }
        format!("{}({})", site.function(), parts.join(", "))
    })
}

pub fn print_call(t: &Thread, row: &Row, site: Site, call: &str, result: u64) {
    let result = state::with(|state| show(t, state, row, row.result, result));
    print(t, site, 0, &format!("{call}{}", outcome(t, &result)));
}

pub fn print_entry(t: &Thread, method: MethodRef, site: Site, words: &[u64]) {
    if origin(site).is_traced {
        let parameters = method.crossing().parameters.iter().map(|it| (&it.basic_type, &words[usize::from(it.word)]));
        let shown: Vec<_> =
            state::with(|state| parameters.map(|(&basic_type, &word)| value(t, state, basic_type, word)).collect());
        print(t, site, 1, &format!("-> {method}({})", shown.join(", ")));
    }
}

pub fn print_return(t: &Thread, method: MethodRef, site: Site, word: u64) {
    if origin(site).is_traced {
        let result = state::with(|state| {
            if t.exception.get(t).is_none() { value(t, state, method.result_type, word) } else { String::new() }
        });
        print(t, site, 1, &format!("<- {method}{}", outcome(t, &result)));
    }
}

fn outcome(t: &Thread, result: &str) -> String {
    let result = if result.is_empty() { String::new() } else { format!(" = {result}") };
    result + &t.exception.get(t).map(|exception| format!(", pending {}", exception.class())).unwrap_or_default()
}

/// Lines are indented by the native methods that are running, but for the last `outdent` of them.
fn print(t: &Thread, site: Site, outdent: usize, line: &str) {
    let indent = "  ".repeat(state::with(|state| state.natives.len() - outdent));
    let thread =
        t.current_object().filter(|_| cortado_runtime::boot::has_reached(cortado_runtime::boot::Phase::CanThrow));
    let (thread, library) = (thread.map(threads::object::name).unwrap_or_default(), site.library().unwrap_or_default());
    let library = library.file_name().unwrap_or_default().display();
    process::write_error(format!("JNI trace [{thread}] {library}: {indent}{line}\n").as_bytes());
}

fn arguments(t: &Thread, state: &mut State, method: u64, form: Form, source: u64) -> Vec<String> {
    let Ok(Member::Method(method)) = state.ids.check(method).map(|id| id.member) else { return Vec::new() };
    let types = method.crossing().parameters.iter().map(|it| &it.basic_type).filter(|_| source != 0);
    let mut show =
        |next: &mut dyn FnMut(BasicType) -> u64| types.clone().map(|&it| value(t, state, it, next(it))).collect();
    // SAFETY: the caller has passed the method's arguments in this form. A list is copied, and so left untouched.
    unsafe {
        match form {
            Form::List if source != 0 => {
                let mut list = &mut (*(source as *const VaList)).clone();
                show(&mut |basic_type| Source::next(&mut list, basic_type))
            }
            _ => {
                let mut array = ValueArray(source as *const u64);
                show(&mut |basic_type| array.next(basic_type))
            }
        }
    }
}

fn show(t: &Thread, state: &mut State, row: &Row, wanted: Type, word: u64) -> String {
    let basic_type = match wanted {
        Type::Void => BasicType::Void,
        Type::Element => row.element,
        Type::Boolean => BasicType::Boolean,
        Type::Int | Type::Size | Type::Mode | Type::Status => BasicType::Int,
        Type::Long => BasicType::Long,
        Type::Pointer | Type::Buffer | Type::Arguments => return format!("{word:#x}"),
        Type::MethodId | Type::FieldId => {
            return match state.ids.check(word).map(|id| id.member) {
                Ok(Member::Method(method)) => format!("{method:?}"),
                Ok(Member::Field(field)) => format!("{field:?}"),
                Err(_) => format!("{word:#x}"),
            };
        }
        Type::Text | Type::NullableText | Type::ClassName => {
            return text_at(word).map_or("null".to_owned(), |text| quoted(&Text(text).to_string()));
        }
        _ => BasicType::Reference,
    };
    value(t, state, basic_type, word)
}

fn value(t: &Thread, state: &mut State, basic_type: BasicType, word: u64) -> String {
    match basic_type {
        BasicType::Void => String::new(),
        BasicType::Boolean => (word as u8 != 0).to_string(),
        BasicType::Byte => (word as i8).to_string(),
        BasicType::Char => format!("{:?}", char::from_u32((word as u16).into()).unwrap_or(char::REPLACEMENT_CHARACTER)),
        BasicType::Short => (word as i16).to_string(),
        BasicType::Int => (word as i32).to_string(),
        BasicType::Long => (word as i64).to_string(),
        BasicType::Float => format!("{:?}", f32::from_bits(word as u32)),
        BasicType::Double => format!("{:?}", f64::from_bits(word)),
        BasicType::Reference => match state.resolve(t, JObject(word)) {
            Ok(object) => object.map_or("null".to_owned(), describe_object),
            Err(_) => format!("<invalid {word:#x}>"),
        },
    }
}

fn describe_object(object: Ref<'_>) -> String {
    match (object.as_class(), object.class().component()) {
        (Some(class), _) => format!("{}.class", class.type_name()),
        (_, Some(component)) => format!("{}[{}]", component.type_name(), object.length()),
        _ if jdk::lang::String::CLASS.is(object.class()) => quoted(&object.to_text()),
        _ => format!("<{}>", object.class()),
    }
}

fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
