//! The newest file of a class that has been redefined, which is the one that reflection and agents show.
//!
//! The library keeps annotations as bytes, and looks their constants up later in the class's one pool, so an index must
//! never change its meaning. Reflection therefore sees the first pool with an *appendix*, and the annotations of a later
//! version are renumbered to match.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cortado_classfile::{AttributeKind, Attributes, ClassFile, CpIndex, FieldInfo, MethodInfo, renumber_annotations};
use parking_lot::Mutex;

use super::{Class, ClassRef, Field, Method, MethodRef};
use crate::linking::ConstantPool;
use crate::{options, speculation};

struct Versions {
    latest: &'static ConstantPool,
    /// Every method that a version has added, oldest first. One that was removed again stays.
    added: Vec<MethodRef>,
    appendix: Vec<(&'static ConstantPool, CpIndex)>,
    /// Where the appendix has each constant, by its bytes.
    positions: BTreeMap<&'static [u8], usize>,
}

/// By the address of the class.
static REDEFINED: Mutex<BTreeMap<u32, Versions>> = Mutex::new(BTreeMap::new());

/// The attributes of a class or a member, in some version.
#[derive(Clone, Copy)]
pub struct Declaration {
    pool: &'static ConstantPool,
    pub attributes: Attributes<'static>,
}

impl Class {
    pub(super) fn set_latest(&'static self, latest: &'static ConstantPool, added: &[MethodRef]) {
        let first = || {
            // No later class at the same address may find the entry.
            let address = self.address();
            self.domain.on_unload(move || _ = REDEFINED.lock().remove(&address));
            Versions { latest, added: Vec::new(), appendix: Vec::new(), positions: BTreeMap::new() }
        };
        let mut all = REDEFINED.lock();
        let versions = all.entry(self.address()).or_insert_with(first);
        versions.latest = latest;
        versions.added.extend(added);
    }

    #[inline]
    pub(super) fn added_methods(&self) -> Vec<MethodRef> {
        let look_up = || Some(REDEFINED.lock().get(&(std::ptr::from_ref(self) as u32))?.added.clone());
        options::get().redefinition_adds_methods.then(look_up).flatten().unwrap_or_default()
    }

    /// The methods that the class has ever had. A position among them is the `slot` of reflection.
    pub fn methods_ever(&self) -> impl Iterator<Item = MethodRef> + use<> {
        self.methods().iter().chain(self.added_methods())
    }

    /// Those that it has now.
    pub fn latest_methods(&self) -> impl Iterator<Item = MethodRef> + use<> {
        let may_be_gone = options::get().redefinition_adds_methods;
        self.methods_ever().filter(move |method| !may_be_gone || method.find_latest().is_some())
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
    /// A method that was removed keeps its first declaration.
    pub fn latest(&'static self) -> (MethodInfo<'static>, Declaration) {
        let (info, pool) = self.find_latest().unwrap_or((self.info(), self.pool()));
        (info, Declaration { pool, attributes: info.attributes() })
    }

    fn find_latest(&'static self) -> Option<(MethodInfo<'static>, &'static ConstantPool)> {
        let pool = self.holder().latest_pool()?;
        let is_it = |it: &MethodInfo<'_>| (it.name(), it.descriptor()) == (self.name(), self.descriptor());
        match self.current() {
            body if std::ptr::eq(body.pool(), pool) => Some((body.info(), pool)),
            _ => pool.file.methods().find(is_it).map(|info| (info, pool)),
        }
    }

    /// Its position among [`Class::methods_ever`].
    pub fn slot(&'static self) -> usize {
        let (class, original) = (self.holder(), self.original());
        let added = class.added_methods().iter().position(|&it| it == original);
        added.map_or(original.index.into(), |position| class.methods().len() + position)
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
