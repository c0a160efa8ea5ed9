use super::allowed::{Allowed, Needs};
use super::generate::Mix;
use super::program::Program;
use super::sample::Sample;
use super::{Fault, compare, fault_of, generate, shrink};

/// Threads are parted by `|`, and each is in a block of its own unless it names one.
fn parse(threads: &str) -> Program {
    let line = |(block, code): (usize, &str)| match code.contains(':') {
        true => format!("block {}\n", code.trim()),
        false => format!("block {block}: {code}\n"),
    };
    let text: String = threads.split('|').enumerate().map(line).collect();
    text.parse().unwrap()
}

/// What the plainest outcome with these values needs, if one is allowed.
fn needs(threads: &str, values: &str) -> Option<Needs> {
    let program = parse(threads);
    let outcomes = Allowed::of(&program).outcomes;
    assert!(!outcomes.is_empty(), "nothing is allowed: {threads}");
    let matching = outcomes.into_iter().filter(|(outcome, _)| {
        let all = program.describe(outcome);
        (values.split(' ')).all(|value| all.split(' ').any(|it| it == value))
    });
    matching.map(|(_, needs)| needs).min()
}

fn allows(threads: &str, values: &str) -> bool {
    needs(threads, values).is_some()
}

fn races(threads: &str) -> bool {
    Allowed::of(&parse(threads)).race.is_some()
}

/// 8.10.3.
#[test]
fn only_morally_strong_updates_are_atomic() {
    let strong = "r0 = add.relaxed.sys x 1 | r1 = add.relaxed.sys x 1";
    assert!(allows(strong, "x=2") && !allows(strong, "x=1") && !races(strong));
    let narrow = "r0 = add.relaxed.cta x 1 | r1 = add.relaxed.gpu x 1";
    assert!(allows(narrow, "x=2") && allows(narrow, "x=1") && races(narrow));
}

/// 8.10.4.
#[test]
fn load_buffering_is_allowed_but_not_out_of_thin_air() {
    let copies = parse("r0 = ld x; st y r0 | r1 = ld y; st x r1");
    assert!(Allowed::of(&copies).outcomes.keys().eq([&[0; 4]]));
    let guarded = "r0 = ld x; if r0 == 1 st y 1 | r1 = ld y; if r1 == 1 st x 1";
    assert!(!allows(guarded, "r0=1") && !races(guarded));
    let free =
        "r0 = ld.relaxed.gpu x; st.relaxed.gpu y 1 | r1 = ld.relaxed.gpu y; st.relaxed.gpu x 1";
    assert_eq!(needs(free, "r0=1 r1=1"), Some(Needs::LoadBuffering));
    assert_eq!(needs(free, "r0=1 r1=0"), Some(Needs::Nothing));
    let ordered = free
        .replace("ld.relaxed", "ld.acquire")
        .replace("st.relaxed", "st.release");
    assert!(!allows(&ordered, "r0=1 r1=1"));
}

/// 8.10.5.
#[test]
fn two_reads_of_one_location_keep_their_order() {
    let test = "st.relaxed.sys x 1 | r0 = ld.relaxed.sys x; r1 = ld.relaxed.sys x";
    assert!(allows(test, "r0=0 r1=1") && !allows(test, "r0=1 r1=0"));
    assert!(allows(&test.replace("sys", "cta"), "r0=1 r1=0"));
    let observers = "st.relaxed.gpu x 1 | st.relaxed.gpu x 2 | \
        r0 = ld.relaxed.gpu x; r1 = ld.relaxed.gpu x";
    assert!(allows(observers, "r0=1 r1=2 x=2") && !allows(observers, "r0=1 r1=2 x=1"));
}

/// 8.10.6.
#[test]
fn fences_pass_a_message_within_their_scope() {
    let test = "st x 1; fence.acq_rel.sys; st.relaxed.sys y 1 | \
        r0 = ld.relaxed.sys y; fence.acq_rel.sys; if r0 == 1 r1 = ld x";
    assert!(allows(test, "r1=1") && !allows(test, "r1=0") && !races(test));
    for weaker in ["acq_rel.cta", "acquire.sys", "release.sys"] {
        let test = test.replace("acq_rel.sys", weaker);
        assert!(allows(&test, "r1=0") && races(&test), "{weaker}");
    }
}

/// 8.10.6.
#[test]
fn only_sc_fences_forbid_store_buffering() {
    let test = "st x 1; fence.sc.sys; r0 = ld y | st y 1; fence.sc.sys; r1 = ld x";
    assert!(allows(test, "r0=0 r1=1") && !allows(test, "r0=0 r1=0"));
    assert!(allows(&test.replace("sc.sys", "acq_rel.sys"), "r0=0 r1=0"));
    assert!(allows(&test.replace("sc.sys", "sc.cluster"), "r0=0 r1=0"));
}

/// 8.11.1.
#[test]
fn a_reduction_forms_no_acquire_pattern() {
    let test = "st x 42; st.release.gpu y 1 | red.relaxed.sys y 1; fence.acquire.gpu; r1 = ld x";
    assert!(allows(test, "r1=0 y=2"));
    assert!(!allows(&test.replace("red", "r0 = add"), "r1=0 y=2"));
}

#[test]
fn a_release_carries_through_its_own_threads_writes_and_through_updates() {
    let with = |middle: &str| {
        format!("st x 1; st.release.gpu y 1 {middle} | r0 = ld.acquire.gpu y; r1 = ld x")
    };
    assert!(!allows(&with("; st.relaxed.gpu y 2"), "r0=2 r1=0"));
    assert!(!allows(&with("| red.relaxed.gpu y 2"), "r0=3 r1=0"));
    assert!(allows(&with("| st.relaxed.gpu y 2"), "r0=2 r1=0 y=2"));
}

#[test]
fn causality_orders_writes_and_starts_with_an_observation() {
    let writes = "st x 1; st.release.gpu y 1 | r0 = ld.acquire.gpu y; if r0 == 1 st x 2";
    assert!(allows(writes, "r0=1 x=2") && !allows(writes, "r0=1 x=1"));
    let observed = "st.relaxed.gpu x 1 | r0 = ld.relaxed.gpu x; st.release.gpu y 1 | \
        r1 = ld.acquire.gpu y; r2 = ld.relaxed.gpu x";
    assert!(!allows(observed, "r0=1 r1=1 r2=0") && allows(observed, "r0=0 r1=1 r2=0"));
}

#[test]
fn barriers_order_their_own_block() {
    assert!(!races("0: st x 1; bar | 0: bar; r0 = ld x"));
    assert!(races("0: st x 1; bar | 1: bar; r0 = ld x"));
    let test = "0: st x 1; arrive.release.cta m | 0: r0 = test.acquire.cta m; if r0 == 1 r1 = ld x";
    assert!(!races(test) && races(&test.replace("release", "relaxed")));
}

#[test]
fn fence_sc_order_may_run_against_relaxed_reads() {
    let test = "st.relaxed.gpu x 1; fence.sc.gpu; st.relaxed.gpu y 1 | \
        r0 = ld.relaxed.gpu y; st.relaxed.gpu z 1 | \
        r1 = ld.relaxed.gpu z; fence.sc.gpu; r2 = ld.relaxed.gpu x";
    assert_eq!(needs(test, "r0=1 r1=1 r2=0"), Some(Needs::LoadBuffering));
}

#[test]
fn a_test_of_the_mbarrier_may_be_stale_on_the_machine_too() {
    let test = "0: arrive.relaxed.cta m; st.relaxed.cta x 1 | \
        0: r0 = ld.relaxed.cta x; r1 = test.relaxed.cta m";
    assert_eq!(needs(test, "r0=0 r1=0"), Some(Needs::Nothing));
    assert_eq!(needs(test, "r0=1 r1=0"), Some(Needs::WeakOrder));
    assert_eq!(fault_of(&parse(test)), None);
}

#[test]
fn writes_may_take_effect_out_of_turn() {
    let test = "st.relaxed.gpu x 1; st.relaxed.gpu y 2 | st.relaxed.gpu y 1; st.relaxed.gpu x 2";
    assert_eq!(needs(test, "x=2 y=2"), Some(Needs::Nothing));
    assert_eq!(needs(test, "x=1 y=1"), Some(Needs::WeakOrder));
}

#[test]
fn an_older_value_can_force_the_order_of_fences_that_prevents_a_race() {
    let test = "st x 1; fence.sc.gpu; r0 = ld.relaxed.gpu y; if r0 == 0 st.relaxed.gpu z 1 | \
        st.relaxed.gpu y 1; fence.sc.gpu; r1 = ld.relaxed.gpu z; if r1 == 1 r2 = ld x";
    let allowed = Allowed::of(&parse(test));
    assert!(allowed.race.is_none() && allowed.relies_on_fence_sc);
}

#[test]
fn the_machine_agrees_on_a_sample() {
    let (counts, faults) = compare(&Sample::draw(0, 200, Mix::Any));
    assert!(faults.is_empty(), "{faults:?}: run `evidence litmus`");
    assert!(counts.weak >= 40 && counts.racy.agree >= 20);
}

#[test]
fn the_machine_agrees_on_a_sample_of_reductions() {
    let (counts, faults) = compare(&Sample::draw(0, 200, Mix::Reductions));
    assert!(
        faults.is_empty(),
        "{faults:?}: run `evidence litmus --mix reductions`"
    );
    assert!(counts.weak >= 20);
}

#[test]
fn a_program_is_read_back_from_its_text() {
    for seed in 0..200 {
        let text = generate::program(seed, Mix::Any).to_string();
        assert_eq!(text.parse::<Program>().unwrap().to_string(), text);
    }
    let error = "\nblock 0: st.relaxed x 1".parse::<Program>().unwrap_err();
    let words = "line 2: at `st.relaxed x 1`: write `.ORDER.SCOPE`";
    assert_eq!(format!("{error:#}"), words);
}

#[test]
fn a_disagreement_is_found_and_shrunk() {
    let padded = parse(
        "r0 = ld.relaxed.sys x; st.relaxed.gpu y 1; fence.sc.gpu | \
         r1 = ld.acquire.gpu y; r2 = exch.relaxed.gpu x 1",
    );
    let fault = Fault::MissedOutcome(Needs::LoadBuffering);
    let shrunk = shrink::shrink(padded, |it| fault_of(it).is_some_and(|it| it.0 == fault));
    let plain = "0: r0 = ld.relaxed.gpu x; st.relaxed.gpu y 1 | \
        0: r1 = ld.relaxed.gpu y; st.relaxed.gpu x 1";
    assert_eq!(shrunk, parse(plain));
}
