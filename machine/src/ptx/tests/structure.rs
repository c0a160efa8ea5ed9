//! What a well-formed module turns into.

use super::kernel;
use crate::Dim3;
use crate::ptx::Module;
use crate::ptx::ir::{FunctionId, Op, Parameter, Pc, ShuffleMode};

const SAMPLE: &str = include_str!("sample.ptx");

fn sample() -> Module {
    Module::parse(SAMPLE).unwrap()
}

#[test]
fn a_kernel_has_its_parameters_and_demands() {
    let module = sample();
    let ping = module.kernel(Some("ping")).unwrap();
    assert_eq!(module.target(), "sm_90a");
    assert_eq!(ping.name(), "ping<2>");
    let layout = [(0, 4), (8, 8), (64, 128)].map(|(offset, bytes)| Parameter { offset, bytes });
    assert_eq!(ping.parameters, layout);
    assert_eq!(ping.required_block(), Some(Dim3 { x: 32, y: 2, z: 1 }));
    assert_eq!(ping.required_cluster(), Some(Dim3::linear(2)));
}

#[test]
fn a_name_that_picks_no_one_kernel_lists_the_candidates() {
    let list = "\n  ping<2> (_Z4pingILi2EEvPi)\n  pong (_Z4pongv)";
    let error = |name| sample().kernel(name).unwrap_err().to_string();
    assert_eq!(
        error(None),
        format!("name one of the module's kernels:{list}")
    );
    assert_eq!(
        error(Some("ng")),
        format!("`ng` fits several kernels:{list}")
    );
    assert_eq!(
        error(Some("pang")),
        format!("no kernel's name contains `pang`; the module has:{list}")
    );
}

#[test]
fn a_kernel_reaches_variables_through_initializers() {
    let module = sample();
    let variables = &module.kernel(Some("ping")).unwrap().variables;
    let names: Vec<_> = variables
        .iter()
        .map(|&id| &module.variable(id).symbol)
        .collect();
    assert_eq!(names, ["dynamic", "grid", "table", "text", "barrier"]);
    assert_eq!(module.kernel(Some("pong")).unwrap().variables, []);
}

#[test]
fn initializers_fill_rows_and_leave_relocations() {
    let module = sample();
    let [_, grid, table, text, ..] = &module.variables[..] else {
        panic!()
    };
    assert_eq!(
        grid.initial,
        [1, 2, 0, 4, 5, -1].map(i32::to_le_bytes).concat()
    );
    assert_eq!(table.bytes, 16);
    assert_eq!(table.initial[8..], FunctionId(0).address().to_le_bytes());
    assert_eq!(table.relocations[0].addend, 1);
    assert_eq!(
        (text.relocations[0].offset, &text.relocations[0].bytes),
        (2, &(1..2))
    );
}

#[test]
fn source_chains_come_from_directives_and_from_comments() {
    let module = sample();
    let chain = |wanted: fn(&Op) -> bool| -> Vec<String> {
        let pc = module
            .code
            .iter()
            .position(|instruction| wanted(&instruction.op))
            .unwrap();
        module
            .source_lines(pc as Pc)
            .map(|source| format!("{}:{}", source.file, source.line))
            .collect()
    };
    assert_eq!(
        chain(|op| matches!(op, Op::Mbarrier(_))),
        [
            "/café/inc/lib.h:30",
            "/café/inc/lib.h:20",
            "/src/ping.cu:10"
        ]
    );
    assert_eq!(
        chain(|op| matches!(op, Op::TensorCopy(_))),
        [
            "/café/inc/lib.h:40",
            "/café/inc/lib.h:50",
            "/src/ping.cu:11"
        ]
    );
}

#[test]
fn a_label_belongs_to_its_block() {
    let module = sample();
    let branches = module
        .code
        .iter()
        .filter_map(|instruction| match instruction.op {
            Op::Branch(target) => Some((instruction.line, module.code[target as usize].line)),
            _ => None,
        });
    assert_eq!(branches.collect::<Vec<_>>(), [(40, 39), (42, 42)]);
}

#[test]
fn a_file_saved_on_windows_is_the_same_module() {
    let saved = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(
        format!("{:?}", Module::parse(&saved).unwrap()),
        format!("{:?}", sample())
    );
}

#[test]
fn no_modifier_is_ignored() {
    for instruction in [
        "add.s32 r0, r1, r2",
        "cvt.rn.f16.f32 h0, r1",
        "mov.b32 r0, r1",
        "ld.global.u32 r0, [d0]",
        "atom.add.u32 r0, [d0], 1",
        "fence.sc.gpu ",
        "bar.sync 0",
        "barrier.cluster.wait ",
        "mbarrier.init.shared.b64 [r0], 1",
        "shfl.sync.idx.b32 r0, r1, 0, 31, -1",
        "cp.async.ca.shared.global [r0], [d0], 4",
        "cp.async.bulk.global.shared::cta.bulk_group [d0], [r0], 16",
        "wgmma.wait_group.sync.aligned 0",
    ] {
        let unsupported = |text: &str| {
            let code = kernel(&format!("{text};")).unwrap().code;
            code.into_iter()
                .find_map(|instruction| match instruction.op {
                    Op::Unsupported(message) => Some(message),
                    _ => None,
                })
        };
        assert_eq!(unsupported(instruction), None);
        let message = unsupported(&instruction.replacen(' ', ".novel ", 1)).unwrap();
        assert!(
            message.ends_with("it does not know `.novel` there"),
            "{message}"
        );
    }
}

#[test]
fn shuffles_stay_within_their_segment() {
    let eights = 24 << 8;
    assert_eq!(ShuffleMode::Up.source(9, 1, eights), Some(8));
    assert_eq!(ShuffleMode::Up.source(8, 1, eights), None);
    assert_eq!(ShuffleMode::Down.source(15, 1, eights | 31), None);
    assert_eq!(ShuffleMode::Index.source(13, 10, eights | 31), Some(10));
    assert_eq!(ShuffleMode::Butterfly.source(5, 16, 31), Some(21));
}
