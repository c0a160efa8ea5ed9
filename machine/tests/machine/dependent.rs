//! A kernel that overlaps the one before it.

use txbarrier_machine::{RemarkKind, Rule};

use crate::program::*;

const TRIGGER: &str = "griddepcontrol.launch_dependents;";
const WAIT: &str = "griddepcontrol.wait;";
const STORE: &str = "st.global.u32 [%out], 7;";
const LOAD: &str = "ld.global.u32 %v, [%out];";
const RACE: &[Rule] = &[Rule::DependentLaunch];

fn pair(before: &[&str], dependent: &[&str]) -> Program {
    Program::new(1).after(&before.concat()).all(dependent)
}

#[test]
fn only_the_wait_publishes_a_write() {
    for before in [&[TRIGGER, STORE][..], &[STORE, TRIGGER], &[STORE]] {
        pair(before, &[WAIT, LOAD, &assert_value(7)]).is_correct();
        pair(before, &[LOAD, WAIT]).breaks(RACE);
        pair(before, &[STORE]).breaks(RACE);
    }
}

#[test]
fn a_read_is_over_if_the_trigger_or_the_end_follows_it() {
    pair(&[TRIGGER, LOAD], &[STORE]).breaks(RACE);
    pair(&[TRIGGER, LOAD], &[LOAD]).is_correct();
    pair(&[LOAD, TRIGGER], &[STORE]).is_correct();
    pair(&[LOAD], &[STORE]).is_correct();
}

#[test]
fn other_bytes_and_atomics_need_no_wait() {
    pair(&[TRIGGER, STORE], &["ld.global.u32 %v, [%out+4];"]).is_correct();
    let add = "red.global.add.u32 [%out], 1;";
    pair(&[TRIGGER, add], &[add]).is_correct();
    pair(&[TRIGGER, add], &[LOAD]).breaks(RACE);
}

#[test]
fn a_flag_does_in_place_of_the_wait_if_it_is_released_and_acquired() {
    let program = |store: &str, load: &str| {
        let set = format!("st.{store}.global.u32 [%out+8], 1;");
        let poll = format!("ld.{load}.global.u32 %v, [%out+8]; setp.ne.u32 %p, %v, 0;");
        pair(&[TRIGGER, STORE, &set], &[&until(&poll), LOAD])
    };
    program("release.gpu", "acquire.gpu").is_correct();
    program("relaxed.gpu", "acquire.gpu").breaks(RACE);
    program("release.gpu", "relaxed.gpu").breaks(RACE);
}

#[test]
fn one_threads_wait_serves_those_that_synchronise_with_it() {
    let before = "st.relaxed.gpu.global.u32 [%out], 7;";
    let first_waits = || Program::new(2).after(before).thread(0, &[WAIT]);
    first_waits().all(&[SYNC, LOAD]).is_correct();
    first_waits().all(&[LOAD]).breaks(RACE);
}

#[test]
fn a_lone_launch_says_that_nothing_overlaps_it() {
    let report = Program::new(1).all(&[LOAD, WAIT]).is_correct();
    assert!((report.assumptions.iter()).any(|it| it.kind == RemarkKind::LoneKernel));
}

#[test]
fn a_blocks_first_trigger_is_the_one_that_counts() {
    let second_reads = "{ .reg .pred %p; mov.u32 %v, %tid.x; setp.eq.u32 %p, %v, 1; @%p ld.global.u32 %v, [%out]; }";
    let program = |between| {
        let before = [second_reads, between, TRIGGER].concat();
        Program::new(2).after(&before).thread(0, &[STORE])
    };
    program(SYNC).is_correct();
    program("").breaks(RACE);
}

#[test]
fn a_block_that_never_triggers_has_ended() {
    let before = "{ .reg .pred %p; mov.u32 %v, %ctaid.x; setp.eq.u32 %p, %v, 0;
                    @%p griddepcontrol.launch_dependents; @!%p ld.global.u32 %v, [%out]; }";
    Program::new(1)
        .blocks(2)
        .after(before)
        .thread(0, &[STORE])
        .is_correct();
}

#[test]
fn a_write_that_is_fenced_before_the_trigger_is_published() {
    pair(&[STORE, "fence.acq_rel.gpu;", TRIGGER], &[LOAD]).is_correct();
    pair(&[STORE, "fence.acq_rel.cta;", TRIGGER], &[LOAD]).breaks(RACE);
}
