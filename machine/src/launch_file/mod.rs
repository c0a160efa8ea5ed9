//! One launch as JSON, with all that it needs. The book's "Launch files" describes the format.

mod buffer;
mod parameter;

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use self::buffer::Buffer;
use self::parameter::Parameter;
use crate::setup::refuse;
use crate::{
    Blocks, Card, Device, Dim3, Exploration, Launch, LaunchError, Module, ModuleId, Options,
    ParseBlocksError, Report, Rule, Trail,
};

const VERSION: u32 = 1;

/// A launch with its PTX, its memory and its options.
///
/// ```
/// use txbarrier_machine::{LaunchFile, Module};
///
/// let file = LaunchFile::from_json(
///     r#"{"version": 1, "block": [32],
///         "ptx": ".version 8.0 .target sm_90 .address_size 64 .entry hang() { bar.sync 1, 64; }"}"#,
/// )?;
/// let report = file.load(Module::parse(file.ptx())?)?.run(&file.options())?;
/// assert_eq!(report.findings.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct LaunchFile(Fields);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    version: u32,
    kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host_kernel: Option<String>,
    grid: Option<Extent>,
    block: Option<Extent>,
    cluster: Option<Extent>,
    #[serde(default)]
    shared_bytes: u32,
    #[serde(default)]
    cooperative: bool,
    #[serde(default)]
    options: Settings,
    #[serde(default)]
    parameters: Vec<Parameter>,
    #[serde(default)]
    memory: Vec<Buffer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overlaps: Option<Trail>,
    ptx: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    arch: Card,
    sms: Option<NonZeroU32>,
    only_blocks: Option<BlockList>,
    #[serde(deserialize_with = "allowed")]
    allow: Vec<Rule>,
    exhaustive: bool,
}

fn allowed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let mut rules = Vec::new();
    for name in Vec::<String>::deserialize(deserializer)? {
        rules.extend(Rule::named(&name).map_err(serde::de::Error::custom)?);
    }
    Ok(rules)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct BlockList(Blocks);

impl TryFrom<String> for BlockList {
    type Error = ParseBlocksError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<BlockList> for String {
    fn from(list: BlockList) -> Self {
        list.0.to_string()
    }
}

/// One to three sizes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<u32>", into = "Vec<u32>")]
struct Extent(Dim3);

impl TryFrom<Vec<u32>> for Extent {
    type Error = &'static str;

    fn try_from(sizes: Vec<u32>) -> Result<Self, Self::Error> {
        let [x, y, z] = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let extent = (1..=3).contains(&sizes.len()).then_some(Dim3 { x, y, z });
        extent.map(Self).ok_or("a shape has one to three sizes")
    }
}

impl From<Extent> for Vec<u32> {
    fn from(Extent(Dim3 { x, y, z }): Extent) -> Self {
        vec![x, y, z]
    }
}

/// Text that is no launch file of a version that the machine reads.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchFileError {
    /// It has this version.
    #[error(
        "it has version {0}, and this txbarrier reads version {VERSION}: use the txbarrier that wrote it, or a newer one"
    )]
    Version(u32),
    /// What is wrong, and where.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl LaunchFile {
    /// Reads a file's text.
    pub fn from_json(text: &str) -> Result<Self, LaunchFileError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let damaged = |error: serde_json::Error| LaunchFileError::Damaged(error.to_string());
        match serde_json::from_str(text).map_err(damaged)? {
            Header { version: VERSION } => serde_json::from_str(text).map(Self).map_err(damaged),
            Header { version } => Err(LaunchFileError::Version(version)),
        }
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        json(&self.0)
    }

    /// A launch that a device is about to make, with all of its live memory. `ptx` is the text of
    /// the module. A sample or a replay is not kept among the options.
    pub fn capture(
        device: &Device,
        module: ModuleId,
        ptx: &str,
        launch: &Launch,
        options: &Options,
    ) -> Self {
        Self(Fields {
            version: VERSION,
            kernel: launch.kernel.clone(),
            host_kernel: launch.host_kernel.clone(),
            grid: Some(Extent(launch.grid)),
            block: Some(Extent(launch.block)),
            cluster: launch.cluster.map(Extent),
            shared_bytes: launch.shared_bytes,
            cooperative: launch.cooperative,
            options: Settings {
                arch: options.card,
                sms: options.sms,
                only_blocks: options.only_blocks.clone().map(BlockList),
                allow: options.allow.clone(),
                exhaustive: matches!(options.exploration, Exploration::Exhaustive),
            },
            parameters: launch.arguments.iter().map(Parameter::of).collect(),
            memory: buffer::capture(device, module),
            overlaps: None,
            ptx: ptx.to_owned(),
        })
    }

    /// The same launch, as the programmatic dependent of one that has left this trail.
    #[must_use]
    pub fn overlapping(mut self, trail: Option<&Trail>) -> Self {
        self.0.overlaps = trail.cloned();
        self
    }

    /// The text of its module.
    pub fn ptx(&self) -> &str {
        &self.0.ptx
    }

    /// How it asks to be explored.
    pub fn options(&self) -> Options {
        let settings = &self.0.options;
        Options {
            exploration: match settings.exhaustive {
                true => Exploration::Exhaustive,
                false => Exploration::Auto,
            },
            allow: settings.allow.clone(),
            card: settings.arch,
            sms: settings.sms,
            only_blocks: settings.only_blocks.clone().map(|it| it.0),
            ..Options::default()
        }
    }

    /// Puts its memory on a new device. `module` is its [`ptx`](Self::ptx), parsed.
    pub fn load(&self, module: impl Into<Arc<Module>>) -> Result<LoadedLaunch, LaunchError> {
        let (file, module) = (&self.0, module.into());
        let kernel = module.kernel(file.kernel.as_deref())?;
        let (mut device, id, buffers) = buffer::restore(&file.memory, module.clone())?;
        let mut arguments = Vec::new();
        for (index, parameter) in file.parameters.iter().enumerate() {
            let size = kernel.parameter_sizes().nth(index);
            match parameter.argument(index, size, &buffers, &mut device) {
                Ok(argument) => arguments.push(argument),
                Err(error) => refuse!("parameter {index} (from 0): {error}"),
            }
        }
        let given = |extent: Option<Extent>| extent.map(|it| it.0);
        let cluster = given(file.cluster).or(kernel.required_cluster);
        let launch = Launch {
            kernel: Some(kernel.symbol.clone()),
            grid: given(file.grid).or(cluster).unwrap_or_default(),
            block: (given(file.block).or(kernel.required_block)).unwrap_or_default(),
            cluster,
            shared_bytes: file.shared_bytes,
            arguments,
            host_kernel: file.host_kernel.clone(),
            cooperative: file.cooperative,
            after: None,
        };
        Ok(LoadedLaunch {
            launch,
            device,
            module: id,
            buffers,
            overlaps: file.overlaps.clone(),
            completed: false,
        })
    }
}

/// The launch of a [`LaunchFile`], on a device of its own.
#[derive(Clone)]
pub struct LoadedLaunch {
    /// What [`run`](Self::run) launches. Its shape may be changed first.
    pub launch: Launch,
    device: Device,
    module: ModuleId,
    /// Those of the file, each with its address and without its contents.
    buffers: Vec<Buffer>,
    overlaps: Option<Trail>,
    completed: bool,
}

impl LoadedLaunch {
    /// Explores the launch as [`Device::launch`] does.
    pub fn run(&mut self, options: &Options) -> Result<Report, LaunchError> {
        let (report, _) =
            (self.device).run(self.module, &self.launch, options, self.overlaps.as_ref())?;
        self.completed = report.completed;
        Ok(report)
    }

    /// What the file's buffers hold now, as JSON.
    pub fn memory_json(&self) -> String {
        #[derive(Serialize)]
        struct Results {
            version: u32,
            completed: bool,
            memory: Vec<Buffer>,
        }
        let buffers = self.buffers.iter().cloned();
        json(&Results {
            version: VERSION,
            completed: self.completed,
            memory: buffers.map(|it| it.filled_from(&self.device)).collect(),
        })
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string") + "\n"
}
