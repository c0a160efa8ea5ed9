//! `printf`, `malloc`, `free` and `alloca`.

use txbarrier_machine::{Kind, RemarkKind, Rule};

use crate::device::Bench;
use crate::program::*;

/// Prints with arguments that are given as their types and values.
fn printf(format: &str, arguments: &[(&str, &str)]) -> String {
    let (mut stores, mut offset) = (String::new(), 0usize);
    for (ty, value) in arguments {
        let size = if ty.ends_with("64") { 8 } else { 4 };
        offset = offset.next_multiple_of(size);
        stores += &format!("st.local.{ty} [arguments+{offset}], {value};");
        offset += size;
    }
    let bytes = Vec::from_iter(format.bytes().map(|it| it.to_string())).join(",");
    format!(
        "{{ .global .b8 format[128] = {{{bytes}}}; .local .align 8 .b8 arguments[128]; .reg .u64 %f, %a;
        cvta.global.u64 %f, format; cvta.local.u64 %a, arguments; {stores}
        call (%v), vprintf, (%f, %a); }}"
    )
}

/// Leaves the pointer in `%w`.
fn malloc(bytes: u64) -> String {
    format!("mov.u64 %w, {bytes}; call (%w), malloc, (%w);")
}

const FREE: &str = "call free, (%w);";
const USE: &str = "st.u32 [%w+4], 1;";
const PUBLISH: &str = "st.u64 [%out], %w;";
const FETCH: &str = "ld.u64 %w, [%out];";

#[test]
fn printf_formats_as_c_does() {
    let (pi, minus) = (("f64", "0d400921FB54442D18"), ("u32", "-2"));
    let cases: &[(_, &[_], _)] = &[
        (
            "%d %u %hhx %lld",
            &[minus, minus, minus, ("u64", "-5")],
            "-2 4294967294 fe -5",
        ),
        (
            "%+05d|%-4c|%#x",
            &[("u32", "7"), ("u32", "65"), ("u32", "255")],
            "+0007|A   |0xff",
        ),
        (
            "%f %8.2e %g 100%%",
            &[pi, pi, pi],
            "3.141593 3.14e+00 3.14159 100%",
        ),
        (
            "%*.*f|%zu",
            &[("u32", "-6"), ("u32", "1"), pi, ("u64", "9")],
            "3.1   |9",
        ),
        (
            "%5.3s|%s|%p",
            &[("u64", "%f"), ("u64", "0"), ("u64", "16")],
            "  %5.|(null)|0x10",
        ),
        ("%y é %é %", &[], "%y é %é %"),
        ("%d %d", &[("u32", "1")], "1 <unwritten>"),
    ];
    for (format, arguments, expected) in cases {
        let report = Program::new(1)
            .all(&[&printf(format, arguments)])
            .is_correct();
        assert_eq!(report.output, *expected);
    }
}

#[test]
fn the_output_is_that_of_one_schedule_even_if_it_hangs() {
    let ticket = "atom.global.add.u32 %x, [flag], 1;";
    let print = printf("%d\n", &[("u32", "%x")]);
    let program = Program::new(3).all(&[ticket, &print, &assert_value(1)]);
    let hanging = program.clone().all(&["bar.sync 1, 64;"]);
    for report in [program.is_correct(), hanging.breaks(&[Rule::NamedDeadlock])] {
        let mut lines = Vec::from_iter(report.output.lines());
        lines.sort();
        assert!(
            report.schedules > 1 && lines == ["0", "1", "2"],
            "{lines:?}"
        );
    }
}

#[test]
fn a_loop_that_prints_while_it_polls_is_a_deadlock() {
    let poll = "ld.relaxed.gpu.u32 %x, [flag]; setp.ne.u32 %p, %x, 0;";
    let program = Program::new(1).all(&[&until(&(printf("waiting", &[]) + poll))]);
    program.breaks(&[Rule::EndlessPoll]);
}

#[test]
fn each_thread_gets_a_block_of_its_own_in_one_schedule() {
    let program = Program::new(64).all(&[&malloc(8), USE, FREE, "mov.u64 %w, 0;", FREE]);
    let report = program.is_correct();
    assert_eq!(report.schedules, 1);
    assert!((report.assumptions.iter()).any(|it| it.kind == RemarkKind::Heap));
    let is_null = "setp.ne.u64 %p, %w, 0; @%p trap;";
    (Program::new(1).all(&[&malloc(u64::MAX), is_null])).is_correct();
}

#[test]
fn each_misuse_of_the_heap_is_named() {
    for (steps, words) in [
        (
            &[FREE, USE][..],
            "accesses `malloc0`+4, which has been freed",
        ),
        (&[FREE, FREE], "frees `malloc0`, which has been freed"),
        (&["add.u64 %w, %w, 4;", FREE], "which `malloc` did not give"),
        (&["mov.u64 %w, %out;", FREE], "which `malloc` did not give"),
        (&["st.u32 [%w+8], 1;"], "which has 8 bytes"),
    ] {
        let program = Program::new(1).all(&[&malloc(8)]).all(steps);
        let message = &program.breaks(&[Rule::OutOfBounds]).findings[0].message;
        assert!(message.contains(words), "{message}");
    }
    let read = Program::new(1).all(&[&malloc(8), "ld.u32 %v, [%w];", &assert_value(0)]);
    read.breaks(&[Rule::Unwritten]);
}

#[test]
fn a_free_must_follow_every_use_whichever_thread_runs_first() {
    for (user, freer) in [(0, 1), (1, 0)] {
        let program = |between| {
            let program = Program::new(2).thread(0, &[&malloc(8), PUBLISH]);
            let program = program.all(&[SYNC, FETCH]).thread(user, &[USE]);
            program.all(&[between]).thread(freer, &[FREE])
        };
        program(SYNC).is_correct();
        let found = rules(&program("").check());
        assert!(found == [Rule::OutOfBounds] || found.iter().any(|it| it.kind() == Kind::Race));
    }
}

#[test]
fn a_block_outlives_its_launch() {
    let step = "atom.global.add.u32 %v, [flag], 1; setp.eq.u32 %q, %v, 0; @!%q bra LATER;";
    let later = "ret; LATER: ld.u64 %w, [%out]; ld.u32 %v, [%w+4]; st.u32 [%out+8], %v;";
    let program = Program::new(1).all(&[step, &malloc(8), USE, PUBLISH, later, FREE]);
    let mut bench = Bench::new(&program);
    assert_eq!([rules(&bench.run()), rules(&bench.run())], [[], []]);
    assert_eq!(bench.word(bench.out + 8), 1);
    let message = &bench.run().findings[0].message;
    assert!(message.ends_with("which has been freed"), "{message}");
}

#[test]
fn alloca_grows_the_stack_until_it_is_restored() {
    let grow = "stacksave.u64 %z; alloca.u64 %w, 3; alloca.u64 %w, 20, 16; st.local.v4.u32 [%w], {1, 2, 3, 4};";
    let (program, read) = (Program::new(1).all(&[grow]), "ld.local.u32 %v, [%w+8];");
    program.clone().all(&[read, &assert_value(3)]).is_correct();
    for steps in [
        &["stackrestore.u64 %z;", read][..],
        &["ld.local.u32 %v, [%w+20];"],
        &["add.u64 %z, %z, 4096; stackrestore.u64 %z;"],
    ] {
        program.clone().all(steps).breaks(&[Rule::OutOfBounds]);
    }
    let report = program.all(&["alloca.u64 %w, -1;"]).check();
    assert!(report.obstacle.unwrap().message.contains("stack outgrew"));
}
