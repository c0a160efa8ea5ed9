//! Writes that come before an update which has already run. Each program traps on that outcome.

use txbarrier_machine::Rule::*;

use crate::program::*;
use crate::stale::{SECOND_TRAPS, await_flag, buffering, load, store};

#[test]
fn an_update_never_misses_another() {
    let add = "atom.relaxed.gpu.global.add.u32 %v, [g], 1;";
    Program::new(2)
        .thread(0, &[add, &assert_value(1), &store("relaxed", "flag", 1)])
        .thread(1, &[&await_flag("relaxed"), add, &assert_value(2)])
        .is_correct();
}

#[test]
fn an_update_whose_value_is_unused_can_take_effect_late() {
    let program = |add, scopes: [&str; 2], take: &str| {
        let [first, second] = scopes.map(|it| format!("fence.sc.{it};"));
        Program::new(1)
            .blocks(2)
            .thread(0, &[add, &first, &store("relaxed", "flag", 1)])
            .thread(1, &[&await_flag("relaxed"), &second, take])
    };
    for add in [
        "red.global.add.u32 [g], 8;",
        "atom.global.add.u32 %y, [g], 8;",
    ] {
        for take in [
            "add.u32 %v, [g], 0",
            "add.u32 %v, [g], 1",
            "exch.b32 %v, [g], 0",
        ] {
            let take = format!("atom.global.{take}; {}", assert_value(9));
            for scopes in [["cta", "cta"], ["cta", "gpu"], ["gpu", "cta"]] {
                program(add, scopes, &take).breaks(&[Trap]);
            }
            program(add, ["gpu", "gpu"], &take).is_correct();
        }
    }
    // In either order, both count.
    Program::new(2)
        .thread(
            0,
            &["red.global.add.u32 [g], 8;", &store("relaxed", "flag", 1)],
        )
        .thread(
            1,
            &[
                &await_flag("relaxed"),
                "atom.global.add.u32 %v, [g], 1;",
                "st.global.u32 [%out], %v;",
            ],
        )
        .all(&[SYNC, &load("relaxed", "g"), &assert_value(10)])
        .is_correct();
}

#[test]
fn a_thread_can_see_its_own_addition_and_miss_an_earlier_one() {
    let add = "red.global.add.u32 [g], 1;";
    Program::new(2)
        .thread(0, &[add, &store("relaxed", "flag", 1)])
        .thread(
            1,
            &[
                &await_flag("relaxed"),
                add,
                &load("relaxed", "g"),
                &assert_value(3),
            ],
        )
        .breaks(&[Trap]);
}

#[test]
fn two_exchanges_whose_results_are_unused_can_swap() {
    let exchange = |value| format!("atom.global.exch.b32 %y, [g], {value};");
    let program = |release, acquire| {
        Program::new(2)
            .thread(0, &[&exchange(8), &store(release, "flag", 1)])
            .thread(1, &[&await_flag(acquire), &exchange(9)])
            .all(&[SYNC, &load("relaxed", "g"), &assert_value(9)])
    };
    program("relaxed", "relaxed").breaks(&[Trap]);
    program("release", "acquire").is_correct();
}

#[test]
fn an_exchange_that_changes_nothing_can_come_before_an_update_that_has_run() {
    let first = "atom.relaxed.cta.global.add.u32 %v, [g+32], 1; st.global.u32 [g+64], %v; st.relaxed.cta.global.u32 [flag], 1;";
    let wait = until("ld.relaxed.cta.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;");
    let second = "atom.relaxed.cta.global.exch.b32 %v, [g+32], 0; setp.eq.u32 %p, %v, 0; @%p trap;";
    Program::new(2)
        .thread(0, &[first])
        .thread(1, &[&wait, second])
        .breaks(&[Trap]);
}

#[test]
fn an_addition_does_not_show_its_thread_an_earlier_one_on_a_contended_word() {
    let add = "red.relaxed.gpu.global.add.u32 [g], 1;";
    let flagged = |release, acquire| {
        Program::new(1)
            .blocks(3)
            .thread(0, &[add, &store(release, "flag", 1)])
            .thread(
                1,
                &[
                    &await_flag(acquire),
                    add,
                    &load("relaxed", "g"),
                    &assert_value(3),
                ],
            )
            .thread(2, &[&load("relaxed", "g")])
    };
    flagged("relaxed", "relaxed").breaks(&[Trap]);
    flagged("release", "acquire").is_correct();
}

#[test]
fn a_watcher_can_see_the_second_of_two_updates_alone() {
    let set = |bit| format!("red.relaxed.gpu.global.or.b32 [g], {bit};");
    let watch = until(&(load("relaxed", "g") + "setp.ge.u32 %p, %v, 4;"));
    let flagged = |release, acquire| {
        Program::new(1)
            .blocks(3)
            .thread(0, &[&set(2), &store(release, "flag", 1)])
            .thread(1, &[&await_flag(acquire), &set(4)])
            .thread(2, &[&watch, &assert_value(7)])
    };
    flagged("relaxed", "relaxed").breaks(&[Trap]);
    flagged("release", "acquire").is_correct();
}

#[test]
fn updates_of_one_kind_can_take_two_words_in_opposite_orders() {
    let add = |word| format!("red.relaxed.gpu.global.add.u32 [{word}], 1;");
    let sees_other = |word| load("relaxed", word) + "sub.u32 %v, %v, 1;";
    let [x, y] = ["g+32", "g+36"];
    let fenced = |fence| {
        let [first, second] = [x, y].map(|it| add(it) + fence);
        let sides = [
            [&first[..], &add(y), &sees_other(y)],
            [&second, &add(x), &sees_other(x)],
        ];
        buffering(Program::new(1).blocks(2), sides)
    };
    fenced("").breaks(&[Trap]);
    fenced("fence.sc.gpu;").is_correct();
}

#[test]
fn updates_that_change_nothing_can_come_after_a_later_write() {
    let least = "add.u32 %x, %t, 5; red.relaxed.gpu.global.min.u32 [g], %x;";
    let reset = store("relaxed", "g", 100) + &load("relaxed", "g") + &assert_value(100);
    for updates in [least.to_owned(), repeat(3, &[least])] {
        let counted = |order| {
            let count = format!("atom.{order}.gpu.global.add.u32 %v, [flag], 1;");
            let program = Program::new(1).blocks(2);
            program.all(&[&updates, &count, "setp.eq.u32 %p, %v, 0; @%p ret;", &reset])
        };
        counted("relaxed").breaks(&[Trap]);
        counted("acq_rel").is_correct();
    }
}

#[test]
fn updates_swap_where_a_third_cannot_pass_one_that_has_acquired() {
    let add = |value| format!("atom.relaxed.gpu.global.add.u32 %v, [g], {value};");
    let fence = "fence.acq_rel.gpu;";
    let counts_at = |value| format!("setp.ne.u32 %p, %v, {value}; @%p ret; {SECOND_TRAPS}");
    Program::new(1)
        .blocks(3)
        .thread(0, &[&add(1), &store("relaxed", "flag", 1)])
        .thread(1, &[&await_flag("relaxed"), fence, &add(2), &counts_at(1)])
        .thread(2, &[&add(4), fence, &load("relaxed", "g"), &counts_at(7)])
        .breaks(&[Trap]);
}

#[test]
fn an_update_that_is_overtaken_acquires_from_the_write_before_it() {
    let set = |bit| format!("atom.relaxed.gpu.global.or.b32 %v, [flag], {bit};");
    let fenced = |fence| {
        let sleeper = [
            &set(1)[..],
            &load("relaxed", "g"),
            fence,
            &load("relaxed", "g"),
            "sub.u32 %v, %v, 1;",
        ];
        let waker = [&store("relaxed", "g", 9)[..], "fence.acq_rel.gpu;", &set(2)];
        buffering(
            Program::new(1).blocks(2),
            [[&sleeper.concat(), "", ""], waker],
        )
    };
    fenced("fence.acq_rel.gpu;").is_correct();
    fenced("").breaks(&[Trap]);
}

#[test]
fn a_store_can_come_before_a_store_and_the_update_that_has_read_it() {
    let update = "atom.relaxed.gpu.global.add.u32 %v, [g], 1;";
    let writer = [
        &store("relaxed", "g", 5)[..],
        update,
        &assert_value(5),
        &store("relaxed", "flag", 1),
    ];
    let late = [&await_flag("relaxed")[..], &store("relaxed", "g", 9)];
    let program = Program::new(2).thread(0, &writer).thread(1, &late);
    let end = [SYNC, "ld.global.u32 %v, [g];", &assert_value(9)];
    program.all(&end).breaks(&[Trap]);
}
