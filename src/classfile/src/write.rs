//! Writing the small classes that the VM makes for itself. They have no stack maps, and so are never verified.

use crate::parse::MAGIC;
use crate::{AccessFlags, BasicType, CpIndex, MethodDescriptor, Opcode, Tag};

/// The first version in which a class may call the private methods of its nest directly.
const VERSION: u32 = 55;

pub struct ClassWriter {
    /// Each entry with its tag. They are few, so equal ones are found by comparing.
    pool: Vec<Vec<u8>>,
    declaration: Vec<u8>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
    has_overflowed: bool,
}

/// A field or a method, as an instruction names it.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub class: &'a [u8],
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

pub struct CodeWriter<'c> {
    class: &'c mut ClassWriter,
    code: Vec<u8>,
    locals: usize,
}

/// A forward branch that has no target yet.
#[must_use]
pub struct Branch(usize);

fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

impl ClassWriter {
    /// A final, synthetic subclass of `Object`.
    pub fn new(name: &[u8], interfaces: &[&[u8]]) -> ClassWriter {
        let (pool, declaration, fields, methods) = Default::default();
        let mut class = ClassWriter { pool, declaration, fields, methods, has_overflowed: false };
        let flags = AccessFlags::FINAL | AccessFlags::SUPER | AccessFlags::SYNTHETIC;
        let mut declaration =
            vec![flags.bits(), class.class(name).0, class.class(b"java/lang/Object").0, interfaces.len() as u16];
        declaration.extend(interfaces.iter().map(|interface| class.class(interface).0));
        class.declaration = words(&declaration);
        class
    }

    fn narrow(&mut self, value: usize) -> u16 {
        self.has_overflowed |= value >= u16::MAX.into();
        value as u16
    }

    fn entry(&mut self, tag: Tag, content: &[u8]) -> CpIndex {
        let is_same = |entry: &Vec<u8>| entry[0] == tag as u8 && entry[1..] == *content;
        let position = self.pool.iter().position(is_same).unwrap_or_else(|| {
            self.pool.push([&[tag as u8], content].concat());
            self.pool.len() - 1
        });
        CpIndex(self.narrow(position + 1))
    }

    fn utf8(&mut self, text: &[u8]) -> u16 {
        let length = self.narrow(text.len());
        self.entry(Tag::Utf8, &[&length.to_be_bytes(), text].concat()).0
    }

    fn named(&mut self, tag: Tag, text: &[u8]) -> CpIndex {
        let text = self.utf8(text);
        self.entry(tag, &text.to_be_bytes())
    }

    fn class(&mut self, name: &[u8]) -> CpIndex {
        self.named(Tag::Class, name)
    }

    fn member(&mut self, tag: Tag, member: Member<'_>) -> CpIndex {
        let name_and_type = words(&[self.utf8(member.name), self.utf8(member.descriptor)]);
        let content = words(&[self.class(member.class).0, self.entry(Tag::NameAndType, &name_and_type).0]);
        self.entry(tag, &content)
    }

    pub fn field(&mut self, flags: AccessFlags, name: &[u8], descriptor: &[u8]) {
        let field = words(&[flags.bits(), self.utf8(name), self.utf8(descriptor), 0]);
        self.fields.push(field);
    }

    /// `write` may keep up to `max_stack` slots on the operand stack.
    pub fn method(
        &mut self,
        flags: AccessFlags,
        name: &[u8],
        descriptor: &[u8],
        max_stack: usize,
        write: impl FnOnce(&mut CodeWriter<'_>),
    ) {
        let locals = usize::from(!flags.is_static()) + MethodDescriptor(descriptor).parameter_slots();
        self.has_overflowed |= locals > u8::MAX.into();
        let mut writer = CodeWriter { class: self, code: Vec::new(), locals };
        write(&mut writer);
        let CodeWriter { code, locals, .. } = writer;
        // Branches have 16 bits, and are signed.
        self.narrow(2 * code.len());
        let limits = words(&[self.narrow(max_stack), self.narrow(locals)]);
        let body = [&limits[..], &(code.len() as u32).to_be_bytes(), &code, &words(&[0, 0])].concat();
        let head = words(&[flags.bits(), self.utf8(name), self.utf8(descriptor), 1, self.utf8(b"Code")]);
        self.methods.push([&head[..], &(body.len() as u32).to_be_bytes(), &body].concat());
    }

    /// `None` if something was too large for a class file.
    pub fn finish(self) -> Option<Vec<u8>> {
        let counted = |rows: &[Vec<u8>], extra: u16| [words(&[rows.len() as u16 + extra]), rows.concat()].concat();
        (!self.has_overflowed).then(|| {
            let (pool, fields, methods) = (counted(&self.pool, 1), counted(&self.fields, 0), counted(&self.methods, 0));
            [&MAGIC.to_be_bytes()[..], &VERSION.to_be_bytes(), &pool, &self.declaration, &fields, &methods, &[0, 0]]
                .concat()
        })
    }
}

/// The instruction for `basic_type` among five that stand in the order int, long, float, double, reference.
fn typed(for_int: Opcode, basic_type: BasicType) -> u8 {
    use BasicType::*;
    let distance = [Int, Long, Float, Double, Reference, Void].iter().position(|&it| it == basic_type.on_stack());
    for_int as u8 + distance.expect("these are all types on the stack") as u8
}

impl CodeWriter<'_> {
    /// An instruction without operands.
    pub fn op(&mut self, opcode: Opcode) {
        self.code.push(opcode as u8);
    }

    fn indexed(&mut self, opcode: Opcode, index: CpIndex) {
        self.op(opcode);
        self.code.extend(index.0.to_be_bytes());
    }

    pub fn new_local(&mut self, basic_type: BasicType) -> usize {
        self.locals += basic_type.slots();
        self.locals - basic_type.slots()
    }

    fn local(&mut self, opcode: u8, slot: usize) {
        self.class.has_overflowed |= slot > u8::MAX.into();
        self.code.extend([opcode, slot as u8]);
    }

    pub fn load(&mut self, basic_type: BasicType, slot: usize) {
        self.local(typed(Opcode::Iload, basic_type), slot);
    }

    pub fn store(&mut self, basic_type: BasicType, slot: usize) {
        self.local(typed(Opcode::Istore, basic_type), slot);
    }

    pub fn return_(&mut self, basic_type: BasicType) {
        self.code.push(typed(Opcode::Ireturn, basic_type));
    }

    pub fn push_byte(&mut self, value: i8) {
        self.code.extend([Opcode::Bipush as u8, value as u8]);
    }

    pub fn push_string(&mut self, text: &[u8]) {
        let index = self.class.named(Tag::String, text);
        self.indexed(Opcode::LdcW, index);
    }

    /// `new`, `checkcast`, `instanceof` or `ldc_w`.
    pub fn with_class(&mut self, opcode: Opcode, class: &[u8]) {
        let index = self.class.class(class);
        self.indexed(opcode, index);
    }

    pub fn with_field(&mut self, opcode: Opcode, field: Member<'_>) {
        let index = self.class.member(Tag::Fieldref, field);
        self.indexed(opcode, index);
    }

    /// Calls a method of a class.
    pub fn invoke(&mut self, opcode: Opcode, class: &[u8], name: &[u8], descriptor: &[u8]) {
        self.invoke_tagged(opcode, Tag::Methodref, Member { class, name, descriptor });
    }

    pub fn invoke_tagged(&mut self, opcode: Opcode, tag: Tag, method: Member<'_>) {
        let index = self.class.member(tag, method);
        self.indexed(opcode, index);
        if opcode == Opcode::Invokeinterface {
            self.code.extend([1 + MethodDescriptor(method.descriptor).parameter_slots() as u8, 0]);
        }
    }

    pub fn branch(&mut self, opcode: Opcode) -> Branch {
        self.code.extend([opcode as u8, 0, 0]);
        Branch(self.code.len() - 3)
    }

    /// Makes the next instruction the target of `branch`.
    pub fn bind(&mut self, Branch(at): Branch) {
        let distance = (self.code.len() - at) as u16;
        self.code[at + 1..at + 3].copy_from_slice(&distance.to_be_bytes());
    }
}
