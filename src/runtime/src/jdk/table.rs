//! The kinds of rows in the table. Each is looked up by name on first use, so unused rows cost nothing at boot.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::BasicType;

use super::release;
use crate::metadata::AtomicLow;
use crate::object::{FieldOf, JavaType};
use crate::{Arg, Class, ClassRef, Handle, Loader, Method, MethodRef, Ref, Thread, Throws, Value, fatal};

/// A class of the boot loader.
pub struct JdkClass {
    pub name: &'static str,
    /// Fields that the VM adds to the declared ones.
    pub(crate) injected: &'static [Option<(&'static str, BasicType)>],
    class: AtomicLow<Class>,
}

/// A field of type `T`. A static one is read and written through the mirror of its class.
pub struct JdkField<T> {
    member: Member,
    /// 0 until it is looked up.
    offset: AtomicU32,
    holds: PhantomData<fn() -> T>,
}

/// A method or constructor that the VM calls or recognizes.
pub struct JdkMethod {
    member: Member,
    descriptor: &'static str,
    method: AtomicLow<Method>,
}

pub struct Member {
    pub holder: &'static JdkClass,
    pub name: &'static str,
    pub releases: RangeInclusive<u8>,
}

impl JdkClass {
    pub const fn new(name: &'static str, injected: &'static [Option<(&'static str, BasicType)>]) -> JdkClass {
        JdkClass { name, injected, class: AtomicLow::empty() }
    }

    /// The class, if it is loaded already.
    #[inline]
    pub fn loaded(&self) -> Option<ClassRef> {
        self.class.get().or_else(|| self.find())
    }

    #[cold]
    fn find(&self) -> Option<ClassRef> {
        Loader::boot().find_loaded(self.name.as_bytes()).map(|class| self.class.set_once(class))
    }

    /// The class, for callers who know that it is loaded: boot loads it, or they hold an instance.
    #[inline]
    pub fn get(&self) -> ClassRef {
        self.loaded().unwrap_or_else(|| fatal(format_args!("{} is used before it is loaded", self.name)))
    }

    #[inline]
    pub fn load(&self, t: &mut Thread) -> Throws<ClassRef> {
        self.loaded().map_or_else(|| Loader::boot().load(t, self.name.as_bytes()), Ok)
    }

    #[inline]
    pub fn initialized(&self, t: &mut Thread) -> Throws<ClassRef> {
        let class = self.load(t)?;
        class.initialize(t)?;
        Ok(class)
    }

    /// A zeroed instance, on which no constructor has run.
    pub fn allocate(&self, t: &mut Thread) -> Throws<Handle> {
        let class = self.initialized(t)?;
        t.new_instance(class)
    }

    /// Whether `class` is this one or a subtype.
    #[inline]
    pub fn includes(&self, class: ClassRef) -> bool {
        self.loaded().is_some_and(|this| class.is_subtype_of(this))
    }

    #[inline]
    pub fn is(&self, class: ClassRef) -> bool {
        self.loaded() == Some(class)
    }
}

impl Member {
    fn missing(&self, descriptor: &str) -> ! {
        let (holder, name, release) = (self.holder.name, self.name, release());
        fatal(format_args!("this build of JDK {release} lacks {holder}.{name}{descriptor}, which the VM needs"))
    }
}

impl<T: JavaType> JdkField<T> {
    pub const fn new(member: Member) -> JdkField<T> {
        JdkField { member, offset: AtomicU32::new(0), holds: PhantomData }
    }

    /// Whether the running release has this field.
    #[inline]
    pub fn exists(&self) -> bool {
        self.member.releases.contains(&release())
    }

    /// The class must be loaded.
    #[inline]
    pub fn offset(&self) -> usize {
        match self.offset.load(Relaxed) {
            0 => self.find(),
            offset => offset as usize,
        }
    }

    #[cold]
    fn find(&self) -> usize {
        let mut fields = self.member.holder.get().fields_with_injected().iter();
        let field = fields.find(|field| field.name() == self.member.name.as_bytes() && field.basic_type == T::TYPE);
        let offset = field.unwrap_or_else(|| self.member.missing("")).offset;
        self.offset.store(offset, Relaxed);
        offset as usize
    }
}

// SAFETY: the offset is that of a field of this type. The VM uses a row only on objects that it has made itself, or
// whose class the JDK's own signatures guarantee; test builds check that.
unsafe impl<T: JavaType> FieldOf<T> for JdkField<T> {
    #[inline]
    fn offset_in(&self, object: Ref<'_>) -> usize {
        let Member { holder, name, .. } = self.member;
        debug_assert!(holder.includes(object.class()) || object.as_class() == holder.loaded(), "no field {name}");
        self.offset()
    }
}

impl JdkMethod {
    pub const fn new(member: Member, descriptor: &'static str) -> JdkMethod {
        JdkMethod { member, descriptor, method: AtomicLow::empty() }
    }

    /// Whether the running release has this method.
    pub fn exists(&self) -> bool {
        self.member.releases.contains(&release())
    }

    /// The method, if the release has it and its class is loaded.
    #[inline]
    pub fn loaded(&self) -> Option<MethodRef> {
        self.method.get().or_else(|| self.member.holder.loaded().filter(|_| self.exists()).map(|it| self.find(it)))
    }

    #[inline]
    pub fn is(&self, method: MethodRef) -> bool {
        self.loaded().is_some_and(|this| this.current() == method.current())
    }

    /// The method, with its class initialized.
    #[inline]
    pub fn get(&self, t: &mut Thread) -> Throws<MethodRef> {
        let holder = self.member.holder.initialized(t)?;
        Ok(self.method.get().unwrap_or_else(|| self.find(holder)))
    }

    #[cold]
    fn find(&self, holder: ClassRef) -> MethodRef {
        let method = holder.declared_method(self.member.name.as_bytes(), self.descriptor.as_bytes());
        self.method.set_once(method.unwrap_or_else(|| self.member.missing(self.descriptor)))
    }

    /// Calls the method. The receiver, if any, comes first and selects the override.
    pub fn call(&self, t: &mut Thread, args: &[Arg<'_>]) -> Throws<Value> {
        let method = self.get(t)?;
        t.call_virtual(method, args)
    }

    /// Makes an object with this constructor.
    pub fn construct(&self, t: &mut Thread, args: &[Arg<'_>]) -> Throws<Handle> {
        let constructor = self.get(t)?;
        t.construct(constructor, args)
    }
}

/// Declares rows. Each class becomes a module with a `CLASS` and one static for each member.
///
/// ```text
/// jdk_table! {
///     Thread = "java/lang/Thread" {
///         field eetop: i64;
///         field holder: Object, in 21..=25;
///         field type_ as "type": Object;
///         injected vm_record: i64;
///         method exit: "()V";
///         method new as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
///     }
/// }
/// ```
macro_rules! jdk_table {
    ($($(#[$doc:meta])* $class:ident = $path:literal {
        $($(#[$row_doc:meta])* $kind:ident $row:ident $(as $name:literal)?: $what:tt $(, in $releases:expr)?;)*
    })*) => {
        $($(#[$doc])*
        #[allow(non_snake_case, non_upper_case_globals, unused_imports)]
        pub mod $class {
            use $crate::jdk::{JdkClass, JdkField, JdkMethod, Member};
            use $crate::object::{JavaType, Object};

            pub static CLASS: JdkClass = JdkClass::new($path, &[$($crate::jdk::jdk_table!(@injected $kind $row $what)),*]);
            $($crate::jdk::jdk_table!(@row $(#[$row_doc])* $kind $row $what Member {
                holder: &CLASS,
                name: $crate::jdk::jdk_table!(@first $($name,)? stringify!($row)),
                releases: $crate::jdk::jdk_table!(@first $($releases,)? 0..=u8::MAX),
            });)*
        })*

        pub(super) static CLASSES: &[&$crate::jdk::JdkClass] = &[$(&$class::CLASS),*];
    };
    (@first $first:expr $(, $rest:expr)?) => { $first };
    (@injected injected $row:ident $type:ty) => { Some((stringify!($row), <$type as JavaType>::TYPE)) };
    (@injected $kind:ident $row:ident $what:tt) => { None };
    (@row $(#[$doc:meta])* method $row:ident $descriptor:literal $member:expr) => {
        $(#[$doc])* pub static $row: JdkMethod = JdkMethod::new($member, $descriptor);
    };
    (@row $(#[$doc:meta])* $kind:ident $row:ident $type:ident $member:expr) => {
        $(#[$doc])* pub static $row: JdkField<$type> = JdkField::new($member);
    };
}
pub(crate) use jdk_table;
