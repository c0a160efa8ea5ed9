//! Functions, variables and source places.

use std::ops::Range;

use super::{Pc, Reg, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FunctionId(pub u32);

impl FunctionId {
    /// Far from all data, so that a load from a function's address is out of bounds.
    const BASE: u64 = 0x7f00_0000_0000_0000;

    /// The value of a pointer to the function.
    pub fn address(self) -> u64 {
        Self::BASE + u64::from(self.0)
    }

    /// The inverse of [`address`](Self::address). The module may have no such function.
    pub fn from_address(address: u64) -> Option<Self> {
        address.checked_sub(Self::BASE)?.try_into().ok().map(Self)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    /// The name in the PTX.
    pub symbol: String,
    /// Empty if the function is only declared.
    pub code: Range<Pc>,
    pub registers: u32,
    /// Those that hold intermediate results, which the next instruction of the PTX overwrites.
    pub scratch: Box<[Reg]>,
    /// Where a call puts its arguments: one register for each eight bytes of each parameter.
    /// Empty for a kernel.
    pub parameters: Box<[Reg]>,
    /// Where a return finds its results.
    pub results: Box<[Reg]>,
    /// The size of the function's `.local` variables together.
    pub frame_bytes: u32,
    pub frame_align: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VariableId(pub u32);

/// A variable in global, constant or shared memory, at module or function scope.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// The name in the PTX.
    pub symbol: String,
    pub space: Space,
    pub bytes: u64,
    /// The size of what an index counts.
    pub element_bytes: u32,
    pub align: u32,
    /// Whether it is an `.extern .shared` array. All of those start the dynamic shared memory.
    pub dynamic: bool,
    /// Whether it has the `.managed` attribute.
    pub managed: bool,
    /// Its first bytes. The rest are zero, unless it is shared.
    pub initial: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Bytes of an initialiser that come from a variable's address.
#[derive(Clone, Debug)]
pub(crate) struct Relocation {
    /// Where the bytes go in the variable that is initialised.
    pub offset: usize,
    pub target: VariableId,
    pub addend: i64,
    /// Which of the address's little-endian bytes are written.
    pub bytes: Range<usize>,
}

/// A kernel's parameter, within [`Space::Param`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceId(pub u32);

/// A source line, and the place at which its function was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    /// An index into the module's files.
    pub file: u32,
    pub line: u32,
    pub inlined_at: Option<SourceId>,
    /// Tells apart the functions that one line calls.
    pub function: u32,
}
