//! Random statements. Each can complete normally as far as `javac` can tell, so none is unreachable.

use std::fmt::Write;

use super::Generator;
use super::expressions::SHORTEST_ARRAY;
use super::types::{Scalar, Type};

const DEEPEST_INDENT: usize = 6;
/// More than any array's length.
const LONG_LOOP: u32 = 41;
/// Where `long` counters start: across the ends of `int`, and near their own.
const FAR_STARTS: &[&str] = &["0L", "2147483640L", "-4294967300L", "(Long.MAX_VALUE - 20)", "(Long.MIN_VALUE + 1)"];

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
            3 | 9 => self.array_loop(),
            10 => self.switched_loop(),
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
        let turns = self.pick(&[2, 3, 5, 9, SHORTEST_ARRAY, SHORTEST_ARRAY]);
        if !self.spend(turns) {
            return None;
        }
        let limit = match self.random.u32(..3) {
            0 => format!("({} & 0xff) % {turns}", self.variable(Type::INT, false)),
            _ => (turns - 1).to_string(),
        };
        Some(self.in_scope(|generator| {
            let i = generator.declare("i", Type::INT, false);
            let (wide, far) = (generator.fresh_name("w"), generator.pick(FAR_STARTS));
            let (choice, mut first) = (generator.random.u32(..16), String::new());
            if choice >= 13 {
                first = format!("int {i} = (int) ({wide} - {far});");
            }
            let header = match choice {
                0 => format!("int {i} = {limit}; {i} >= 0; {i}--"),
                1 => format!("int {i} = {limit}; {i} > 0; {i} -= 2"),
                2 => format!("int {i} = 1; {i} < {limit}; {i} += 3"),
                3 => format!("int {i} = 0; {i} != {}; {i}++", turns - 1),
                4 => format!("int {i} = 0; {i} <= {limit}; {i}++"),
                // Ends only because the counter overflows.
                5 if generator.one_in(3) => format!("int {i} = Integer.MAX_VALUE - {turns}; {i} > 0; {i}++"),
                10 => format!("int {i} = 0; {i} + 2 <= {limit}; {i} += {}", generator.pick(&[1, 2])),
                11 => format!("int {i} = 0; {limit} - {i} > 0; {i}++"),
                12 => format!("int {i} = {limit}; {i} != 0; {i}--"),
                13 => format!("long {wide} = {far}; {wide} < {far} + {limit}; {wide}++"),
                14 => format!("long {wide} = {far}; {wide} <= {far} + {limit}; {wide} += 2"),
                15 => format!("long {wide} = {far} + {limit}; {wide} >= {far}; {wide}--"),
                _ => format!("int {i} = 0; {i} < {limit}; {i}++"),
            };
            generator.loops.push(i.clone());
            generator.repeats *= turns;
            let body = generator.block(level);
            generator.repeats /= turns;
            generator.loops.pop();
            format!("{i}: for ({header}) {{{first}{}", &body[1..])
        }))
    }

    /// A map or a reduction over arrays that may be the same or differ in length: what a vectorizer looks for.
    fn array_loop(&mut self) -> Option<String> {
        let element = self.pick(&Scalar::NUMBERS);
        let types =
            [element, element, element].map(|same| if self.one_in(3) { self.pick(&Scalar::NUMBERS) } else { same });
        let [a, b, c] = types.map(|each| self.variable(Type::Array(each), false));
        let i = self.fresh_name("i");
        let operators = if types.iter().any(|each| each.is_floating()) { Scalar::Double } else { element }.operators();
        let operand = match self.random.u32(..6) {
            0..=2 => format!("{c}[{i}]"),
            3 => format!("({i} * 3)"),
            _ => self.expression(element, 0),
        };
        let (start, offset) = self.pick(&[(0, ""), (0, ""), (1, " - 1"), (3, " - 3"), (0, " + 1")]);
        let (read, operator) = (format!("{b}[{i}{offset}]"), self.pick(operators));
        let test = format!("{read} {} {operand}", self.pick(&["<", "<=", ">", ">=", "==", "!="]));
        let value = match self.one_in(4) {
            true => format!("({element}) ({test} ? {read} : {operand} {operator} {read})"),
            false => format!("({element}) ({read} {operator} {operand})"),
        };
        let body = match self.random.u32(..6) {
            0 => format!("{} += {value};", self.variable(Type::Scalar(element), true)),
            1 if !element.is_floating() => format!("{} ^= {value};", self.variable(Type::INT, true)),
            2 => format!("if ({test}) {} += {value};", self.variable(Type::Scalar(Scalar::Long), true)),
            _ => format!("{a}[{i}] = ({}) {value};", types[0]),
        };
        let limit = match self.one_in(4) {
            true => format!("{a}.length"),
            false => format!("Math.min({a}.length, Math.min({b}.length, {c}.length)) - 1"),
        };
        let wide = self.fresh_name("w");
        self.spend(LONG_LOOP).then(|| match self.random.u32(..8) {
            0 => {
                format!("for (long {wide} = {start}; {wide} < {limit}; {wide}++) {{ int {i} = (int) {wide}; {body} }}")
            }
            1 => format!("{{ int {i} = {start}; do {{ {body} }} while (++{i} < {limit}); }}"),
            3 => {
                format!("for (int {wide} = -5, {i} = {start}; {wide} < {limit} - {start} - 5; {wide}++, {i}++) {body}")
            }
            2 => {
                let (base, size) =
                    (self.pick(FAR_STARTS), self.pick(&["400L - phase * 90", "Long.MAX_VALUE", "1L << 32"]));
                let check = format!("mix(java.util.Objects.checkIndex({base} + 4L * ({i} + phase), {size}));");
                format!("for (int {i} = {start}; {i} < {limit}; {i}++) {{ {check} {body} }}")
            }
            _ => format!("for (int {i} = {start}; {i} < {limit}; {i}++) {body}"),
        })
    }

    /// A short loop that branches on what it does not change, and whose counter is read after it.
    fn switched_loop(&mut self) -> Option<String> {
        if !self.spend(3 * SHORTEST_ARRAY) {
            return None;
        }
        let (flag, value) = (self.fresh_name("z"), self.expression(Scalar::Int, 1));
        Some(self.in_scope(|generator| {
            let i = generator.declare("i", Type::INT, false);
            generator.loops.push(i.clone());
            generator.repeats *= SHORTEST_ARRAY;
            let [yes, no, both] = [(); 3].map(|()| generator.in_scope(Self::simple_statement));
            generator.repeats /= SHORTEST_ARRAY;
            generator.loops.pop();
            let body = format!("if ({flag}) {{ {yes} }} else {{ {no} }} {both}");
            let start = format!("boolean {flag} = (({value} ^ hash) & 4) == 0; int {i} = 0;");
            format!("{{ {start} {i}: for (; {i} < {SHORTEST_ARRAY}; {i}++) {{ {body} }} mix({i}); }}")
        }))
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
