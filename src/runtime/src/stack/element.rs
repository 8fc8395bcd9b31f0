//! `StackTraceElement`.

use super::Location;
use crate::jdk::lang;
use crate::jdk::stack::StackTraceElement as rows;
use crate::{ClassRef, Handle, Thread, Throws, reflect};

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

/// Fills the elements of a trace. Neighbours often share a class or a method, whose names it then copies.
#[derive(Default)]
pub(super) struct ElementFiller {
    previous: Option<(Location, Handle)>,
}

impl ElementFiller {
    pub fn fill(&mut self, t: &mut Thread, element: &Handle, location: Location) -> Throws<()> {
        let (method, previous) = (location.method, self.previous.replace((location, element.duplicate(t))));
        let copy = |t: &Thread, model: &Handle, field| element.get(t).write_ref(t, field, model.get(t).read_ref(field));
        match &previous {
            Some((before, model)) if before.method.holder() == method.holder() => {
                let of_class = [&rows::declaringClassObject, &rows::declaringClass, &rows::fileName];
                let of_origin = [&rows::classLoaderName, &rows::moduleName, &rows::moduleVersion];
                of_class.into_iter().chain(of_origin).for_each(|field| copy(t, model, field));
            }
            _ => fill_class(t, element, method.holder(), location.source_file())?,
        }
        match &previous {
            Some((before, model)) if before.method == method => copy(t, model, &rows::methodName),
            _ => t.intern_text(method.name()).map(|name| element.store(t, &rows::methodName, Some(&name)))?,
        }
        let line = match &previous {
            Some((before, model)) if *before == location => model.get(t).read(&rows::lineNumber),
            _ if method.flags.is_native() => NATIVE_LINE,
            _ => location.line().map_or(UNKNOWN_LINE, i32::from),
        };
        element.get(t).write(&rows::lineNumber, line);
        Ok(())
    }
}

fn fill_class(t: &mut Thread, element: &Handle, class: ClassRef, source_file: Option<&[u8]>) -> Throws<()> {
    let (name, module) = (reflect::class_name(t, class)?, class.module());
    element.store(t, &rows::declaringClass, Some(&name));
    for (field, text) in [(&rows::fileName, source_file), (&rows::moduleVersion, module.version().map(str::as_bytes))] {
        let text = t.intern_optional(text)?;
        element.store(t, field, text.as_ref());
    }
    let element = element.get(t);
    let loader_name = class.loader().object(t).and_then(|loader| loader.read_ref(&lang::ClassLoader::name));
    element.write_ref(t, &rows::classLoaderName, loader_name);
    element.write_ref(t, &rows::moduleName, module.object(t).and_then(|module| module.read_ref(&lang::Module::name)));
    element.write_ref(t, &rows::declaringClassObject, Some(class.mirror(t)));
    Ok(())
}
