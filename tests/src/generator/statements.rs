//! Random statements. Each can complete normally as far as `javac` can tell, so none is unreachable.

use std::fmt::Write;

use super::Generator;
use super::expressions::SHORTEST_ARRAY;
use super::types::{Scalar, Type};

const DEEPEST_INDENT: usize = 6;
/// More than any array's length.
const LONG_LOOP: u32 = 41;

impl Generator {
    /// Whole lines, indented by `level` steps.
    pub(super) fn statements(&mut self, count: u32, level: usize) -> String {
        (0..count).map(|_| format!("{}{}\n", indent(level), self.statement(level))).collect()
    }

    fn block(&mut self, level: usize) -> String {
        let count = self.random.u32(1..4);
        format!("{{\n{}{}}}", self.in_scope(|generator| generator.statements(count, level + 1)), indent(level))
    }

    fn statement(&mut self, level: usize) -> String {
        let may_nest = self.spend(1) && level < DEEPEST_INDENT;
        let compound = match self.random.u32(..24) {
            _ if !may_nest => None,
            0..=2 => self.counted_loop(level),
            3 => self.array_loop(),
            4 => Some(format!("if ({}) {}", self.expression(Scalar::Boolean, 2), self.block(level))),
            5 => {
                let condition = self.expression(Scalar::Boolean, 2);
                Some(format!("if ({condition}) {} else {}", self.block(level), self.block(level)))
            }
            6 | 7 => Some(self.try_statement(level)),
            8 if self.one_in(2) => Some(self.switch(level)),
            8 => Some(format!("synchronized ({}) {}", self.expression(Scalar::Box, 1), self.block(level))),
            _ => None,
        };
        compound.unwrap_or_else(|| self.simple_statement())
    }

    fn simple_statement(&mut self) -> String {
        let scalar = self.any_scalar();
        match self.random.u32(..16) {
            0..=4 => {
                let kind = self.any_type();
                let value = self.value(kind, 3);
                format!("{kind} {} = {value};", self.declare("v", kind, true))
            }
            5 => self.jump(),
            6 => format!("mix({});", self.expression(scalar, 3)),
            7 if self.one_in(2) => {
                let [from, to] = [(); 2].map(|()| self.variable(Type::Array(scalar), false));
                let [start, end, length] = [6, 6, SHORTEST_ARRAY - 5].map(|limit| self.random.u32(..limit));
                format!("System.arraycopy({from}, {start}, {to}, {end} + phase, {length});")
            }
            7 => {
                let (captured, step) = (self.fresh_name("c"), self.fresh_name("f"));
                let (value, argument) = (self.expression(Scalar::Int, 1), self.expression(Scalar::Int, 1));
                let lambda = format!("x -> x {} {captured}", self.pick(Scalar::Int.operators()));
                format!("int {captured} = {value}; Step {step} = {lambda}; mix({step}.next({argument}));")
            }
            choice => {
                let target =
                    if choice < 12 { self.place(scalar, 1) } else { self.variable(Type::Scalar(scalar), true) };
                let operator = self.random.choice(scalar.operators()).filter(|_| self.random.bool()).unwrap_or(&"");
                let value = self.expression(scalar, 3);
                // A null in a static field would make most later runs end at once.
                if scalar == Scalar::Box && target.starts_with('s') {
                    return format!("{target} = java.util.Objects.requireNonNull({value});");
                }
                format!("{target} {operator}= {value};")
            }
        }
    }

    fn jump(&mut self) -> String {
        let condition = format!("{} && {}", self.expression(Scalar::Boolean, 1), self.expression(Scalar::Boolean, 2));
        let jump = match (self.random.choice(self.loops.clone()), self.random.u32(..6)) {
            (Some(label), 0..=3) => format!("{} {label}", self.pick(&["break", "continue"])),
            (_, 0 | 4) => format!("throw new Signal({})", self.expression(Scalar::Int, 1)),
            _ => format!("return {}", self.expression(self.result, 1)),
        };
        format!("if ({condition}) {jump};")
    }

    fn counted_loop(&mut self, level: usize) -> Option<String> {
        let turns = self.pick(&[2, 3, 5, 9, SHORTEST_ARRAY]);
        if !self.spend(turns) {
            return None;
        }
        let limit = match self.random.u32(..3) {
            0 => format!("({} & 0xff) % {turns}", self.variable(Type::INT, false)),
            _ => (turns - 1).to_string(),
        };
        Some(self.in_scope(|generator| {
            let i = generator.declare("i", Type::INT, false);
            let header = match generator.random.u32(..10) {
                0 => format!("int {i} = {limit}; {i} >= 0; {i}--"),
                1 => format!("int {i} = {limit}; {i} > 0; {i} -= 2"),
                2 => format!("int {i} = 1; {i} < {limit}; {i} += 3"),
                3 => format!("int {i} = 0; {i} != {}; {i}++", turns - 1),
                4 => format!("int {i} = 0; {i} <= {limit}; {i}++"),
                // Ends only because the counter overflows.
                5 if generator.one_in(3) => format!("int {i} = Integer.MAX_VALUE - {turns}; {i} > 0; {i}++"),
                _ => format!("int {i} = 0; {i} < {limit}; {i}++"),
            };
            generator.loops.push(i.clone());
            generator.repeats *= turns;
            let body = generator.block(level);
            generator.repeats /= turns;
            generator.loops.pop();
            format!("{i}: for ({header}) {body}")
        }))
    }

    /// A map or a reduction over arrays that may be the same or differ in length: what a vectorizer looks for.
    fn array_loop(&mut self) -> Option<String> {
        let element = self.pick(&Scalar::NUMBERS);
        let [a, b, c] = [(); 3].map(|()| self.variable(Type::Array(element), false));
        let (i, operator) = (self.fresh_name("i"), self.pick(element.operators()));
        let operand = if self.one_in(2) { format!("{c}[{i}]") } else { self.expression(element, 0) };
        let (start, offset) = self.pick(&[(0, ""), (0, ""), (1, " - 1"), (3, " - 3"), (0, " + 1")]);
        let value = format!("({element}) ({b}[{i}{offset}] {operator} {operand})");
        let body = match self.random.u32(..4) {
            0 => format!("{} += {value};", self.variable(Type::Scalar(element), true)),
            1 if !element.is_floating() => format!("{} ^= {value};", self.variable(Type::INT, true)),
            _ => format!("{a}[{i}] = {value};"),
        };
        let limit = match self.one_in(4) {
            true => format!("{a}.length"),
            false => format!("Math.min({a}.length, Math.min({b}.length, {c}.length)) - 1"),
        };
        self.spend(LONG_LOOP).then(|| format!("for (int {i} = {start}; {i} < {limit}; {i}++) {body}"))
    }

    fn try_statement(&mut self, level: usize) -> String {
        let caught = self.pick(&[
            "RuntimeException",
            "RuntimeException",
            "Signal",
            "ArithmeticException | ArrayIndexOutOfBoundsException",
            "NullPointerException | ClassCastException",
        ]);
        let (body, thrown) = (self.block(level), self.fresh_name("e"));
        let mut text = format!("try {body} catch ({caught} {thrown}) {{ mix({thrown}); {} }}", self.block(level));
        if self.one_in(3) {
            // javac copies this block to every exit, so it is kept short.
            _ = write!(text, " finally {{ {} }}", self.in_scope(Self::simple_statement));
        }
        text
    }

    fn switch(&mut self, level: usize) -> String {
        // Sparse keys give a lookupswitch, dense ones a tableswitch.
        let spacing = self.pick(&[1, 1, 1000]);
        let mut text = format!("switch ({} % 5 * {spacing}) {{\n", self.expression(Scalar::Int, 2));
        for key in -1..self.random.i32(1..5) {
            let ending = if self.one_in(4) { "" } else { " break;" };
            _ = writeln!(text, "{}case {}: {}{ending}", indent(level + 1), key * spacing, self.block(level + 1));
        }
        format!("{text}{}default: {}\n{}}}", indent(level + 1), self.block(level + 1), indent(level))
    }
}

fn indent(level: usize) -> String {
    "    ".repeat(level)
}
