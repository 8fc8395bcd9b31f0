//! Building a *twin* of each class of this run: the same class, as it would be if it had never been used.

use std::alloc::Layout;
use std::io;

use cortado_classfile::{ClassFile, Instruction, Tag};
use cortado_platform::Bytes;
use rustc_hash::FxHashMap;

use super::{Directory, Prebuilt, Standing, kinship};
use crate::class::{Blueprint, DispatchOrder, Traits, build};
use crate::code::{self, Link, MethodData, has_site};
use crate::linking::{Conditions, Operand, PlannedLink, Planner, Selector};
use crate::metadata::{Arena, Domain, Low, Room};
use crate::{ClassRef, MethodRef};

pub(super) struct Order<'a> {
    /// Supertypes may come after their subtypes.
    pub classes: &'a [ClassRef],
    pub generation: u32,
    /// How many classes the run has asked for.
    pub wanted: u32,
}

struct Builder<'a> {
    domain: &'static Domain,
    directory: &'a Directory,
    /// By the address of the original. `None` if it cannot have one.
    twins: FxHashMap<u32, Option<ClassRef>>,
    /// Each original with its twin, oldest first.
    pairs: Vec<(ClassRef, ClassRef)>,
    /// By the key of the original.
    selectors: FxHashMap<u32, &'static Selector>,
}

/// Builds an item, shows it to `write`, and empties the room.
///
/// # Safety
/// The room is empty, and no other thread uses it.
pub(super) unsafe fn build_item(room: Room, order: &Order<'_>, write: impl FnOnce(&[u8])) -> io::Result<()> {
    let arena = Arena::over(room.open()?);
    let start = arena.allocate_bytes(Layout::new::<Directory>());
    let table = arena.zeroed((2 * order.classes.len()).next_power_of_two());
    let (first_call, generation) = (code::stubs().first_call, order.generation);
    let mut directory = Directory { room: start.get(), first_call, generation, count: 0, left_out: 0, table };

    let domain = Domain::unlisted(arena);
    let (twins, pairs, selectors) = Default::default();
    let mut builder = Builder { domain, directory: &directory, twins, pairs, selectors };
    // The other half is for the plans and the lookup tables.
    let has_room = |_: &&ClassRef| domain.arena.room_left().is_some_and(|left| left > Room::SIZE / 2);
    order.classes.iter().take_while(has_room).for_each(|&class| _ = builder.make_twin(class));
    let pairs = std::mem::take(&mut builder.pairs);
    pairs.iter().for_each(|&(class, twin)| builder.plan_links(class, twin));
    pairs.iter().for_each(|&(class, twin)| builder.repeat_lookups(class, twin));

    directory.count = pairs.len() as u32;
    directory.left_out = order.wanted.saturating_sub(directory.count);
    let size: Option<Bytes> = domain.arena.room_left().map(|left| Room::SIZE - left);
    // SAFETY: the directory has its place at the start, the arena has filled `size` bytes, and no twin is used again.
    unsafe {
        start.write(directory);
        size.inspect(|size| write(std::slice::from_raw_parts(start.as_ptr(), size.get())));
        room.clear()?;
    }
    size.map(drop).ok_or(io::ErrorKind::FileTooLarge.into())
}

impl Builder<'_> {
    fn twin(&self, class: ClassRef) -> Option<ClassRef> {
        *self.twins.get(&class.address())?
    }

    fn twin_method(&self, method: MethodRef) -> Option<MethodRef> {
        self.twin(method.holder())?.methods().get(usize::from(method.index))
    }

    fn make_twin(&mut self, class: ClassRef) -> Option<ClassRef> {
        // Each supertype has fewer of its own, so this order needs no recursion, however deep the hierarchy.
        let mut missing: Vec<_> = class.supertypes().filter(|it| !self.twins.contains_key(&it.address())).collect();
        missing.sort_by_cached_key(|it| it.ancestry().count() + it.all_interfaces().len());
        for class in missing {
            let twin = self.build_twin(class);
            self.twins.insert(class.address(), twin);
            self.pairs.extend(twin.map(|twin| (class, twin)));
        }
        self.twin(class)
    }

    /// Its supertypes have had their turn.
    fn build_twin(&self, class: ClassRef) -> Option<ClassRef> {
        let (original, fingerprint, arena) = (class.file()?, class.fingerprint()?, &self.domain.arena);
        let standing = Standing::of(class.loader(), class.traits)?;
        let entry = Some(self.directory.entry(fingerprint)).filter(|entry| entry.get().is_none())?;
        let superclass = class.superclass().map_or(Some(None), |it| self.twin(it).map(Some))?;
        let interfaces: Vec<_> = class.interfaces().map(|it| self.twin(it)).collect::<Option<_>>()?;

        let is_in_image = class.traits.contains(Traits::IN_IMAGE);
        let bytes = if is_in_image { arena.copy(original.bytes()) } else { &[] };
        let index = arena.copy(original.index());
        let file = ClassFile::new(if is_in_image { bytes } else { original.bytes() }, index);
        let plan = Blueprint {
            file,
            fingerprint: Some(fingerprint),
            name: file.name(),
            superclass,
            interfaces: &interfaces,
            domain: self.domain,
            package: class.package,
            traits: standing.traits,
        };
        let order = DispatchOrder::new(plan.file, plan.superclass, plan.package).ok()?;
        let (kinship, twin) = (kinship(&plan)?, build(&plan, order));
        twin.modifiers();
        let prebuilt =
            Prebuilt { fingerprint, standing, is_taken: false.into(), class: Low::new(twin), kinship, index, bytes };
        entry.set(Some(arena.allocate(prebuilt)));
        for (_, method) in class.methods().iter().zip(twin.methods()).filter(|pair| pair.0.code.data().is_some()) {
            MethodData::of(method);
        }
        Some(twin)
    }

    /// Plans to link the instructions of `twin` that are linked in `class`.
    fn plan_links(&mut self, class: ClassRef, twin: ClassRef) {
        let Some(pool) = twin.pool() else { return };
        let mut planner = Planner::new(pool);
        for (method, twin_method) in class.methods().iter().zip(twin.methods()) {
            let Some((data, twin_data)) = method.code.data().zip(twin_method.code.data()) else { continue };
            let has_run = |it: &Instruction<'_>| {
                has_site(it.opcode) && (data.quick(it.bci).is_some() || data.site(it.bci).get() != Link::default())
            };
            for instruction in twin_data.code().instructions().filter(has_run) {
                match Operand::of(pool, &instruction) {
                    Some(operand) => _ = self.plan_link(&mut planner, data, twin_data, &instruction, operand),
                    // Of the other constants, only numbers link without being resolved.
                    None => _ = twin_data.try_link(&instruction),
                }
            }
        }
        // SAFETY: only this builder knows the twin.
        unsafe { planner.finish() };
    }

    fn plan_link(
        &mut self,
        planner: &mut Planner,
        data: &MethodData,
        twin_data: &MethodData,
        instruction: &Instruction<'_>,
        operand: Operand,
    ) -> Option<()> {
        let pool = data.method().pool();
        let named = pool.resolved_class(operand.class)?;
        let (holder, member, conditions) = match operand.member {
            None => (named, 0, Conditions::empty()),
            Some(index) if pool.file.pool().tag(index) == Tag::Fieldref => {
                let field = pool.resolved_field(index)?;
                let twin = &self.twin(field.holder())?.fields()[usize::from(field.index)];
                let conditions = Conditions::of_use(pool.holder(), field.holder(), field.flags, field.descriptor())?;
                (field.holder(), Low::new(twin).address(), conditions)
            }
            Some(index) => {
                let method = pool.resolved_method(index).filter(|it| !it.is_signature_polymorphic())?;
                let conditions = Conditions::of_use(pool.holder(), method.holder(), method.flags, method.descriptor())?;
                (method.holder(), self.twin_method(method)?.address(), conditions)
            }
        };
        let link = PlannedLink { operand, named: self.twin(named)?, holder: self.twin(holder)?, member, conditions };
        planner.add(&link, || twin_data.prepare_link(instruction))?;

        let [selector, twin_selector] = [data, twin_data].map(|it| it.selector(instruction));
        self.selectors.extend(selector.map(Selector::key).zip(twin_selector));
        Some(())
    }

    /// Asks `twin` what `class` has been asked: which methods it selects, and whose subtype it is.
    fn repeat_lookups(&self, class: ClassRef, twin: ClassRef) {
        for key in class.lookup_table.keys() {
            if let Some(selector) = self.selectors.get(&key) {
                selector.try_select(twin);
            } else if let Some(&Some(other)) = self.twins.get(&key) {
                twin.is_subtype_of(other);
            }
        }
    }
}
