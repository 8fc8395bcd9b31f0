//! `System.arraycopy` and `Object.clone`.

use cortado_classfile::BasicType;
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use super::{Handle, Ref};
use crate::jdk::{JdkClass, errors, lang};
use crate::{ClassRef, Thread, Throws, gc};

/// An exception that is still to be thrown.
type Refusal = (&'static JdkClass, String);

impl Thread {
    /// `System.arraycopy`.
    #[inline]
    pub fn array_copy(&mut self, from: &Handle, start: i32, to: &Handle, at: i32, length: i32) -> Throws<()> {
        let outcome = copy(self, from.get(self), start, to.get(self), at, length);
        outcome.map_err(|(class, message)| self.throw(class, format_args!("arraycopy: {message}")))
    }

    /// `Object.clone`.
    pub fn clone_object(&mut self, original: &Handle) -> Throws<Handle> {
        let class = original.get(self).class();
        // A copy of a reference would be on the collector's lists twice.
        let is_reference = matches!(class.shape.kind(), cortado_heap::Kind::Reference(_));
        let clone = if class.is_array() {
            gc::allocate_array(self, class, original.get(self).length() as u32)?
        } else if lang::Cloneable::CLASS.includes(class) && !is_reference {
            self.new_instance(class)?
        } else {
            return Err(self.throw(&errors::CloneNotSupportedException, class));
        };
        let (from, to) = (original.get(self), clone.get(self));
        // SAFETY: the clone is new, and has the original's class and length.
        unsafe { self.mutator.copy_object(from.raw(), to.raw(), gc::size_of(from).get()) };
        if class.is_finalizable() {
            gc::register_finalizer(self, &clone)?;
        }
        Ok(clone)
    }
}

#[inline]
fn copy(t: &Thread, from: Ref<'_>, start: i32, to: Ref<'_>, at: i32, length: i32) -> Result<(), Refusal> {
    let (source, target) = match (from.class().component(), to.class().component()) {
        (Some(source), Some(target)) if source.basic_type() == target.basic_type() => (source, target),
        _ => return Err(wrong_types(from.class(), to.class())),
    };
    let fits = |array: Ref<'_>, first: i32| first as usize + length as usize <= array.length();
    if start | at | length < 0 || !fits(from, start) || !fits(to, at) {
        return Err(out_of_bounds(
            source,
            [("source", from.length(), start), ("destination", to.length(), at)],
            length,
        ));
    }
    let (start, at, length) = (start as usize, at as usize, length as usize);
    if source.is_primitive() {
        let size = source.basic_type().size();
        let place = |array: Ref<'_>, index: usize| array.raw().field::<u8>(ARRAY_ELEMENTS_OFFSET + index * size);
        // SAFETY: both ranges were checked.
        unsafe { std::ptr::copy(place(from, start), place(to, at), length * size) };
    } else if source.is_subtype_of(target) {
        // SAFETY: both ranges were checked, and so were the types.
        unsafe { t.mutator.copy_references(from.raw().element(start), to.raw().element(at), length) };
    } else {
        for index in 0..length {
            let element = from.element(start + index);
            if element.is_some_and(|element| !element.is_instance_of(target)) {
                return Err(wrong_element(source, target));
            }
            to.set_element(t, at + index, element);
        }
    }
    Ok(())
}

/// How the messages name an array with this component.
fn kind(component: ClassRef) -> &'static str {
    match component.basic_type() {
        BasicType::Reference => "object array",
        primitive => primitive.name(),
    }
}

#[cold]
fn wrong_types(from: ClassRef, to: ClassRef) -> Refusal {
    let message = match (from.component(), to.component()) {
        (None, _) => format!("source type {from} is not an array"),
        (_, None) => format!("destination type {to} is not an array"),
        (Some(source), Some(target)) => {
            format!("type mismatch: can not copy {}[] into {}[]", kind(source), kind(target))
        }
    };
    (&errors::ArrayStoreException, message)
}

#[cold]
fn wrong_element(source: ClassRef, target: ClassRef) -> Refusal {
    let message = match target.is_subtype_of(source) {
        true => format!(
            "element type mismatch: can not cast one of the elements of {source}[] to the type of the destination array, {target}"
        ),
        false => format!("type mismatch: can not copy {source}[] into {target}[]"),
    };
    (&errors::ArrayStoreException, message)
}

/// Each side is its name, the length of its array, and its first index.
#[cold]
fn out_of_bounds(component: ClassRef, sides: [(&str, usize, i32); 2], length: i32) -> Refusal {
    let kind = kind(component);
    let before = sides.iter().find(|side| side.2 < 0);
    let before = before.map(|(name, size, first)| format!("{name} index {first} out of bounds for {kind}[{size}]"));
    let message = before.or_else(|| (length < 0).then(|| format!("length {length} is negative"))).or_else(|| {
        let ends = sides.map(|(name, size, first)| (name, size, first as usize + length as usize));
        let (name, size, end) = ends.into_iter().find(|&(_, size, end)| end > size)?;
        Some(format!("last {name} index {end} out of bounds for {kind}[{size}]"))
    });
    (&errors::ArrayIndexOutOfBoundsException, message.unwrap_or_default())
}
