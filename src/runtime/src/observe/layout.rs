//! Where the header and the fields lie in the instances of a class.

use std::fmt::Write;

use cortado_classfile::descriptor::FieldType;
use cortado_classfile::{BasicType, mutf8};
use cortado_heap::layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, CLASS_OFFSET, HEADER_SIZE, OBJECT_ALIGNMENT};

use crate::jdk::{errors, lang};
use crate::{Class, ClassRef, FieldRef, Loader, Thread, Throws};

struct Row {
    offset: usize,
    size: usize,
    type_name: String,
    content: String,
}

impl Row {
    fn new(offset: usize, size: usize, type_name: &str, content: &str) -> Row {
        Row { offset, size, type_name: type_name.to_owned(), content: content.to_owned() }
    }

    fn of(field: FieldRef) -> Row {
        let (type_name, content) = match field.info() {
            Some(info) => (FieldType(info.descriptor()).java_name(), field.to_string()),
            None => (field.basic_type.name().to_owned(), format!("{field} (added by the VM)")),
        };
        Row { offset: field.offset as usize, size: field.basic_type.size(), type_name, content }
    }
}

/// What `cortado layout` prints for a class of the system class loader, which is not initialized.
pub fn class_layout(t: &mut Thread, name: &str) -> Throws<String> {
    let class = find(t, name.trim())?;
    if class.is_interface() || class.is_primitive() {
        return Err(t.throw(&errors::InstantiationException, format_args!("{class} has no instances of its own")));
    }
    let mut rows = vec![
        Row::new(0, CLASS_OFFSET, "", "header: lock, age and identity hash"),
        Row::new(CLASS_OFFSET, HEADER_SIZE - CLASS_OFFSET, "", "header: class"),
    ];
    let fields = class.ancestry().flat_map(Class::fields_with_injected).filter(|field| !field.flags.is_static());
    rows.extend(fields.map(Row::of));
    rows.extend(class.is_array().then(|| Row::new(ARRAY_LENGTH_OFFSET, BasicType::Int.size(), "int", "length")));
    rows.sort_by_key(|row| row.offset);

    let size = class.shape.instance_size();
    let starts = rows.iter().skip(1).map(|row| row.offset).chain([size]);
    let gaps = rows.iter().map(|row| row.offset + row.size).zip(starts).filter(|(end, next)| end < next);
    let gaps: Vec<_> = gaps.map(|(end, next)| Row::new(end, next - end, "", "gap")).collect();
    let lost: usize = gaps.iter().map(|gap| gap.size).sum();
    rows.extend(gaps);
    rows.sort_by_key(|row| row.offset);

    let width = rows.iter().map(|row| row.type_name.chars().count()).fold("type".len(), usize::max);
    let mut text = format!("{}\noffset  size  {:width$}  content\n", class.type_name(), "type");
    for Row { offset, size, type_name, content } in rows {
        _ = writeln!(text, "{offset:>6}  {size:>4}  {type_name:width$}  {content}");
    }
    _ = match class.component().map(|component| component.basic_type().size()) {
        Some(each) => writeln!(
            text,
            "Size: {ARRAY_ELEMENTS_OFFSET} bytes and {each} for each element, rounded up to a multiple of {OBJECT_ALIGNMENT}"
        ),
        None => {
            let fields = size - HEADER_SIZE - lost;
            writeln!(text, "Size: {size} bytes (header {HEADER_SIZE}, fields {fields}, gaps {lost})")
        }
    };
    Ok(text)
}

/// Takes a name as people write it: `java.util.Map$Entry`, `java.util.Map.Entry`, `a/B.class` or `int[]`.
fn find(t: &mut Thread, name: &str) -> Throws<ClassRef> {
    if let Some(component) = name.strip_suffix("[]") {
        return find(t, component.trim_end())?.array_class(t);
    }
    let is_named = |it: &BasicType| it.name() == name && !matches!(it, BasicType::Reference | BasicType::Void);
    if let Some(primitive) = BasicType::ALL.into_iter().find(is_named) {
        return Ok(Class::primitive(primitive));
    }
    let system = lang::ClassLoader::getSystemClassLoader.call(t, &[])?.object();
    let loader = Loader::of(system.as_ref().map(|loader| loader.get(t)));
    let mut internal = mutf8::encode(name.strip_suffix(".class").unwrap_or(name).replace('.', "/").encode_utf16());
    loop {
        match loader.find(t, &internal) {
            Ok(Some(class)) => return Ok(class),
            Err(thrown) if !t.is_pending(&errors::ClassNotFoundException) => return Err(thrown),
            _ => t.exception.set(None),
        }
        match internal.iter_mut().rfind(|byte| **byte == b'/') {
            Some(separator) => *separator = b'$',
            None => return Err(t.throw(&errors::ClassNotFoundException, name)),
        }
    }
}
