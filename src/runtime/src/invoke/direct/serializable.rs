//! What `LambdaMetafactory.altMetafactory` adds to a serializable lambda, such as those of `Comparator`.

use cortado_classfile::write::{ClassWriter, Member};
use cortado_classfile::{AccessFlags, BasicType, Constant, FieldType, Opcode, RefKind};

use super::lambda::Conversion;
use super::{Plain, Site, Unusual};

/// The flags of `altMetafactory`.
const SERIALIZABLE: i32 = 1;
const WITH_BRIDGES: i32 = 4;

const FORM: &[u8] = b"java/lang/invoke/SerializedLambda";
const FORM_CONSTRUCTOR: &[u8] = b"(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I\
    Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V";
/// Two of the new object, the constructor's arguments, and an array, an index and a wide value.
const MOST_OPERANDS: usize = 16;

/// What the serial form says of a lambda.
pub(super) struct Description<'a> {
    pub interface: &'a [u8],
    pub erased: &'a [u8],
    pub enforced: &'a [u8],
    /// A static method, named by the class that declares it.
    pub target: Member<'a>,
    pub fields: &'a [Member<'a>],
}

/// Whether the arguments after the first three ask for a serializable lambda and for nothing else.
pub(super) fn is_all_that_is_asked(arguments: &[Constant<'_>]) -> bool {
    match *arguments {
        [Constant::Integer(flags)] => flags == SERIALIZABLE,
        [Constant::Integer(flags), Constant::Integer(0)] => flags == SERIALIZABLE | WITH_BRIDGES,
        _ => false,
    }
}

pub(super) fn write_replace(class: &mut ClassWriter, site: &Site, lambda: &Description<'_>) -> Plain<()> {
    let count = i8::try_from(lambda.fields.len()).map_err(|_| Unusual)?;
    let flags = AccessFlags::PRIVATE | AccessFlags::FINAL;
    class.method(flags, b"writeReplace", b"()Ljava/lang/Object;", MOST_OPERANDS, |code| {
        code.with_class(Opcode::New, FORM);
        code.op(Opcode::Dup);
        code.with_class(Opcode::LdcW, site.host().name());
        [lambda.interface, site.name, lambda.erased].into_iter().for_each(|text| code.push_string(text));
        code.push_byte(RefKind::InvokeStatic as i8);
        let Member { class, name, descriptor } = lambda.target;
        [class, name, descriptor, lambda.enforced].into_iter().for_each(|text| code.push_string(text));
        code.push_byte(count);
        code.with_class(Opcode::Anewarray, b"java/lang/Object");
        for (index, &field) in (0..).zip(lambda.fields) {
            code.op(Opcode::Dup);
            code.push_byte(index);
            code.load(BasicType::Reference, 0);
            code.with_field(Opcode::Getfield, field);
            let held = FieldType(field.descriptor).basic();
            if !held.is_reference() {
                Conversion::Box(held).write(code);
            }
            code.op(Opcode::Aastore);
        }
        code.invoke(Opcode::Invokespecial, FORM, b"<init>", FORM_CONSTRUCTOR);
        code.return_(BasicType::Reference);
    });
    Ok(())
}
