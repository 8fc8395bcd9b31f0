//! The frames that a `StackMapTable` declares.
//!
//! Most frames repeat, shorten or extend the locals of the one before. So slots are kept in lists that share their
//! beginnings, and the table never takes more memory than a multiple of its own size.

use super::frame::Frame;
use super::method::Marks;
use super::types::{Type, Types};
use super::{Fault, Verified, require};
use crate::bytes::{Reader, Truncated};
use crate::{AttributeKind, Bci, Code, ErrorKind, Tag};

/// A list of slots, known by its last.
#[derive(Clone, Copy, Default)]
pub(super) struct Slots {
    last: u32,
    pub count: u32,
    has_uninitialized_this: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Declared {
    pub bci: Bci,
    pub locals: Slots,
    pub stack: Slots,
}

impl Declared {
    pub fn this_is_uninitialized(&self) -> bool {
        self.locals.has_uninitialized_this
    }
}

#[derive(Default)]
pub(super) struct StackMap {
    /// A slot's type, and the list before it.
    nodes: Vec<(Type, Slots)>,
    /// In ascending order.
    pub frames: Vec<Declared>,
}

fn malformed(problem: &str) -> Fault {
    Fault::new(ErrorKind::ClassFormat, format_args!("StackMapTable format error: {problem}"), None)
}

impl From<Truncated> for Fault {
    fn from(_: Truncated) -> Self {
        malformed("access beyond the end of attribute")
    }
}

impl StackMap {
    /// Each slot's position and type, last first.
    #[inline]
    pub fn walk(&self, mut slots: Slots) -> impl Iterator<Item = (usize, Type)> {
        std::iter::from_fn(move || {
            let position = slots.count.checked_sub(1)?;
            let content;
            (content, slots) = self.nodes[slots.last as usize];
            Some((position as usize, content))
        })
    }

    pub fn at(&self, bci: Bci) -> Option<Declared> {
        self.frames.binary_search_by_key(&bci, |frame| frame.bci).ok().map(|position| self.frames[position])
    }

    pub fn load(&self, declared: Declared, frame: &mut Frame) {
        for (slots, into) in [(declared.locals, &mut frame.locals), (declared.stack, &mut frame.stack)] {
            into.resize(slots.count as usize, Type::Top);
            self.walk(slots).for_each(|(position, content)| into[position] = content);
        }
        frame.this_is_uninitialized = declared.this_is_uninitialized();
        frame.locals_changed = true;
    }

    fn append(&mut self, slots: Slots, content: Type) -> Slots {
        self.nodes.push((content, slots));
        let has_uninitialized_this = slots.has_uninitialized_this || content == Type::UninitializedThis;
        Slots { last: self.nodes.len() as u32 - 1, count: slots.count + 1, has_uninitialized_this }
    }

    fn chop(&self, slots: Slots) -> Verified<Slots> {
        match self.nodes.get(slots.last as usize).filter(|_| slots.count > 0) {
            Some(&(Type::Half, before)) => self.chop(before),
            Some(&(_, before)) => Ok(before),
            None => Err(malformed("bad chop")),
        }
    }

    /// Replaces the frames by those of `code`, which starts with `entry`.
    pub fn read(&mut self, code: Code<'_>, entry: &Frame, marks: &[Marks], types: &mut Types<'_>) -> Verified {
        self.nodes.clear();
        self.frames.clear();
        let Some(table) = code.attributes().find(AttributeKind::StackMapTable) else { return Ok(()) };
        let mut locals = entry.locals.iter().fold(Slots::default(), |slots, &content| self.append(slots, content));
        let mut decoder = Decoder { map: self, reader: Reader::new(table), code, marks, types };
        let mut next = 0;
        for _ in 0..decoder.reader.u16()? {
            let (distance, stack) = decoder.frame(&mut locals)?;
            if locals.count as usize > entry.max_locals || stack.count as usize > entry.max_stack {
                return Err(malformed("bad type array size"));
            }
            let bci = Bci(next + u32::from(distance));
            let on_instruction = marks.get(bci.index()).is_some_and(|marks| marks.contains(Marks::INSTRUCTION));
            require(on_instruction, "StackMapTable error: bad offset")?;
            decoder.map.frames.push(Declared { bci, locals, stack });
            next = bci.0 + 1;
        }
        if decoder.reader.rest().is_empty() { Ok(()) } else { Err(malformed("wrong attribute size")) }
    }
}

struct Decoder<'d, 'a> {
    map: &'d mut StackMap,
    reader: Reader<'d>,
    code: Code<'d>,
    marks: &'d [Marks],
    types: &'d mut Types<'a>,
}

impl Decoder<'_, '_> {
    /// Updates `locals`, and returns the distance from the previous frame and the stack.
    fn frame(&mut self, locals: &mut Slots) -> Verified<(u16, Slots)> {
        const SAME_EXTENDED: u8 = 251;
        let kind = self.reader.u8()?;
        let distance = match kind {
            0..128 => u16::from(kind % 64),
            128..247 => return Err(malformed("reserved frame type")),
            _ => self.reader.u16()?,
        };
        let stack_items = match kind {
            64..128 | 247 => 1,
            248..=SAME_EXTENDED => {
                *locals = (kind..SAME_EXTENDED).try_fold(*locals, |slots, _| self.map.chop(slots))?;
                0
            }
            252..255 => {
                *locals = self.items(*locals, (kind - SAME_EXTENDED).into())?;
                0
            }
            255 => {
                let count = self.reader.u16()?;
                *locals = self.items(Slots::default(), count)?;
                self.reader.u16()?
            }
            _ => 0,
        };
        Ok((distance, self.items(Slots::default(), stack_items)?))
    }

    fn items(&mut self, mut slots: Slots, count: u16) -> Verified<Slots> {
        for _ in 0..count {
            let item = self.item()?;
            slots = self.map.append(slots, item);
            if item.is_wide() {
                slots = self.map.append(slots, Type::Half);
            }
        }
        Ok(slots)
    }

    fn item(&mut self) -> Verified<Type> {
        use Type::*;
        match self.reader.u8()? {
            tag @ 0..7 => Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)]),
            7 => match self.reader.index()? {
                index if self.code.pool.tag(index) == Tag::Class => Ok(self.types.of_constant(index)),
                _ => Err(malformed("bad class index")),
            },
            8 => match usize::from(self.reader.u16()?) {
                at if self.marks.get(at).is_some_and(|marks| marks.contains(Marks::NEW)) => {
                    Ok(Uninitialized(at as u32))
                }
                _ => Err(malformed("bad offset for Uninitialized")),
            },
            _ => Err(malformed("bad verification type")),
        }
    }
}
