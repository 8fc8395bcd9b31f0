//! The dispatch order of a class: which vtable entries its methods override, and which they add.
//!
//! Only methods of classes have entries. Calls that resolve to a method of an interface, whatever the instruction,
//! go through the lookup table, so linking a class never has to look at its interfaces.

use cortado_classfile::{AccessFlags, ClassFile, MethodInfo};
use hashbrown::HashTable;

use super::{ClassRef, Method, MethodRef};
use crate::loading::Package;

/// In older class files, a method overrides only what it can access in the nearest class that declares it.
const FIRST_TRANSITIVE_VERSION: u16 = 51;

/// Plain data: methods are positions in the class file.
pub(crate) struct DispatchOrder {
    pub length: u32,
    /// For each method, the entry through which it is called.
    pub indexes: Vec<u32>,
    /// Each entry that differs from the superclass's, with the method that it holds.
    pub own_entries: Vec<(u32, u16)>,
}

fn is_virtual(method: MethodInfo<'_>) -> bool {
    !method.flags().intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && method.name() != b"<init>"
}

fn is_inherited_by_all(flags: AccessFlags) -> bool {
    flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
}

fn can_be_overridden_from(method: MethodRef, package: &Package) -> bool {
    is_inherited_by_all(method.flags) || method.holder().package == package
}

/// Spreads a member's hash over the bits that the table uses.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl DispatchOrder {
    /// Fails with the final method that the class would override.
    pub fn new(file: ClassFile<'_>, superclass: Option<ClassRef>, package: &Package) -> Result<Self, MethodRef> {
        let inherited = superclass.map_or(&[][..], |class| class.vtable());
        let indexes = vec![Method::NO_VTABLE_INDEX; file.method_count()];
        let mut order = DispatchOrder { length: inherited.len() as u32, indexes, own_entries: Vec::new() };

        let mut virtuals = HashTable::with_capacity(file.method_count());
        for (position, method) in file.methods().enumerate().filter(|&(_, method)| is_virtual(method)) {
            virtuals.insert_unique(spread(method.hash()), (method.hash(), position as u16), |entry| spread(entry.0));
        }
        let namesake = |other: MethodRef| {
            let same = |&(hash, position): &(u32, u16)| {
                hash == other.hash && {
                    let method = file.method(position.into());
                    other.signature().is(method.name(), method.descriptor())
                }
            };
            virtuals.find(spread(other.hash), same).map(|entry| entry.1)
        };

        for (entry, current) in inherited.iter().map(|method| method.get()).enumerate() {
            let Some(position) = namesake(current) else { continue };
            // Overriding is transitive (JVMS 5.4.5), so any method that ever held the entry will do.
            let earlier = superclass.into_iter().flat_map(|it| it.ancestry()).map_while(|it| it.vtable().get(entry));
            let reach = if file.major_version() < FIRST_TRANSITIVE_VERSION { 1 } else { usize::MAX };
            if !earlier.take(reach).any(|method| can_be_overridden_from(method.get(), package)) {
                continue;
            }
            if current.flags.is_final() && can_be_overridden_from(current, package) {
                return Err(current);
            }
            if file.flags().is_interface() {
                continue;
            }
            order.own_entries.push((entry as u32, position));
            // The method may be called through this entry only if whatever overrides the entry overrides it too.
            let equally_narrow = !is_inherited_by_all(current.flags) && current.vtable_index == entry as u32;
            let equally_narrow = equally_narrow && can_be_overridden_from(current, package);
            if equally_narrow || is_inherited_by_all(file.method(position.into()).flags()) {
                order.indexes[usize::from(position)] = entry as u32;
            }
        }

        // Final methods get entries too: that is how a subclass is found to override one.
        if !file.flags().intersects(AccessFlags::INTERFACE | AccessFlags::FINAL) {
            for (position, method) in file.methods().enumerate() {
                if order.indexes[position] == Method::NO_VTABLE_INDEX && is_virtual(method) {
                    order.indexes[position] = order.length;
                    order.own_entries.push((order.length, position as u16));
                    order.length += 1;
                }
            }
        }
        Ok(order)
    }
}
