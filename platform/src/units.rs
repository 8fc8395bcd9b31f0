//! Addresses and sizes as types of their own: `Addr + Bytes` is an `Addr`, and `Addr + Addr` does not compile.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// An address in this process. It makes no promise about what is there.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Addr(usize);

/// A size or an offset.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Bytes(usize);

/// What the two units have in common.
macro_rules! unit {
    ($unit:ident) => {
        impl $unit {
            /// Wraps a bare integer.
            #[inline]
            pub const fn new(value: usize) -> Self {
                Self(value)
            }

            /// The bare integer.
            #[inline]
            pub const fn get(self) -> usize {
                self.0
            }

            /// The nearest multiple of `alignment`, a power of two, that is not above this.
            #[inline]
            pub const fn align_down(self, alignment: Bytes) -> Self {
                debug_assert!(alignment.0.is_power_of_two());
                Self(self.0 & !(alignment.0 - 1))
            }

            /// The nearest multiple of `alignment`, a power of two, that is not below this.
            #[inline]
            pub const fn align_up(self, alignment: Bytes) -> Self {
                Self(self.0 + (alignment.0 - 1)).align_down(alignment)
            }

            /// Whether this is a multiple of `alignment`, a power of two.
            #[inline]
            pub const fn is_aligned(self, alignment: Bytes) -> bool {
                self.align_down(alignment).0 == self.0
            }

            /// Subtracts, stopping at zero.
            #[inline]
            pub const fn saturating_sub(self, size: Bytes) -> Self {
                Self(self.0.saturating_sub(size.0))
            }
        }

        impl Add<Bytes> for $unit {
            type Output = Self;
            #[inline]
            fn add(self, size: Bytes) -> Self {
                Self(self.0 + size.0)
            }
        }

        impl Sub<Bytes> for $unit {
            type Output = Self;
            #[inline]
            fn sub(self, size: Bytes) -> Self {
                Self(self.0 - size.0)
            }
        }

        impl AddAssign<Bytes> for $unit {
            #[inline]
            fn add_assign(&mut self, size: Bytes) {
                self.0 += size.0;
            }
        }

        impl SubAssign<Bytes> for $unit {
            #[inline]
            fn sub_assign(&mut self, size: Bytes) {
                self.0 -= size.0;
            }
        }
    };
}

unit!(Addr);
unit!(Bytes);

impl Addr {
    /// Address zero.
    pub const NULL: Addr = Addr(0);

    /// The address that a pointer or reference points to.
    #[inline]
    pub fn of<T: ?Sized>(pointer: *const T) -> Addr {
        Addr(pointer.cast::<u8>().expose_provenance())
    }

    /// This address as a pointer.
    #[inline]
    pub const fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Whether this is address zero.
    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// This address moved by a signed number of bytes.
    #[inline]
    pub const fn offset(self, bytes: isize) -> Addr {
        Addr(self.0.wrapping_add_signed(bytes))
    }

    /// Reads the value at this address.
    ///
    /// # Safety
    /// As for [`std::ptr::read`].
    #[inline]
    pub unsafe fn read<T: Copy>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.as_ptr::<T>().read() }
    }

    /// Writes a value to this address.
    ///
    /// # Safety
    /// As for [`std::ptr::write`].
    #[inline]
    pub unsafe fn write<T>(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.as_ptr::<T>().write(value) }
    }
}

impl Bytes {
    /// No bytes.
    pub const ZERO: Bytes = Bytes(0);
    /// The size of a machine word.
    pub const WORD: Bytes = Bytes::of::<usize>();
    /// The size of a page, which x86-64 fixes.
    pub const PAGE: Bytes = Bytes::kib(4);
    /// The size of a transparent huge page.
    pub const HUGE_PAGE: Bytes = Bytes::mib(2);

    /// A number of kibibytes.
    pub const fn kib(count: usize) -> Bytes {
        Bytes(count << 10)
    }

    /// A number of mebibytes.
    pub const fn mib(count: usize) -> Bytes {
        Bytes(count << 20)
    }

    /// A number of gibibytes.
    pub const fn gib(count: usize) -> Bytes {
        Bytes(count << 30)
    }

    /// The size of a type.
    pub const fn of<T>() -> Bytes {
        Bytes(size_of::<T>())
    }
}

impl Sub for Addr {
    type Output = Bytes;
    #[inline]
    fn sub(self, lower: Addr) -> Bytes {
        Bytes(self.0 - lower.0)
    }
}

impl Mul<usize> for Bytes {
    type Output = Bytes;
    #[inline]
    fn mul(self, factor: usize) -> Bytes {
        Bytes(self.0 * factor)
    }
}

impl Div<usize> for Bytes {
    type Output = Bytes;
    #[inline]
    fn div(self, divisor: usize) -> Bytes {
        Bytes(self.0 / divisor)
    }
}

impl Div for Bytes {
    type Output = usize;
    #[inline]
    fn div(self, unit: Bytes) -> usize {
        self.0 / unit.0
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Bytes>>(sizes: I) -> Bytes {
        sizes.fold(Bytes::ZERO, Add::add)
    }
}

impl fmt::Debug for Addr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Display for Addr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Prints the size exactly, in the largest unit that divides it: `512M`, `1500B`.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let power = if self.0 == 0 { 0 } else { (self.0.trailing_zeros() as usize / 10).min(3) };
        f.pad(&format!("{}{}", self.0 >> (10 * power), ["B", "K", "M", "G"][power]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alignment_rounds_to_the_nearest_multiple() {
        assert_eq!(Addr::new(0x1001).align_up(Bytes::PAGE), Addr::new(0x2000));
        assert_eq!(Addr::new(0x1000).align_up(Bytes::PAGE), Addr::new(0x1000));
        assert_eq!(Bytes::new(0x1fff).align_down(Bytes::PAGE), Bytes::PAGE);
        assert!(!Bytes::new(12).is_aligned(Bytes::WORD));
    }

    #[test]
    fn sizes_print_exactly() {
        let printed = [0, 1500, 3 << 10, 512 << 20, 2 << 40].map(|size| Bytes::new(size).to_string());
        assert_eq!(printed, ["0B", "1500B", "3K", "512M", "2048G"]);
    }
}
