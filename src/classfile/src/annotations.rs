//! The annotations by which the class library instructs the VM.

use crate::ConstantPool;
use crate::bytes::{Reader, Truncated};

macro_rules! vm_annotations {
    ($($flag:ident = $bit:literal $($descriptor:literal)|+;)*) => {
        bitflags::bitflags! {
            /// Only privileged classes have any.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct VmAnnotations: u16 { $(const $flag = 1 << $bit;)* }
        }

        impl VmAnnotations {
            fn named(descriptor: &[u8]) -> Self {
                match descriptor { $($($descriptor)|+ => Self::$flag,)* _ => Self::empty() }
            }
        }
    };
}

vm_annotations! {
    CALLER_SENSITIVE = 0 b"Ljdk/internal/reflect/CallerSensitive;";
    HIDDEN = 1 b"Ljdk/internal/vm/annotation/Hidden;";
    LAMBDA_FORM_COMPILED = 2 b"Ljava/lang/invoke/LambdaForm$Compiled;";
    SCOPED = 3 b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;";
    CHANGES_CURRENT_THREAD = 4 b"Ljdk/internal/vm/annotation/ChangesCurrentThread;";
    STABLE = 5 b"Ljdk/internal/vm/annotation/Stable;";
    FORCE_INLINE = 6 b"Ljdk/internal/vm/annotation/ForceInline;";
    DONT_INLINE = 7 b"Ljdk/internal/vm/annotation/DontInline;";
    CONTENDED = 8 b"Ljdk/internal/vm/annotation/Contended;";
    RESERVED_STACK_ACCESS = 9 b"Ljdk/internal/vm/annotation/ReservedStackAccess;";
    INTRINSIC_CANDIDATE = 10 b"Ljdk/internal/vm/annotation/IntrinsicCandidate;";
    INJECTED_PROFILE = 11 b"Ljava/lang/invoke/InjectedProfile;";
    VALUE_BASED = 12 b"Ljdk/internal/ValueBased;";
}

impl VmAnnotations {
    /// Reads a `RuntimeVisibleAnnotations` body. A malformed one is an error for reflection only, so it ends the list.
    pub(crate) fn read(pool: ConstantPool<'_>, body: &[u8]) -> Self {
        let mut found = Self::empty();
        let mut reader = Reader::new(body);
        for _ in 0..reader.u16().unwrap_or(0) {
            let Some(descriptor) = reader.index().ok().and_then(|index| pool.try_utf8(index)) else { break };
            found |= Self::named(descriptor);
            if skip_elements(&mut reader).is_err() {
                break;
            }
        }
        found
    }
}

/// Skips an annotation's element-value pairs, however deeply they nest.
fn skip_elements(reader: &mut Reader<'_>) -> Result<(), Truncated> {
    // For each open annotation or array: the values left, and whether each has a name.
    let mut open: smallvec::SmallVec<[(u16, bool); 4]> = smallvec::smallvec![(reader.u16()?, true)];
    while let Some((left, named)) = open.pop() {
        if left == 0 {
            continue;
        }
        open.push((left - 1, named));
        reader.take(if named { 2 } else { 0 })?;
        match reader.u8()? {
            b'[' => open.push((reader.u16()?, false)),
            b'@' => open.push((reader.u32()? as u16, true)),
            b'e' => _ = reader.take(4)?,
            _ => _ = reader.take(2)?,
        }
    }
    Ok(())
}
