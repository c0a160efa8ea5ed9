//! Phrases whose course depends on what they read: polling loops, locks, messages, exits and traps.

use super::accesses::{self, load, store, strength};
use super::copies;
use super::generator::Generator;
use super::kernel::{Cell, Placement};

/// A strong read of the flag.
fn look(it: &mut Generator) -> String {
    match it.pick(&["ld", "ld", "ld", "ld", "ld", "atom", "cas"]) {
        "ld" => {
            let strength = strength(it, "acquire");
            load(it, Cell::Flag, &strength)
        }
        "atom" => accesses::fetch_unchanged(it),
        _ => accesses::exchange(it, Some(7), 1),
    }
}

/// Sets `%p` from `%v`, mostly to whether anything has been written.
fn condition(it: &mut Generator) -> String {
    let (comparison, value) = it.pick(&[("ne", 0), ("ne", 0), ("ne", 0), ("ge", 2), ("eq", 1)]);
    format!("setp.{comparison}.u32 %p, %v, {value};")
}

/// Adds a loop that repeats a step until it sets `%p`. It may give up, and then leaves `%p` false.
pub fn repeat(it: &mut Generator, draw_step: impl Fn(&mut Generator) -> String) {
    let step = &draw_step(it);
    match it.pick(&[
        "bare", "bare", "bare", "bare", "sleep", "fence", "few", "few", "two", "many",
    ]) {
        "bare" => _ = it.role().until(&[step]),
        "sleep" => {
            _ = it
                .role()
                .until(&[&format!("{step} @!%p nanosleep.u32 20;")])
        }
        "fence" => {
            let fence = accesses::any_fence(it);
            it.role().until(&[step, &fence]);
        }
        // A few tries, and then a loop of its own, whose qualifiers may differ.
        "two" => {
            let (tries, again, tells) = (it.pick(&[1, 2, 3]), draw_step(it), it.one_in(2));
            it.role().at_most(tries, step);
            if tells {
                it.role().private("selp.u32 %v, 0, 9, %p;").see();
            }
            it.role()
                .private("{ @%p bra OVER;")
                .until(&[&again])
                .private("OVER: }");
        }
        "few" => {
            let (tries, counts) = (it.pick(&[2, 3]), it.one_in(2));
            let result = if counts { "%i" } else { "0" };
            (it.role().at_most(tries, step))
                .private(&format!("selp.u32 %v, {result}, 9, %p;"))
                .see();
        }
        _ => it
            .role()
            .at_most(7, step)
            .private("selp.u32 %v, 0, 9, %p;")
            .see(),
    }
}

/// Reads the flag, and sets `%p` from it.
fn test(it: &mut Generator) -> String {
    format!("{} {}", look(it), condition(it))
}

pub fn poll(it: &mut Generator) {
    if it.one_in(4) {
        let (first, second, condition) = (look(it), look(it), condition(it));
        let join = it.pick(&["or.b32", "min.u32"]);
        it.role().private("mov.u32 %i, 0;").until(&[
            &format!("{first} mov.b32 %u, %v;"),
            &format!("{second} {join} %v, %v, %u; {condition} @!%p mov.u32 %i, 1;"),
        ]);
        // What its first read gave, and whether it has tried before.
        if it.one_in(2) {
            it.role().private("mad.lo.u32 %v, %i, 8, %u;");
        }
    } else {
        repeat(it, test);
    }
    if it.one_in(2) {
        it.role().see();
    }
}

/// Two lanes poll until a vote lets both go on. Someone writes what they wait for.
pub fn vote(it: &mut Generator) {
    let (first, quantifier) = (it.current, it.pick(&["any", "all"]));
    it.switch();
    let lanes = [first, it.current];
    let mask = lanes.iter().map(|lane| 1 << lane).sum::<u32>();
    it.switch();
    publish(it);
    for lane in lanes {
        it.current = lane;
        let step = match it.one_in(3) {
            true => format!("setp.eq.u32 %p, 0, {};", u32::from(quantifier == "any")),
            false => test(it),
        };
        it.role().until(&[&format!(
            "{step} vote.sync.{quantifier}.pred %p, %p, {mask};"
        )]);
    }
}

/// Reads once, and then exits, traps or goes on to the data, if the value says so.
pub fn react(it: &mut Generator) {
    let step = test(it);
    it.role().step(&step);
    match it.pick(&["exit", "trap", "use", "use"]) {
        "use" => use_if_set(it),
        end => _ = it.role().private(&format!("@%p {end};")),
    }
}

/// An access to the data, by its thread or by a copy.
pub fn use_data(it: &mut Generator) {
    if it.draft.placement == Placement::Grid || !it.one_in(5) {
        return accesses::weak(it);
    }
    let user = it.current;
    it.pick(&[copies::cp_async, copies::bulk_load, copies::bulk_store])(it);
    it.current = user;
}

pub fn use_if_set(it: &mut Generator) {
    it.role().private("{ @!%p bra UNSET;");
    if it.one_in(3) {
        accesses::fence(it);
    }
    use_data(it);
    it.role().private("UNSET: }");
}

fn publish(it: &mut Generator) {
    let value = it.pick(&[1, 1, 2]);
    let step = match it.pick(&["st", "st", "red", "exch"]) {
        "st" => {
            let strength = strength(it, "release");
            store(it, Cell::Flag, &strength, value)
        }
        "red" => accesses::combine(it, false, value),
        _ => accesses::exchange(it, None, value),
    };
    it.role().step(&step);
}

/// One role uses the data and sets the flag. Another sees the flag and uses the data.
pub fn message(it: &mut Generator) {
    use_data(it);
    if it.one_in(3) {
        accesses::fence(it);
    }
    publish(it);
    it.switch();
    if it.one_in(2) {
        let step = test(it);
        it.role().step(&step);
    } else {
        repeat(it, test);
    }
    use_if_set(it);
}

/// Takes the flag as a lock, and mostly gives it back.
pub fn lock(it: &mut Generator) {
    let guess = it.pick(&[Some(0), None]);
    let take = accesses::exchange(it, guess, 1);
    it.role()
        .until(&[&format!("{take} setp.eq.u32 %p, %v, 0;")]);
    if it.one_in(2) {
        accesses::weak(it);
    }
    if !it.one_in(6) {
        let strength = strength(it, "release");
        let give = store(it, Cell::Flag, &strength, 0);
        it.role().step(&give);
    }
}
