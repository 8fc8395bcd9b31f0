//! The methods of the class library that generated code implements itself, with no call into the VM.

use cortado_classfile::BasicType;

use crate::MethodRef;

/// What a method of `Unsafe` does at an object and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Get,
    GetVolatile,
    Put,
    PutVolatile,
    CompareAndSet,
    CompareAndExchange,
}

macro_rules! intrinsics {
    ($($class:literal { $($($name:literal)|+ => $intrinsic:ident;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Intrinsic {
            Unsafe(Memory, BasicType),
            $($($intrinsic,)*)*
        }

        impl Intrinsic {
            pub fn name(self) -> &'static str {
                match self {
                    Intrinsic::Unsafe(..) => Intrinsic::UNSAFE_NAME,
                    $($(Intrinsic::$intrinsic => stringify!($intrinsic),)*)*
                }
            }

            fn listed(class: &[u8], method: MethodRef) -> Option<Intrinsic> {
                match class {
                    $($class => match method.name() {
                        $($($name)|+ => Some(Intrinsic::$intrinsic),)*
                        _ => None,
                    },)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    b"java/lang/Object" {
        b"hashCode" => HashCode;
        b"getClass" => GetClass;
    }
    b"java/lang/System" {
        b"arraycopy" => ArrayCopy;
        b"identityHashCode" => IdentityHashCode;
    }
    b"java/lang/Thread" {
        b"currentThread" => CurrentThread;
        b"currentCarrierThread" => CurrentCarrierThread;
        b"scopedValueCache" => ScopedValueCache;
        b"setCurrentThread" => SetCurrentThread;
        b"setScopedValueCache" => SetScopedValueCache;
        b"ensureMaterializedForStackWalk" => LetEscape;
    }
    b"java/lang/VirtualThread" {
        b"notifyJvmtiStart" | b"notifyJvmtiEnd" | b"notifyJvmtiMount" | b"notifyJvmtiUnmount"
            | b"notifyJvmtiHideFrames" | b"notifyJvmtiDisableSuspend" => NotifyJvmti;
    }
    b"java/lang/Class" {
        b"isInstance" => IsInstance;
        b"isAssignableFrom" => IsAssignableFrom;
        b"isArray" => IsArray;
        b"isInterface" => IsInterface;
        b"isPrimitive" => IsPrimitive;
        b"getSuperclass" => GetSuperclass;
    }
    b"java/lang/reflect/Array" {
        b"newArray" => NewArray;
        b"getLength" => GetLength;
    }
    b"java/lang/Float" {
        b"floatToRawIntBits" => FloatToBits;
        b"intBitsToFloat" => BitsToFloat;
    }
    b"java/lang/Double" {
        b"doubleToRawLongBits" => DoubleToBits;
        b"longBitsToDouble" => BitsToDouble;
    }
    b"java/lang/Math" {
        b"sqrt" => Sqrt;
    }
    b"java/lang/StrictMath" {
        b"sqrt" => StrictSqrt;
    }
    b"java/lang/ref/Reference" {
        b"get" | b"get0" | b"getFromInactiveFinalReference" => ReferenceGet;
        b"refersTo0" => RefersTo;
    }
    b"java/lang/ref/PhantomReference" {
        b"refersTo0" => PhantomRefersTo;
    }
    b"java/lang/invoke/MethodHandle" {
        b"invokeBasic" => InvokeBasic;
        b"linkToStatic" => LinkToStatic;
        b"linkToSpecial" => LinkToSpecial;
        b"linkToVirtual" => LinkToVirtual;
        b"linkToInterface" => LinkToInterface;
        b"linkToNative" => LinkToNative;
    }
    b"jdk/internal/misc/Unsafe" {
        b"fullFence" => FullFence;
        b"loadFence" | b"storeFence" => OrderingFence;
    }
}

impl Intrinsic {
    pub(super) const UNSAFE_NAME: &str = "Unsafe";

    pub fn of(method: MethodRef) -> Option<Intrinsic> {
        let holder = method.holder();
        if !holder.loader().is_boot() {
            return None;
        }
        let is_unsafe = method.flags.is_native() && holder.name() == b"jdk/internal/misc/Unsafe";
        Self::listed(holder.name(), method).or_else(|| is_unsafe.then(|| Self::of_unsafe(method.name()))?)
    }

    fn of_unsafe(name: &[u8]) -> Option<Intrinsic> {
        const FORMS: [(&str, &str, Memory); 6] = [
            ("get", "", Memory::Get),
            ("get", "Volatile", Memory::GetVolatile),
            ("put", "", Memory::Put),
            ("put", "Volatile", Memory::PutVolatile),
            ("compareAndSet", "", Memory::CompareAndSet),
            ("compareAndExchange", "", Memory::CompareAndExchange),
        ];
        FORMS.into_iter().find_map(|(prefix, suffix, memory)| {
            let held = name.strip_prefix(prefix.as_bytes())?.strip_suffix(suffix.as_bytes())?;
            let spelled = |it: BasicType| if it.is_reference() { "reference" } else { it.name() };
            let held = BasicType::ALL.into_iter().find(|&it| held.eq_ignore_ascii_case(spelled(it).as_bytes()))?;
            Some(Intrinsic::Unsafe(memory, held))
        })
    }
}
