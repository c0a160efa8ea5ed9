//! The tables of book/evidence.md, made from the committed results. Each stands between
//! `<!-- NAME -->` and `<!-- end -->`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::agreement::{Agreement, Tally};
use crate::litmus::{self, OnGpu, OnMachine};
use crate::mutation::{self, Kind, Verdict, Verdicts};
use crate::{in_checkout, results};

const PAGE: &str = "book/evidence.md";
const AGREEMENT: &str = "tests/evidence/results/agreement.json";
const LITMUS: &str = "tests/evidence/results/litmus.json";
const LITMUS_ON_GPU: &str = "tests/evidence/results/litmus-gpu.json";
const STRESS_RECORD: &str = "tests/stress/hardware.json";
const STRESS_CHAPTERS: [&str; 2] = ["tests/stress/book/gpu.md", "tests/stress/book/host.md"];

pub fn update() -> Result<()> {
    Ok(fs_err::write(in_checkout(PAGE), with_current_tables()?)?)
}

fn with_current_tables() -> Result<String> {
    let mut page = fs_err::read_to_string(in_checkout(PAGE))?;
    let tables = [
        ("mutants", mutants()?),
        ("equivalent", equivalent()?),
        ("agreement", agreement()?),
        ("litmus", litmus()?),
        ("litmus on a GPU", litmus_on_gpu()?),
        ("stress", stress()?),
    ];
    for (name, table) in tables {
        let opening = format!("<!-- {name} -->");
        let region = page
            .find(&opening)
            .and_then(|at| Some(at..at + page[at..].find("<!-- end -->")?));
        let region = region.with_context(|| format!("{PAGE} has no place for `{name}`"))?;
        page.replace_range(region, &format!("{opening}\n\n{table}\n"));
    }
    Ok(page)
}

fn mutants() -> Result<String> {
    let Verdicts { mutants } = results::read(&in_checkout(mutation::RESULTS))?;
    let count = |kind: Option<Kind>, is: fn(&Verdict) -> bool| {
        let of_kind = mutants
            .values()
            .filter(|(own, _)| kind.is_none_or(|kind| kind == *own));
        of_kind.filter(|(_, verdict)| is(verdict)).count()
    };
    let rows = [
        ("A step is skipped", Some(Kind::SkippedStep)),
        ("A count is wrong", Some(Kind::WrongCount)),
        ("A parity is wrong", Some(Kind::WrongParity)),
        ("A comparison is reversed", Some(Kind::WrongComparison)),
        (
            "A release or an acquire is relaxed",
            Some(Kind::WeakerOrder),
        ),
        ("A scope is narrower", Some(Kind::NarrowerScope)),
        ("A fence is removed", Some(Kind::RemovedFence)),
        ("**All**", None),
    ];
    let mut table = "| Mutation | Mutants | Caught | Share |\n|---|--:|--:|--:|\n".to_owned();
    for (title, kind) in rows {
        let all = count(kind, |verdict| *verdict != Verdict::DoesNotCompile);
        let caught = all - count(kind, |verdict| *verdict == Verdict::Survived);
        let share = 100.0 * caught as f64 / all as f64;
        table += &format!("| {title} | {all} | {caught} | {share:.1}% |\n");
    }
    let in_ptx = count(None, |verdict| matches!(verdict, Verdict::CaughtInPtx(_)));
    let rejected = count(None, |verdict| *verdict == Verdict::DoesNotCompile);
    Ok(format!(
        "{table}\nA check on the emitted PTX catches {in_ptx} of them, and the machine the others. \
         Another {rejected} do not compile, and are not counted.\n"
    ))
}

fn equivalent() -> Result<String> {
    let mut table = "| Survivors | Mutants | Why they survive |\n|---|--:|---|\n".to_owned();
    for (title, group) in mutation::equivalences()? {
        let reason = group.reason.trim().replace('\n', " ");
        table += &format!("| {title} | {} | {reason} |\n", group.mutants.len());
    }
    Ok(table)
}

fn agreement() -> Result<String> {
    let Agreement {
        card,
        driver,
        families,
        ..
    } = results::read(&in_checkout(AGREEMENT))?;
    let row = |title: &str, tallies: &[Tally]| {
        let sum = |field: fn(&Tally) -> usize| tallies.iter().map(field).sum::<usize>();
        let (programs, open) = (sum(|it| it.programs), sum(|it| it.nondeterministic));
        format!(
            "| {title} | {programs} | {open} | {} |\n",
            sum(|it| it.disagreements)
        )
    };
    let rows: String = families
        .chunks(1)
        .map(|one| row(&one[0].family, one))
        .collect();
    Ok(format!(
        "| Family | Programs | With several allowed outcomes | Disagreements |\n|---|--:|--:|--:|\n\
         {rows}{}\nThey ran on an {card}, driver {driver}.\n",
        row("**All**", &families)
    ))
}

fn litmus() -> Result<String> {
    let counts: OnMachine = results::read(&in_checkout(LITMUS))?;
    let tallies = [&counts.race_free, &counts.racy];
    let row = |title: &str, count: &dyn Fn(&litmus::Tally) -> usize| {
        let [race_free, racy] = tallies.map(count);
        format!("| {title} | {race_free} | {racy} |\n")
    };
    let mut table =
        "| The machine | Race-free programs | Racy programs |\n|---|--:|--:|\n".to_owned();
    table += &row("agrees exactly", &|it| it.agree);
    for limit in BTreeSet::from_iter(tallies.iter().flat_map(|it| it.excepted.keys())) {
        table += &row(limit, &|it| it.excepted.get(limit).copied().unwrap_or(0));
    }
    table += &row("differs in any other way", &|it| it.disagree);
    table += &row("**All**", &|it| {
        it.agree + it.excepted.values().sum::<usize>() + it.disagree
    });
    Ok(format!(
        "{table}\nOf the race-free programs, {} may have an outcome that no interleaving gives.\n",
        counts.weak
    ))
}

fn litmus_on_gpu() -> Result<String> {
    let it: OnGpu = results::read(&in_checkout(LITMUS_ON_GPU))?;
    Ok(format!(
        "| Programs | Runs of each | Gave an outcome that no interleaving gives | Gave a forbidden one |\n\
         |--:|--:|--:|--:|\n| {} | {} | {} | {} |\n\nThey ran on an {}, driver {}.\n",
        it.programs, it.runs_of_each, it.weak, it.disagreements, it.card, it.driver
    ))
}

/// As much of a hardware record as the page shows.
#[derive(Deserialize)]
struct Record {
    runs: Vec<CardRun>,
}

#[derive(Deserialize)]
struct CardRun {
    card: String,
    examples: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    rules: Vec<String>,
    targets: Vec<String>,
    outcome: String,
}

/// One row for each rule of the stress book.
fn stress() -> Result<String> {
    let Record { runs } = results::read(&in_checkout(STRESS_RECORD))?;
    let mut table = "| Claim | Result |\n|---|---|\n".to_owned();
    for chapter in STRESS_CHAPTERS {
        let text = fs_err::read_to_string(in_checkout(chapter))?;
        let rules = text
            .split("\n\n")
            .filter_map(|paragraph| paragraph.strip_prefix("r[")?.split_once("]\n"));
        for (id, claim) in rules {
            let result = runs.iter().find_map(|run| {
                let entry = run.examples.values().find(|entry| entry.rules == [id])?;
                Some(format!(
                    "{} on an {}, built for {}",
                    entry.outcome,
                    run.card,
                    entry.targets.join(", ")
                ))
            });
            let result = result.as_deref().unwrap_or("not run");
            table += &format!("| {} | {result} |\n", claim.replace('\n', " "));
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_shows_the_committed_results() {
        let page = fs_err::read_to_string(in_checkout(PAGE)).unwrap();
        assert!(
            page == with_current_tables().unwrap(),
            "run `evidence page`"
        );
    }

    #[test]
    fn the_recorded_survivors_are_those_listed_as_equivalent() {
        let Verdicts { mutants } = results::read(&in_checkout(mutation::RESULTS)).unwrap();
        let survivors = mutants
            .into_iter()
            .filter(|(_, (_, verdict))| *verdict == Verdict::Survived);
        let listed = mutation::equivalences()
            .unwrap()
            .into_values()
            .flat_map(|group| group.mutants);
        assert_eq!(
            survivors.map(|(name, _)| name).collect::<BTreeSet<_>>(),
            listed.collect()
        );
    }
}
