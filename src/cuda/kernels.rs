//! What a program asks and sets about a kernel: its attributes and its occupancy.

use std::rc::Rc;
use std::sync::Arc;

use txbarrier_machine::{Dim3, Kernel, Launch, Module, Occupancy};

use super::error::{Answer, Code};
use super::modules::Loaded;
use super::{Context, Words};

/// The shared memory that a block may have unless the program asks for more.
const DEFAULT_SHARED_BYTES: u64 = 48 << 10;
const PORTABLE_CLUSTER_BLOCKS: u64 = 8;
/// Only ptxas knows how many a kernel uses. With this many, they do not bound its occupancy.
const ASSUMED_REGISTERS: u32 = 32;

/// What `cudaFuncSetAttribute` has set.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    dynamic_shared_bytes: Option<u64>,
    carveout: Option<i32>,
    cluster: [u32; 3],
    allows_large_clusters: bool,
}

/// A kernel of the program.
pub struct Function<'a> {
    pub loaded: Rc<Loaded>,
    module: Arc<Module>,
    symbol: String,
    attributes: Attributes,
    options: &'a txbarrier_machine::Options,
}

impl Function<'_> {
    pub fn kernel(&self) -> &Kernel {
        self.module
            .kernel(Some(&self.symbol))
            .expect("it was found")
    }

    pub fn occupancy(&self, launch: &Launch) -> Occupancy {
        let mut launch = launch.clone();
        launch.kernel = Some(self.symbol.clone());
        launch.cluster = launch.cluster.or(self.required_cluster());
        txbarrier_machine::occupancy(&self.module, &launch, self.options).expect("it was found")
    }

    fn static_shared_bytes(&self) -> u64 {
        self.occupancy(&Launch::default()).static_shared_bytes
    }

    pub fn most_dynamic_shared_bytes(&self) -> u64 {
        let default = || DEFAULT_SHARED_BYTES.saturating_sub(self.static_shared_bytes());
        self.attributes.dynamic_shared_bytes.unwrap_or_else(default)
    }

    pub fn required_cluster(&self) -> Option<Dim3> {
        let [x, y, z] = self.attributes.cluster;
        let set = Some(Dim3 { x, y, z }).filter(|it| it.count() > 0);
        self.kernel().required_cluster().or(set)
    }

    pub fn most_cluster_blocks(&self) -> u64 {
        match self.options.card.cluster_blocks() {
            most if self.attributes.allows_large_clusters => most,
            most => most.min(PORTABLE_CLUSTER_BLOCKS),
        }
    }

    /// The blocks on a multiprocessor and the clusters on the card, or none if it cannot launch.
    fn resident(&self, launch: &Launch) -> (u32, u32) {
        let occupancy = self.occupancy(launch);
        match u64::from(launch.shared_bytes) <= self.most_dynamic_shared_bytes() {
            true => (occupancy.blocks_per_sm, occupancy.clusters),
            false => (0, 0),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn function(&mut self, host: u64) -> Answer<Function<'a>> {
        let (loaded, symbol) = self.find_kernel(host)?;
        Ok(Function {
            module: self.device.module(loaded.id).clone(),
            loaded,
            symbol,
            attributes: self
                .modules
                .attributes
                .get(&host)
                .copied()
                .unwrap_or_default(),
            options: &self.session.options,
        })
    }

    pub(super) fn get_kernel_name(&mut self, [out, host, ..]: Words) -> Answer {
        let (_, symbol) = self.find_kernel(host)?;
        let name = self.text(&symbol)?;
        self.put_word(out, name)
    }

    pub(super) fn get_kernel_attributes(&mut self, [out, host, ..]: Words) -> Answer {
        let function = self.function(host)?;
        let occupancy = function.occupancy(&Launch::default());
        let (major, minor) = self.session.options.card.capability();
        let cluster = function.required_cluster();
        let Dim3 { x, y, z } = cluster.unwrap_or(Dim3 { x: 0, y: 0, z: 0 });
        // The fields of `cudaFuncAttributes`. Only ptxas knows the constant and the local bytes.
        let sizes = [occupancy.static_shared_bytes, 0, 0];
        let numbers = [
            function.kernel().max_threads() as u32,
            occupancy.registers.unwrap_or(ASSUMED_REGISTERS),
            function.loaded.arch,
            major * 10 + minor,
            0, // cacheModeCA
            function.most_dynamic_shared_bytes() as u32,
            function.attributes.carveout.unwrap_or(-1).cast_unsigned(),
            cluster.is_some().into(),
            x,
            y,
            z,
            0, // clusterSchedulingPolicyPreference
            function.attributes.allows_large_clusters.into(),
        ];
        let fields = [
            sizes.map(u64::to_le_bytes).concat(),
            numbers.map(u32::to_le_bytes).concat(),
        ];
        self.put(out, fields.concat())
    }

    pub(super) fn set_kernel_attribute(&mut self, [host, attribute, value, ..]: Words) -> Answer {
        const MAX_DYNAMIC_SHARED_MEMORY_SIZE: u32 = 8;
        const PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;
        const REQUIRED_CLUSTER_WIDTH: u32 = 11;
        const REQUIRED_CLUSTER_DEPTH: u32 = 13;
        const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: u32 = 14;
        const CLUSTER_SCHEDULING_POLICY_PREFERENCE: u32 = 15;

        let function = self.function(host)?;
        let (mut attributes, value) = (function.attributes, value as u32);
        match attribute as u32 {
            MAX_DYNAMIC_SHARED_MEMORY_SIZE => {
                let total = function.static_shared_bytes() + u64::from(value);
                Code::InvalidValue
                    .unless(total <= self.session.options.card.shared_bytes_per_block())?;
                attributes.dynamic_shared_bytes = Some(value.into());
            }
            PREFERRED_SHARED_MEMORY_CARVEOUT if (-1..=100).contains(&value.cast_signed()) => {
                attributes.carveout = Some(value.cast_signed());
            }
            axis @ REQUIRED_CLUSTER_WIDTH..=REQUIRED_CLUSTER_DEPTH => {
                attributes.cluster[(axis - REQUIRED_CLUSTER_WIDTH) as usize] = value;
            }
            NON_PORTABLE_CLUSTER_SIZE_ALLOWED => attributes.allows_large_clusters = value != 0,
            CLUSTER_SCHEDULING_POLICY_PREFERENCE => {}
            _ => return Err(Code::InvalidValue.into()),
        }
        self.modules.attributes.insert(host, attributes);
        Ok(())
    }

    pub(super) fn active_blocks(
        &mut self,
        [out, host, threads, shared_bytes, ..]: Words,
    ) -> Answer {
        let mut launch = Launch::default();
        launch.block = Dim3::linear(threads as u32);
        launch.shared_bytes = shared_bytes.try_into().unwrap_or(u32::MAX);
        let (blocks, _) = self.function(host)?.resident(&launch);
        self.put_int(out, blocks.cast_signed())
    }

    pub(super) fn active_clusters(&mut self, [out, host, configuration, ..]: Words) -> Answer {
        let (launch, function) = (
            self.configuration(configuration)?.launch,
            self.function(host)?,
        );
        let blocks = launch.cluster.unwrap_or_default().count();
        Code::InvalidClusterSize.unless(blocks <= function.most_cluster_blocks())?;
        self.put_int(out, function.resident(&launch).1.cast_signed())
    }

    pub(super) fn largest_cluster(&mut self, [out, host, configuration, ..]: Words) -> Answer {
        let (mut launch, function) = (
            self.configuration(configuration)?.launch,
            self.function(host)?,
        );
        let fits = |&blocks: &u64| {
            launch.cluster = Some(Dim3::linear(blocks as u32));
            function.resident(&launch).1 > 0
        };
        let largest = (1..=function.most_cluster_blocks()).rev().find(fits);
        let required = function.required_cluster().map(Dim3::count);
        self.put_int(out, required.or(largest).unwrap_or(0) as i32)
    }
}
