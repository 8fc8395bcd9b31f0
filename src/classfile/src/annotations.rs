//! The annotations by which the class library instructs the VM, and the constants that any annotation names.

use crate::bytes::{Reader, Truncated, index_at};
use crate::{AttributeKind, ConstantPool, CpIndex};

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
}

impl VmAnnotations {
    /// Reads a `RuntimeVisibleAnnotations` body. A malformed one is an error for reflection only, so it ends the list.
    pub(crate) fn read(pool: ConstantPool<'_>, body: &[u8]) -> Self {
        let mut found = Self::empty();
        let mut reader = Reader::new(body);
        for _ in 0..reader.u16().unwrap_or(0) {
            let Some(descriptor) = reader.index().ok().and_then(|index| pool.try_utf8(index)) else { break };
            found |= Self::named(descriptor);
            if reader.u16().and_then(|pairs| read_values(&mut reader, (pairs, true), &mut |_| {})).is_err() {
                break;
            }
        }
        found
    }
}

/// Reads a number of values, which may each have a name, however deeply they nest. `index` is shown the position of
/// each index into the pool.
fn read_values(reader: &mut Reader<'_>, values: (u16, bool), index: &mut impl FnMut(usize)) -> Result<(), Truncated> {
    let mut indexes = |reader: &mut Reader<'_>, count: usize| {
        (0..count).try_for_each(|_| reader.u16().map(|_| index(reader.position() - size_of::<u16>())))
    };
    // For each open annotation or array: the values left, and whether each has a name.
    let mut open: smallvec::SmallVec<[(u16, bool); 4]> = smallvec::smallvec![values];
    while let Some((left, named)) = open.pop() {
        if left == 0 {
            continue;
        }
        open.push((left - 1, named));
        indexes(reader, named.into())?;
        match reader.u8()? {
            b'[' => open.push((reader.u16()?, false)),
            b'@' => open.push((indexes(reader, 1).and_then(|()| reader.u16())?, true)),
            b'e' => indexes(reader, 2)?,
            _ => indexes(reader, 1)?,
        }
    }
    Ok(())
}

fn read_attribute(
    kind: AttributeKind,
    reader: &mut Reader<'_>,
    index: &mut impl FnMut(usize),
) -> Result<(), Truncated> {
    let lists = match kind {
        AttributeKind::AnnotationDefault => return read_values(reader, (1, false), index),
        AttributeKind::RuntimeVisibleParameterAnnotations => reader.u8()?,
        _ => 1,
    };
    for _ in 0..lists {
        for _ in 0..reader.u16()? {
            if kind == AttributeKind::RuntimeVisibleTypeAnnotations {
                // The targets outside code (JVMS 4.7.20), and then the path.
                let target = match reader.u8()? {
                    0x00 | 0x01 | 0x16 => 1,
                    0x13..=0x15 => 0,
                    _ => 2,
                };
                reader.take(target)?;
                reader.u8().and_then(|steps| reader.take(2 * usize::from(steps)))?;
            }
            reader.u16()?;
            index(reader.position() - size_of::<u16>());
            reader.u16().and_then(|pairs| read_values(reader, (pairs, true), index))?;
        }
    }
    Ok(())
}

/// A copy of an attribute with annotations, for another pool. What is malformed stays so, for reflection to refuse.
pub fn renumber_annotations(
    kind: AttributeKind,
    body: &[u8],
    mut renumber: impl FnMut(CpIndex) -> Option<CpIndex>,
) -> Vec<u8> {
    let mut copy = body.to_vec();
    _ = read_attribute(kind, &mut Reader::new(body), &mut |at| {
        let new = renumber(index_at(body, at)).map_or(0, |index| index.0);
        copy[at..at + size_of::<u16>()].copy_from_slice(&new.to_be_bytes());
    });
    copy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renumbering_changes_each_index_and_no_count() {
        // @1(2 = {3.4, @5(6 = 7)}) on a method's result, one step into its type.
        let body = |n: u8| {
            let head = [0, 1, 0x14, 1, 0, 0, 0, n + 1, 0, 1, 0, n + 2, b'[', 0, 2];
            [&head[..], &[b'e', 0, n + 3, 0, n + 4, b'@', 0, n + 5, 0, 1, 0, n + 6, b'I', 0, n + 7]].concat()
        };
        let add = |index: CpIndex| Some(CpIndex(index.0 + 10));
        assert_eq!(renumber_annotations(AttributeKind::RuntimeVisibleTypeAnnotations, &body(0), add), body(10));
    }
}
