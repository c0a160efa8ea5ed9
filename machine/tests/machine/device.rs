//! Memory that outlives a launch.

use txbarrier_machine::{
    Argument, Card, Device, Dim3, Launch, MemoryError, Module, ModuleId, Options, Report,
    Residence, Rule, occupancy,
};

use crate::program::*;

/// A device with a program loaded, and the 64 unwritten bytes that are its argument.
pub struct Bench {
    pub device: Device,
    pub module: ModuleId,
    pub launch: Launch,
    pub out: u64,
}

pub fn pointer(address: u64) -> Argument {
    Argument::Value(address.to_le_bytes().into())
}

impl Bench {
    pub fn new(program: &Program) -> Self {
        let mut device = Device::new();
        let module = device.load(Module::parse(&program.ptx()).unwrap()).unwrap();
        let out = device.allocate("out", 64, Residence::Device).unwrap();
        let mut launch = program.launch.clone();
        launch.arguments = vec![pointer(out)];
        Self {
            device,
            module,
            launch,
            out,
        }
    }

    pub fn run(&mut self) -> Report {
        let report = (self.device).launch(self.module, &self.launch, &Options::default());
        report.unwrap()
    }

    #[track_caller]
    pub fn word(&self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        assert!(self.device.read(address, &mut bytes).unwrap().is_empty());
        u32::from_le_bytes(bytes)
    }
}

#[test]
fn buffers_and_variables_last_from_launch_to_launch() {
    let count = "atom.global.add.u32 %v, [g+4], 10; red.global.add.u32 [%out], %v;";
    let mut bench = Bench::new(&Program::new(2).all(&[count]));
    bench.device.fill(bench.out, 4, 0).unwrap();
    for _ in 0..2 {
        let report = bench.run();
        assert!(report.completed && report.findings.is_empty());
    }
    let g = bench.device.symbol(bench.module, "g").unwrap();
    assert_eq!((g.len, bench.word(g.address + 4)), (256, 42));
    assert_eq!(bench.word(bench.out), 2 + 12 + 22 + 32);
    assert_eq!(bench.device.symbol(bench.module, "s"), None);
}

#[test]
fn the_host_writes_constants_that_point_at_buffers() {
    let ptx = ".version 8.0 .target sm_90 .address_size 64 .const .align 8 .u64 to; .const .u32 what = 5;
        .entry main() { .reg .u64 %w; .reg .u32 %v; ld.const.u64 %w, [to]; ld.const.u32 %v, [what]; st.u32 [%w], %v; }";
    let mut bench = Bench::new(&Program::new(1));
    bench.module = bench.device.load(Module::parse(ptx).unwrap()).unwrap();
    bench.launch.arguments.clear();
    let to = bench.device.symbol(bench.module, "to").unwrap().address;
    bench.device.write(to, &bench.out.to_le_bytes()).unwrap();
    assert!(bench.run().findings.is_empty());
    assert_eq!(bench.word(bench.out), 5);
}

#[test]
fn results_are_kept_past_a_race_but_not_past_a_hang() {
    let store = "st.global.u32 [%out], %t;";
    let mut racing = Bench::new(&Program::new(64).thread(7, &[store]).thread(40, &[store]));
    let report = racing.run();
    assert!(report.completed && report.findings.len() == 1);
    assert!(matches!(racing.word(racing.out), 7 | 40));

    let mut hanging = Bench::new(&Program::new(1).all(&[store, "bar.sync 1, 64;"]));
    hanging.device.fill(hanging.out, 64, 1).unwrap();
    assert!(!hanging.run().completed);
    assert_eq!(hanging.word(hanging.out), 0x0101_0101);
}

#[test]
fn marks_survive_launches_and_copies() {
    // Whether a subnormal sum is flushed is not computed.
    let sum = "st.global.u32 [%out], 9; st.global.u32 [%out+4], 1; red.global.add.f32 [%out+4], 0f00000001;";
    let mut bench = Bench::new(&Program::new(1).all(&[sum]));
    assert!(bench.run().completed);
    let copy = (bench.device.allocate("copy", 5000, Residence::Device)).unwrap();
    bench.device.fill(copy, 5000, 0).unwrap();
    bench.device.copy(copy + 4090, bench.out, 12).unwrap();
    let mut bytes = [0; 5000];
    let marks = bench.device.read(copy, &mut bytes).unwrap();
    assert_eq!(bytes[4090..4098], [9, 0, 0, 0, 0xff, 0xff, 0xff, 0xff]);
    assert_eq!(
        [marks.uncomputed, marks.unwritten].concat(),
        [4094..4098, 4098..4102]
    );

    let mut reader = Bench::new(&Program::new(1).all(&["ld.u32 %v, [%out];", &assert_value(0)]));
    assert_eq!(rules(&reader.run()), [Rule::Unwritten]);
}

#[test]
fn neighbours_at_chosen_addresses_keep_their_own_bytes() {
    let step = "ld.u32 %v, [%out+4]; st.u32 [%out], %v;";
    let mut bench = Bench::new(&Program::new(1).all(&[step]));
    let (device, start) = (&mut bench.device, 0x7f00_0000_0014);
    for (address, byte) in [(start, 1), (start + 4, 2)] {
        (device.allocate_at(address, "pinned", 4, Residence::Mapped)).unwrap();
        device.fill(address, 4, byte).unwrap();
    }
    let overlap = device.allocate_at(start + 7, "late", 4, Residence::Mapped);
    assert!(matches!(overlap, Err(MemoryError::Overlap { .. })));
    let low = device.allocate_at(0x2000_0000, "low", 4, Residence::Mapped);
    assert!(matches!(low, Err(MemoryError::Reserved { .. })));
    bench.launch.arguments = vec![pointer(start)];
    assert!(bench.run().findings.is_empty());
    assert_eq!(bench.word(start), 0x0202_0202);
}

#[test]
fn freed_memory_is_a_fault_to_use() {
    let mut bench = Bench::new(&Program::new(1).all(&["st.global.u32 [%out+8], 1;"]));
    let (device, out) = (&mut bench.device, bench.out);
    let g = device.symbol(bench.module, "g").unwrap().address;
    for wrong in [out + 8, g] {
        let freed = device.free(wrong);
        assert!(matches!(freed, Err(MemoryError::NotFreeable { .. })));
    }
    assert_eq!(
        device.write(out + 62, &[0; 4]).unwrap_err().to_string(),
        "4 bytes at offset 62 do not fit in `out`, which has 64 bytes"
    );
    device.free(out).unwrap();
    assert!(matches!(device.free(out), Err(MemoryError::Freed { .. })));
    assert_eq!(device.allocation(out), None);
    assert_ne!(device.allocate("next", 64, Residence::Device), Ok(out));
    let report = bench.run();
    assert_eq!(rules(&report), [Rule::OutOfBounds]);
    assert!((report.findings[0].message).ends_with("accesses `out`+8, which has been freed"));
}

#[test]
fn a_cooperative_launch_fits_exactly_when_the_occupancy_says_so() {
    let mut program = Program::new(32).all(&[&write("s", 0).replace("st", "@%q st")]);
    (program.launch.cooperative, program.launch.shared_bytes) = (true, 50 << 10);
    let module = Module::parse(&program.ptx()).unwrap();
    for (card, expected) in [(Card::Sm80, 2), (Card::Sm90, 4)] {
        let mut options = Options::default();
        (options.card, options.sms) = (card, 3.try_into().ok());
        let fit = occupancy(&module, &program.launch, &options).unwrap();
        assert_eq!(
            (fit.blocks_per_sm, fit.static_shared_bytes),
            (expected, 4096)
        );
        for (blocks, fits) in [(fit.clusters, true), (fit.clusters + 1, false)] {
            program.launch.grid = Dim3::linear(blocks);
            let report = txbarrier_machine::check(&module, &program.launch, &options);
            assert_eq!(report.is_ok(), fits);
        }
    }
}
