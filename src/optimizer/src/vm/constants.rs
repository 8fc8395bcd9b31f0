//! Objects that are constants of a compilation.
//!
//! Code reads a constant from a root cell. An object that was found in a constant's field gets a cell in the domain
//! of that constant, which keeps it alive anyway. So no code keeps a loader alive: when one goes, the code that names
//! any of its classes or cells goes with it.

use cortado_classfile::{FieldType, VmAnnotations};
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::jdk::invoke::CallSite;
use cortado_runtime::metadata::{Domain, RootCell};
use cortado_runtime::speculation::Assumption;
use cortado_runtime::warm::Sighting;
use cortado_runtime::{ClassRef, FieldRef, Loader, MethodRef, Ref, Thread, invoke};
use rustc_hash::FxHashMap;

use super::metadata::{at, is_trusted};
use super::{Vm, class_id, field_access};
use crate::ir::{self, Access, BoxCache, Location, MemType};
use crate::world::{BoxLayout, Constant};

#[derive(Clone, Copy)]
pub(super) struct KnownObject {
    pub cell: &'static RootCell,
    domain: &'static Domain,
    pub class: ClassRef,
    /// The class that it stands for, if it is a mirror.
    pub mirrored: Option<ClassRef>,
    pub length: i32,
    /// For an array from a `@Stable` field: through how many dimensions its elements are stable.
    stable_dimensions: usize,
}

#[derive(Default)]
pub(super) struct Constants {
    objects: FxHashMap<ir::RootCell, KnownObject>,
    /// The one cell that stands for the object in each cell that has been seen.
    canonical: FxHashMap<u32, ir::RootCell>,
    by_class: FxHashMap<ClassRef, Vec<&'static RootCell>>,
}

impl Constants {
    pub fn get(&self, cell: ir::RootCell) -> KnownObject {
        self.objects[&cell]
    }

    /// The cell of this compilation that holds `object`. `make` is asked for one if there is none yet.
    fn intern(
        &mut self,
        t: &Thread,
        object: Ref<'_>,
        domain: &'static Domain,
        make: impl FnOnce() -> &'static RootCell,
    ) -> ir::RootCell {
        let (class, mirrored) = (object.class(), object.as_class());
        let same_class = self.by_class.entry(class).or_default();
        if let Some(known) = same_class.iter().find(|cell| cell.get(t) == Some(object)) {
            return ir::RootCell(known.address());
        }
        let (cell, domain) = mirrored.map_or_else(|| (make(), domain), |class| (class.mirror_cell(), class.domain));
        same_class.push(cell);
        let length = if class.is_array() { object.length() as i32 } else { 0 };
        let id = ir::RootCell(cell.address());
        self.objects.insert(id, KnownObject { cell, domain, class, mirrored, length, stable_dimensions: 0 });
        id
    }
}

/// Why a place in a constant object may be folded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constancy {
    Final,
    /// Once it is not zero.
    Stable,
    /// Until the call site gets another target.
    CallSiteTarget,
}

impl KnownObject {
    /// How `access` at `offset` is constant, and through how many dimensions the array that it gives is stable.
    fn constancy(&self, offset: i64, access: Access) -> Option<(Constancy, usize)> {
        match access.location {
            Location::Field(field) => {
                let field: FieldRef = at(field)?;
                let has_field = match field.flags.is_static() {
                    true => self.mirrored == Some(field.holder()) && field.holder().is_initialized(),
                    false => self.class.is_subtype_of(field.holder()),
                };
                let is_stable = field.annotations.contains(VmAnnotations::STABLE);
                let dimensions = if is_stable { FieldType(field.descriptor()).dimensions() } else { 0 };
                match () {
                    _ if !has_field => None,
                    _ if is_trusted(field) => Some((Constancy::Final, dimensions)),
                    _ if is_stable => Some((Constancy::Stable, dimensions)),
                    _ => (CallSite::CLASS.is(field.holder()) && field.name() == b"target")
                        .then_some((Constancy::CallSiteTarget, 0)),
                }
            }
            Location::Element(ty) => {
                let element = super::element_type(self.class.component()?.basic_type());
                let start = offset.checked_sub(ARRAY_ELEMENTS_OFFSET as i64)?;
                let is_inside =
                    (0..=(i64::from(self.length) << element.shift()) - (1 << access.ty.shift())).contains(&start);
                let is_whole = ty == element && start % (1 << access.ty.shift()) == 0;
                (is_inside && is_whole).then_some((Constancy::Stable, self.stable_dimensions.checked_sub(1)?))
            }
            _ => None,
        }
    }
}

/// The number at `address`, as `Op::Const` holds it.
///
/// # Safety
/// A value of type `ty` lies there.
pub(super) unsafe fn read_number(address: usize, ty: MemType) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
            MemType::I8 => (address as *const i8).read_volatile().into(),
            MemType::U8 => (address as *const u8).read_volatile().into(),
            MemType::I16 => (address as *const i16).read_volatile().into(),
            MemType::U16 => (address as *const u16).read_volatile().into(),
            MemType::I32 => (address as *const i32).read_volatile().into(),
            MemType::F32 | MemType::Ref => (address as *const u32).read_volatile().into(),
            MemType::I64 | MemType::F64 => (address as *const i64).read_volatile(),
        }
    }
}

impl Vm {
    /// The constant for the object in a cell of `domain`, unless the cell holds null.
    pub fn constant(&self, cell: &'static RootCell, domain: &'static Domain) -> Option<ir::RootCell> {
        if let Some(&known) = self.constants.borrow().canonical.get(&cell.address()) {
            return Some(known);
        }
        let known = self.in_heap(|t| Some(self.adopt(t, cell.get(t)?, domain, || cell)));
        self.saw(Sighting::Cell { cell, found: known.map(|known| self.constants.borrow().get(known).cell) });
        let known = known?;
        self.constants.borrow_mut().canonical.insert(cell.address(), known);
        Some(known)
    }

    fn adopt(
        &self,
        t: &Thread,
        object: Ref<'_>,
        domain: &'static Domain,
        make: impl FnOnce() -> &'static RootCell,
    ) -> ir::RootCell {
        for class in std::iter::once(object.class()).chain(object.as_class()) {
            self.findings.borrow_mut().hold(t, class);
        }
        self.constants.borrow_mut().intern(t, object, domain, make)
    }

    pub(super) fn fold_read(&self, holder: ir::RootCell, offset: i64, access: Access) -> Option<Constant> {
        let constant = self.read_constant(holder, offset, access)?;
        let (cell_of, size) = (|object| self.constants.borrow().get(object).cell, 1u8 << access.ty.shift());
        let field = if let Location::Field(field) = access.location { at(field) } else { None };
        let (object, offset) = (cell_of(holder), offset as u32);
        self.saw(match constant {
            Constant::Object(found) => Sighting::Reference { object, offset, field, found: Some(cell_of(found)) },
            Constant::Bits(bits) if access.ty != MemType::Ref => {
                Sighting::Number { object, offset, size, field, bits: bits as u64 & u64::MAX >> (64 - 8 * size) }
            }
            _ => Sighting::Reference { object, offset, field, found: None },
        });
        Some(constant)
    }

    fn read_constant(&self, holder: ir::RootCell, offset: i64, access: Access) -> Option<Constant> {
        let known = self.constants.borrow().get(holder);
        let (constancy, dimensions) = known.constancy(offset, access)?;
        if let Location::Field(field) = access.location
            && let Some(field) = at(field).filter(|field: &FieldRef| field.may_be_patched())
        {
            self.assume(Assumption::NeverPatched(field.holder()));
        }
        self.in_heap(|t| {
            // SAFETY: `constancy` has checked that the object has such a field or element.
            let bits = unsafe { read_number(known.cell.get(t)?.raw().address() + offset as usize, access.ty) };
            if bits == 0 || access.ty != MemType::Ref {
                return (bits != 0 || constancy == Constancy::Final).then_some(Constant::Bits(bits));
            }
            // SAFETY: it was just read from the heap.
            let object = unsafe { Ref::from_bits(t, bits as u32) }?;
            let watch = |target| Assumption::CallSiteTarget { site: known.cell, target };
            if constancy == Constancy::CallSiteTarget && !watch(known.cell).is_promising(t) {
                return None;
            }
            let cell = self.adopt(t, object, known.domain, || self.cell_for(t, &known, offset, object));
            let mut constants = self.constants.borrow_mut();
            let found = constants.objects.get_mut(&cell).expect("it was just adopted");
            found.stable_dimensions = found.stable_dimensions.max(dimensions);
            if constancy == Constancy::CallSiteTarget {
                self.assume(watch(found.cell));
            }
            Some(Constant::Object(cell))
        })
    }

    /// A cell for the object at `offset` in `holder`, which later compilations share.
    fn cell_for(&self, t: &Thread, holder: &KnownObject, offset: i64, object: Ref<'_>) -> &'static RootCell {
        let mut knowledge = self.knowledge.borrow_mut();
        let (cells, key) = (&mut knowledge.current().cells, (holder.cell.address(), offset));
        cells.get(&key).copied().filter(|cell| cell.get(t) == Some(object)).unwrap_or_else(|| {
            let cell = holder.domain.new_cell(Some(object));
            cells.insert(key, cell);
            cell
        })
    }

    /// The method that `invokeBasic` runs for a constant handle, or that of a constant `MemberName`.
    pub fn target_method(&self, constant: ir::RootCell) -> Option<MethodRef> {
        let object = self.constants.borrow().get(constant).cell;
        let hold = |t: &Thread, method: MethodRef| self.findings.borrow_mut().hold(t, method.holder());
        let method = self.in_heap(|t| invoke::target_method(object.get(t)?).inspect(|method| hold(t, method)))?;
        self.saw(Sighting::Target { object, method });
        Some(method)
    }

    /// Finds out how `valueOf` of a box class works. It cannot before the class and its cache are initialized.
    pub fn learn_box(&self, class: ClassRef) -> Option<()> {
        if self.boxes.borrow().contains_key(&class_id(class)) {
            return Some(());
        }
        let value = field_access(class.fields().iter().find(|field| field.name() == b"value")?);
        let cache = if value.ty.value_type().is_float() { None } else { Some(self.box_cache(class, value.ty)?) };
        self.boxes.borrow_mut().insert(class_id(class), BoxLayout { value, cache });
        Some(())
    }

    fn box_cache(&self, class: ClassRef, held: MemType) -> Option<BoxCache> {
        let simple_name = class.name().rsplit(|&byte| byte == b'/').next()?;
        let name = [class.name(), b"$", simple_name, b"Cache"].concat();
        let holder = self.in_heap(|_| Loader::boot().find_loaded(&name))?;
        let access = field_access(holder.fields().iter().find(|field| field.name() == b"cache")?);
        let mirror = self.constant(holder.mirror_cell(), holder.domain)?;
        let Constant::Object(array) = self.fold_read(mirror, access.offset.into(), access)? else { return None };
        Some(BoxCache { array, low: if held == MemType::U16 { 0 } else { i8::MIN.into() } })
    }
}
