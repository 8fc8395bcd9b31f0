//! Giving the addresses in a piece of code their symbols.
//!
//! The assembler lists every field that is wide enough for an address, and each must be explained: as a number of the
//! graph, as a round number, or as something that the compilation has named. If one is not, as when an address has been
//! shifted or hashed, or if it could be two of these, the code is not saved.

use std::ops::Range;

use cortado_platform::{Addr, library};

use super::directory::directory;
use super::plan::{Form, Relocation, Symbol};
use super::record::{CodeField, Compilation, Obstacle, Recorder};
use crate::code::{self, tiering};
use crate::linking::Selector;
use crate::{Class, ClassRef, Method, metadata};

/// Where Linux puts libraries, stacks and the C heap.
const HIGH_ADDRESSES: Range<u64> = 1 << 40..1 << 47;

const AMBIGUOUS: Obstacle = "a number in it looks like an address";
const UNEXPLAINED: Obstacle = "it holds what may be an address of an unknown kind";

/// Whether a value looks like one of the back end's own masks and offsets.
fn is_round(value: u64) -> bool {
    value.trailing_zeros().max(value.trailing_ones()) >= 12
}

fn has_address_in_half(value: u64) -> bool {
    bytemuck::cast::<_, [u32; 2]>(value).into_iter().any(|half| metadata::contains(half) || code::contains(half))
}

impl Recorder<'_> {
    /// The code without its addresses, and where they go.
    pub(super) fn relocate(&mut self, compilation: &Compilation<'_>) -> Result<(Vec<u8>, Vec<Relocation>), Obstacle> {
        let (start, mut bytes) = (compilation.blob.start, compilation.blob.bytes().to_vec());
        let mut relocations = Vec::new();
        for &CodeField { offset, form, is_number } in compilation.fields {
            let field = &mut bytes[offset as usize..][..form.size()];
            let value = form.read(field, start + offset);
            let symbol = match u32::try_from(value) {
                Ok(address) if is_number && metadata::contains(address) => return Err(AMBIGUOUS),
                _ if is_number => continue,
                Ok(address) if code::contains(address) => self.code_symbol(compilation, address),
                Ok(address) if metadata::contains(address) => {
                    self.data_symbol(address).or_else(|| self.selector(compilation, address))
                }
                Err(_) if HIGH_ADDRESSES.contains(&value) => function_symbol(value),
                _ if form != Form::Relative && is_round(value) && !has_address_in_half(value) => continue,
                _ => None,
            };
            relocations.push(Relocation { offset, form, symbol: symbol.ok_or(UNEXPLAINED)? });
            field.fill(0);
        }
        Ok((bytes, relocations))
    }

    /// For a cell of a constant, or a place in a class or a method.
    pub(super) fn data_symbol(&mut self, address: u32) -> Option<Symbol> {
        if let Some(&object) = self.object_numbers.get(&address) {
            return Some(Symbol::Cell(object));
        }
        if let Some(class) = directory().class_at(address) {
            return Some(Symbol::Class(self.class(class), 0));
        }
        let within = |start: u32, size: usize| address.checked_sub(start).filter(|&offset| (offset as usize) < size);
        let in_class = |class: ClassRef| within(class.address(), size_of::<Class>() + size_of_val(class.vtable()));
        let in_methods = |class: ClassRef| within(class.methods().first()?.address(), size_of_val(class.methods()));
        let mut relatives = self.classes.iter().flat_map(|class| class.supertypes());
        let class = relatives.find(|&class| in_class(class).or(in_methods(class)).is_some())?;
        Some(match in_methods(class) {
            Some(offset) => {
                let size = size_of::<Method>() as u32;
                Symbol::Method(self.method(&class.methods()[(offset / size) as usize]), offset % size)
            }
            None => Symbol::Class(self.class(class), in_class(class)?),
        })
    }

    fn selector(&mut self, compilation: &Compilation<'_>, address: u32) -> Option<Symbol> {
        let mut declared = compilation.methods.iter().filter(|method| method.holder().is_interface());
        let method = declared.find(|method| Selector::of(method.holder(), method).key() == address)?;
        Some(Symbol::Selector(self.method(method)))
    }

    fn code_symbol(&mut self, compilation: &Compilation<'_>, address: u32) -> Option<Symbol> {
        let (blob, optimizer) = (compilation.blob, tiering::optimizer()?);
        let code = blob.optimized()?;
        if let Some(offset) = address.checked_sub(blob.start).filter(|&offset| offset < blob.size) {
            return Some(Symbol::Own(offset));
        }
        let stub = (0..).map_while(|number| optimizer.stub(number)).position(|stub| stub == address);
        stub.map(|number| Symbol::Stub(number as u32)).or_else(|| {
            (tiering::lasting_entry(code.method) == address).then(|| Symbol::LastingEntry(self.method(code.method)))
        })
    }
}

/// A place in `libjvm.so`, from which its functions have the same distance in every run.
pub(super) fn library_anchor() -> u64 {
    // A function would not do: the compiler may give each of its users a copy.
    static ANCHOR: u8 = 0;
    (&raw const ANCHOR) as u64
}

fn function_symbol(address: u64) -> Option<Symbol> {
    let base = |address: u64| library::locate(Addr::new(address as usize)).map(|location| location.base);
    let distance = i32::try_from(address.wrapping_sub(library_anchor()) as i64).ok()?;
    (base(address)? == base(library_anchor())?).then_some(Symbol::Function(distance))
}
