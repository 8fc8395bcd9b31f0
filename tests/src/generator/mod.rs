//! A seeded generator of Java programs that end, and whose results Java defines exactly.
//!
//! A program is a class of static methods over all primitive types, arrays and small objects, which may throw. Each
//! method calls only earlier ones and has a budget of steps, so run time is bounded. `support/RandomSupport.java`
//! calls it many times, folding every result into a checksum, and raises `phase` late to take paths that were cold.

mod expressions;
mod statements;
mod types;

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use fastrand::Rng;
use types::{Scalar, Type};

/// Roughly how many statements one call of a method may run.
const METHOD_BUDGET: u32 = 600;

struct Variable {
    name: String,
    kind: Type,
    /// False for loop counters, whose bounds keep the program finite.
    is_assignable: bool,
}

struct Method {
    name: String,
    parameters: Vec<Type>,
    result: Scalar,
    cost: u32,
}

struct Generator {
    random: Rng,
    methods: Vec<Method>,
    /// What is in scope, static fields first.
    variables: Vec<Variable>,
    /// The labels of the enclosing loops, which are also the names of their counters.
    loops: Vec<String>,
    /// How often the code being written may run in one call of its method.
    repeats: u32,
    /// Steps that the method being written has used.
    cost: u32,
    result: Scalar,
    names: u32,
}

/// Writes the program of each seed into a folder, beside their driver, and returns the names of their classes.
pub fn write_all(seeds: Range<u64>, folder: &Path) -> io::Result<Vec<String>> {
    fs::write(folder.join("RandomSupport.java"), include_str!("../../support/RandomSupport.java"))?;
    let write = |seed| {
        let class = format!("Random{seed}");
        fs::write(folder.join(format!("{class}.java")), Generator::new(seed).class(&class))?;
        Ok(class)
    };
    seeds.map(write).collect()
}

impl Generator {
    fn new(seed: u64) -> Self {
        let random = Rng::with_seed(seed);
        let (methods, variables, loops) = Default::default();
        Self { random, methods, variables, loops, repeats: 1, cost: 0, result: Scalar::Int, names: 0 }
    }

    fn class(mut self, name: &str) -> String {
        let mut text = format!("public class {name} extends RandomSupport implements RandomSupport.Step {{\n");
        let mut checksum = String::new();
        // With a field of every type, an expression of any type has something to read.
        let kinds = Scalar::ALL.map(|scalar| [Type::Scalar(scalar), Type::Scalar(scalar), Type::Array(scalar)]);
        for kind in kinds.into_iter().flatten() {
            let value = match kind {
                Type::Scalar(scalar) => self.literal(scalar),
                Type::Array(element) => self.filled_array(element),
            };
            let field = self.declare("s", kind, true);
            _ = writeln!(text, "    static {kind} {field} = {value};");
            _ = write!(checksum, " mix({field});");
            // Left alone, a field soon settles at zero or NaN.
            if Scalar::NUMBERS.iter().any(|&number| kind == Type::Scalar(number)) && self.random.bool() {
                _ = write!(checksum, " {field} = ({kind}) (hash % 100_000 / 3.0);");
            }
        }
        let mut calls = String::new();
        for number in 0..self.random.usize(3..8) {
            text += &self.method(number);
            self.in_scope(|generator| {
                generator.variables.push(Variable { name: "round".into(), kind: Type::INT, is_assignable: false });
                let call = generator.call(number, 1);
                _ = writeln!(calls, "        try {{ mix({call}); }} catch (RuntimeException e) {{ mix(e); }}");
            });
        }
        text + &format!(
            "\n    public int next(int round) {{\n{calls}       {checksum}\n        return 0;\n    }}\n}}\n"
        )
    }

    fn method(&mut self, number: usize) -> String {
        let parameters: Vec<_> = (0..self.random.usize(0..9)).map(|_| self.any_type()).collect();
        let (name, result) = (format!("m{number}"), self.any_scalar());
        (self.cost, self.result) = (0, result);
        let lock = if self.one_in(8) { "synchronized " } else { "" };
        let text = self.in_scope(|generator| {
            let declared: Vec<_> =
                parameters.iter().map(|&kind| format!("{kind} {}", generator.declare("p", kind, true))).collect();
            // Short methods are the ones that get inlined.
            let length = if generator.one_in(3) { 1 } else { generator.random.u32(3..10) };
            let body = generator.statements(length, 2) + &generator.observe_locals();
            let value = generator.expression(result, 2);
            format!(
                "\n    static {lock}{result} {name}({}) {{\n{body}        return {value};\n    }}\n",
                declared.join(", ")
            )
        });
        self.methods.push(Method { name, parameters, result, cost: self.cost });
        // Leaves no budget, so that the driver's arguments make no calls.
        self.cost = METHOD_BUDGET;
        text
    }

    /// Folds some local variables into the checksum, which keeps them alive. The others may die, or never escape.
    fn observe_locals(&mut self) -> String {
        let locals = self.variables.iter().filter(|variable| !variable.name.starts_with('s'));
        locals.filter(|_| self.random.bool()).map(|variable| format!("        mix({});\n", variable.name)).collect()
    }

    fn in_scope<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.variables.len();
        let written = write(self);
        self.variables.truncate(outer);
        written
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, prefix: &str, kind: Type, is_assignable: bool) -> String {
        let name = self.fresh_name(prefix);
        self.variables.push(Variable { name: name.clone(), kind, is_assignable });
        name
    }

    /// A variable of this type, more often a recent one.
    fn variable(&mut self, kind: Type, to_assign: bool) -> String {
        let fits = |variable: &&Variable| variable.kind == kind && (variable.is_assignable || !to_assign);
        let found: Vec<_> = self.variables.iter().filter(fits).collect();
        found[self.random.usize(..found.len()).max(self.random.usize(..found.len()))].name.clone()
    }

    /// Takes steps from the method's budget, if it has enough.
    fn spend(&mut self, steps: u32) -> bool {
        let total = self.cost + steps * self.repeats;
        self.cost = if total <= METHOD_BUDGET { total } else { self.cost };
        total <= METHOD_BUDGET
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_scalar(&mut self) -> Scalar {
        if self.one_in(2) {
            self.pick(&[Scalar::Int, Scalar::Int, Scalar::Long, Scalar::Box])
        } else {
            self.pick(&Scalar::ALL)
        }
    }

    fn any_type(&mut self) -> Type {
        let scalar = self.any_scalar();
        if self.one_in(4) { Type::Array(scalar) } else { Type::Scalar(scalar) }
    }
}
