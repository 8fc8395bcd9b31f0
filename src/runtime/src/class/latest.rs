//! The newest file of a class that has been redefined, which is the one that reflection and agents show.

use std::collections::BTreeMap;

use cortado_classfile::{ClassFile, FieldInfo};
use parking_lot::Mutex;

use super::{Class, Field};
use crate::linking::ConstantPool;
use crate::speculation;

/// By the address of the class.
static LATEST: Mutex<BTreeMap<u32, &'static ConstantPool>> = Mutex::new(BTreeMap::new());

/// Goes with the class's domain, so that no later class at the same address finds the entry.
struct Eraser(u32);

impl Drop for Eraser {
    fn drop(&mut self) {
        LATEST.lock().remove(&self.0);
    }
}

impl Class {
    pub(super) fn set_latest_pool(&'static self, pool: &'static ConstantPool) {
        let is_first = LATEST.lock().insert(self.address(), pool).is_none();
        if is_first {
            self.domain.own(Eraser(self.address()));
        }
    }

    /// Absent for arrays and primitives.
    pub fn latest_file(&'static self) -> Option<ClassFile<'static>> {
        let redefined = speculation::may_redefine().then(|| LATEST.lock().get(&self.address()).copied()).flatten();
        redefined.or(self.pool()).map(|pool| pool.file)
    }
}

impl Field {
    /// Absent for a field that the VM has added.
    pub fn latest_info(&self) -> Option<FieldInfo<'static>> {
        self.info().and(self.holder().latest_file()).map(|file| file.field(self.index.into()))
    }
}
