//! Linking an instruction: resolving its constant, and saying what was found in its site.

use std::sync::atomic::AtomicU8;

use cortado_classfile::{BasicType, Constant, Instruction, MethodDescriptor, Opcode};
use cortado_heap::layout::REFERENCE_SHIFT;

use super::{Dispatch, Intrinsic, Link, MethodData, Quick, Site};
use crate::jdk::errors;
use crate::linking::{self, FieldAccess, Invoke, Operand, Selector, check_field_use};
use crate::metadata::{Low, RootCell};
use crate::{Class, ClassRef, MethodRef, Thread, Throws, invoke};

struct Linkage {
    quick: Quick,
    link: Link,
    /// The class that the instruction initializes.
    initializes: Option<ClassRef>,
}

/// An instruction whose site is filled, and the store that completes its linking.
pub(crate) struct PreparedLink {
    pub opcode: &'static AtomicU8,
    pub quick: u8,
    /// The store must wait until the class that the instruction initializes is initialized.
    pub initializes: bool,
}

impl MethodData {
    /// Links an instruction if that takes no loading, initialization or Java code. It never reaches a safepoint.
    pub fn try_link(&self, instruction: &Instruction<'_>) -> Option<(Quick, Link)> {
        let bci = instruction.bci;
        let quick = self.quick(bci).or_else(|| {
            let linkage = describe(self.method(), instruction).filter(Linkage::is_final)?;
            Some(self.publish(instruction, &linkage))
        })?;
        Some((quick, self.site(bci).get()))
    }

    /// Links an instruction that is about to run, and returns what to run it as.
    pub(super) fn link(&self, t: &mut Thread, instruction: &Instruction<'_>) -> Throws<Quick> {
        let (method, pool) = (self.method(), self.method().pool());
        let planned = pool.has_plan().then(|| Operand::of(pool, instruction)).flatten();
        if let Some(Operand { class, .. }) = planned {
            pool.resolve_class(t, class)?;
            pool.follow_plan(class);
            if let Some(quick) = self.quick(instruction.bci) {
                return Ok(quick);
            }
        }
        let linkage = match describe(method, instruction) {
            Some(linkage) => linkage,
            None => resolve(t, method, instruction, self.site(instruction.bci))?,
        };
        if let Some(class) = linkage.initializes {
            class.initialize(t)?;
        }
        // The class may have been initialized just now, or its nest found.
        planned.inspect(|operand| pool.follow_plan(operand.class));
        Ok(self.publish(instruction, &linkage))
    }

    /// Fills the site of an instruction whose constant is resolved, but leaves it unlinked.
    pub(crate) fn prepare_link(&self, instruction: &Instruction<'_>) -> Option<PreparedLink> {
        let Linkage { quick, link, initializes } = describe(self.method(), instruction)?;
        self.site(instruction.bci).set(link);
        let opcode = self.stream_byte(instruction.bci);
        Some(PreparedLink { opcode, quick: quick.byte(), initializes: initializes.is_some() })
    }

    /// What a call goes through, if it is a linked or prepared one through an interface.
    pub(crate) fn selector(&self, instruction: &Instruction<'_>) -> Option<&'static Selector> {
        let Link { target, detail } = self.site(instruction.bci).get();
        let is_call = matches!(instruction.opcode, Opcode::Invokeinterface | Opcode::Invokevirtual);
        let has_selector = is_call && detail >> u8::BITS == Dispatch::Interface as u32;
        // SAFETY: with that dispatch, the target is the key of a selector.
        has_selector.then(|| unsafe { Low::target(target) })?
    }

    fn publish(&self, instruction: &Instruction<'_>, linkage: &Linkage) -> Quick {
        self.site(instruction.bci).set(linkage.link);
        if linkage.is_final() {
            self.quicken(instruction.bci, linkage.quick);
        }
        linkage.quick
    }
}

impl Linkage {
    fn new(quick: Quick, target: u32, detail: u32) -> Linkage {
        Linkage { quick, link: Link { target, detail }, initializes: None }
    }

    fn constant(instruction: &Instruction<'_>, held: BasicType, bits: u64) -> Linkage {
        let is_near = instruction.bytes()[0] == Opcode::Ldc as u8;
        let quick = if is_near { Quick::NearConstant(held) } else { Quick::Constant(held) };
        Linkage::new(quick, bits as u32, (bits >> u32::BITS) as u32)
    }

    /// Whether the instruction never needs the runtime again.
    fn is_final(&self) -> bool {
        self.initializes.is_none_or(Class::is_initialized)
    }
}

fn field_access(opcode: Opcode) -> FieldAccess {
    FieldAccess {
        is_static: matches!(opcode, Opcode::Getstatic | Opcode::Putstatic),
        is_write: matches!(opcode, Opcode::Putfield | Opcode::Putstatic),
    }
}

fn invocation(opcode: Opcode) -> Invoke {
    match opcode {
        Opcode::Invokestatic => Invoke::Static,
        Opcode::Invokespecial => Invoke::Special,
        Opcode::Invokevirtual => Invoke::Virtual,
        _ => Invoke::Interface,
    }
}

/// The linkage of an instruction, if its constant is resolved and it would not throw.
fn describe(method: MethodRef, instruction: &Instruction<'_>) -> Option<Linkage> {
    use Opcode::*;
    let (pool, index) = (method.pool(), instruction.cp_index());
    let with_class = |quick, class: ClassRef| Linkage::new(quick, class.address(), 0);
    match instruction.opcode {
        Getfield | Putfield | Getstatic | Putstatic => describe_field(method, instruction),
        Invokestatic | Invokespecial | Invokevirtual | Invokeinterface => describe_call(method, instruction),
        Checkcast => Some(with_class(Quick::CheckCast, pool.resolved_class(index)?)),
        Instanceof => Some(with_class(Quick::InstanceOf, pool.resolved_class(index)?)),
        Anewarray => Some(with_class(Quick::NewArray, pool.resolved_class(index)?.existing_array_class()?)),
        New => {
            let class = pool.resolved_class(index).filter(|class| !class.flags.is_abstract())?;
            let size = class.allocates_inline().then(|| (class.shape.instance_size() >> REFERENCE_SHIFT) as u32);
            let linkage = Linkage::new(Quick::New, class.address(), size.unwrap_or(Link::NEVER_FITS));
            Some(Linkage { initializes: Some(class), ..linkage })
        }
        Ldc | Ldc2W => {
            let constant = pool.file.pool().constant(index)?;
            let bits = match constant {
                Constant::Integer(value) => (value as u32).into(),
                Constant::Float(value) => value.to_bits().into(),
                Constant::Long(value) => value as u64,
                Constant::Double(value) => value.to_bits(),
                Constant::Class(_) => pool.resolved_class(index)?.mirror_cell().address().into(),
                _ => pool.resolved_object(index).filter(|_| constant.basic_type().is_reference())?.address().into(),
            };
            Some(Linkage::constant(instruction, constant.basic_type(), bits))
        }
        _ => None,
    }
}

fn describe_field(method: MethodRef, instruction: &Instruction<'_>) -> Option<Linkage> {
    let access = field_access(instruction.opcode);
    let field = method.pool().resolved_field(instruction.cp_index()).filter(|field| access.may_use(method, field))?;
    let quick = match instruction.opcode {
        Opcode::Getfield => Quick::GetField,
        Opcode::Putfield => Quick::PutField,
        Opcode::Getstatic => Quick::GetStatic,
        _ => Quick::PutStatic,
    };
    let initializes = access.is_static.then(|| field.holder());
    let mirror = initializes.map_or(0, |holder| holder.mirror_cell().address());
    let fence = if access.is_write && field.flags.is_volatile() { Link::VOLATILE } else { 0 };
    Some(Linkage { initializes, ..Linkage::new(quick(field.basic_type), field.offset, mirror | fence) })
}

/// Whether this is an `invokespecial` whose receiver must be checked to implement the interface that it is in.
pub fn checks_special_receiver(method: MethodRef, instruction: &Instruction<'_>) -> bool {
    instruction.opcode == Opcode::Invokespecial
        && method.holder().is_interface()
        && method.pool().file.pool().member_ref(instruction.cp_index()).name != b"<init>"
}

fn call_detail(slots: u32, dispatch: Dispatch) -> u32 {
    slots | (dispatch as u32) << u8::BITS
}

fn describe_call(method: MethodRef, instruction: &Instruction<'_>) -> Option<Linkage> {
    let (pool, index, invoke) = (method.pool(), instruction.cp_index(), invocation(instruction.opcode));
    let call = pool.resolved_call(index, invoke)?;
    let (mut slots, mut result) = (u32::from(call.resolved.argument_slots), call.resolved.result_type);
    let bound = if invoke == Invoke::Static { Dispatch::Static } else { Dispatch::Direct };
    let (dispatch, target) = match call.dispatch {
        linking::Dispatch::Direct(target) if checks_special_receiver(method, instruction) => {
            (Dispatch::Interface, Selector::exact(method.holder(), target).key())
        }
        linking::Dispatch::Direct(target) => (bound, target.address()),
        linking::Dispatch::Virtual(entry) => {
            (Dispatch::Virtual, Class::VTABLE_OFFSET as u32 + entry * size_of::<u32>() as u32)
        }
        linking::Dispatch::Interface(selector) => (Dispatch::Interface, selector.key()),
        linking::Dispatch::Polymorphic => {
            // `invokeBasic` and `linkTo*` have entries that pass any arguments on. The others need an adapter.
            Intrinsic::of(call.resolved)?;
            let (parameters, returned) = MethodDescriptor(pool.file.pool().descriptor(index)).slots_and_result();
            (slots, result) = (parameters as u32 + u32::from(invoke != Invoke::Static), returned.basic());
            (bound, call.resolved.address())
        }
    };
    let linkage = Linkage::new(Quick::Invoke(dispatch, result.slots() as u8), target, call_detail(slots, dispatch));
    Some(Linkage { initializes: (invoke == Invoke::Static).then(|| call.resolved.holder()), ..linkage })
}

/// Does what keeps [`describe`] from answering, or throws.
fn resolve(t: &mut Thread, method: MethodRef, instruction: &Instruction<'_>, site: &Site) -> Throws<Linkage> {
    use Opcode::*;
    let (pool, index) = (method.pool(), instruction.cp_index());
    match instruction.opcode {
        Getfield | Putfield | Getstatic | Putstatic => {
            let field = pool.resolve_field(t, index)?;
            check_field_use(t, method, field, field_access(instruction.opcode))?;
        }
        Invokedynamic => {
            return link_adapter(t, method, instruction, site, |t| invoke::link_call_site(t, method, index));
        }
        Invokestatic | Invokespecial | Invokevirtual | Invokeinterface => {
            let call = pool.resolve_call(t, index, invocation(instruction.opcode))?;
            if matches!(call.dispatch, linking::Dispatch::Polymorphic) && Intrinsic::of(call.resolved).is_none() {
                return link_adapter(t, method, instruction, site, |t| invoke::link_polymorphic(t, method, index));
            }
        }
        Anewarray => _ = pool.resolve_class(t, index)?.array_class(t)?,
        New | Checkcast | Instanceof => {
            let class = pool.resolve_class(t, index)?;
            if instruction.opcode == New && class.flags.is_abstract() {
                return Err(t.throw(&errors::InstantiationError, class));
            }
        }
        _ => {
            let value = invoke::load_constant(t, method.pool(), index)?;
            let held = pool.file.pool().constant(index).expect("a verified ldc").basic_type();
            if !held.is_reference() {
                return Ok(Linkage::constant(instruction, held, value.as_arg().bits(t)));
            }
        }
    }
    Ok(describe(method, instruction).expect("the constant is resolved"))
}

/// Links a call that the class library supplies an adapter for. The first outcome is that of every later execution.
fn link_adapter(
    t: &mut Thread,
    method: MethodRef,
    instruction: &Instruction<'_>,
    site: &Site,
    find: impl FnOnce(&mut Thread) -> Throws<invoke::Adapter>,
) -> Throws<Linkage> {
    if site.get() == Link::default() {
        match find(t) {
            Ok(adapter) => {
                let direct = call_detail(adapter.method.argument_slots.into(), Dispatch::Direct);
                _ = site.set_once(Link {
                    target: adapter.method.address(),
                    detail: adapter.appendix.map_or(direct, RootCell::address),
                })
            }
            Err(thrown) => {
                // A failure is a site with no target, and the cell of the error.
                let error = t.remember_linkage_error(method.holder().domain);
                if error.is_none_or(|error| site.set_once(Link { target: 0, detail: error.address() })) {
                    return Err(thrown);
                }
                t.take_exception();
            }
        }
    }
    let Link { target, detail } = site.get();
    if target == 0 {
        // SAFETY: the cell was stored above, and belongs to the method's domain.
        return Err(t.throw_again(unsafe { Low::<RootCell>::expect_target(detail) }));
    }
    let result = MethodDescriptor(method.pool().file.pool().descriptor(instruction.cp_index())).result().basic();
    // No cell has so low an address.
    let dispatch = if detail <= u16::MAX.into() { Dispatch::Direct } else { Dispatch::Appendix };
    Ok(Linkage::new(Quick::Invoke(dispatch, result.slots() as u8), target, detail))
}
