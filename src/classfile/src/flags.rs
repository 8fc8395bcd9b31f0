//! Access and property flags.

bitflags::bitflags! {
    /// The flags of a class, field or method. Some bits mean a different thing for each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct AccessFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

macro_rules! predicates {
    ($($name:ident $flag:ident)*) => {
        impl AccessFlags {
            $(#[inline] pub const fn $name(self) -> bool { self.contains(Self::$flag) })*
        }
    };
}

predicates! {
    is_public PUBLIC  is_private PRIVATE  is_protected PROTECTED  is_static STATIC  is_final FINAL
    is_synchronized SYNCHRONIZED  is_volatile VOLATILE  is_native NATIVE  is_interface INTERFACE  is_abstract ABSTRACT
}

impl AccessFlags {
    /// The bits that have a meaning for a class, a field and a method. Others are ignored.
    pub(crate) const OF_CLASS: u16 = 0x7631;
    pub(crate) const OF_FIELD: u16 = 0x50df;
    pub(crate) const OF_METHOD: u16 = 0x1dff;

    /// Reads the flags of a class or an inner class. Old compilers left `ABSTRACT` off interfaces.
    pub(crate) fn of_class(bits: u16, major_version: u16) -> Self {
        let flags = Self::from_bits_retain(bits);
        if flags.is_interface() && major_version < 50 { flags | Self::ABSTRACT } else { flags }
    }
}
