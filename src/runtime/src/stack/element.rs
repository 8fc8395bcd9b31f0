//! `StackTraceElement`.

use super::Location;
use crate::jdk::lang;
use crate::jdk::stack::StackTraceElement as rows;
use crate::{Handle, Thread, Throws, reflect};

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

pub(super) fn fill_element(t: &mut Thread, element: &Handle, location: Location) -> Throws<()> {
    let (method, class) = (location.method, location.method.holder());
    let class_name = reflect::class_name(t, class)?;
    element.store(t, &rows::declaringClass, Some(&class_name));
    let module = class.module();
    for (field, text) in [
        (&rows::methodName, Some(method.name())),
        (&rows::fileName, location.source_file()),
        (&rows::moduleVersion, module.version().map(str::as_bytes)),
    ] {
        let text = t.intern_optional(text)?;
        element.store(t, field, text.as_ref());
    }
    let element = element.get(t);
    let loader_name = class.loader().object(t).and_then(|loader| loader.read_ref(&lang::ClassLoader::name));
    element.write_ref(t, &rows::classLoaderName, loader_name);
    element.write_ref(t, &rows::moduleName, module.object(t).and_then(|module| module.read_ref(&lang::Module::name)));
    element.write_ref(t, &rows::declaringClassObject, Some(class.mirror(t)));
    let absent = if method.flags.is_native() { NATIVE_LINE } else { UNKNOWN_LINE };
    element.write(&rows::lineNumber, location.line().map_or(absent, i32::from));
    Ok(())
}
