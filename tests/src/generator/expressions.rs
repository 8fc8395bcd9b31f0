//! Random expressions. Each has exactly the type asked for, and needs no parentheses around it.

use super::Generator;
use super::types::{Scalar, Type};

/// Every array has at least this length, so smaller indexes are safe.
pub(super) const SHORTEST_ARRAY: u32 = 16;

const INTEGER_EDGES: &[i64] = &[0, 1, -1, 2, 7, 31, 32, 63, 64, 127, -128, 255, 65535, -32768, 1 << 30];
const WIDE_EDGES: &[i64] = &[i32::MAX as i64, i32::MIN as i64, u32::MAX as i64, 1 << 32, i64::MAX, i64::MIN];
const FLOATING_EDGES: &[&str] =
    &["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "3e9", "-1e19", "1e-40", "0.0 / 0", "1.0 / 0", "-1.0 / 0"];

/// Library methods with exact results, which compilers know: name, result and parameters.
const LIBRARY: &[(&str, Scalar, &[Scalar])] = {
    use Scalar::{Char, Double, Float, Int, Long, Short};
    &[
        ("Math.abs", Int, &[Int]),
        ("Math.min", Int, &[Int, Int]),
        ("Math.max", Int, &[Int, Int]),
        ("Math.addExact", Int, &[Short, Int]),
        ("Math.floorMod", Int, &[Int, Int]),
        ("Math.round", Int, &[Float]),
        ("Integer.bitCount", Int, &[Int]),
        ("Integer.rotateLeft", Int, &[Int, Int]),
        ("Integer.reverseBytes", Int, &[Int]),
        ("Integer.numberOfLeadingZeros", Int, &[Int]),
        ("Integer.compareUnsigned", Int, &[Int, Int]),
        ("Long.numberOfTrailingZeros", Int, &[Long]),
        ("Long.compare", Int, &[Long, Long]),
        ("Double.compare", Int, &[Double, Double]),
        ("Float.floatToIntBits", Int, &[Float]),
        ("Integer.valueOf", Int, &[Int]),
        ("Math.abs", Long, &[Long]),
        ("Math.max", Long, &[Long, Long]),
        ("Math.multiplyHigh", Long, &[Long, Long]),
        ("Math.multiplyExact", Long, &[Long, Int]),
        ("Math.round", Long, &[Double]),
        ("Long.rotateRight", Long, &[Long, Int]),
        ("Long.reverseBytes", Long, &[Long]),
        ("Integer.toUnsignedLong", Long, &[Int]),
        ("Double.doubleToLongBits", Long, &[Double]),
        ("Long.valueOf", Long, &[Long]),
        ("Short.reverseBytes", Short, &[Short]),
        ("Character.reverseBytes", Char, &[Char]),
        ("Math.abs", Float, &[Float]),
        ("Math.min", Float, &[Float, Float]),
        ("Math.signum", Float, &[Float]),
        ("Math.abs", Double, &[Double]),
        ("Math.max", Double, &[Double, Double]),
        ("Math.sqrt", Double, &[Double]),
        ("Math.floor", Double, &[Double]),
        ("Math.rint", Double, &[Double]),
        ("Double.valueOf", Double, &[Double]),
    ]
};

impl Generator {
    pub(super) fn value(&mut self, kind: Type, depth: u32) -> String {
        match kind {
            Type::Scalar(scalar) => self.expression(scalar, depth),
            Type::Array(element) => match self.random.u32(..8) {
                0 if self.spend(2) => self.filled_array(element),
                1 if self.spend(2) => format!("{}.clone()", self.variable(kind, false)),
                2 if element != Scalar::Box => format!("new {element}[{}]", self.array_length()),
                _ => self.variable(kind, false),
            },
        }
    }

    pub(super) fn expression(&mut self, scalar: Scalar, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.one_in(4) { self.literal(scalar) } else { self.variable(Type::Scalar(scalar), false) };
        };
        match self.random.u32(..16) {
            0 | 1 => self.expression(scalar, 0),
            2..=4 if scalar != Scalar::Box => self.place(scalar, depth),
            5 => {
                let condition = self.expression(Scalar::Boolean, depth);
                format!("({condition} ? {} : {})", self.expression(scalar, depth), self.expression(scalar, depth))
            }
            6 | 7 => {
                let candidates = (0..self.methods.len()).filter(|&number| self.methods[number].result == scalar);
                match self.random.choice(candidates.collect::<Vec<_>>()) {
                    Some(number) if self.spend(self.methods[number].cost + 1) => self.call(number, depth),
                    _ => self.operation(scalar, depth),
                }
            }
            _ => self.operation(scalar, depth),
        }
    }

    fn operation(&mut self, scalar: Scalar, depth: u32) -> String {
        match scalar {
            Scalar::Boolean => self.condition(depth),
            Scalar::Box => self.object(depth),
            _ => format!("({scalar}) ({})", self.arithmetic(scalar, depth)),
        }
    }

    /// Its type may be wider than `scalar`.
    fn arithmetic(&mut self, scalar: Scalar, depth: u32) -> String {
        let left = self.expression(scalar, depth);
        match self.random.u32(..16) {
            0 | 1 => {
                let other = self.pick(&Scalar::NUMBERS);
                self.expression(other, depth)
            }
            2 => format!("{}({left})", if scalar.is_floating() { "-" } else { self.pick(&["-", "~"]) }),
            3 | 4 if !scalar.is_floating() => {
                let divisor = match self.random.u32(..8) {
                    0 => self.expression(scalar, depth),
                    1..=3 => format!("({} | 1)", self.expression(scalar, depth)),
                    _ => self.pick(&["2", "3", "7", "-1", "-8", "10", "16", "641", "-2147483648"]).to_owned(),
                };
                format!("{left} {} {divisor}", self.pick(&["/", "%"]))
            }
            5 | 6 => match self.random.choice(LIBRARY.iter().filter(|row| row.1 == scalar).collect::<Vec<_>>()) {
                Some((name, _, parameters)) => {
                    let arguments: Vec<_> = parameters.iter().map(|&each| self.expression(each, depth)).collect();
                    format!("{name}({})", arguments.join(", "))
                }
                None => left,
            },
            7 => format!("{}{}", self.variable(Type::Scalar(scalar), true), self.pick(&["++", "--"])),
            8 if scalar == Scalar::Int => {
                let receiver = self.expression(Scalar::Box, depth);
                format!("(({}) {receiver}).next({left})", self.pick(&["Box", "Step"]))
            }
            _ => format!("{left} {} {}", self.pick(scalar.operators()), self.expression(scalar, depth)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let (operands, operators): (_, &[&str]) = match self.random.u32(..12) {
            0 => return format!("(phase > {})", self.random.u32(..3)),
            1 => return format!("!{}", self.expression(Scalar::Boolean, depth)),
            2 => {
                let object = self.expression(Scalar::Box, depth);
                return format!("((Object) {object} instanceof {})", self.pick(&["Crate", "Barrel", "Step"]));
            }
            3 => (Scalar::Box, &["==", "!="]),
            4 | 5 => (Scalar::Boolean, &["&&", "||", "^", "=="]),
            6 | 7 => (Scalar::Int, &["<", "<=", ">", ">=", "==", "!="]),
            _ => (self.pick(&Scalar::NUMBERS), &["<", "<=", ">", ">=", "==", "!="]),
        };
        format!("({} {} {})", self.expression(operands, depth), self.pick(operators), self.expression(operands, depth))
    }

    fn object(&mut self, depth: u32) -> String {
        match self.random.u32(..24) {
            0 => format!("(phase == 3 ? null : {})", self.expression(Scalar::Box, depth)),
            1 => format!("(Box) (Crate) (Object) {}", self.expression(Scalar::Box, depth)),
            2 => format!("({}).self()", self.expression(Scalar::Box, depth)),
            3 => format!("(phase < 2 ? {} : new Barrel(1, 2, 3))", self.expression(Scalar::Box, depth)),
            4..=6 => self.place(Scalar::Box, depth),
            _ => {
                let class = self.pick(&["Box", "Box", "Box", "Crate", "Crate", "Barrel"]);
                let [i, l, d] = [Scalar::Int, Scalar::Long, Scalar::Double].map(|each| self.expression(each, depth));
                format!("(Box) new {class}({i}, {l}, {d})")
            }
        }
    }

    /// An array element or a field, which can be read or assigned.
    pub(super) fn place(&mut self, scalar: Scalar, depth: u32) -> String {
        if self.one_in(3) {
            let field = if scalar == Scalar::Long && self.one_in(4) { "shared" } else { scalar.field() };
            return format!("({}).{field}", self.expression(Scalar::Box, depth.min(1)));
        }
        let array = self.variable(Type::Array(scalar), false);
        let index = match (self.random.choice(self.loops.clone()), self.random.u32(..12)) {
            (Some(counter), 0..=5) => counter,
            (Some(counter), 6) => format!("{counter} + {}", self.pick(&["1", "phase", "-phase", "phase * 9"])),
            (_, 0 | 7) => self.random.u32(..SHORTEST_ARRAY).to_string(),
            (_, 8) => format!("({} & 0xffff) % {array}.length", self.expression(Scalar::Int, depth)),
            _ => format!("{} & {}", self.expression(Scalar::Int, depth), SHORTEST_ARRAY - 1),
        };
        format!("{array}[{index}]")
    }

    pub(super) fn call(&mut self, number: usize, depth: u32) -> String {
        let parameters = self.methods[number].parameters.clone();
        let arguments: Vec<_> = parameters.into_iter().map(|kind| self.value(kind, depth.min(1))).collect();
        format!("{}({})", self.methods[number].name, arguments.join(", "))
    }

    pub(super) fn literal(&mut self, scalar: Scalar) -> String {
        let integer = match self.random.u32(..8) {
            0 => self.pick(WIDE_EDGES),
            1 | 2 => self.random.i64(..),
            3 | 4 => self.pick(INTEGER_EDGES),
            _ => self.random.i64(-20..100),
        };
        match scalar {
            Scalar::Boolean => self.random.bool().to_string(),
            Scalar::Box => format!("new Box({}, {integer}L, 0.25)", integer as i16),
            Scalar::Int => format!("({})", integer as i32),
            Scalar::Long => format!("({integer}L)"),
            _ if scalar.is_floating() && self.one_in(4) => format!("({scalar}) ({})", self.pick(FLOATING_EDGES)),
            _ if scalar.is_floating() => format!("({scalar}) ({} / 7.0)", integer as i16),
            _ => format!("({scalar}) ({})", integer as i32),
        }
    }

    pub(super) fn filled_array(&mut self, element: Scalar) -> String {
        let length = if element == Scalar::Box { SHORTEST_ARRAY } else { self.array_length() };
        let elements: Vec<_> = (0..length).map(|_| self.literal(element)).collect();
        format!("new {element}[] {{{}}}", elements.join(", "))
    }

    fn array_length(&mut self) -> u32 {
        SHORTEST_ARRAY + self.pick(&[0, 1, 3, 21, 24, 24])
    }
}
