//! Kernels: functions that stand in for the inner loops of the class library, in every tier.
//!
//! A kernel is a C function with the parameters of its Java method. It reaches no safepoint, so it works on arrays in
//! place. It checks all bounds itself, and if the method would throw, or the case is one that it does not cover, it
//! changes nothing and returns [`DECLINED`]; then the method's own code runs.

mod argument;
mod arrays;
mod base64;
mod big_integer;
mod checksums;
mod ciphers;
mod copies;
mod digests;
mod hash;
mod math;
mod raw_memory;
mod search;
mod simd;
mod sort;
mod strings;

pub use argument::DECLINED;
pub use copies::{copy_checked, copy_elements, copy_references};
use cortado_classfile::BasicType;
use cortado_runtime::MethodRef;
use cortado_x64::Features;

/// What a kernel does to memory that Java code can see.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Effect {
    /// It takes and returns `double`s, in the registers that C does, and never declines.
    Pure,
    Reads,
    /// It writes the elements of arrays of this type.
    WritesArray(BasicType),
    Writes,
    /// It may take long, so it is called as the runtime is: with the thread first, free to reach a safepoint and to
    /// throw. It has at most five parameters, none of them a `long`, and never declines.
    Lengthy,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    /// The method's name, and as much of its descriptor as tells it from others.
    pub name: &'static str,
    pub function: *const (),
    pub effect: Effect,
}

/// The kernels of one class.
type Rows = (&'static str, &'static [Kernel]);

const TABLES: &[&[Rows]] = &[
    arrays::ROWS,
    base64::ROWS,
    big_integer::ROWS,
    checksums::ROWS,
    copies::ROWS,
    digests::ROWS,
    math::ROWS,
    raw_memory::ROWS,
    strings::ROWS,
];

/// Lists kernels, as `"name(descriptor" => function, effect;`.
macro_rules! rows {
    ($($class:literal { $($name:literal => $function:path, $effect:ident $(($element:ident))?;)* })*) => {
        &[$(($class, &[$($crate::Kernel {
            name: $name,
            function: $function as *const (),
            effect: $crate::Effect::$effect $((cortado_classfile::BasicType::$element))?,
        }),*])),*]
    };
}
use rows;

/// Whether a row's name, which may end in part of a descriptor as `abs(I` does, is that of `method`.
pub fn is_row_of(row: &str, method: MethodRef) -> bool {
    row.as_bytes().strip_prefix(method.name()).is_some_and(|descriptor| method.descriptor().starts_with(descriptor))
}

impl Kernel {
    /// The kernel that stands in for `method` on this processor.
    pub fn of(method: MethodRef) -> Option<Kernel> {
        let holder = method.holder();
        let find = |tables: &[&[Rows]]| {
            let classes = tables.iter().copied().flatten().filter(|rows| rows.0.as_bytes() == holder.name());
            classes.flat_map(|rows| rows.1).copied().find(|kernel| is_row_of(kernel.name, method))
        };
        let cipher = || find(&[ciphers::ROWS]).filter(|_| ciphers::are_supported());
        let sort = || find(&[sort::ROWS]).filter(|_| Features::host().avx2);
        holder.loader().is_boot().then(|| find(TABLES).or_else(cipher).or_else(sort))?
    }
}
