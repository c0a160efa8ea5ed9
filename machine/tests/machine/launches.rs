//! Launches that are refused, limits, and the host thread.

use txbarrier_machine::{
    Argument, Dim3, Launch, Module, Options, Residence, Rule, TensorMap, check,
};

use crate::program::*;

#[test]
fn a_bad_launch_is_refused_with_its_cause() {
    let program = Program::new(1);
    let module = Module::parse(&program.ptx()).unwrap();
    let tensor = |dims, box_dims| {
        Argument::TensorMap(TensorMap {
            element_bytes: 4,
            dims,
            box_dims,
        })
    };
    let refusal = |change: &dyn Fn(&mut Launch)| {
        let mut launch = program.launch.clone();
        change(&mut launch);
        check(&module, &launch, &Options::default())
            .unwrap_err()
            .to_string()
    };
    for (message, cause) in [
        (
            refusal(&|it| it.arguments.clear()),
            "takes 1 argument, of 8 bytes, but the launch gives 0",
        ),
        (
            refusal(&|it| it.arguments[0] = Argument::Value(vec![0; 4])),
            "has 4 bytes, but that parameter of `main` has 8",
        ),
        (
            refusal(&|it| it.arguments[0] = Argument::TensorData(0)),
            "not a tensor map",
        ),
        (
            refusal(&|it| it.arguments[0] = tensor(vec![8, 8], vec![3, 1])),
            "a row of the box is a multiple of 16 bytes",
        ),
        (
            refusal(&|it| it.arguments[0] = tensor(vec![1 << 32; 5], vec![4; 5])),
            "limit is 64 GiB",
        ),
        (refusal(&|it| it.kernel = Some("other".to_owned())), "main"),
        (refusal(&|it| it.block = Dim3::linear(1025)), "at most 1024"),
        (
            refusal(&|it| {
                it.grid = Dim3 {
                    x: u32::MAX,
                    y: u32::MAX,
                    z: u32::MAX,
                }
            }),
            "a grid is at most 2147483647,65535,65535",
        ),
        (
            refusal(&|it| it.cluster = Some(Dim3::linear(2))),
            "not a whole number of clusters",
        ),
        (
            refusal(&|it| it.shared_bytes = u32::MAX),
            "bytes of shared memory",
        ),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_endless_computation_has_no_verdict() {
    let report = Program::new(1)
        .all(&["LOOP: add.u64 %w, %w, 1; fence.proxy.async; bra LOOP;"])
        .check();
    assert!(report.obstacle.unwrap().message.contains("million steps"));
    assert!(report.findings.is_empty() && !report.exhaustive);
}

#[test]
fn an_endless_recursion_has_no_verdict() {
    let module = Module::parse(".version 8.0 .target sm_90 .address_size 64 .func f() { call f; } .entry main() { call f; }").unwrap();
    let report = check(&module, &Launch::default(), &Options::default()).unwrap();
    assert!(report.obstacle.unwrap().message.contains("256 calls deep"));
}

#[test]
fn only_system_scope_on_managed_memory_is_atomic_with_the_host() {
    let verdict = |scope: &str, residence| {
        let kernel = |name, scope| {
            format!(
                ".entry {name}(.param .u64 p) {{ .reg .u64 %w; ld.param.u64 %w, [p]; red.relaxed.{scope}.add.u32 [%w], 1; }}"
            )
        };
        let ptx = format!(
            ".version 8.0 .target sm_90 .address_size 64 {} {}",
            kernel("device", scope),
            kernel("host", "sys")
        );
        let mut launch = Launch::default();
        (launch.kernel, launch.host_kernel) = (Some("device".to_owned()), Some("host".to_owned()));
        launch.arguments = vec![Argument::Buffer {
            len: 4,
            contents: Vec::new(),
            residence,
        }];
        rules(&check(&Module::parse(&ptx).unwrap(), &launch, &Options::default()).unwrap())
    };
    assert_eq!(verdict("sys", Residence::Managed), []);
    assert_eq!(verdict("gpu", Residence::Managed), [Rule::NarrowScope]);
    assert_eq!(verdict("sys", Residence::Mapped), [Rule::NarrowScope]);
    assert_eq!(verdict("sys", Residence::Device), [Rule::OutOfBounds]);
}

#[test]
fn a_special_register_is_read_as_a_vector() {
    let steps = "mov.v4.u32 {%v, %x, %y, %i}, %ntid; add.u32 %v, %v, %y; add.u32 %v, %v, %i;";
    Program::new(3).all(&[steps, &assert_value(4)]).is_correct();
}

#[test]
fn only_a_cooperative_launch_has_a_workspace_for_its_grid() {
    let mut program = Program::new(1).all(&[
        "mov.b32 %x, %envreg1; mov.b32 %y, %envreg2; or.b32 %v, %x, %y;",
        "setp.eq.u32 %p, %v, 0; @%p trap;",
    ]);
    let report = program.breaks(&[Rule::Trap]);
    assert!(report.findings[0].notes.concat().contains("--cooperative"));
    program.launch.cooperative = true;
    program.is_correct();
}
