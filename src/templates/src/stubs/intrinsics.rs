//! Entries of the methods that are [`Intrinsic`]. They make no frame, and leave hard cases to the native method.

use std::mem::offset_of;

use cortado_classfile::{AccessFlags, BasicType};
use cortado_heap::layout::*;
use cortado_heap::{Mutator, Shape};
use cortado_runtime::code::services::RawRef;
use cortado_runtime::code::{Intrinsic, Memory};
use cortado_runtime::frames::layout::SLOT_SIZE;
use cortado_runtime::jdk::{self, foreign, invoke, lang, references};
use cortado_runtime::{Class, Method, Thread};
use cortado_x64::Size::*;
use cortado_x64::*;

use super::caches::ask_for_method;
use super::objects::exit_to;
use super::{Family, Service, Stub};
use crate::masm::*;

/// Longer copies go through the VM, so that a loop of them polls often enough.
const LONGEST_COPY: i32 = 1 << 14;

/// The entry of an intrinsic, which is generated on first use.
pub fn intrinsic_entry(intrinsic: Intrinsic) -> u32 {
    static ENTRIES: Family<Intrinsic> = Family::new();
    ENTRIES.address(intrinsic, intrinsic.name(), |m| emit(m, intrinsic))
}

fn emit(m: &mut Masm, intrinsic: Intrinsic) {
    use Intrinsic::*;
    // The arguments are intact wherever this is jumped to.
    let native = m.cold(|m| m.jmp_absolute(Stub::NativeEntry.address()));
    let referent = || field(RDI, references::Reference::referent.offset());
    match intrinsic {
        InvokeBasic | LinkToStatic | LinkToSpecial | LinkToVirtual | LinkToInterface => return link_to(m, intrinsic),
        // JDK 17 passes a handle first, which makes the same call with no help from the VM.
        LinkToNative if jdk::release() == 17 => return link_to(m, InvokeBasic),
        LinkToNative => return m.jmp_indirect(field(RAX, foreign::NativeEntryPoint::downcallStubAddress.offset())),
        ArrayCopy => return array_copy(m, native),
        Unsafe(memory, held) => access(m, memory, held, native),
        FullFence => m.store_load_fence(),
        // No agent listens to virtual threads, and a call is all that it takes for an object to escape.
        OrderingFence | NotifyJvmti | LetEscape => {}
        HashCode | IdentityHashCode => {
            m.jump_if_zero(RDI, native);
            m.mov(S32, RAX, field(RDI, STATUS_OFFSET));
            m.shift_imm(Shift::Shr, S32, RAX, HASH_SHIFT as u8);
            m.unless(Cond::NotEqual, |m| {
                m.mov(S64, RSI, THREAD);
                jump_to_leaf(m, first_hash as *const ());
            });
        }
        GetClass => {
            m.load_class(RAX, RDI);
            m.mov(S32, RAX, member(RAX, Class::MIRROR_OFFSET));
        }
        CurrentThread => m.mov(S32, RAX, thread(Thread::CURRENT_THREAD_OFFSET)),
        CurrentCarrierThread => m.mov(S32, RAX, thread(Thread::CARRIER_THREAD_OFFSET)),
        ScopedValueCache => m.mov(S32, RAX, thread(Thread::SCOPED_VALUE_CACHE_OFFSET)),
        SetCurrentThread => m.store(S32, thread(Thread::CURRENT_THREAD_OFFSET), RSI),
        SetScopedValueCache => m.store(S32, thread(Thread::SCOPED_VALUE_CACHE_OFFSET), RDI),
        IsInstance | IsAssignableFrom | IsArray | IsInterface | IsPrimitive | GetSuperclass => {
            class_query(m, intrinsic, native);
        }
        NewArray => {
            m.jump_if_zero(RDI, native);
            load_mirrored(m, R10, RDI);
            m.mov(S32, R10, member(R10, Class::ARRAY_CLASS_OFFSET));
            m.jump_if_zero(R10, native);
            m.mov(S32, RDX, RSI);
            m.mov(S32, RSI, R10);
            return m.jmp_absolute(Stub::NewArray.address());
        }
        GetLength => {
            m.jump_if_zero(RDI, native);
            load_array_class(m, RAX, RDI, native);
            m.mov(S32, RAX, length_of(RDI));
        }
        FloatToBits | BitsToFloat | DoubleToBits | BitsToDouble => m.mov(S64, RAX, RDI),
        Sqrt | StrictSqrt => {
            m.mov_to_xmm(S64, XMM0, RDI);
            m.sse(VecOp::Sqrtsd, XMM0, XMM0);
            m.mov_from_xmm(S64, RAX, XMM0);
        }
        ReferenceGet => {
            m.mov(S32, RAX, referent());
            m.keep_alive(RAX);
        }
        RefersTo | PhantomRefersTo => {
            m.cmp(S32, RSI, referent());
            answer(m, Cond::Equal);
        }
    }
    m.ret();
}

fn answer(m: &mut Masm, cond: Cond) {
    m.setcc(cond, RAX);
    m.movzx(S8, RAX, RAX);
}

fn load_mirrored(m: &mut Masm, dst: Reg, mirror: Reg) {
    m.mov(S32, dst, field(mirror, lang::Class::vm_class.offset()));
}

fn load_array_class(m: &mut Masm, dst: Reg, object: Reg, not_array: Label) {
    m.load_class(dst, object);
    m.cmp_imm(S32, member(dst, Class::COMPONENT_OFFSET), 0);
    m.jcc(Cond::Equal, not_array);
}

fn class_query(m: &mut Masm, query: Intrinsic, native: Label) {
    let class = R10;
    let none = m.cold(|m| {
        m.zero(RAX);
        m.ret();
    });
    let test_interface = |m: &mut Masm| {
        m.test_imm(S16, member(class, offset_of!(Class, flags)), AccessFlags::INTERFACE.bits().into());
    };
    load_mirrored(m, class, RDI);
    let holds = match query {
        Intrinsic::IsArray => {
            m.cmp_imm(S32, member(class, Class::COMPONENT_OFFSET), 0);
            Cond::NotEqual
        }
        Intrinsic::IsPrimitive => {
            m.cmp_imm(S8, member(class, Class::BASIC_TYPE_OFFSET), BasicType::Reference as i32);
            Cond::NotEqual
        }
        Intrinsic::IsInterface => {
            test_interface(m);
            Cond::NotEqual
        }
        Intrinsic::GetSuperclass => {
            test_interface(m);
            m.jcc(Cond::NotEqual, none);
            m.mov(S32, RAX, member(class, Class::SUPERCLASS_OFFSET));
            m.jump_if_zero(RAX, none);
            return m.mov(S32, RAX, member(RAX, Class::MIRROR_OFFSET));
        }
        _ => {
            let is_instance = query == Intrinsic::IsInstance;
            m.jump_if_zero(RSI, if is_instance { none } else { native });
            if is_instance {
                m.load_class(R11, RSI)
            } else {
                load_mirrored(m, R11, RSI)
            }
            m.test_subtype_of_any(R11, class, RAX);
            Cond::Equal
        }
    };
    answer(m, holds);
}

/// The arguments are `Unsafe`, an object, a `long` offset and the values.
fn access(m: &mut Masm, memory: Memory, held: BasicType, native: Label) {
    let (object, offset, first) = (RSI, RDX, R8);
    if held.is_reference() {
        m.jump_if_zero(object, native);
    }
    // With no object the offset is an address. If that faults, the call is repeated as a native one.
    m.lea(S64, R10, field(object, 0));
    m.test(S32, object, object);
    m.cmov(Cond::Equal, S64, R10, object);
    let place = Mem::indexed(R10, offset, 1, 0);
    match memory {
        Memory::Get | Memory::GetVolatile => {
            m.load_value(held, RAX, place);
            match held {
                // It may be a referent.
                BasicType::Reference => m.keep_alive(RAX),
                BasicType::Boolean => {
                    m.test(S32, RAX, RAX);
                    answer(m, Cond::NotEqual);
                }
                _ => {}
            }
        }
        Memory::Put | Memory::PutVolatile => {
            match held {
                BasicType::Reference => m.store_reference(place, first.into(), RAX),
                _ => m.store_value(held, place, first),
            }
            if memory == Memory::PutVolatile {
                m.store_load_fence();
            }
        }
        Memory::CompareAndSet | Memory::CompareAndExchange => {
            if held.slots() == 2 {
                m.mov(S64, R9, Mem::base(RSP, SLOT_SIZE));
            }
            if held.is_reference() {
                m.keep_alive(first);
            }
            m.mov(S64, RAX, first);
            m.lock_cmpxchg(size_of_value(held), place, R9);
            if memory == Memory::CompareAndSet {
                answer(m, Cond::Equal);
            }
            if held.is_reference() {
                m.mark_card(place, RDI);
            }
        }
    }
}

fn array_copy(m: &mut Masm, native: Label) {
    let (from, start, to, at, count) = (RDI, RSI, RDX, RCX, R8);
    let (source, target) = (R10, R11);
    for (array, first, class) in [(from, start, source), (to, at, target)] {
        m.jump_if_zero(array, native);
        load_array_class(m, class, array, native);
        // As unsigned numbers, negative ones are too large.
        m.mov(S32, first, first);
        m.mov(S32, count, count);
        m.lea(S64, RAX, Mem::indexed(first, count, 1, 0));
        m.mov(S32, R9, length_of(array));
        m.cmp(S64, RAX, R9);
        m.jcc(Cond::Above, native);
    }
    m.cmp_imm(S32, count, LONGEST_COPY);
    m.jcc(Cond::Above, native);
    let checked = m.cold(move |m| {
        m.mov(S64, R9, THREAD);
        m.preserving(&[from, start, to, at, count], |m| m.call_leaf(cortado_kernels::copy_checked as *const ()));
        m.cmp_imm(S64, RAX, cortado_kernels::DECLINED as i32);
        m.jcc(Cond::Equal, native);
        m.ret();
    });
    m.cmp(S32, source, target);
    m.detour(Cond::NotEqual, move |m| {
        m.test_subtype_of_any(source, target, RAX);
        m.jcc(Cond::NotEqual, checked);
    });

    m.mov(S32, R9, at);
    m.movzx(S8, RCX, member(source, Shape::ELEMENT_SHIFT_OFFSET));
    for (array, first) in [(from, start), (to, R9)] {
        m.shift_cl(Shift::Shl, S64, first);
        m.lea(S64, array, field(array, ARRAY_ELEMENTS_OFFSET));
        m.alu(Alu::Add, S64, first, array);
    }
    m.mov(S32, RAX, member(source, Class::COMPONENT_OFFSET));
    m.cmp_imm(S8, member(RAX, Class::BASIC_TYPE_OFFSET), BasicType::Reference as i32);
    m.unless(Cond::Equal, |m| {
        m.shift_cl(Shift::Shl, S32, count);
        m.load_all([(RDI, R9.into()), (RDX, count.into())]);
        jump_to_leaf(m, libc::memmove as *const ());
    });
    m.lea(S64, RDI, thread(Thread::MUTATOR_OFFSET));
    m.load_all([(RDX, R9.into()), (RCX, count.into())]);
    jump_to_leaf(m, copy_references as *const ());
}

/// A method is entered with the stack as C wants it.
fn jump_to_leaf(m: &mut Masm, function: *const ()) {
    m.mov_imm(RAX, function as i64);
    m.jmp_indirect(RAX);
}

extern "C" fn first_hash(object: RawRef, t: &Thread) -> u32 {
    object.get(t).map_or(0, |object| t.identity_hash(object))
}

/// # Safety
/// As for [`Mutator::copy_references`].
unsafe extern "C" fn copy_references(mutator: &Mutator, from: usize, to: usize, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { mutator.copy_references(cortado_heap::Slot::at(from), cortado_heap::Slot::at(to), count) }
}

/// Passes the arguments on to the method of a `MemberName`: that of the handle's form, or the last argument.
fn link_to(m: &mut Masm, intrinsic: Intrinsic) {
    if intrinsic == Intrinsic::InvokeBasic {
        m.mov(S32, RAX, field(RDI, invoke::MethodHandle::form.offset()));
        m.mov(S32, RAX, field(RAX, invoke::LambdaForm::vmentry.offset()));
    }
    m.mov(S32, METHOD, field(RAX, invoke::MemberName::vm_target.offset()));
    if !matches!(intrinsic, Intrinsic::InvokeBasic | Intrinsic::LinkToStatic) {
        let null = exit_to(m, Service::ThrowNull);
        m.jump_if_zero(RDI, null);
    }
    if matches!(intrinsic, Intrinsic::LinkToVirtual | Intrinsic::LinkToInterface) {
        select_for_handle(m);
    }
    m.jump_to_method();
}

fn select_for_handle(m: &mut Masm) {
    let (class, holder, selector, temps) = (R11, R10, R12, [RAX, R13]);
    let unknown = m.cold(|m| {
        ask_for_method(m, Service::SelectForHandle);
        m.jump_to_method();
    });
    let of_interface = m.cold(move |m| {
        m.mov(S32, holder, member(METHOD, Method::HOLDER_OFFSET));
        let found = m.look_up(holder, METHOD, temps, unknown);
        m.mov(S32, selector, found);
        let found = m.look_up(class, selector, temps, unknown);
        m.mov(S32, METHOD, found);
        m.jump_to_method();
    });
    m.load_class(class, RDI);
    m.mov(S32, RAX, member(METHOD, Method::VTABLE_INDEX_OFFSET));
    m.cmp_imm(S32, RAX, Method::NO_VTABLE_INDEX as i32);
    m.jcc(Cond::Equal, of_interface);
    m.mov(S32, METHOD, Mem::indexed(class, RAX, size_of::<u32>() as u8, Class::VTABLE_OFFSET as i32));
}
