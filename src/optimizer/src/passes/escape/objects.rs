//! The objects that a trial tracks at one point of the graph.

use std::rc::Rc;

use super::Trial;
use crate::ir::{Access, ClassId, Value};

#[derive(Clone, PartialEq)]
pub(super) struct Contents {
    pub class: ClassId,
    pub length: Option<u32>,
    pub is_box: bool,
    pub locks: u32,
    /// The fields that were written, each with the plain access that writes it. A value may be a name.
    pub fields: Vec<(Access, Value)>,
}

impl Contents {
    pub fn has_shape_of(&self, other: &Contents) -> bool {
        (self.class, self.length, self.is_box, self.locks) == (other.class, other.length, other.is_box, other.locks)
    }

    pub fn get(&self, field: Access) -> Option<Value> {
        self.fields.iter().find(|(known, _)| known.offset == field.offset).map(|&(_, value)| value)
    }

    pub fn set(&mut self, field: Access, value: Value) {
        match self.fields.iter_mut().find(|(known, _)| known.offset == field.offset) {
            Some((_, known)) => *known = value,
            None => self.fields.push((field, value)),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Status {
    Virtual(Rc<Contents>),
    /// It has been allocated on this path, as this value.
    Real(Value),
    /// Paths met on which it differed too much. If it is still used, this object is the one that must stay real.
    Lost(Value),
}

/// Sorted by name, and shared between blocks until one changes it.
#[derive(Clone, Default)]
pub(super) struct Objects(Rc<Vec<(Value, Status)>>);

impl Objects {
    pub fn all(&self) -> &[(Value, Status)] {
        &self.0
    }

    pub fn is_shared_with(&self, other: &Objects) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    fn find(&self, name: Value) -> Result<usize, usize> {
        self.0.binary_search_by_key(&name, |&(name, _)| name)
    }

    pub fn status(&self, name: Value) -> Status {
        self.find(name).map_or(Status::Lost(name), |index| self.0[index].1.clone())
    }

    pub fn contents(&self, name: Value) -> Option<&Rc<Contents>> {
        match &self.0[self.find(name).ok()?].1 {
            Status::Virtual(contents) => Some(contents),
            _ => None,
        }
    }

    pub fn contents_mut(&mut self, name: Value) -> Option<&mut Contents> {
        let index = self.find(name).ok()?;
        match &mut Rc::make_mut(&mut self.0)[index].1 {
            Status::Virtual(contents) => Some(Rc::make_mut(contents)),
            _ => None,
        }
    }

    pub fn set(&mut self, name: Value, status: Status) {
        match self.find(name) {
            Ok(index) => Rc::make_mut(&mut self.0)[index].1 = status,
            Err(index) => Rc::make_mut(&mut self.0).insert(index, (name, status)),
        }
    }

    /// Takes a virtual object out, to go on under another name.
    pub fn take(&mut self, name: Value) -> Option<Rc<Contents>> {
        let (index, contents) = (self.find(name).ok()?, self.contents(name)?.clone());
        Rc::make_mut(&mut self.0).remove(index);
        Some(contents)
    }
}

impl Trial<'_> {
    /// Learns that an object must stay real, and so must what it holds and what was merged in it.
    pub(super) fn escape(&mut self, name: Value) {
        if !self.names.contains(name) {
            return;
        }
        self.has_learned = true;
        let held = self.objects.take(name);
        self.objects.set(name, Status::Real(name));
        if self.lessons.escaping.insert(name) {
            self.sources.remove(&name).into_iter().flatten().for_each(|source| self.escape(source));
        }
        for &(_, value) in held.iter().flat_map(|contents| &contents.fields) {
            self.require_real(value);
        }
    }

    /// The value for `value` where it cannot be virtual.
    pub(super) fn require_real(&mut self, value: Value) -> Value {
        match self.current(value) {
            name if self.names.contains(name) && self.objects.contents(name).is_some() => self.escape(name),
            real => return real,
        }
        value
    }

    /// What `value` is here: a real value, or the name of an object that is still virtual.
    pub(super) fn current(&mut self, value: Value) -> Value {
        let value = self.resolve(value);
        if !self.names.contains(value) {
            return value;
        }
        match self.objects.status(value) {
            Status::Virtual(_) => {}
            Status::Real(real) => return real,
            Status::Lost(culprit) => {
                self.escape(culprit);
                self.objects.set(value, Status::Real(value));
            }
        }
        value
    }
}
