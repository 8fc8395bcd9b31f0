//! The newest file of a class that has been redefined, which is the one that reflection and agents show.
//!
//! The library keeps annotations as bytes, and looks their constants up later in the class's one pool, so an index must
//! never change its meaning. Reflection therefore sees the first pool with an *appendix*, and the annotations of a later
//! version are renumbered to match.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cortado_classfile::{AttributeKind, Attributes, ClassFile, CpIndex, FieldInfo, MethodInfo, renumber_annotations};
use parking_lot::Mutex;

use super::{Class, ClassRef, Field, Method};
use crate::linking::ConstantPool;
use crate::speculation;

struct Versions {
    latest: &'static ConstantPool,
    appendix: Vec<(&'static ConstantPool, CpIndex)>,
    /// Where the appendix has each constant, by its bytes.
    positions: BTreeMap<&'static [u8], usize>,
}

/// By the address of the class.
static REDEFINED: Mutex<BTreeMap<u32, Versions>> = Mutex::new(BTreeMap::new());

/// Goes with the class's domain, so that no later class at the same address finds the entry.
struct Eraser(u32);

impl Drop for Eraser {
    fn drop(&mut self) {
        REDEFINED.lock().remove(&self.0);
    }
}

/// The attributes of a class or a member, in some version.
#[derive(Clone, Copy)]
pub struct Declaration {
    pool: &'static ConstantPool,
    pub attributes: Attributes<'static>,
}

impl Class {
    pub(super) fn set_latest_pool(&'static self, latest: &'static ConstantPool) {
        let first = || {
            self.domain.own(Eraser(self.address()));
            Versions { latest, appendix: Vec::new(), positions: BTreeMap::new() }
        };
        REDEFINED.lock().entry(self.address()).or_insert_with(first).latest = latest;
    }

    fn latest_pool(&'static self) -> Option<&'static ConstantPool> {
        let redefined = || REDEFINED.lock().get(&self.address()).map(|versions| versions.latest);
        speculation::may_redefine().then(redefined).flatten().or(self.pool())
    }

    /// Absent for arrays and primitives, as is the next.
    pub fn latest_file(&'static self) -> Option<ClassFile<'static>> {
        self.latest_pool().map(|pool| pool.file)
    }

    pub fn declaration(&'static self) -> Option<Declaration> {
        self.latest_pool().map(|pool| Declaration { pool, attributes: pool.file.attributes() })
    }

    /// The constant that reflection knows by this number.
    pub fn reflected_constant(&'static self, number: usize) -> Option<(&'static ConstantPool, CpIndex)> {
        let first = self.pool().filter(|_| number > 0)?;
        match number.checked_sub(first.file.pool().count()) {
            None => Some((first, CpIndex(number as u16))),
            Some(position) => REDEFINED.lock().get(&self.address())?.appendix.get(position).copied(),
        }
    }
}

impl Field {
    /// Absent for a field that the VM has added.
    pub fn latest(&self) -> Option<(FieldInfo<'static>, Declaration)> {
        let pool = self.info().and(self.holder().latest_pool())?;
        let info = pool.file.field(self.index.into());
        Some((info, Declaration { pool, attributes: info.attributes() }))
    }
}

impl Method {
    pub fn latest(&'static self) -> (MethodInfo<'static>, Declaration) {
        let pool = self.holder().latest_pool().unwrap_or(self.pool());
        let is_it = |it: &MethodInfo<'_>| (it.name(), it.descriptor()) == (self.name(), self.descriptor());
        let info = match self.current() {
            body if std::ptr::eq(body.pool(), pool) => body.info(),
            _ => pool.file.methods().find(is_it).expect("redefinition removes no method"),
        };
        (info, Declaration { pool, attributes: info.attributes() })
    }
}

impl Declaration {
    /// For attributes of the class's first file.
    pub fn original(class: ClassRef, attributes: Attributes<'static>) -> Declaration {
        Declaration { pool: class.pool().expect("a class with attributes has a file"), attributes }
    }

    /// The body of an attribute with annotations, as reflection is to read it.
    pub fn annotations(self, kind: AttributeKind) -> Option<Cow<'static, [u8]>> {
        let (body, class) = (self.attributes.find(kind)?, self.pool.holder());
        let first = class.pool().filter(|&first| !std::ptr::eq(first, self.pool)).map(|first| first.file.pool());
        let Some(first) = first else { return Some(body.into()) };
        let mut all = REDEFINED.lock();
        let Versions { appendix, positions, .. } = all.get_mut(&class.address())?;
        let renumber = |index: CpIndex| {
            let constant = self.pool.file.pool().literal_bytes(index)?;
            if first.literal_bytes(index) == Some(constant) {
                return Some(index);
            }
            let position = *positions.entry(constant).or_insert_with(|| {
                appendix.push((self.pool, index));
                appendix.len() - 1
            });
            u16::try_from(first.count() + position).ok().map(CpIndex)
        };
        Some(renumber_annotations(kind, body, renumber).into())
    }
}
