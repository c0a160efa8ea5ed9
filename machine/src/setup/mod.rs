//! Everything about a launch that no schedule changes.

mod address;
mod arguments;
mod features;
mod frames;
mod heap;
mod layout;
mod occupancy;
mod points;
mod shape;
mod slots;
mod tensor_memory;

use std::cell::OnceCell;
use std::collections::BTreeMap;

pub(crate) use address::{BadAddress, Location, Region, offset_in_block, owner, shared_address};
pub(crate) use features::Features;
pub(crate) use layout::Layout;
pub(crate) use occupancy::Residency;
pub use occupancy::{Occupancy, occupancy};
pub(crate) use points::{Line, Point, Points};
pub(crate) use shape::{BlockId, Shape, ThreadId, WARP, WARPGROUP};
pub(crate) use slots::{Counter, Slot, Slots};
pub(crate) use tensor_memory::Cell;

use crate::ptx::flow::{FirstUses, Liveness, Packing, Reach, Seeds, Table};
use crate::ptx::ir::{Effects, FunctionId, Op, Pc, Space};
use crate::storage::Storage;
use crate::{Launch, MemoryError, Module, Options, Trail, UnknownKernel, limits};

/// A launch that does not fit the module or the machine's limits, or that ptxas or the driver
/// would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(pub(crate) String);

impl From<UnknownKernel> for LaunchError {
    fn from(error: UnknownKernel) -> Self {
        Self(error.to_string())
    }
}

impl From<MemoryError> for LaunchError {
    fn from(error: MemoryError) -> Self {
        Self(error.to_string())
    }
}

/// Returns a [`LaunchError`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::LaunchError(format!($($message)*))) };
}
pub(crate) use refuse;

/// A function that the machine answers itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// CUDA's `__assertfail`.
    AssertFail,
    /// The tool's `txbarrier_fail`.
    Fail,
    Printf,
    Malloc,
    Free,
}

impl Builtin {
    /// Whether the machine answers even if the module defines it. A module may have its own heap.
    fn replaces_code(self) -> bool {
        !matches!(self, Self::Malloc | Self::Free)
    }
}

pub(crate) struct Setup<'m> {
    pub module: &'m Module,
    pub kernel: FunctionId,
    pub field_names: BTreeMap<u32, String>,
    pub host_kernel: Option<FunctionId>,
    pub shape: Shape,
    pub layout: Layout<'m>,
    pub occupancy: Residency,
    pub reach: Reach,
    pub points: Points,
    pub slots: Slots,
    pub liveness: Liveness<'m>,
    pub seeds: Seeds<'m>,
    pub first_uses: FirstUses,
    /// What the kernel before has left, if this is its programmatic dependent.
    pub prerequisite: Option<&'m Trail>,
    pub features: Features,
    packings: Vec<OnceCell<Packing>>,
    builtins: Vec<Option<Builtin>>,
    effects: Table<Effects<'m>>,
}

impl<'m> Setup<'m> {
    pub fn new(
        module: &'m Module,
        storage: &'m Storage,
        variables: &[u64],
        launch: &Launch,
        options: &Options,
    ) -> Result<Self, LaunchError> {
        if let Some(it) = &module.unavailable {
            refuse!(
                "line {} of the PTX has `{}`, which {} lacks: compile for {}",
                it.line,
                it.spelling,
                module.target,
                it.needs
            );
        }
        let kernel = module.kernel(launch.kernel.as_deref())?;
        let host = launch.host_kernel.as_deref();
        let host = host.map(|name| module.kernel(Some(name))).transpose()?;
        if host.is_some_and(|host| host.parameters != kernel.parameters) {
            refuse!("the host's kernel must have the same parameters as the device's");
        }
        let builtin = |symbol: &str| match symbol {
            "__assertfail" => Some(Builtin::AssertFail),
            "txbarrier_fail" => Some(Builtin::Fail),
            "malloc" => Some(Builtin::Malloc),
            "free" => Some(Builtin::Free),
            "vprintf" => Some(Builtin::Printf),
            _ => None,
        };
        let shape = Shape::new(kernel, launch, options)?;
        let reach = Reach::of(module, [kernel].into_iter().chain(host));
        let features = Features::of(module, &reach);
        if features.paired_tensor_ops && features.lone_tensor_ops {
            refuse!(
                "the kernel has `tcgen05` instructions with `.cta_group::1` and with `.cta_group::2`, which ptxas does not allow: use one"
            );
        }
        let mut layout = Layout::new(storage, variables, launch.shared_bytes);
        layout.pass_arguments(kernel, &launch.arguments, &options.argument_names)?;
        if launch.cooperative {
            layout.place_workspace()?;
        }
        layout.place_shared(
            module,
            [kernel].into_iter().chain(host),
            features,
            options.card,
        )?;
        check_constants(module)?;
        Ok(Self {
            module,
            kernel: kernel.function,
            host_kernel: host.map(|host| host.function),
            field_names: options.field_names.clone(),
            occupancy: Residency::new(kernel, &shape, &layout, features, launch, options)?,
            points: Points::default(),
            slots: Slots::new(shape.threads()),
            shape,
            layout,
            liveness: Liveness::new(module, &reach),
            seeds: Seeds::new(module),
            first_uses: FirstUses::default(),
            prerequisite: None,
            features,
            packings: module.functions.iter().map(|_| OnceCell::new()).collect(),
            builtins: module
                .functions
                .iter()
                .map(|it| {
                    builtin(&it.symbol)
                        .filter(|builtin| it.code.is_empty() || builtin.replaces_code())
                })
                .collect(),
            effects: reach.table(|pc| module.code[pc as usize].op.effects()),
            reach,
        })
    }

    pub fn op(&self, pc: Pc) -> &'m Op {
        &self.module.code[pc as usize].op
    }

    #[inline]
    pub fn effects(&self, pc: Pc) -> &Effects<'m> {
        &self.effects[pc]
    }

    /// Absent if the launch is too small for that to pay.
    pub fn packing(&self, id: FunctionId) -> Option<&Packing> {
        let registers = u64::from(self.module.function(id).registers);
        let pays = registers > 64 && registers * u64::from(self.shape.threads()) > 1 << 14;
        let pack = || Packing::new(self.module, id, &self.liveness);
        pays.then(|| self.packings[id.0 as usize].get_or_init(pack))
    }

    /// How many values a call of a function holds in registers.
    pub fn register_places(&self, id: FunctionId) -> usize {
        (self.packing(id)).map_or(self.module.function(id).registers as usize, |it| it.len)
    }

    /// The line of an instruction in the PTX.
    pub fn line(&self, point: Point) -> u32 {
        self.module.code[point.pc as usize].line
    }

    pub fn builtin(&self, function: FunctionId) -> Option<Builtin> {
        self.builtins[function.0 as usize]
    }
}

fn check_constants(module: &Module) -> Result<(), LaunchError> {
    let constants = (module.variables.iter()).filter(|it| it.space == Space::Const);
    let bytes = constants.fold(0, |sum, it| it.bytes.saturating_add(sum));
    if bytes > limits::CONSTANT_BYTES {
        refuse!(
            "the module has {bytes} bytes of constant memory, and ptxas allows {} KiB: move the large tables to global memory",
            limits::CONSTANT_BYTES >> 10
        );
    }
    Ok(())
}
