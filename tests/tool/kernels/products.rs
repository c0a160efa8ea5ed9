//! Pipelined matrix products from CUTLASS and Triton, each through eight steps.

use std::process::Command;

use txbarrier_machine::{
    Argument, Device, Dim3, Exploration, Fill, Interleave, Launch, Module, Options, Residence,
    Swizzle, TensorElement, TiledMap,
};

use super::{Checked, line_of, nvcc, source, use_python_package};
use crate::support::{Ran, Scratch};

/// Runs a kernel of `cutlass_product.cu` on small whole numbers, so that every sum is exact.
fn assert_right_product(ptx: &str, kernel: &str, blocks: u32) {
    const DEPTH: usize = 512;
    const HALVES: [u16; 5] = [0xc000, 0xbc00, 0, 0x3c00, 0x4000];
    let (mut device, mut rng) = (Device::new(), fastrand::Rng::with_seed(0));
    let mut factor = |name, rows: usize, box_rows| {
        let numbers = Vec::from_iter((0..rows * DEPTH).map(|_| rng.i32(-2..=2)));
        let halves = numbers.iter().map(|it| HALVES[(it + 2) as usize]);
        let bytes = Vec::from_iter(halves.flat_map(u16::to_le_bytes));
        let address = (device.allocate(name, bytes.len() as u64, Residence::Device)).unwrap();
        device.write(address, &bytes).unwrap();
        let map = TiledMap {
            element: TensorElement::F16,
            address,
            dims: vec![DEPTH as u64, rows as u64],
            strides: vec![2 * DEPTH as u64],
            box_dims: vec![64, box_rows],
            element_strides: vec![1, 1],
            interleave: Interleave::None,
            swizzle: Swizzle::Bytes128,
            fill: Fill::Zero,
        };
        (numbers, map.encode().unwrap().to_vec())
    };
    let (a, a_map) = factor("a", 128 * blocks as usize, 128);
    let (b, b_map) = factor("b", 128, 128 / blocks);
    let dot = |x: &[i32], y: &[i32]| x.iter().zip(y).map(|(x, y)| x * y).sum::<i32>() as f32;
    let sums = (a.chunks(DEPTH)).flat_map(|row| b.chunks(DEPTH).map(|column| dot(row, column)));
    let expected = Vec::from_iter(sums.flat_map(f32::to_le_bytes));

    let c = (device.allocate("c", expected.len() as u64, Residence::Device)).unwrap();
    let (mut launch, mut options) = (Launch::default(), Options::default());
    launch.kernel = Some(kernel.to_owned());
    (launch.grid, launch.block) = (Dim3::linear(blocks), Dim3::linear(384));
    launch.shared_bytes = 131_136;
    let steps = (DEPTH as u32 / 64).to_le_bytes();
    launch.arguments = [a_map, b_map, c.to_le_bytes().into(), steps.into()]
        .map(Argument::Value)
        .into();
    options.exploration = Exploration::Sample {
        seed: 0,
        schedules: 1,
    };
    let module = device.load(Module::parse(ptx).unwrap()).unwrap();
    assert!(device.launch(module, &launch, &options).unwrap().completed);
    let mut result = vec![0; expected.len()];
    assert!(device.read(c, &mut result).unwrap().is_empty());
    assert!(result == expected, "`{kernel}` gives a wrong product");
}

#[test]
#[ignore = "needs nvcc, and CUTLASS's headers in CUTLASS_INCLUDE"]
fn cutlass() {
    let (scratch, source) = (Scratch::new(), source("products/cutlass_product.cu"));
    let headers = std::env::var("CUTLASS_INCLUDE").unwrap();
    let flags = ["-arch=sm_90a", "--expt-relaxed-constexpr", "-I", &headers];
    nvcc(&source, &scratch.path("product.ptx"), &flags);
    let check = |kernel: &str, blocks: u32| {
        let (rows, part) = (128 * blocks, 128 / blocks);
        let launch = format!(
            "product.ptx --kernel {kernel} --grid {blocks} --block 384 --shared 131136
             --arg tensormap:2:512x{rows}:64x128 --arg tensormap:2:512x128:64x{part}
             --arg buffer:{} --arg u32:8",
            rows * 128 * 4
        );
        Checked::run(&scratch, &launch)
    };

    check("single", 1).has_verdict("ok");
    // One thread of a warpgroup frees a stage for each block, with an arrival at block scope.
    let multicast = check("multicast", 2).breaks(&["race.scope-reuse", "race.wgmma-share"]);
    assert!(
        multicast
            .findings()
            .iter()
            .all(|it| it["contested"] == true)
    );
    check("multicast --allow contested", 2).has_verdict("ok");

    for (kernel, blocks) in [("single", 1), ("multicast", 2)] {
        assert_right_product(&scratch.read("product.ptx"), kernel, blocks);
        for (fault, verdict, rule) in [
            ("bytes", "deadlock", "deadlock.bytes"),
            ("parity", "deadlock", "deadlock.arrivals"),
            ("release", "race", "race.in-flight"),
        ] {
            check(&format!("{kernel}_{fault}"), blocks)
                .has_verdict(verdict)
                .finds(rule, &source, line_of(&source, fault));
        }
    }
}

#[test]
#[ignore = "needs Triton"]
fn triton() {
    let (scratch, source) = (Scratch::new(), source("products/triton_product.py"));
    let mut python = Command::new("python3");
    use_python_package(&mut python, &scratch);
    Ran::of(python.arg(&source).arg("save").arg(scratch.path(""))).exits(0);
    let check = |name: &str| Checked::run(&scratch, &format!("{name}.launch"));

    check("product").has_verdict("ok");
    for (fault, verdict, rule) in [
        ("bytes", "deadlock", "deadlock.bytes"),
        // A wait that passes a lap early lets the loop arrive on a phase that has no room for it.
        ("parity", "undefined", "deadlock.arrivals"),
        ("release", "race", "race.in-flight"),
    ] {
        check(&format!("product_{fault}"))
            .has_verdict(verdict)
            .finds(rule, &source, line_of(&source, fault));
    }
}
