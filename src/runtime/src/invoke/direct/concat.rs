//! String concatenation by the library's own helpers, in the order in which `StringConcatFactory` combines them:
//! make strings of objects and floats, add up the lengths, and fill one array from its end.

use cortado_classfile::write::{ClassWriter, CodeWriter};
use cortado_classfile::{BasicType, Constant, Opcode};

use super::{Adapter, ENTRY, ENTRY_FLAGS, Plain, Site, Unusual, entry_descriptor, parameter_slots, require};
use crate::{Loader, Thread};

pub(super) const BOOTSTRAP: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;Ljava/lang/String;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

const HELPER: &[u8] = b"java/lang/StringConcatHelper";
const STRING: &str = "Ljava/lang/String;";
const OBJECT: &[u8] = b"Ljava/lang/Object;";
/// In a recipe, these stand for the next argument and the next constant.
const ARGUMENT: u8 = 1;
const CONSTANT: u8 = 2;
const MOST_SLOTS: usize = 200;

/// What the helpers are given: a string, or a primitive that they can format in place.
#[derive(Clone, Copy)]
enum Piece<'a> {
    Literal(&'a [u8]),
    Local(BasicType, usize),
}

pub(super) fn link(t: &mut Thread, site: &Site) -> Plain<Adapter> {
    require(site.descriptor.result().0 == STRING.as_bytes() && site.descriptor.parameter_slots() <= MOST_SLOTS)?;
    let literals = literals(site)?;
    require(literals.len() == site.descriptor.parameters().count() + 1)?;

    // The class belongs to the boot loader, which knows no class of the user's.
    let erased = site.descriptor.parameters().map(|it| if it.basic().is_reference() { OBJECT } else { it.0 });
    let mut class = ClassWriter::new(b"java/lang/String$$StringConcat", &[]);
    class.method(ENTRY_FLAGS, ENTRY, &entry_descriptor(erased, STRING.as_bytes()), 6, |code| {
        let values: Vec<_> =
            parameter_slots(site.descriptor, 0).map(|(it, slot)| stringify(code, it.basic(), slot)).collect();
        write_joining(code, &literals, &values);
    });

    let helper = Loader::boot().load(t, HELPER)?;
    let is_permanent = site.host().domain.is_permanent();
    let (class, _mirror) = helper.define_companion(t, class.finish().ok_or(Unusual)?, None, is_permanent)?;
    site.adapter(t, class, None)
}

/// The text before each argument, and after the last.
fn literals(site: &Site) -> Plain<Vec<Vec<u8>>> {
    let mut texts =
        site.arguments.iter().map(|it| if let Constant::String(text) = it { Ok(*text) } else { Err(Unusual) });
    let recipe = texts.next().ok_or(Unusual)??;
    let mut literals = Vec::new();
    for part in recipe.split(|&byte| byte == ARGUMENT) {
        let mut runs = part.split(|&byte| byte == CONSTANT);
        let mut literal = runs.next().unwrap_or_default().to_vec();
        for run in runs {
            literal.extend(texts.next().ok_or(Unusual)??.iter().chain(run));
        }
        literals.push(literal);
    }
    require(texts.next().is_none()).map(|()| literals)
}

fn stringify(code: &mut CodeWriter<'_>, basic_type: BasicType, slot: usize) -> Piece<'static> {
    let (class, name, descriptor): (&[u8], &[u8], &[u8]) = match basic_type {
        BasicType::Reference => (HELPER, b"stringOf", b"(Ljava/lang/Object;)Ljava/lang/String;"),
        BasicType::Float => (b"java/lang/String", b"valueOf", b"(F)Ljava/lang/String;"),
        BasicType::Double => (b"java/lang/String", b"valueOf", b"(D)Ljava/lang/String;"),
        BasicType::Byte | BasicType::Short => return Piece::Local(BasicType::Int, slot),
        _ => return Piece::Local(basic_type, slot),
    };
    code.load(basic_type, slot);
    code.invoke(Opcode::Invokestatic, class, name, descriptor);
    code.store(BasicType::Reference, slot);
    Piece::Local(BasicType::Reference, slot)
}

impl Piece<'_> {
    /// Returns the descriptor of what it has pushed.
    fn push(self, code: &mut CodeWriter<'_>) -> String {
        match self {
            Piece::Literal(text) => code.push_string(text),
            Piece::Local(basic_type, slot) => code.load(basic_type, slot),
        }
        match self {
            Piece::Local(primitive, _) if !primitive.is_reference() => char::from(primitive.letter()).into(),
            _ => STRING.into(),
        }
    }
}

/// The helpers pass along one `long` with the length, later the position, and the coder.
fn write_joining(code: &mut CodeWriter<'_>, literals: &[Vec<u8>], values: &[Piece<'_>]) {
    let call = |code: &mut CodeWriter<'_>, name: &str, descriptor: &str| {
        code.invoke(Opcode::Invokestatic, HELPER, name.as_bytes(), descriptor.as_bytes());
    };
    call(code, "initialCoder", "()J");
    let texts = literals.iter().filter(|text| !text.is_empty()).map(|text| Piece::Literal(text));
    for piece in texts.chain(values.iter().copied()) {
        let pushed = piece.push(code);
        call(code, "mix", &format!("(J{pushed})J"));
    }
    let buffer = code.new_local(BasicType::Reference);
    code.op(Opcode::Dup2);
    call(code, "newArray", "(J)[B");
    code.store(BasicType::Reference, buffer);

    let suffix = literals.last().filter(|text| !text.is_empty()).map(|text| (Piece::Literal(text), &b""[..]));
    let prefixed = values.iter().copied().zip(literals.iter().map(Vec::as_slice));
    for (piece, prefix) in suffix.into_iter().chain(prefixed.rev()) {
        code.load(BasicType::Reference, buffer);
        let pushed = piece.push(code);
        // Later releases have dropped the test for a missing prefix.
        if prefix.is_empty() && crate::jdk::release() < 25 {
            code.op(Opcode::AconstNull);
        } else {
            code.push_string(prefix);
        }
        call(code, "prepend", &format!("(J[B{pushed}{STRING})J"));
    }
    code.load(BasicType::Reference, buffer);
    code.op(Opcode::DupX2);
    code.op(Opcode::Pop);
    call(code, "newString", "([BJ)Ljava/lang/String;");
    code.return_(BasicType::Reference);
}
