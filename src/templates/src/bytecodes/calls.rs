//! Calls.

use cortado_classfile::BasicType;
use cortado_heap::layout::CLASS_OFFSET;
use cortado_runtime::code::Dispatch;
use cortado_x64::Size::*;
use cortado_x64::*;

use super::objects::consult_cache;
use crate::masm::*;
use crate::stubs::Stub;
use crate::tier::Tier;

const RECEIVER: Reg = ARGUMENTS[0];

/// `dispatch` may be absent if the call has a receiver and an inline cache.
pub fn invoke(t: &mut impl Tier, dispatch: Option<Dispatch>, result: BasicType) {
    t.pass_arguments(dispatch);
    if let Some(bound @ (Dispatch::Static | Dispatch::Direct | Dispatch::Appendix)) = dispatch {
        if bound == Dispatch::Direct {
            t.check_null(RECEIVER);
        }
        let method = t.link().target;
        t.masm().load(S32, METHOD, method);
    } else {
        t.check_null_by_access(RECEIVER, Input::Imm(CLASS_OFFSET as i32));
        t.masm().load_class(R11, RECEIVER);
        match t.type_cell() {
            Some(cell) => consult_cache(t, cell, true, |t| t.call_selector(Stub::CallMiss.address())),
            None if dispatch == Some(Dispatch::Virtual) => select_virtual(t),
            None => select_interface(t),
        }
    }
    t.call_method(result);
}

fn select_virtual(t: &mut impl Tier) {
    let entry = match t.link().target {
        Input::Imm(offset) => Mem::base(R11, offset),
        offset => Mem::indexed(R11, t.masm().in_register(S32, offset, METHOD), 1, 0),
    };
    t.masm().mov(S32, METHOD, entry);
}

fn select_interface(t: &mut impl Tier) {
    let selector = t.link().target;
    let m = t.masm();
    let (miss, found) = (m.label(), m.label());
    m.load(S32, METHOD, selector);
    let method = m.probe(R11, METHOD.into(), RAX, miss);
    m.mov(S32, METHOD, method);
    m.jmp_short(found);
    m.bind(miss);
    t.call_selector(Stub::Select.address());
    t.masm().bind(found);
}
