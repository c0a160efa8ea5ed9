//! Tensor maps and their copies, against what `record.py` saw a driver and a GPU do.

use serde::Deserialize;
use txbarrier_machine::{
    Argument, Device, Exploration, Launch, Module, Options, Residence, Rule, TensorElement,
    TensorMapError, TiledMap,
};

use crate::device::{Bench, pointer};
use crate::program::*;

const SHARED_BYTES: u32 = 8192;
const GLOBAL_BYTES: u32 = 16384;

#[derive(Debug, Deserialize)]
struct Case {
    element: u32,
    address: u64,
    dims: Vec<u64>,
    strides: Vec<u64>,
    #[serde(rename = "box")]
    box_dims: Vec<u32>,
    steps: Vec<u32>,
    interleave: u32,
    swizzle: u32,
    fill: u32,
    encodes: bool,
    #[serde(flatten)]
    copy: Option<Copied>,
}

#[derive(Debug, Deserialize)]
struct Copied {
    op: String,
    corner: Vec<i32>,
    offset: u32,
    masks: [u32; 2],
    bytes: u32,
    crc: u32,
}

fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("tensors.record").lines().skip(1);
    lines.map(|line| serde_json::from_str(line).unwrap())
}

impl Case {
    fn encode(&self, base: u64) -> Result<[u8; 128], TensorMapError> {
        let map = TiledMap {
            element: self.element.try_into()?,
            address: base + self.address,
            dims: self.dims.clone(),
            strides: self.strides.clone(),
            box_dims: self.box_dims.clone(),
            element_strides: self.steps.clone(),
            interleave: self.interleave.try_into()?,
            swizzle: self.swizzle.try_into()?,
            fill: self.fill.try_into()?,
        };
        map.encode()
    }
}

fn instruction(op: &str, rank: usize) -> String {
    let coordinates = ["%c0", "%c1", "%c2", "%c3", "%c4"][..rank].join(", ");
    let (tensor, to_global) = (format!("[%map, {{{coordinates}}}]"), "global.shared::cta");
    match op {
        "load" => format!(
            "cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes [%box], {tensor}, [barrier];"
        ),
        "store" => format!("cp.async.bulk.tensor.{rank}d.{to_global}.bulk_group {tensor}, [%box];"),
        _ => format!(
            "cp.reduce.async.bulk.tensor.{rank}d.{to_global}.{op}.bulk_group {tensor}, [%box];"
        ),
    }
}

/// The checksum of the memory that the machine's copy writes.
fn run(case: &Case, copy: &Copied) -> u32 {
    let mut device = Device::new();
    let mut filled = |first: u32, len: u32| {
        let [keep, add] = copy.masks;
        let words = (first..first + len / 4).map(|it| crc32fast::hash(&it.to_le_bytes()));
        let bytes = words.flat_map(|it| (it & keep | add).to_le_bytes());
        let address = device.allocate("memory", len.into(), Residence::Device);
        let address = address.unwrap();
        device.write(address, &Vec::from_iter(bytes)).unwrap();
        address
    };
    let (tensor, image) = (filled(0, GLOBAL_BYTES), filled(GLOBAL_BYTES, SHARED_BYTES));
    let done = filled(0, 4);
    // The recorder expects fewer bytes under an innermost element stride, which the GPU ignores.
    let bytes = copy.bytes * case.steps[0];
    let mut corner = Vec::from_iter(copy.corner.iter().flat_map(|it| it.to_le_bytes()));
    corner.resize(20, 0);
    let mut launch = Launch::default();
    launch.arguments = vec![
        Argument::Value(case.encode(tensor).unwrap().into()),
        pointer(image),
        pointer(done),
        Argument::Value(copy.offset.to_le_bytes().into()),
        Argument::Value(bytes.to_le_bytes().into()),
        Argument::Value(corner),
    ];
    let ptx = include_str!("copy.ptx").replace("COPY;", &instruction(&copy.op, case.dims.len()));
    let module = device.load(Module::parse(&ptx).unwrap()).unwrap();
    let mut options = Options::default();
    options.exploration = Exploration::Sample {
        seed: 0,
        schedules: 1,
    };
    let report = device.launch(module, &launch, &options).unwrap();
    assert!(
        report.completed && report.findings.is_empty(),
        "{case:?} {report:?}"
    );
    let (address, len) = match &*copy.op {
        "load" => (image, SHARED_BYTES),
        _ => (tensor, GLOBAL_BYTES),
    };
    let mut written = vec![0; len as usize];
    assert!(
        device.read(address, &mut written).unwrap().is_empty(),
        "{case:?}"
    );
    crc32fast::hash(&written)
}

#[test]
fn the_encoder_refuses_what_the_driver_does() {
    let disagrees = |case: &Case| case.encode(0x1000).is_ok() != case.encodes;
    let wrong = Vec::from_iter(cases().filter(disagrees));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_copy_moves_the_bytes_that_a_gpu_does() {
    let copies = Vec::from_iter(cases().filter(|case| case.copy.is_some()));
    assert!(copies.len() > 400);
    let differs = |case: &&Case| case.copy.iter().any(|it| run(case, it) != it.crc);
    let wrong = Vec::from_iter(copies.iter().filter(differs));
    assert!(wrong.is_empty(), "{} differ: {wrong:?}", wrong.len());
}

/// One thread that copies the first 32 bytes of `s` through a map in global memory, over `len` bytes.
fn storing(op: &str, element: TensorElement, elements: u64, len: u64) -> Bench {
    let copy = instruction(op, 1).replace("%map, {%c0}", "%out, {0}");
    let wait = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    let program = Program::new(1).zeroed();
    let mut bench = Bench::new(&program.all(&[&copy.replace("%box", "s"), wait]));
    let device = &mut bench.device;
    let map = TiledMap {
        element,
        address: device.allocate("tensor", len, Residence::Device).unwrap(),
        dims: vec![elements],
        strides: Vec::new(),
        box_dims: vec![32 / element.bytes()],
        element_strides: vec![1],
        interleave: Default::default(),
        swizzle: Default::default(),
        fill: Default::default(),
    };
    let mut bytes = map.encode().unwrap();
    // As CUTLASS does.
    bytes[10] &= !(1 << 5);
    bench.out = device.allocate("map", 128, Residence::Device).unwrap();
    device.write(bench.out, &bytes).unwrap();
    bench.launch.arguments = vec![pointer(bench.out)];
    bench
}

#[test]
fn a_tensor_must_lie_in_its_allocation_but_need_not_fill_its_last_chunk() {
    let verdict = |len| rules(&storing("store", TensorElement::U8, 21, len).run());
    assert_eq!(verdict(21), []);
    assert_eq!(verdict(20), [Rule::OutOfBounds]);
}

#[test]
fn a_reduction_takes_only_some_types() {
    let verdict = |op| rules(&storing(op, TensorElement::F32, 8, 32).run());
    assert_eq!(verdict("add"), []);
    assert_eq!(verdict("min"), [Rule::CopyOperands]);
}

#[test]
fn bytes_that_are_no_map_give_no_verdict() {
    let mut bench = storing("store", TensorElement::U8, 32, 32);
    bench.device.fill(bench.out + 64, 64, 0xff).unwrap();
    let message = bench.run().obstacle.unwrap().message;
    assert!(
        message.contains("`map`, which holds no valid one"),
        "{message}"
    );
}
