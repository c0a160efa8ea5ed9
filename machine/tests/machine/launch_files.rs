//! Launch files: what they keep, and how a bad one is refused.

use serde_json::{Value, json};
use txbarrier_machine::{Card, LaunchFile, Module, Options, Report, Residence, Rule};

use crate::device::Bench;
use crate::program::*;

/// The report, and the memory afterwards.
fn run(text: &str) -> Result<(Report, Value), Box<dyn std::error::Error>> {
    let file = LaunchFile::from_json(text)?;
    let mut loaded = file.load(Module::parse(file.ptx())?)?;
    let report = loaded.run(&file.options())?;
    Ok((report, serde_json::from_str(&loaded.memory_json())?))
}

fn named<'a>(results: &'a Value, name: &str) -> &'a Value {
    let mut buffers = results["memory"].as_array().unwrap().iter();
    buffers.find(|it| it["name"] == name).unwrap()
}

#[test]
fn a_captured_launch_keeps_its_addresses_variables_marks_and_options() {
    let chase = "ld.u64 %w, [%out]; ld.global.u32 %v, [g]; st.u32 [%w], %v; ld.u32 %v, [%w+4];";
    let program = Program::new(1).all(&[chase, &assert_value(0)]);
    let mut bench = Bench::new(&program);
    let device = &mut bench.device;
    let far = 0x7f12_3456_7000;
    (device.allocate_at(far, "far", 1 << 28, Residence::Managed)).unwrap();
    device.write(bench.out, &far.to_le_bytes()).unwrap();
    let g = device.symbol(bench.module, "g").unwrap().address;
    device.write(g, b"abc").unwrap();
    let mut options = Options::default();
    (options.card, options.only_blocks) = (Card::Sm100, "0-3".parse().ok());
    let file = LaunchFile::capture(
        device,
        bench.module,
        &program.ptx(),
        &bench.launch,
        &options,
    );

    let text = file.to_json();
    let kept = LaunchFile::from_json(&text).unwrap().options();
    assert_eq!(
        (kept.card, kept.only_blocks),
        (options.card, options.only_blocks)
    );
    let (report, results) = run(&text).unwrap();
    assert_eq!(rules(&report), [Rule::Unwritten]);
    let expected = json!({
        "name": "far", "len": 1 << 28, "address": far, "residence": "managed",
        "unwritten": [[4, 1 << 28]], "uncomputed": [], "data": "YWJj",
    });
    assert_eq!(named(&results, "far"), &expected);
}

/// Loads the second row of a tensor, and stores its first word in `flag`.
fn by_hand() -> Value {
    let load = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [s], [%out, {0, 1}], [b];";
    let program = Program::new(1).with_barrier(1).all(&[
        &arrive_expecting("b", 16),
        load,
        &wait("b", 0),
        &read("s"),
        "st.global.u32 [flag+4], %v;",
    ]);
    json!({
        "version": 1,
        "ptx": program.ptx(),
        "parameters": [{"tensor_map": {
            "buffer": "a", "offset": 16, "element": "u8", "dims": [16, 2], "strides": [32], "box": [16, 1],
        }}],
        "memory": [
            {"name": "empty", "len": 0},
            {"name": "a", "len": 64, "data": "A".repeat(64) + "YWJj"},
            {"name": "result", "len": 8, "symbol": "flag", "data": "eHl6"},
        ],
    })
}

#[test]
fn a_file_needs_no_addresses() {
    let (report, results) = run(&format!("\u{feff}{}", by_hand())).unwrap();
    assert!(report.findings.is_empty() && results["completed"] == true);
    // `xyz`, a zero, and `abc`.
    assert_eq!(named(&results, "result")["data"], "eHl6AGFiYw==");
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let at = |address: u64| json!({"name": "a", "len": 64, "address": address});
    let pointer = |offset: u64| json!({"pointer": {"buffer": "a", "offset": offset}});
    let buffer = |key: &str, value| json!({"name": "a", "len": 64, key: value});
    for (path, value, cause) in [
        ("/version", json!(2), "it has version 2, and this"),
        (
            "/memory/1",
            buffer("size", json!(1)),
            "unknown field `size`",
        ),
        ("/memory/1/data", json!("?"), "`a` is not base64"),
        (
            "/memory/1/len",
            json!(50),
            "`a` has 50 bytes, and its data 51",
        ),
        ("/memory/1/len", json!(u64::MAX), "limit is 64 GiB"),
        (
            "/memory/1",
            buffer("unwritten", json!([[8, 65]])),
            "[8, 65] is no range",
        ),
        ("/memory/1", at(64), "cannot lie at 0x40"),
        ("/memory/1", at(u64::MAX), "cannot lie at"),
        (
            "/memory",
            json!([at(1 << 44), at((1 << 44) + 63)]),
            "would overlap",
        ),
        (
            "/memory/0/name",
            json!("a"),
            "several buffers are named `a`",
        ),
        ("/memory/1/name", json!("b"), "no buffer is named `a`"),
        (
            "/memory/2/symbol",
            json!("s"),
            "no global or constant variable `s`",
        ),
        ("/memory/2/len", json!(4), "`flag` has 8 bytes in the PTX"),
        (
            "/parameters/0",
            pointer(65),
            "parameter 0 (from 0): offset 65 is outside",
        ),
        (
            "/parameters/0",
            json!({"hex": "123"}),
            "Odd number of digits",
        ),
        (
            "/parameters/0/tensor_map/offset",
            json!(8),
            "address is a multiple of 16",
        ),
        ("/parameters", json!([]), "takes 1 argument"),
    ] {
        let mut file = by_hand();
        *file.pointer_mut(path).unwrap() = value;
        let message = run(&file.to_string()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let message = run(&by_hand().to_string()[..100]).unwrap_err().to_string();
    assert!(message.starts_with("it is damaged: EOF"), "{message}");
}
