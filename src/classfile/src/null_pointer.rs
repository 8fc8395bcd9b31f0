//! The message of a `NullPointerException` that the VM throws: what failed, and which expression was null.
//!
//! A forward pass finds, for each operand, the instruction that pushed it. The expression is read back from those.
//! As on HotSpot, the pass visits each block once, so what a loop does later on does not change the answer.

use crate::descriptor::binary_name;
use crate::mutf8::Text;
use crate::{
    BasicType, Bci, Blocks, Code, FieldType, Instruction, MethodDescriptor, MethodInfo, Opcode, OpcodeFlags,
    StackEffect,
};
use rustc_hash::FxHashMap;

/// Expressions are cut off at this depth.
const MAX_DETAIL: usize = 5;
/// An index does not count towards that depth, but indexes within indexes must end somewhere too.
const MOST_NESTED_INDEXES: usize = 8;

/// `None` if the instruction at `bci` cannot have thrown it, as when the program made the exception.
pub fn explain_null_pointer(method: MethodInfo<'_>, bci: Bci) -> Option<String> {
    let code = method.code()?;
    let instruction = Instruction::decode(code.bytes(), bci)?;
    let mut message = failed_action(code, &instruction)?;
    let explainer = Explainer::new(method, code);
    // The null operand is the deepest of the instruction's.
    let depth = StackEffect::of(code, &instruction).popped - 1;
    if let Some((expression, source)) = explainer.operand(bci, depth, MAX_DETAIL, 0) {
        let subject = if source.is(OpcodeFlags::INVOKES) { "the return value of " } else { "" };
        message += &format!(" because {subject}\"{expression}\" is null");
    }
    Some(message)
}

fn failed_action(code: Code<'_>, instruction: &Instruction<'_>) -> Option<String> {
    use Opcode::*;
    let name = || code.pool.member_ref(instruction.cp_index()).name;
    Some(match instruction.opcode {
        Getfield => format!("Cannot read field \"{}\"", Text(name())),
        Putfield => format!("Cannot assign field \"{}\"", Text(name())),
        Invokevirtual | Invokespecial | Invokeinterface if name() != b"<init>" => {
            format!("Cannot invoke \"{}\"", method_text(code, instruction))
        }
        Arraylength => "Cannot read the array length".to_owned(),
        Athrow => "Cannot throw exception".to_owned(),
        Monitorenter => "Cannot enter synchronized block".to_owned(),
        Monitorexit => "Cannot exit synchronized block".to_owned(),
        opcode => {
            let element = match opcode.array_element()? {
                BasicType::Reference => "object",
                BasicType::Byte => "byte/boolean",
                other => other.name(),
            };
            format!("Cannot {} {element} array", if opcode.pushes().is_some() { "load from" } else { "store to" })
        }
    })
}

fn abbreviated(name: &str) -> &str {
    name.strip_prefix("java.lang.")
        .filter(|rest| rest.starts_with("Object") || rest.starts_with("String"))
        .unwrap_or(name)
}

fn class_text(code: Code<'_>, instruction: &Instruction<'_>) -> String {
    let name = code.pool.class_name(code.pool.member_ref(instruction.cp_index()).class);
    let name = binary_name(name);
    match &*name {
        "java.lang.Object" | "java.lang.String" => abbreviated(&name).to_owned(),
        _ => name,
    }
}

fn method_text(code: Code<'_>, instruction: &Instruction<'_>) -> String {
    let member = code.pool.member_ref(instruction.cp_index());
    let parameters: Vec<_> = MethodDescriptor(member.descriptor).parameters().map(FieldType::java_name).collect();
    let parameters: Vec<_> = parameters.iter().map(|name| abbreviated(name)).collect();
    format!("{}.{}({})", class_text(code, instruction), Text(member.name), parameters.join(", "))
}

#[derive(Clone, Default)]
struct State {
    /// For each operand slot, the instruction that pushed it, unless paths disagree.
    sources: Vec<Option<Bci>>,
    /// The first locals that may have been written, and so are no longer parameters.
    written: u64,
}

impl State {
    /// `None` if operands are lacking. The pass takes paths that never run, which old verifiers do not check.
    fn apply(&mut self, code: Code<'_>, instruction: &Instruction<'_>) -> Option<()> {
        let (opcode, top) = (instruction.opcode, self.sources.len());
        if let Some((count, order)) = opcode.shuffle() {
            let taken = self.sources.split_off(top.checked_sub(count)?);
            self.sources.extend(order.iter().map(|&position| taken[position]));
        } else if opcode != Opcode::Checkcast {
            let effect = StackEffect::of(code, instruction);
            self.sources.truncate(top.checked_sub(effect.popped)?);
            self.sources.extend(std::iter::repeat_n(Some(instruction.bci), effect.pushed.slots()));
            if opcode.is(OpcodeFlags::STORES) && opcode != Opcode::Iinc {
                self.written |= ((1u64 << effect.popped) - 1).checked_shl(instruction.local().into()).unwrap_or(0);
            }
        }
        Some(())
    }

    fn merged(&self, other: &Self) -> Self {
        let sources = self.sources.iter().zip(&other.sources).map(|(&ours, &theirs)| ours.filter(|_| ours == theirs));
        Self { sources: sources.collect(), written: self.written | other.written }
    }
}

struct Explainer<'a> {
    method: MethodInfo<'a>,
    code: Code<'a>,
    blocks: Blocks,
    /// At the start of each block that can be reached.
    states: FxHashMap<Bci, State>,
}

impl<'a> Explainer<'a> {
    fn new(method: MethodInfo<'a>, code: Code<'a>) -> Self {
        let blocks = Blocks::of(code);
        let caught = code.handlers().map(|handler| (handler.target, State { sources: vec![None], written: 0 }));
        let mut states: FxHashMap<_, _> = caught.chain([(Bci(0), State::default())]).collect();
        let mut pending: std::collections::BTreeSet<Bci> = states.keys().copied().collect();
        while let Some(start) = pending.pop_first() {
            let mut state = states[&start].clone();
            let run =
                blocks.instructions(code, start).try_fold(None, |_, it| state.apply(code, &it).map(|()| Some(it)));
            let Some(last) = run.flatten() else { continue };
            let mut reach = |target, state: &State| {
                let known = states.get(&target);
                pending.extend(known.is_none().then_some(target));
                if pending.contains(&target) {
                    states.insert(target, known.unwrap_or(state).merged(state));
                }
            };
            last.for_each_target(|target| reach(target, &state));
            if last.opcode == Opcode::Jsr {
                state.sources.pop();
            }
            if last.opcode == Opcode::Jsr || !last.opcode.is(OpcodeFlags::ENDS) {
                reach(last.next(), &state);
            }
        }
        Self { method, code, blocks, states }
    }

    fn state_before(&self, bci: Bci) -> Option<State> {
        let start = *self.blocks.starts().get(self.blocks.containing(bci))?;
        let mut state = self.states.get(&start)?.clone();
        self.code
            .instructions_from(start)
            .take_while(|it| it.bci < bci)
            .try_for_each(|it| state.apply(self.code, &it))?;
        Some(state)
    }

    /// The expression for the operand `depth` slots below the top before `bci`, and the opcode that pushed it.
    fn operand(&self, bci: Bci, depth: usize, detail: usize, indexes: usize) -> Option<(String, Opcode)> {
        use Opcode::*;
        let state = self.state_before(bci).filter(|_| detail > 0 && indexes <= MOST_NESTED_INDEXES)?;
        let source = self.code.instruction_at((*state.sources.iter().rev().nth(depth)?)?);
        let inner = |depth, detail, indexes| self.operand(source.bci, depth, detail, indexes).map(|(text, _)| text);
        let field = || Text(self.code.pool.member_ref(source.cp_index()).name);
        let text = match source.opcode {
            Iload | Aload => self.local_name(&source, state.written),
            AconstNull => "null".to_owned(),
            IconstM1 | Iconst0 | Iconst1 | Iconst2 | Iconst3 | Iconst4 | Iconst5 | Bipush | Sipush => {
                source.int().to_string()
            }
            Iaload | Aaload => {
                let (array, index) = (inner(1, detail - 1, indexes), inner(0, detail, indexes + 1));
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Getstatic => format!("{}.{}", class_text(self.code, &source), field()),
            Getfield => inner(0, detail - 1, indexes)
                .map_or_else(|| field().to_string(), |owner| format!("{owner}.{}", field())),
            Invokevirtual | Invokespecial | Invokestatic | Invokeinterface => method_text(self.code, &source),
            _ => return None,
        };
        Some((text, source.opcode))
    }

    fn local_name(&self, load: &Instruction<'_>, written: u64) -> String {
        let slot = load.local();
        if let Some(variable) =
            self.code.local_variables().find(|it| it.slot == slot && (it.start..=it.end).contains(&load.bci))
        {
            return Text(variable.name).to_string();
        }
        let is_untouched = written.checked_shr(slot.into()).is_some_and(|rest| rest & 1 == 0);
        let mut next = usize::from(!self.method.flags().is_static());
        if is_untouched && usize::from(slot) < next {
            return "this".to_owned();
        }
        let position = MethodDescriptor(self.method.descriptor()).parameters().position(|parameter| {
            next += parameter.basic().slots();
            usize::from(slot) < next
        });
        match position.filter(|_| is_untouched) {
            Some(position) => format!("<parameter{}>", position + 1),
            None => format!("<local{slot}>"),
        }
    }
}
