//! Operations on 256-bit vectors. Each names the type of its lanes, which is a signed integer or a float.

use cortado_x64::VecOp;
use strum::{Display, EnumString};

use super::{Access, Binary, Cond, MemType, Unary};

/// How much of a vector is in use. Nothing is known of the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Whole,
    Half,
}

/// Each comment starts with the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vector {
    /// `base, index`: as many elements as there are lanes, each extended to its lane.
    Load(MemType, Part, Access),
    /// `base, index, vector`
    Store(Part, Access),
    /// `base, index, vector`: stores `int`s that are no greater than the elements without sign.
    StoreNarrowed(Access),
    /// `base, index`: the low bits of the element's address, until its array moves.
    Address(Access),
    /// `scalar`, in every lane.
    Broadcast(MemType),
    /// `a`
    Unary(MemType, Unary),
    /// `a, b`. A shift has a count in each lane, which is less than the lane's width.
    Binary(MemType, Binary),
    /// `a`: Java's cast from the first type to the second. The narrower lanes are the lowest of their vector.
    Convert(MemType, MemType),
    /// `a`: `int`s to `long`s, without sign.
    ZeroExtend,
    /// `a, b`: the products of `long`s that are within the range of `int`.
    MultiplyInts,
    /// `a, b`: the products of the lower halves of `long`s, without sign.
    MultiplyHalves,
    /// `a`: floats of this type to `int`s. NaN and what does not fit give the least `int`.
    Truncate(MemType),
    /// `a, b`: all ones where the condition holds. Integers have only `Eq` and `Gt`.
    Compare(MemType, Cond),
    /// `mask, if_set, if_clear`
    Blend,
    /// `a, b, c`
    Fma(MemType),
    /// `vector`: its integer lanes combined into a scalar.
    Reduce(MemType, Part, Binary),
    /// Follows the last use of vectors, whose upper halves would otherwise slow other code down.
    Leave,
}

impl Vector {
    pub const BYTES: i32 = 32;

    /// The instruction that does a load's extension or an operation on lanes, if AVX2 has one.
    pub fn instruction(self) -> Option<VecOp> {
        use MemType::*;
        use VecOp::*;
        let by_lane = |lane, choices: [Option<VecOp>; 6]| {
            choices[[I8, I16, I32, I64, F32, F64].into_iter().position(|listed| listed == lane)?]
        };
        let all = |lane, choices: [VecOp; 6]| by_lane(lane, choices.map(Some));
        let floats = |lane, single, double| by_lane(lane, [None, None, None, None, Some(single), Some(double)]);
        let integers = |lane, int, long| by_lane(lane, [None, None, Some(int), long, None, None]);
        match self {
            Vector::Load(lane, _, access) => Some(match (access.ty, lane) {
                (ty, _) if ty.shift() == lane.shift() => Movdqu,
                (I8, I32) => Pmovsxbd,
                (U8, I32) => Pmovzxbd,
                (I16, I32) => Pmovsxwd,
                (U16, I32) => Pmovzxwd,
                (I8, I16) => Pmovsxbw,
                _ => return None,
            }),
            Vector::Store(..) => Some(Movdqu),
            Vector::StoreNarrowed(_) => Some(Packusdw),
            Vector::Broadcast(lane) => {
                all(lane, [Pbroadcastb, Pbroadcastw, Pbroadcastd, Pbroadcastq, Pbroadcastd, Pbroadcastq])
            }
            Vector::Unary(lane, Unary::Sqrt) => floats(lane, Sqrtps, Sqrtpd),
            Vector::Unary(I32, Unary::Abs) => Some(Pabsd),
            Vector::Convert(from, to) => Some(match (from, to) {
                (I8, I32) => Pmovsxbd,
                (I32, I64) => Pmovsxdq,
                (I32, F32) => Cvtdq2ps,
                (I32, F64) => Cvtdq2pd,
                (I64, I32) => Pshufd,
                (F32, F64) => Cvtps2pd,
                (F64, F32) => Cvtpd2ps,
                _ => return None,
            }),
            Vector::ZeroExtend => Some(Pmovzxdq),
            Vector::MultiplyInts => Some(Pmuldq),
            Vector::MultiplyHalves => Some(Pmuludq),
            Vector::Truncate(from) => floats(from, Cvttps2dq, Cvttpd2dq),
            Vector::Compare(lane @ (F32 | F64), _) => floats(lane, Cmpps, Cmppd),
            Vector::Compare(lane, Cond::Eq) => integers(lane, Pcmpeqd, Some(Pcmpeqq)),
            Vector::Compare(lane, _) => integers(lane, Pcmpgtd, Some(Pcmpgtq)),
            Vector::Blend => Some(Pblendvb),
            Vector::Fma(lane) => floats(lane, Fmadd231ps, Fmadd231pd),
            Vector::Binary(lane, op) | Vector::Reduce(lane, _, op) => match op {
                Binary::Add => all(lane, [Paddb, Paddw, Paddd, Paddq, Addps, Addpd]),
                Binary::Sub => all(lane, [Psubb, Psubw, Psubd, Psubq, Subps, Subpd]),
                Binary::Mul => by_lane(lane, [None, Some(Pmullw), Some(Pmulld), None, Some(Mulps), Some(Mulpd)]),
                Binary::Div => floats(lane, Divps, Divpd),
                Binary::And => Some(Pand),
                Binary::Or => Some(Por),
                Binary::Xor => Some(Pxor),
                Binary::Shl => integers(lane, Psllvd, Some(Psllvq)),
                Binary::Ushr => integers(lane, Psrlvd, Some(Psrlvq)),
                Binary::Shr => integers(lane, Psravd, None),
                Binary::Min => integers(lane, Pminsd, None),
                Binary::Max => integers(lane, Pmaxsd, None),
                _ => None,
            },
            Vector::Unary(..) | Vector::Address(_) | Vector::Leave => None,
        }
    }
}
