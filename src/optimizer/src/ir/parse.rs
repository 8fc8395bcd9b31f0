//! Reads the text that `print` writes, so that tests can state a graph. A value is defined above its uses.

use std::iter::Peekable;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::{
    Access, Block, BoxCache, ClassId, Entry, FrameState, Graph, Location, MethodId, Op, OsrSlot, RootCell, State,
    Target, Type, Value, Vector, VirtualField, VirtualObject,
};

type Parsed<T> = Result<T, String>;

struct Words<'t>(Peekable<std::vec::IntoIter<&'t str>>);

impl<'t> Words<'t> {
    fn split(text: &'t str, separators: &[char]) -> Self {
        Words(text.split(separators).filter(|word| !word.is_empty()).collect::<Vec<_>>().into_iter().peekable())
    }

    fn word(&mut self) -> Parsed<&'t str> {
        self.0.next().ok_or_else(|| "the line ends too soon".into())
    }

    fn read<T: FromStr>(&mut self) -> Parsed<T> {
        read(self.word()?)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.0.next_if_eq(&word).is_some()
    }

    fn location(&mut self) -> Parsed<Location> {
        Ok(match self.word()? {
            "immutable" => Location::Immutable,
            "any" => Location::Any,
            "native" => Location::Native,
            word => match word.strip_prefix("element_") {
                Some(ty) => Location::Element(read(ty)?),
                None => Location::Field(read(word.trim_start_matches("field"))?),
            },
        })
    }

    fn access(&mut self) -> Parsed<Access> {
        let (ty, offset, shift) = (self.read()?, self.read()?, self.read()?);
        Ok(Access { ty, offset, shift, location: self.location()?, barrier: self.read()? })
    }

    fn vector(&mut self) -> Parsed<Vector> {
        Ok(match self.word()? {
            "load" => Vector::Load(self.read()?, self.read()?, self.access()?),
            "store" => Vector::Store(self.read()?, self.access()?),
            "store_narrowed" => Vector::StoreNarrowed(self.access()?),
            "address" => Vector::Address(self.access()?),
            "convert" => Vector::Convert(self.read()?, self.read()?),
            "zero_extend" => Vector::ZeroExtend,
            "multiply_ints" => Vector::MultiplyInts,
            "multiply_halves" => Vector::MultiplyHalves,
            "truncate" => Vector::Truncate(self.read()?),
            "compare" => Vector::Compare(self.read()?, self.read()?),
            "blend" => Vector::Blend,
            "broadcast" => Vector::Broadcast(self.read()?),
            "unary" => Vector::Unary(self.read()?, self.read()?),
            "binary" => Vector::Binary(self.read()?, self.read()?),
            "fma" => Vector::Fma(self.read()?),
            "reduce" => Vector::Reduce(self.read()?, self.read()?, self.read()?),
            "leave" => Vector::Leave,
            word => return Err(format!("unknown vector operation `{word}`")),
        })
    }

    fn target(&mut self) -> Parsed<Target> {
        Ok(match self.word()? {
            "direct" => Target::Direct(MethodId(self.read()?)),
            "virtual" => Target::Virtual(MethodId(self.read()?)),
            "interface" => Target::Interface(MethodId(self.read()?)),
            "indirect" => Target::Indirect,
            "runtime" => Target::Runtime(self.read()?),
            word => return Err(format!("unknown call target `{word}`")),
        })
    }
}

fn read<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| format!("`{word}` is not a {}", std::any::type_name::<T>()))
}

/// The operations that have no payload.
const PLAIN: [Op; 21] = {
    use Op::*;
    [
        Fma,
        ClassOf,
        MirrorOf,
        ClassOfMirror,
        ArrayLength,
        IsSubclass,
        KeepAlive,
        New,
        NewArray,
        MonitorEnter,
        MonitorExit,
        NullCheck,
        Poll,
        Checkpoint,
        CaughtException,
        Jump,
        Catch,
        Return,
        Throw,
        Unreachable,
        Param,
    ]
};

struct Parser {
    graph: Graph,
    block: Block,
    values: FxHashMap<String, Value>,
    blocks: FxHashMap<String, Block>,
    states: FxHashMap<String, State>,
}

impl Parser {
    fn block(&mut self, name: &str) -> Block {
        let first = self.blocks.is_empty();
        *self.blocks.entry(name.into()).or_insert_with(|| if first { Block::ENTRY } else { self.graph.add_block(1.0) })
    }

    fn value(&mut self, word: &str) -> Parsed<Value> {
        if let Some(&value) = self.values.get(word) {
            return Ok(value);
        }
        let graph = &mut self.graph;
        Ok(match (word, word.split_at(word.len() - 1)) {
            ("_", _) => Value::NONE,
            ("null", _) => graph.null(),
            ("thread", _) => graph.floating(Op::Thread, Type::I64),
            _ if word.starts_with("object") => graph.object(RootCell(read(word.trim_start_matches("object"))?)),
            _ if word.starts_with("virtual") => {
                let name = graph.add_node(Block::ENTRY, Op::Virtual, Type::Ref, &[], None);
                self.values.insert(word.into(), name);
                name
            }
            (_, (digits, "L")) => graph.long(read(digits)?),
            (_, (digits, "F")) => graph.constant(Type::F32, read::<f32>(digits)?.to_bits().into()),
            (_, (digits, "D")) => graph.constant(Type::F64, read::<f64>(digits)?.to_bits() as i64),
            _ => graph.int(read(word).map_err(|_| format!("`{word}` is not defined"))?),
        })
    }

    fn state(&self, name: &str) -> Parsed<State> {
        self.states.get(name).copied().ok_or_else(|| format!("`{name}` is not defined"))
    }

    /// Reads `[item, ...]`.
    fn list<T>(&mut self, words: &mut Words, item: fn(&mut Self, &mut Words) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        words.eat("[");
        while !words.eat("]") {
            items.push(item(self, words)?);
        }
        Ok(items)
    }

    fn slot(&mut self, words: &mut Words) -> Parsed<Value> {
        self.value(words.word()?)
    }

    fn field(&mut self, words: &mut Words) -> Parsed<VirtualField> {
        Ok(VirtualField { offset: words.read()?, ty: words.read()?, value: self.slot(words)? })
    }

    fn state_line(&mut self, words: &mut Words) -> Parsed<()> {
        let (name, method, bci, resume) = (words.word()?, MethodId(words.read()?), words.read()?, words.read()?);
        let locals = self.list(words, Self::slot)?;
        let stack = self.list(words, Self::slot)?;
        let locks = self.list(words, Self::slot)?;
        let caller = if words.eat("in") { Some(self.state(words.word()?)?) } else { None };
        let mut objects = Vec::new();
        while words.0.peek().is_some() {
            let (name, class) = (self.slot(words)?, ClassId(words.read()?));
            let length = if words.eat("length") { Some(words.read()?) } else { None };
            let cache = match words.eat("cache") {
                true => Some(BoxCache { array: RootCell(words.read()?), low: words.read()? }),
                false => None,
            };
            objects.push(VirtualObject { name, class, length, cache, fields: self.list(words, Self::field)? });
        }
        let (local_count, stack_count) = (locals.len() as u16, stack.len() as u16);
        let values = [locals, stack, locks].concat().into();
        let frame = FrameState { caller, method, bci, resume, local_count, stack_count, values, objects };
        self.states.insert(name.into(), self.graph.states.push(frame));
        Ok(())
    }

    fn op(&mut self, text: &str) -> Parsed<Op> {
        let words = &mut Words::split(text, &['.']);
        Ok(match words.word()? {
            "select" => Op::Select(words.read()?),
            "branch" => Op::Branch(words.read()?),
            "load" => Op::Load(words.access()?),
            "store" => Op::Store(words.access()?),
            "atomic" => Op::Atomic(words.read()?, words.access()?),
            "fence" => Op::Fence(words.read()?),
            "box" => Op::Box(ClassId(words.read()?)),
            "guard" => Op::Guard(words.read()?, words.read()?),
            "deopt" => Op::Deopt(words.read()?),
            "pure_call" => Op::PureCall(words.read()?),
            "kernel" => Op::Kernel(words.read()?, words.0.peek().is_some().then(|| words.location()).transpose()?),
            "vector" => Op::Vector(words.vector()?),
            "call" => Op::Call(words.target()?),
            "switch" => {
                self.graph.jump_tables.push(words.0.by_ref().map(read).collect::<Parsed<_>>()?);
                Op::Switch(self.graph.jump_tables.len() as u32 - 1)
            }
            name => (PLAIN.into_iter().find(|op| <&str>::from(op) == name))
                .or_else(|| name.parse().ok().map(Op::Unary))
                .or_else(|| name.parse().ok().map(Op::Binary))
                .ok_or_else(|| format!("unknown operation `{name}`"))?,
        })
    }

    fn instruction(&mut self, first: &str, words: &mut Words) -> Parsed<()> {
        let (name, ty, op) = match first.split_once(':') {
            Some((name, ty)) if words.eat("=") => (Some(name), read(ty)?, words.word()?),
            _ => (None, Type::Void, first),
        };
        let (op, mut args, mut state) = (self.op(op)?, Vec::new(), None);
        while let Some(word) = words.0.next_if(|&word| word != "->") {
            match word.strip_prefix('@') {
                Some(name) => state = Some(self.state(name)?),
                None => args.push(self.value(word)?),
            }
        }
        let value = self.graph.append(self.block, op, ty, &args, state);
        self.values.extend(name.map(|name| (name.into(), value)));
        for succ in words.0.by_ref().skip(1) {
            let succ = self.block(succ);
            self.graph.link(self.block, succ);
        }
        Ok(())
    }

    fn header(&mut self, name: &str, words: &mut Words) -> Parsed<()> {
        self.block = self.block(name);
        for word in words.0.by_ref() {
            match word.split_once(':') {
                Some((frequency, "")) if !frequency.is_empty() => self.graph[self.block].frequency = read(frequency)?,
                Some((name, ty)) if !name.is_empty() => {
                    self.values.insert(name.into(), self.graph.add_param(self.block, read(ty)?));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn osr_line(&mut self, words: &mut Words) -> Parsed<()> {
        let bci = words.read()?;
        let slot = |word: &str| match word.strip_prefix("lock") {
            Some(index) => read(index).map(OsrSlot::Lock),
            None => read(word.trim_start_matches("local")).map(OsrSlot::Local),
        };
        self.graph.entry = Entry::Osr { bci, slots: words.0.by_ref().map(slot).collect::<Parsed<_>>()? };
        Ok(())
    }

    fn line(&mut self, line: &str) -> Parsed<()> {
        let spaced = line.replace('[', " [ ").replace(']', " ] ");
        let words = &mut Words::split(&spaced, &[' ', ',', '(', ')']);
        match words.0.next() {
            None => Ok(()),
            Some("osr") => self.osr_line(words),
            Some("state") => self.state_line(words),
            Some(name) if line.trim_end().ends_with(':') => self.header(name, words),
            Some(first) => self.instruction(first, words),
        }
    }
}

/// The graph that `text` describes, or what is wrong with which line.
pub fn parse(text: &str) -> Result<Graph, String> {
    let mut parser = Parser {
        graph: Graph::new(MethodId(0), Entry::Call),
        block: Block::ENTRY,
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        states: FxHashMap::default(),
    };
    for line in text.lines() {
        parser.line(line).map_err(|error| format!("{error}, in `{}`", line.trim()))?;
    }
    Ok(parser.graph)
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::ir::verify;

    #[test]
    fn text_survives_a_round_trip() {
        let text = "\
osr 4 local0 lock0
b0(v0:ref, v1:ref) 1:
  state s0 256 3 after_call [v0, _] [] [v1]
  state s1 512 0 reexecute [virtual2] [1.5D, _] [] in s0 virtual2 64 length 2 [16 i64 7L, 24 ref object4096]
  null_check v0 @s1
  v3:i32 = load.u16.12.0.field7.none v0
  switch.1.0.1 v3 -> b1, b2
b1() 0.25:
  deopt.unreached @s1
b2() 0.75:
  v4:i32 = call.virtual.768 v0, null, -1 @s0
  return v4
";
        let graph = parse(text).unwrap();
        verify(&graph).unwrap();
        assert_eq!(graph.to_string(), text);
    }

    #[test]
    fn an_undefined_value_is_named() {
        assert_eq!(parse("b0():\n return v9").unwrap_err(), "`v9` is not defined, in `return v9`");
    }
}
