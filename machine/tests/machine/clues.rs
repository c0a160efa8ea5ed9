//! Clues point at the mistake and at nothing else.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{Finding, Report, Rule};

use crate::program::*;

fn clues(report: &Report) -> Vec<&str> {
    let clues = report.findings.iter().flat_map(|it| &it.clues);
    clues.map(|it| &it.label[..]).collect()
}

fn first_of(report: &Report, rule: Rule) -> &Finding {
    let finding = report.findings.iter().find(|it| it.rule == rule);
    finding.unwrap_or_else(|| panic!("{:?}", rules(report)))
}

#[test]
fn bytes_that_a_thread_completes_are_not_put_down_to_copies() {
    let program = Program::new(1).with_barrier(1).all(&[
        &arrive_expecting("b", 8),
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [b], 4;",
        &wait("b", 0),
    ]);
    assert_eq!(
        program.check().findings[0].clues[0].label,
        "`b` is told to expect 8 bytes, and gets 4"
    );
}

#[test]
fn a_wait_that_flips_its_parity_is_not_blamed_for_a_lapped_lane() {
    let flipping = "and.b32 %y, %i, 1;".to_owned()
        + &until("mbarrier.try_wait.parity.shared.b64 %p, [b], %y;");
    let program = Program::new(34).with_barrier(1);
    let program = program.thread(0, &[&repeat(3, &[&arrive("b")])]);
    let report = (program.threads(32..34, &[".loc 1 7 1", &repeat(3, &[&flipping])])).check();
    assert!(rules(&report).contains(&LappedLane));
    assert!(!clues(&report).iter().any(|it| it.contains("two laps")));
}

#[test]
fn an_untouched_barrier_is_a_clue_only_before_the_first_lap() {
    let blames_parity = |producer: &[&str]| {
        let program = Program::new(2).thread(0, &[&init("c", 1)]).with_barrier(1);
        let report = program
            .thread(0, producer)
            .thread(1, &[&wait("c", 0)])
            .check();
        clues(&report)
            .iter()
            .any(|it| it.contains("nothing ever arrives"))
    };
    assert!(blames_parity(&[&wait("b", 0)]));
    assert!(!blames_parity(&[
        &arrive("b"),
        &wait("b", 0),
        &wait("b", 1)
    ]));
}

#[test]
fn a_producer_that_is_held_up_by_its_own_parity_gets_the_clue() {
    let laps = repeat(2, &[&wait("b", 1), &arrive("b")]);
    let program = Program::new(2).thread(0, &[&init("c", 1)]).with_barrier(1);
    let program = program.thread(0, &[".loc 1 7 1", &laps]);
    let report = program.thread(1, &[".loc 1 8 1", &wait("c", 0)]).check();
    assert_eq!(
        clues(&report),
        [
            "this wait uses parity 1 in two laps of `b`: the next lap needs the other parity, or another stage"
        ]
    );
}

#[test]
fn a_wait_that_is_left_out_between_two_arrivals_is_a_clue() {
    let guarded = |laps: &str| {
        let wait = wait("c", 1);
        format!("{{ setp.{laps}.u32 %p, %i, 0; @!%p bra PAST; {wait} PAST: }}")
    };
    let skips = "thread 0 of block 0 arrives twice without taking this wait in between";
    let goes_on = "thread 0 of block 0 goes on from this test, though it has failed";
    let test = "mbarrier.test_wait.parity.shared.b64 %p, [c], 0;";
    for (step, clue) in [
        (guarded("eq"), Some(skips)),
        (guarded("lt"), Some(skips)),
        (test.to_owned(), Some(goes_on)),
        (guarded("ge"), None),
        (expect("c", 0), None),
    ] {
        let laps = repeat(2, &[&at(7, &step), &at(8, &arrive("b"))]);
        let program = Program::new(1).all(&[&init("c", 1)]).with_barrier(1);
        let report = program.all(&[&laps]).check();
        let clues = first_of(&report, UnobservedPhase).clues.iter();
        let mut there = clues.filter(|it| it.place.source().is_some_and(|it| it.line == 7));
        assert_eq!(there.next().map(|it| &it.label[..]), clue, "{step}");
    }
}

#[test]
fn a_lapped_waiter_does_not_blame_the_arrivals() {
    let laps = repeat(
        2,
        &[
            &arrive("b"),
            "and.b32 %y, %i, 1;",
            &until("mbarrier.try_wait.parity.shared.b64 %p, [b], %y;"),
        ],
    );
    let program = Program::new(33).with_barrier(1).thread(0, &[&laps]);
    let report = program.thread(32, &[&wait("b", 0)]).check();
    assert_eq!(first_of(&report, MissingArrivals).clues, []);
}

#[test]
fn threads_that_are_held_up_in_an_earlier_lap_are_not_missing_from_the_count() {
    let program = Program::new(3).thread(0, &[&init("c", 1), &init("t", 1)]);
    let program = program.with_barrier(2).thread(0, &[&at(5, &wait("b", 0))]);
    let program = program.thread(1, &[&at(8, &arrive("b")), &at(7, &wait("c", 0))]);
    let report = program.thread(2, &[&at(7, &wait("t", 0))]).check();
    assert!(report.findings[0].message.contains("`b`"));
    assert!(!clues(&report).iter().any(|it| it.contains("only 1")));
}

#[test]
fn a_clue_is_given_once() {
    let program = Program::new(2).thread(0, &[&init("c", 1)]).with_barrier(1);
    let copy = bulk_load("s", "g", 16, "c");
    let program = program.thread(0, &[&arrive_expecting("b", 16), &copy, &wait("b", 0)]);
    let report = program.thread(1, &[&wait("c", 0)]).check();
    let clues = first_of(&report, MissingBytes).clues.iter();
    assert_eq!(
        clues
            .filter(|it| it.label.contains("nobody announces"))
            .count(),
        1
    );
}

#[test]
fn a_wait_that_others_take_only_after_the_access_is_not_said_to_come_before_it() {
    let waiting_in = |lap| {
        let guarded = format!(
            "{{ setp.ge.u32 %q, %t, 2; setp.ne.or.u32 %q, %i, {lap}, %q; @%q bra ON; {} ON: }}",
            wait("b", 0)
        );
        let first = "setp.eq.u32 %q, %i, 0; @%q ld.shared.u32 %v, [s];";
        let laps = repeat(2, &[".loc 1 7 1", &guarded, ".loc 1 8 1", first]);
        let program = Program::new(4)
            .zeroed()
            .with_barrier(1)
            .threads(0..3, &[&laps]);
        program
            .thread(3, &[".loc 1 2 1", &write("s", 1), &arrive("b")])
            .check()
    };
    assert_eq!(
        clues(&waiting_in(0)),
        ["thread 2 of block 0 never takes this wait, which others take before the same access"]
    );
    assert_eq!(
        clues(&waiting_in(1)),
        ["thread 0 of block 0 reads that memory before it first takes this wait"]
    );
}

#[test]
fn a_hold_that_was_meant_as_an_arrival_is_a_clue() {
    let hold = "cp.async.mbarrier.arrive.shared.b64 [b];";
    let report = Program::new(2)
        .thread(0, &[&init("c", 1)])
        .with_barrier(1)
        .thread(0, &[hold, &wait("c", 0)])
        .thread(1, &[&wait("b", 0), &arrive("c")])
        .check();
    let [clue] = &report.findings[0].clues[..] else {
        panic!("{:?}", report.findings[0].clues);
    };
    assert!(
        clue.label
            .starts_with("without `.noinc` this is no arrival on `b`")
    );
}

/// Waits for the phase of this lap, or for the one before it.
fn wait_in_lap(barrier: &str, is_ahead: bool) -> String {
    format!(
        "add.u32 %y, %i, {}; and.b32 %y, %y, 1;",
        u32::from(is_ahead)
    ) + &until(&format!(
        "mbarrier.try_wait.parity.shared.b64 %p, [{barrier}], %y;"
    ))
}

#[test]
fn a_count_that_another_stage_has_met_is_not_blamed() {
    let program = |laps: &[&str]| {
        let inits = at(3, &(init("b", 2) + &init("c", 2))) + &at(4, &init("t", 1));
        (Program::new(33).thread(0, &[&inits]).all(&[SYNC]))
            .thread(
                0,
                &[&at(7, &(arrive("c") + &arrive("b"))), &at(8, &wait("b", 0))],
            )
            .thread(32, laps)
            .check()
    };
    let (stage, stuck) = (at(7, &arrive("c")), at(9, &wait("t", 0)));
    assert_eq!(clues(&program(&[&stage, &stuck])), [""; 0]);
    assert!(clues(&program(&[&stuck]))[0].ends_with("only 1 thread arrives"));
}

#[test]
fn bytes_are_not_blamed_while_their_sender_is_held_up() {
    let program = |releases: &str, sends: &str| {
        let receive = [
            arrive_expecting("b", 16),
            wait_in_lap("b", false),
            format!("{releases} {}", arrive("c")),
        ];
        let send = [
            wait_in_lap("c", true),
            format!("{sends} {}", bulk_load("s", "g", 16, "b")),
        ];
        let lap = |steps: &[String]| format!("setp.eq.u32 %q, %i, 0; {}", steps.concat());
        (Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1))
            .thread(0, &[&at(7, &repeat(2, &[&lap(&receive)]))])
            .thread(32, &[&at(8, &repeat(3, &[&lap(&send)]))])
            .check()
    };
    let blames_bytes = |it: &Report| clues(it).iter().any(|it| it.contains("told to expect"));
    assert!(!blames_bytes(&program("@!%q", "")));
    assert!(blames_bytes(&program("", "@%q")));
}

#[test]
fn a_wait_before_the_loop_is_not_one_that_was_left_out() {
    let program = Program::new(1).all(&[&init("c", 1)]).with_barrier(1);
    let laps = repeat(2, &[&at(8, &arrive("b"))]);
    let report = program.all(&[&at(7, &wait("c", 1)), &laps]).check();
    assert!(!clues(&report).iter().any(|it| it.contains("this wait")));
}

#[test]
fn an_arrival_behind_a_hang_has_no_false_condition() {
    let lap = at(7, &wait("c", 0)) + &at(8, &arrive("b"));
    let unrolled = format!("bra REST; {lap} {lap} REST: {lap}");
    let program = Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1);
    let program = program.thread(0, &[&at(5, &wait("b", 0))]);
    let report = program.thread(32, &[&unrolled]).check();
    assert!(!clues(&report).iter().any(|it| it.contains("condition")));
}

#[test]
fn an_arrival_that_is_switched_off_is_a_clue_only_on_its_own_barrier() {
    let is_blamed = |address: &str| {
        let off = format!(
            "setp.eq.u32 %q, %t, 9; {address} @%q {} mov.u32 %v, 0;",
            arrive("a")
        );
        let steps = [
            &init("t+8", 1),
            "{ .reg .u32 a, base;",
            &at(5, &off),
            "}",
            &at(6, &wait("t+8", 0)),
        ];
        let report = Program::new(1).all(&steps).check();
        clues(&report).iter().any(|it| it.contains("condition"))
    };
    assert!(is_blamed("mov.u32 base, t; add.u32 a, base, 8;"));
    assert!(is_blamed("mov.u32 base, t; mad.lo.u32 a, %t, 8, base;"));
    assert!(!is_blamed("mov.u32 base, t; add.u32 a, base, 16;"));
    assert!(!is_blamed("mov.u32 a, c;"));
}

#[test]
fn a_second_arrival_is_no_clue_if_the_count_needs_it() {
    let is_blamed = |threads| {
        let lap = at(7, &arrive("b")) + &at(8, &arrive("b"));
        let report = Program::new(threads)
            .with_barrier(2)
            .all(&[&wait("b", 1), SYNC, &repeat(2, &[&lap])])
            .check();
        assert!(!report.findings.is_empty());
        clues(&report).iter().any(|it| it.contains("twice in one"))
    };
    assert!(is_blamed(2) && !is_blamed(1));
}

#[test]
fn a_wait_that_the_first_lap_leaves_out_is_not_told_to_flip_its_parity() {
    let lap = format!(
        "setp.eq.u32 %q, %i, 0; @%q bra ON; {} ON: {}",
        at(5, &wait("b", 0)),
        at(6, &arrive("t"))
    );
    let program = Program::new(33)
        .thread(0, &[&init("c", 1), &init("t", 1)])
        .with_barrier(1);
    let program = program.thread(0, &[&repeat(2, &[&lap])]);
    let report = program.thread(32, &[&at(9, &wait("c", 0))]).check();
    assert_eq!(clues(&report), [""; 0]);
}

#[test]
fn bytes_are_not_blamed_while_their_sender_waits_before_its_first_copy() {
    let program = Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1);
    let receive = [
        &at(7, &arrive_expecting("b", 16))[..],
        &wait("b", 0),
        &arrive("c"),
    ];
    let send = [&at(9, &wait("c", 0))[..], &bulk_load("s", "g", 16, "b")];
    let report = program.thread(0, &receive).thread(32, &send).check();
    let [clue] = clues(&report)[..] else {
        panic!("{:?}", clues(&report));
    };
    assert!(clue.starts_with("nothing ever arrives on `c`"));
}

#[test]
fn a_test_that_has_failed_in_between_has_flipped_its_parity() {
    let test = "and.b32 %y, %i, 1; mbarrier.test_wait.parity.shared.b64 %p, [b], %y;";
    let laps = at(7, &repeat(3, &[test]));
    let program = Program::new(1).with_barrier(1);
    let report = program
        .all(&[&arrive("b"), &laps, &arrive("b"), &arrive("b")])
        .check();
    assert_eq!(rules(&report), [UnobservedPhase]);
    assert!(!clues(&report).iter().any(|it| it.contains("two laps")));
}

#[test]
fn a_barrier_that_the_kernel_never_waits_on_is_a_clue() {
    let clue = "this arrives on `b`, which no thread waits on";
    let program = Program::new(2).with_barrier(1).zeroed();
    let program = program.thread(0, &[&write("s", 1), &arrive("b")]);
    assert_eq!(
        clues(&program.clone().thread(1, &[&read("s")]).check()),
        [clue]
    );
    let late = program.thread(1, &[&read("s"), &wait("b", 0)]);
    assert_eq!(clues(&late.check()), [""; 0]);
}

#[test]
fn a_barrier_without_a_wait_is_told_from_its_neighbour() {
    let program = Program::new(33)
        .thread(0, &[&at(2, &init("t", 1)), &at(3, &init("t+8", 1))])
        .all(&[SYNC]);
    let program = program.thread(0, &[&at(5, &repeat(2, &[&arrive("t")]))]);
    let report = program
        .thread(32, &[&at(7, &wait("t", 1)), &at(8, &arrive("t+8"))])
        .check();
    let clue = &first_of(&report, UnobservedPhase).clues[0];
    assert_eq!(clue.place.source().unwrap().line, 8, "{}", clue.label);
}

#[test]
fn a_wait_that_begins_a_lap_too_late_is_a_clue() {
    let clues_from = |lap: u32, consumer_waits: &str| {
        let guarded = format!(
            "setp.lt.u32 %q, %i, {lap}; @%q bra ON; {} ON:",
            wait_in_lap("c", true)
        );
        let produce = [at(5, &guarded), at(6, &write("s", 1)), at(7, &arrive("b"))].concat();
        let consume = [
            at(9, consumer_waits),
            at(10, &read("s")),
            at(11, &arrive("c")),
        ]
        .concat();
        let report = (Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1))
            .thread(0, &[&repeat(3, &[&produce])])
            .thread(32, &[&repeat(3, &[&consume])])
            .check();
        let clues = first_of(&report, Unordered).clues.iter();
        clues
            .filter(|it| it.label.contains("before it first takes"))
            .count()
    };
    assert_eq!(clues_from(2, &wait_in_lap("b", false)), 1);
    assert_eq!(clues_from(1, ""), 0);
}

#[test]
fn a_later_lap_that_finds_its_barrier_fresh_has_the_right_parity() {
    let is_blamed = |first: &str| {
        let waits = at(7, &(first.to_owned() + &wait("b", 1)));
        let send = [arrive_expecting("b", 16), bulk_load("s", "g", 16, "b")].concat();
        let program = Program::new(1)
            .all(&[&init("c", 1), &arrive("c")])
            .with_barrier(1);
        let report = program.all(&[&waits, &at(8, &send), &read("s")]).check();
        clues(&report)
            .iter()
            .any(|it| it.contains("passes at once"))
    };
    assert!(is_blamed("") && !is_blamed(&wait("c", 0)));
}

#[test]
fn a_wait_that_the_first_read_goes_without_is_a_clue() {
    let guarded = format!("setp.eq.u32 %q, %i, 0; @%q bra ON; {} ON:", wait("b", 0));
    let laps = repeat(2, &[&at(5, &guarded), &at(6, &read("s"))]);
    let program = Program::new(33).with_barrier(1).thread(0, &[&laps]);
    let report = program
        .thread(32, &[&at(2, &write("s", 1)), &arrive("b")])
        .check();
    assert_eq!(
        clues(&report),
        ["thread 0 of block 0 reads that memory before it first takes this wait"]
    );
}

#[test]
fn a_stage_whose_neighbour_is_awaited_is_not_said_to_have_no_wait() {
    let program = Program::new(33)
        .thread(0, &[&at(2, &(init("t", 1) + &init("t+8", 1)))])
        .all(&[SYNC]);
    let program = program.thread(0, &[&at(5, &repeat(2, &[&arrive("t")]))]);
    let report = program
        .thread(32, &[&at(7, &wait("t", 1)), &at(8, &arrive("t+8"))])
        .check();
    assert!(!report.findings.is_empty());
    assert!(
        !clues(&report)
            .iter()
            .any(|it| it.contains("no thread waits"))
    );
}

#[test]
fn the_first_laps_parity_is_told_to_the_producer() {
    for (producer, consumer) in [("b", "c"), ("c", "b")] {
        let program = Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1);
        let program = program.thread(
            0,
            &[
                &at(5, &wait(producer, 0)),
                &write("s", 1),
                &arrive(consumer),
            ],
        );
        let report = program
            .thread(32, &[&at(9, &wait(consumer, 0)), &read("s")])
            .check();
        assert_eq!(report.findings[0].clues[0].place.source().unwrap().line, 5);
    }
}

#[test]
fn bytes_are_not_blamed_while_their_sender_is_held_at_its_first_wait() {
    let receive = [
        arrive_expecting("b", 16),
        wait_in_lap("b", false),
        arrive("c"),
    ]
    .concat();
    let copy = bulk_load("s", "g", 16, "b");
    let report = (Program::new(33).thread(0, &[&init("c", 2)]).with_barrier(1))
        .thread(0, &[&at(7, &repeat(2, &[&receive]))])
        .thread(32, &[&copy, &at(9, &wait("c", 0)), &copy])
        .check();
    assert_eq!(
        clues(&report),
        ["`c` expects 2 arrivals in each phase, and only 1 thread arrives"]
    );
}

#[test]
fn bytes_are_not_blamed_while_their_sender_is_held_at_a_block_barrier() {
    let receive = [arrive_expecting("b", 16), wait_in_lap("b", false)].concat();
    let copy = bulk_load("s", "g", 16, "b");
    let report = (Program::new(33).with_barrier(1))
        .thread(0, &[&at(7, &repeat(2, &[&receive]))])
        .thread(32, &[&copy, &at(9, SYNC), &copy])
        .check();
    assert_eq!(first_of(&report, MissingBytes).clues, []);
}

#[test]
fn too_few_bytes_are_put_down_to_the_announcement_that_fell_short() {
    let lap = |line, bytes, to| at(line, &(expect("b", bytes) + &bulk_load(to, "g", 32, "b")));
    let steps = [
        lap(5, 16, "s"),
        lap(7, 32, "s+32"),
        at(9, &(arrive("b") + &wait("b", 0))),
    ];
    let report = Program::new(1)
        .with_barrier(1)
        .all(&[&steps.concat()])
        .check();
    let clue = &report.findings[0].clues[0];
    assert_eq!(clue.place.source().unwrap().line, 5, "{}", clue.label);
}

#[test]
fn a_sender_that_runs_ahead_has_no_wrong_count_of_bytes() {
    let report = (Program::new(33).with_barrier(1))
        .thread(0, &[&at(5, &arrive_expecting("b", 16)), &wait("b", 0)])
        .thread(32, &[&at(7, &repeat(3, &[&bulk_load("s", "g", 16, "b")]))])
        .check();
    assert!(!report.findings.is_empty());
    assert!(!clues(&report).iter().any(|it| it.contains("bring 48")));
}
