//! A `switch` over type patterns, as `SwitchBootstraps.typeSwitch` defines it.
//!
//! The site takes the selector and the number of the first case to try. It returns the number of the first case that
//! matches, their count if none does, and -1 for null.

use cortado_classfile::write::ClassWriter;
use cortado_classfile::{BasicType, Constant, Opcode};

use super::{Adapter, ENTRY, ENTRY_FLAGS, Plain, Site, Unusual, entry_descriptor, require};
use crate::Thread;
use crate::linking::check_class_access;

const SELECTOR: usize = 0;
const FIRST_CASE: usize = 1;

pub(super) fn link(t: &mut Thread, site: &Site) -> Plain<Adapter> {
    let (host, parameters) = (site.host(), Vec::from_iter(site.descriptor.parameters()));
    let [selector, first_case] = parameters[..] else { return Err(Unusual) };
    require(first_case.0 == b"I" && site.descriptor.result().0 == b"I")?;
    require(selector.0 == b"Ljava/lang/Object;" || (selector.basic().is_reference() && crate::jdk::release() >= 25))?;
    let count = i8::try_from(site.arguments.len()).ok().filter(|&count| count < i8::MAX).ok_or(Unusual)?;

    let selector = host.loader().load_type(t, selector)?;
    check_class_access(t, host, selector)?;
    let load = |label: &Constant<'_>| {
        let &Constant::Class(name) = label else { return Err(Unusual) };
        let class = host.loader().load(t, name)?;
        check_class_access(t, host, class)?;
        Ok(class)
    };
    let labels: Vec<_> = site.arguments.iter().map(load).collect::<Plain<_>>()?;

    let mut class = ClassWriter::new(&[host.name(), b"$$TypeSwitch"].concat(), &[]);
    class.method(ENTRY_FLAGS, ENTRY, &entry_descriptor(parameters.iter().map(|it| it.0), b"I"), 2, |code| {
        code.load(BasicType::Int, FIRST_CASE);
        code.push_byte(count + 1);
        code.invoke(Opcode::Invokestatic, b"java/util/Objects", b"checkIndex", b"(II)I");
        code.op(Opcode::Pop);

        code.load(BasicType::Reference, SELECTOR);
        let is_object = code.branch(Opcode::Ifnonnull);
        code.push_byte(-1);
        code.return_(BasicType::Int);
        code.bind(is_object);
        for (number, label) in (0..).zip(&labels) {
            code.load(BasicType::Int, FIRST_CASE);
            code.push_byte(number);
            let was_tried = code.branch(Opcode::IfIcmpgt);
            code.load(BasicType::Reference, SELECTOR);
            code.with_class(Opcode::Instanceof, label.name());
            let differs = code.branch(Opcode::Ifeq);
            code.push_byte(number);
            code.return_(BasicType::Int);
            code.bind(was_tried);
            code.bind(differs);
        }
        code.push_byte(count);
        code.return_(BasicType::Int);
    });
    let (class, _mirror) = site.define_beside_host(t, class, None)?;
    site.adapter(t, class, None)
}
