//! Method and field IDs. Under the checker an ID is the address of a record that outlives its class, so that it
//! cannot be taken for a later member at the same address.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use cortado_classfile::{FieldType, MethodDescriptor};
use cortado_runtime::{ClassRef, FieldRef, MethodRef};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::fault::{Checked, Fault, Kind};
use super::shared::{Seen, SharedTable};
use super::site::Site;

#[derive(Clone, Copy)]
pub enum Member {
    Method(MethodRef),
    Field(FieldRef),
}

impl Member {
    pub fn holder(self) -> ClassRef {
        match self {
            Member::Method(method) => method.holder(),
            Member::Field(field) => field.holder(),
        }
    }

    pub fn is_static(self) -> bool {
        match self {
            Member::Method(method) => method.flags.is_static(),
            Member::Field(field) => field.flags.is_static(),
        }
    }

    /// The ID that the unchecked functions take.
    pub fn address(self) -> usize {
        match self {
            Member::Method(method) => std::ptr::from_ref(method) as usize,
            Member::Field(field) => std::ptr::from_ref(field) as usize,
        }
    }
}

/// A type that values must have.
pub struct Expected {
    pub descriptor: FieldType<'static>,
    /// The address of the last class that was found to have it.
    pub accepted: AtomicU32,
}

/// `member` and `types` may be used only while `is_loaded`.
pub struct Id {
    is_loaded: AtomicBool,
    pub member: Member,
    /// Of a method's parameters, or of the field.
    pub types: Box<[Expected]>,
    pub name: String,
    obtained: Site,
}

static IDS: SharedTable<Id> = SharedTable::new();
/// Never held across a safepoint.
static BY_MEMBER: Mutex<FxHashMap<usize, &'static Id>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Default)]
pub struct KnownIds(Seen<Id>);

impl KnownIds {
    /// The ID to give to native code.
    pub fn issue(&mut self, member: Member, site: Site) -> u64 {
        let id: &'static Id = BY_MEMBER.lock().entry(member.address()).or_insert_with(|| {
            let (name, types): (_, Vec<_>) = match member {
                Member::Method(it) => {
                    (format!("the method {it:?}"), MethodDescriptor(it.descriptor()).parameters().collect())
                }
                Member::Field(it) => (format!("the field {it:?}"), vec![FieldType(it.descriptor())]),
            };
            let types =
                types.into_iter().map(|descriptor| Expected { descriptor, accepted: AtomicU32::new(0) }).collect();
            let id =
                &*Box::leak(Box::new(Id { is_loaded: AtomicBool::new(true), member, types, name, obtained: site }));
            member.holder().domain.on_unload(move || {
                BY_MEMBER.lock().remove(&id.member.address());
                id.is_loaded.store(false, Release);
            });
            id
        });
        let address = std::ptr::from_ref(id) as usize;
        IDS.get_or_add(&mut self.0, address, || id);
        address as u64
    }

    /// The record for `word`, whose class is still loaded.
    #[inline(always)]
    pub fn check(&mut self, word: u64) -> Checked<&'static Id> {
        let id = IDS.get(&mut self.0, word as usize);
        id.filter(|id| id.is_loaded.load(Acquire)).ok_or_else(|| refuse(word, id))
    }
}

#[cold]
fn refuse(word: u64, id: Option<&Id>) -> Box<Fault> {
    match id {
        Some(id) => {
            let message = format_args!("is stale: it is the ID of {}, whose class has been unloaded", id.name);
            Kind::InvalidId.fault(message).after("obtained", id.obtained)
        }
        None if word == 0 => Kind::NullArgument.fault("is a null ID: the lookup may have failed"),
        None => Kind::InvalidId.fault(format_args!("is an invalid ID ({word:#x})")),
    }
}
