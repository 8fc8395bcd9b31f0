//! `equals`, `hashCode` and `toString` of a record, as `ObjectMethods.bootstrap` defines them.

use cortado_classfile::write::{ClassWriter, CodeWriter, Member};
use cortado_classfile::{BasicType, Constant, FieldType, Opcode, RefKind};

use super::{Adapter, ENTRY, ENTRY_FLAGS, Plain, Site, Unusual, entry_descriptor, require};
use crate::Thread;
use crate::reflect::box_class_name;

pub(super) const BOOTSTRAP: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/TypeDescriptor;Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/invoke/MethodHandle;)\
    Ljava/lang/Object;";

const OBJECTS: &[u8] = b"java/util/Objects";
const BUILDER: &[u8] = b"java/lang/StringBuilder";
const THIS: usize = 0;
const OTHER: usize = 1;

/// The record's class, its components, and their names as `toString` shows them.
struct Record<'a> {
    class: &'a [u8],
    components: Vec<Member<'a>>,
    labels: Vec<&'a [u8]>,
}

pub(super) fn link(t: &mut Thread, site: &Site) -> Plain<Adapter> {
    let [Constant::Class(class), Constant::String(labels), ref getters @ ..] = site.arguments[..] else {
        return Err(Unusual);
    };
    let labels: Vec<_> = labels.split(|&byte| byte == b';').filter(|label| !label.is_empty()).collect();
    require(class == site.host().name() && labels.len() == getters.len())?;
    let components = getters.iter().map(|getter| component(t, site, getter)).collect::<Plain<_>>()?;
    let record = Record { class, components, labels };

    let (write, rest): (fn(&Record<'_>, &mut CodeWriter<'_>), &[u8]) = match site.name {
        b"equals" => (write_equals, b"Ljava/lang/Object;)Z"),
        b"hashCode" => (write_hash_code, b")I"),
        b"toString" => (write_to_string, b")Ljava/lang/String;"),
        _ => return Err(Unusual),
    };
    require(site.descriptor.0 == [b"(L", class, b";", rest].concat())?;
    let descriptor = entry_descriptor(site.descriptor.parameters().map(|it| it.0), site.descriptor.result().0);
    let mut writer = ClassWriter::new(&[class, b"$$ObjectMethods"].concat(), &[]);
    writer.method(ENTRY_FLAGS, ENTRY, &descriptor, 4, |code| write(&record, code));
    let (class, _mirror) = site.define_beside_host(t, writer, None)?;
    site.adapter(t, class, None)
}

fn component(t: &mut Thread, site: &Site, getter: &Constant<'_>) -> Plain<Member<'static>> {
    let &Constant::MethodHandle(RefKind::GetField, index) = getter else { return Err(Unusual) };
    let field = site.pool.resolve_field(t, index)?;
    require(field.holder() == site.host() && !field.flags.is_static())?;
    Ok(Member { class: site.host().name(), name: field.name(), descriptor: field.descriptor() })
}

fn push(code: &mut CodeWriter<'_>, record: usize, component: Member<'_>) -> BasicType {
    code.load(BasicType::Reference, record);
    code.with_field(Opcode::Getfield, component);
    FieldType(component.descriptor).basic()
}

/// Calls a static method of a primitive's box, which takes `count` such primitives and returns an `int`.
fn call_box(code: &mut CodeWriter<'_>, primitive: BasicType, name: &[u8], count: usize) {
    let descriptor = [b"(", &[primitive.letter()].repeat(count)[..], b")I"].concat();
    code.invoke(Opcode::Invokestatic, box_class_name(primitive).as_bytes(), name, &descriptor);
}

fn write_equals(record: &Record<'_>, code: &mut CodeWriter<'_>) {
    code.load(BasicType::Reference, THIS);
    code.load(BasicType::Reference, OTHER);
    let same = code.branch(Opcode::IfAcmpeq);
    code.load(BasicType::Reference, OTHER);
    code.with_class(Opcode::Instanceof, record.class);
    let mut differences = vec![code.branch(Opcode::Ifeq)];
    code.load(BasicType::Reference, OTHER);
    code.with_class(Opcode::Checkcast, record.class);
    code.store(BasicType::Reference, OTHER);
    // The library compares the last component first.
    for &component in record.components.iter().rev() {
        push(code, THIS, component);
        let differ = match push(code, OTHER, component) {
            BasicType::Reference => {
                code.invoke(Opcode::Invokestatic, OBJECTS, b"equals", b"(Ljava/lang/Object;Ljava/lang/Object;)Z");
                Opcode::Ifeq
            }
            BasicType::Long => {
                code.op(Opcode::Lcmp);
                Opcode::Ifne
            }
            float @ (BasicType::Float | BasicType::Double) => {
                call_box(code, float, b"compare", 2);
                Opcode::Ifne
            }
            _ => Opcode::IfIcmpne,
        };
        differences.push(code.branch(differ));
    }
    for (branches, result) in [(vec![same], 1), (differences, 0)] {
        branches.into_iter().for_each(|branch| code.bind(branch));
        code.push_byte(result);
        code.return_(BasicType::Boolean);
    }
}

fn write_hash_code(record: &Record<'_>, code: &mut CodeWriter<'_>) {
    code.push_byte(0);
    for &component in &record.components {
        code.push_byte(31);
        code.op(Opcode::Imul);
        match push(code, THIS, component) {
            BasicType::Reference => code.invoke(Opcode::Invokestatic, OBJECTS, b"hashCode", b"(Ljava/lang/Object;)I"),
            primitive => call_box(code, primitive, b"hashCode", 1),
        }
        code.op(Opcode::Iadd);
    }
    code.return_(BasicType::Int);
}

fn write_to_string(record: &Record<'_>, code: &mut CodeWriter<'_>) {
    let append = |code: &mut CodeWriter<'_>, value: &[u8]| {
        code.invoke(Opcode::Invokevirtual, BUILDER, b"append", &[b"(", value, b")L", BUILDER, b";"].concat());
    };
    let append_text = |code: &mut CodeWriter<'_>, text: &[u8]| {
        code.push_string(text);
        append(code, b"Ljava/lang/String;");
    };
    code.with_class(Opcode::New, BUILDER);
    code.op(Opcode::Dup);
    code.with_class(Opcode::LdcW, record.class);
    code.invoke(Opcode::Invokevirtual, b"java/lang/Class", b"getSimpleName", b"()Ljava/lang/String;");
    code.invoke(Opcode::Invokespecial, BUILDER, b"<init>", b"(Ljava/lang/String;)V");
    let mut opening = &b"["[..];
    for (&component, &label) in record.components.iter().zip(&record.labels) {
        append_text(code, &[std::mem::replace(&mut opening, b", "), label, b"="].concat());
        match push(code, THIS, component) {
            BasicType::Reference => append(code, b"Ljava/lang/Object;"),
            BasicType::Byte | BasicType::Short => append(code, b"I"),
            _ => append(code, component.descriptor),
        }
    }
    append_text(code, if record.components.is_empty() { b"[]" } else { b"]" });
    code.invoke(Opcode::Invokevirtual, BUILDER, b"toString", b"()Ljava/lang/String;");
    code.return_(BasicType::Reference);
}
