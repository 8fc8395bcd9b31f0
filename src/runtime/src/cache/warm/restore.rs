//! Putting saved code to use, once its plan's needs are met: the looks at the heap are repeated, the addresses filled
//! in, and the code is published under its assumptions like any other.

use cortado_classfile::{Bci, CpIndex};
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use super::needs::{Classes, DAMAGED, Hindrance};
use super::plan::{Assumed, Code, Found, ObjectNumber, Probe, Relocation, Shape, Symbol};
use super::record::adapter_at;
use super::relocate::library_anchor;
use crate::class::State;
use crate::code::{self, BlobKind, MethodData, tiering};
use crate::linking::Selector;
use crate::metadata::{Domain, RootCell};
use crate::optimized::{Metadata, OptimizedCode};
use crate::speculation::{self, Assumption};
use crate::{Ref, Thread, invoke};

const OTHER_VALUE: Hindrance = Hindrance::Never("a constant has another value");
const BROKEN: Hindrance = Hindrance::Never("a new class or call-site target breaks an assumption");

/// A constant of the code.
#[derive(Clone, Copy)]
struct Object<'t> {
    value: Ref<'t>,
    /// Where it was found through, and so may be kept.
    domain: &'static Domain,
    cell: Option<&'static RootCell>,
}

struct Restoration<'t> {
    t: &'t Thread,
    classes: &'t Classes,
    objects: Vec<Object<'t>>,
}

/// Returns the size of the code.
pub(super) fn restore(t: &Thread, data: &'static MethodData, classes: &Classes, code: &[u8]) -> Result<u32, Hindrance> {
    let code: Code<'_> = postcard::from_bytes(code).map_err(|_| DAMAGED)?;
    if code.target != super::target() {
        return Err(Hindrance::Never("it was made for another processor"));
    }
    let mut restoration = Restoration { t, classes, objects: Vec::with_capacity(code.objects.len()) };
    code.probes.iter().try_for_each(|&(probe, expected)| restoration.repeat(probe, expected, &code.objects))?;
    let assumptions: Vec<_> = code.assumptions.iter().map(|&it| restoration.assume(it)).collect::<Result<_, _>>()?;
    let blob = restoration.install(data, code)?;
    let size = blob.size;
    speculation::publish(t, blob, data, None, &assumptions).then_some(size).ok_or(BROKEN)
}

impl<'t> Restoration<'t> {
    fn object(&self, number: ObjectNumber) -> Result<Object<'t>, Hindrance> {
        self.objects.get(number.0 as usize).copied().ok_or(DAMAGED)
    }

    /// The object's class is as it was, so it has the field. Only an array's length may have changed.
    fn place(&self, number: ObjectNumber, offset: u32, size: u8) -> Result<Object<'t>, Hindrance> {
        let object = self.object(number)?;
        let class = object.value.class();
        let end = || ARRAY_ELEMENTS_OFFSET + (object.value.length() << class.shape.element_shift());
        (!class.is_array() || offset as usize + usize::from(size) <= end()).then_some(object).ok_or(OTHER_VALUE)
    }

    fn repeat(&mut self, probe: Probe, expected: Found, shapes: &[Shape]) -> Result<(), Hindrance> {
        let (t, classes) = (self.t, self.classes);
        let in_cell =
            |cell: &'static RootCell, domain| cell.get(t).map(|value| Object { value, domain, cell: Some(cell) });
        let require = |holds: bool| holds.then_some(()).ok_or(OTHER_VALUE);
        let found = match probe {
            Probe::Mirror(class) => classes.get(class).map(|class| in_cell(class.mirror_cell(), class.domain))?,
            Probe::Constant { holder, index } => {
                let holder = classes.get(holder)?;
                in_cell(
                    holder.pool().and_then(|pool| pool.resolved_object(CpIndex(index))).ok_or(DAMAGED)?,
                    holder.domain,
                )
            }
            Probe::Appendix { method, bci } => {
                let method = classes.method(method)?;
                in_cell(adapter_at(method, Bci(bci.into())).ok_or(DAMAGED)?.1, method.holder().domain)
            }
            Probe::Reference { object, offset } => {
                let holder = self.place(object, offset, size_of::<u32>() as u8)?;
                // SAFETY: see `place`.
                let slot = unsafe { holder.value.raw().slot(offset as usize) };
                Ref::load(t, slot).map(|value| Object { value, domain: holder.domain, cell: None })
            }
            Probe::Number { object, offset, size } => {
                let holder = self.place(object, offset, size)?.value.raw();
                let mut bytes = [0; size_of::<u64>()];
                for (position, byte) in bytes.iter_mut().enumerate().take(size.into()) {
                    // SAFETY: see `place`.
                    *byte = unsafe { holder.field::<u8>(offset as usize + position).read_volatile() };
                }
                let bits = u64::from_le_bytes(bytes);
                return if bits == 0 { expect_nothing(expected) } else { require(expected == Found::Bits(bits)) };
            }
            Probe::Length(array) => return require(expected == Found::Bits(self.object(array)?.value.length() as u64)),
            Probe::Target(object) => {
                let Found::Method(method) = expected else { return Err(DAMAGED) };
                let is_same = invoke::target_method(self.object(object)?.value) == Some(classes.method(method)?);
                return is_same.then_some(()).ok_or(Hindrance::NotYet("a method handle has another form"));
            }
        };
        match (found, expected) {
            (None, _) => expect_nothing(expected),
            (Some(found), Found::Object(number)) => self.meet(found, number, shapes),
            (Some(_), _) => Err(OTHER_VALUE),
        }
    }

    /// The compiler has taken the objects of one number to be the same, and those of two to be different.
    fn meet(&mut self, mut found: Object<'t>, number: ObjectNumber, shapes: &[Shape]) -> Result<(), Hindrance> {
        let position = self.objects.iter().position(|known| known.value == found.value);
        if position.unwrap_or(self.objects.len()) != number.0 as usize {
            return Err(OTHER_VALUE);
        }
        if position.is_some() {
            return Ok(());
        }
        let has_shape = match *shapes.get(self.objects.len()).ok_or(DAMAGED)? {
            Shape::InstanceOf(class) => {
                found.value.class() == self.classes.get(class)? && found.value.as_class().is_none()
            }
            Shape::MirrorOf(class) => {
                let class = self.classes.get(class)?;
                (found.domain, found.cell) = (class.domain, Some(class.mirror_cell()));
                found.value.as_class() == Some(class)
            }
        };
        has_shape.then(|| self.objects.push(found)).ok_or(OTHER_VALUE)
    }

    fn cell(&mut self, number: ObjectNumber) -> Result<&'static RootCell, Hindrance> {
        let Object { value, domain, cell } = self.objects.get_mut(number.0 as usize).ok_or(DAMAGED)?;
        Ok(cell.get_or_insert_with(|| domain.new_cell(Some(*value))))
    }

    fn assume(&mut self, assumed: Assumed) -> Result<Assumption, Hindrance> {
        let assumption = match assumed {
            Assumed::OnlyClass { is, .. } if self.classes.get(is)?.state() < State::Linked => {
                return Err(Hindrance::NotYet("a class that it needs is not linked"));
            }
            Assumed::OnlyClass { of, is } => {
                Assumption::OnlyClass { of: self.classes.get(of)?, is: self.classes.get(is)? }
            }
            Assumed::NeverOverridden(method) => Assumption::NeverOverridden(self.classes.method(method)?),
            Assumed::NeverPatched(class) => Assumption::NeverPatched(self.classes.get(class)?),
            Assumed::CallSiteTarget { site, target } => {
                Assumption::CallSiteTarget { site: self.cell(site)?, target: self.cell(target)? }
            }
        };
        assumption.holds(self.t).then_some(assumption).ok_or(BROKEN)
    }

    /// A place in the code itself is given as its offset.
    fn address(&mut self, symbol: Symbol) -> Result<u64, Hindrance> {
        let classes = self.classes;
        Ok(u64::from(match symbol {
            Symbol::Class(class, offset) => classes.get(class)?.address() + offset,
            Symbol::Method(method, offset) => classes.method(method)?.address() + offset,
            Symbol::Selector(method) => classes.method(method).map(|it| Selector::of(it.holder(), it).key())?,
            Symbol::Cell(object) => self.cell(object)?.address(),
            Symbol::LastingEntry(method) => tiering::lasting_entry(classes.method(method)?),
            Symbol::Stub(number) => tiering::optimizer().and_then(|it| it.stub(number)).ok_or(DAMAGED)?,
            Symbol::Own(offset) => offset,
            Symbol::Function(distance) => return Ok(library_anchor().wrapping_add_signed(distance.into())),
        }))
    }

    fn install(&mut self, data: &MethodData, code: Code<'_>) -> Result<&'static code::Blob, Hindrance> {
        // This makes all the stubs. Even code that names none needs them, to deoptimize.
        self.address(Symbol::Stub(0))?;
        let addresses: Vec<_> = code.relocations.iter().map(|it| self.address(it.symbol)).collect::<Result<_, _>>()?;
        let named = code.symbols.iter().map(|&symbol| self.address(symbol).map(|address| address as u32));
        let metadata = Metadata::from_parts(code.metadata.map(|part| part.0), named.collect::<Result<_, _>>()?);
        let mut mortal: Vec<_> = self.classes.0.iter().copied().filter(|class| !class.domain.is_permanent()).collect();
        mortal.sort_unstable_by_key(|class| std::ptr::from_ref(class.domain));
        mortal.dedup_by_key(|class| std::ptr::from_ref(class.domain));
        let kind = BlobKind::Optimized(OptimizedCode::new(data.method(), mortal.into(), code.frame_size, metadata));
        let mut bytes = code.bytes.0.to_vec();
        let blob = code::install(bytes.len() as u32, kind, |start| {
            for (&Relocation { offset, form, symbol }, address) in code.relocations.iter().zip(addresses) {
                let base = if matches!(symbol, Symbol::Own(_)) { start.into() } else { 0 };
                form.write(&mut bytes[offset as usize..], start + offset, base + address);
            }
            &bytes
        });
        blob.ok_or(Hindrance::Never("the code cache is full"))
    }
}

/// A place that is zero may be a stable field that is yet to be set.
fn expect_nothing(expected: Found) -> Result<(), Hindrance> {
    (expected == Found::Bits(0)).then_some(()).ok_or(Hindrance::NotYet("a constant that it needs is not set"))
}
