//! A module as it is written, with no name resolved.

use super::alu::{Float, Int};
use crate::Dim3;

/// Text that is not PTX.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// What is wrong.
    pub message: String,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn error(self, message: impl Into<String>) -> ParseError {
        ParseError {
            line: self.line,
            column: self.column,
            message: message.into(),
        }
    }
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub target: &'a str,
    pub files: Vec<(u32, String)>,
    pub variables: Vec<Declaration<'a>>,
    pub functions: Vec<Function<'a>>,
    pub aliases: Vec<Alias<'a>>,
}

pub(super) struct Alias<'a> {
    pub position: Position,
    pub name: &'a str,
    pub function: &'a str,
}

pub(super) struct Function<'a> {
    pub position: Position,
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    pub demands: Demands,
    pub body: Option<Block<'a>>,
}

/// What a kernel asks of its launch.
#[derive(Clone, Copy, Default)]
pub(super) struct Demands {
    pub block: Option<Dim3>,
    pub max_block: Option<Dim3>,
    pub cluster: Option<Dim3>,
    pub explicit_cluster: bool,
    pub max_cluster_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    pub min_blocks_per_sm: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Const,
}

#[derive(Clone)]
pub(super) struct Declaration<'a> {
    pub position: Position,
    pub name: &'a str,
    pub storage: Storage,
    pub external: bool,
    pub managed: bool,
    pub align: u32,
    pub element: Type,
    /// Whether its type is one of bits, such as `.b32`, which `element` takes for unsigned.
    pub is_untyped: bool,
    /// The length of the vector type, or 1.
    pub lanes: u32,
    /// The `N` of `%r<N>`.
    pub numbered: Option<u32>,
    pub bytes: u64,
    /// Each initialised element, by its index.
    pub initial: Vec<(u64, Initial<'a>)>,
}

impl Declaration<'_> {
    /// The size of what an index counts.
    pub fn element_bytes(&self) -> u32 {
        self.lanes * u32::from(self.element.bytes())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Initial<'a> {
    Number(Number),
    Address {
        name: &'a str,
        addend: i64,
        /// The one byte that a mask such as `0xFF00(name)` picks.
        byte: Option<u8>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// A bit, integer or predicate type.
    Int(Int),
    Float(Float),
    /// Two numbers in one register.
    IntPair(Int),
    FloatPair(Float),
    B128,
    /// A type of this many bits that the machine does not compute with.
    Other(u8),
}

impl Type {
    pub const PRED: Self = Self::unsigned(1);
    pub const U32: Self = Self::unsigned(32);
    pub const U64: Self = Self::unsigned(64);

    pub const fn unsigned(bits: u8) -> Self {
        Self::Int(Int::unsigned(bits))
    }

    pub fn named(name: &str) -> Option<Self> {
        let signed = |bits| Self::Int(Int { bits, signed: true });
        Some(match name {
            "pred" => Self::PRED,
            "b8" | "u8" => Self::unsigned(8),
            "b16" | "u16" => Self::unsigned(16),
            "b32" | "u32" => Self::U32,
            "b64" | "u64" => Self::U64,
            "b128" => Self::B128,
            "s8" => signed(8),
            "s16" => signed(16),
            "s32" => signed(32),
            "s64" => signed(64),
            "f32" => Self::Float(Float::F32),
            "f64" => Self::Float(Float::F64),
            "f16" => Self::Float(Float::F16),
            "bf16" => Self::Float(Float::Bf16),
            "tf32" => Self::Float(Float::Tf32),
            "e4m3" => Self::Float(Float::E4m3),
            "e5m2" => Self::Float(Float::E5m2),
            "u16x2" => Self::IntPair(Int::unsigned(16)),
            "s16x2" => Self::IntPair(Int {
                bits: 16,
                signed: true,
            }),
            "f32x2" => Self::FloatPair(Float::F32),
            "f16x2" => Self::FloatPair(Float::F16),
            "bf16x2" => Self::FloatPair(Float::Bf16),
            "e5m2x2" => Self::FloatPair(Float::E5m2),
            "e4m3x2" => Self::FloatPair(Float::E4m3),
            "e3m2x2" => Self::FloatPair(Float::E3m2),
            "e2m3x2" => Self::FloatPair(Float::E2m3),
            "e2m1x2" => Self::FloatPair(Float::E2m1),
            "ue8m0x2" => Self::FloatPair(Float::Ue8m0),
            "e2m1x4" => Self::Other(16),
            "e5m2x4" | "e4m3x4" | "e3m2x4" | "e2m3x4" => Self::Other(32),
            "texref" | "samplerref" | "surfref" => Self::Other(64),
            _ => return None,
        })
    }

    pub fn bits(self) -> u8 {
        match self {
            Self::Int(Int { bits, .. }) | Self::Other(bits) => bits,
            Self::Float(format) => format.bits(),
            Self::IntPair(int) => 2 * int.bits,
            Self::FloatPair(format) => 2 * format.bits(),
            Self::B128 => 128,
        }
    }

    pub fn bytes(self) -> u8 {
        self.bits().div_ceil(8)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Int(u64),
    Single(f32),
    Double(f64),
}

impl Number {
    /// The bits of the literal as a value of `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Int(value), Type::PRED) => (value != 0).into(),
            (Self::Int(value), _) => value & Int::unsigned(ty.bits().min(64)).mask(),
            (Self::Single(value), Type::Float(Float::F64)) => f64::from(value).to_bits(),
            (Self::Single(value), _) => Self::Int(value.to_bits().into()).bits(ty),
            (Self::Double(value), _) if ty.bits() == 64 => value.to_bits(),
            (Self::Double(value), _) => Self::Single(value as f32).bits(ty),
        }
    }
}

pub(super) struct Block<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The place of its closing brace.
    pub end: Position,
}

pub(super) enum Statement<'a> {
    Instruction(Instruction<'a>),
    Declaration(Declaration<'a>),
    Label(Position, &'a str),
    BranchTargets(Position, &'a str, Vec<&'a str>),
    Loc(Loc<'a>),
    Block(Block<'a>),
}

/// The file number, line and column of a `.loc`.
pub(super) type Point = [u32; 3];

pub(super) struct Loc<'a> {
    pub point: Point,
    pub inlined_at: Option<Point>,
    /// The label of the inlined function's name, or nothing.
    pub function: &'a str,
    /// The rest of its line.
    pub comment: &'a str,
}

pub(super) struct Instruction<'a> {
    pub position: Position,
    /// A `Name` or a `Not`.
    pub guard: Option<Term<'a>>,
    pub opcode: &'a str,
    /// Without their dots.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Term<'a>>,
}

impl Instruction<'_> {
    /// The opcode with its modifiers.
    pub fn spelling(&self) -> String {
        let parts = self.modifiers.iter().flat_map(|modifier| [".", modifier]);
        std::iter::once(self.opcode).chain(parts).collect()
    }
}

pub(super) enum Term<'a> {
    /// `_`.
    Sink,
    Name(&'a str),
    /// `%tid.x`.
    Component(&'a str, &'a str),
    /// `name+4`.
    Offset(&'a str, i64),
    /// `array[4]`, `array[index]` or `array[index+4]`.
    Element(&'a str, Box<Term<'a>>),
    /// `!name`.
    Not(&'a str),
    Number(Number),
    /// `d|p`.
    Pair(Box<[Term<'a>; 2]>),
    /// `{a, b}`, or a call's `(a, b)`.
    List(Vec<Term<'a>>),
    /// `[address]`, or `[map, {x, y}]`.
    Brackets(Vec<Term<'a>>),
}

impl Term<'_> {
    /// The members of a list, or else the term alone.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::List(terms) => terms,
            _ => std::slice::from_ref(self),
        }
    }
}
