//! Explores a launch, and makes the report.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::explain::{Explained, explain};
use crate::observe::{Fault, FaultKey, Violation};
use crate::ptx::ir::Op;
use crate::schedule::{Goal, Plan, Word};
use crate::search::{Aftermath, Budget, Ending, Route, Search, Until};
use crate::setup::{Setup, refuse};
use crate::state::Context;
use crate::storage::Storage;
use crate::wording::{Replayed, Words};
use crate::{
    Exploration, Launch, LaunchError, Module, Options, Report, Rule, Schedule, limits, parts,
};

/// Explores one launch, in memory of its own. A [`Device`](crate::Device) has memory that lasts.
///
/// # Errors
///
/// If the launch does not fit the module or the machine's limits, if ptxas or the driver would
/// refuse it, or if a schedule to replay does not fit the launch.
pub fn check(module: &Module, launch: &Launch, options: &Options) -> Result<Report, LaunchError> {
    let mut storage = Storage::default();
    let variables = storage.load(module, &[])?;
    let (mut before, mut lines) = (Aftermath::default(), BTreeSet::new());
    if let Some(kernel) = &launch.after {
        let (mut first, mut plain) = (launch.clone(), options.clone());
        (first.kernel, plain.leaves_trail) = (Some(kernel.clone()), true);
        if let Ok(kernel) = module.kernel(Some(kernel)) {
            first.arguments.truncate(kernel.parameters.len());
        }
        if let Exploration::Replay(_) = plain.exploration {
            plain.exploration = Exploration::Auto;
        }
        let setup_with = |it: &Options| Setup::new(module, &storage, &variables, &first, it);
        match explore(&setup_with(&plain)?, &plain, setup_with)? {
            (report, Some(aftermath)) if report.findings.is_empty() => {
                (before, lines) = (aftermath, report.executed_lines)
            }
            (report, _) => return Ok(report),
        }
    }
    let written = Vec::from_iter(before.memory.global_bytes());
    (written.iter()).for_each(|&(address, bytes)| storage.objects.write(address, bytes));
    let trail = launch.after.is_some().then_some(&before.trail);
    let setup_with = |it: &Options| {
        let mut setup = Setup::new(module, &storage, &variables, launch, it)?;
        (written.iter()).for_each(|&(address, bytes)| setup.layout.write_buffers(address, bytes));
        setup.prerequisite = trail;
        Ok(setup)
    };
    let (mut report, _) = explore(&setup_with(options)?, options, setup_with)?;
    report.executed_lines.append(&mut lines);
    Ok(report)
}

/// `setup_with` makes the same setup under other options.
pub(crate) fn explore<'m>(
    setup: &Setup,
    options: &Options,
    setup_with: impl Fn(&Options) -> Result<Setup<'m>, LaunchError> + Sync,
) -> Result<(Report, Option<Aftermath>), LaunchError> {
    let in_parts = parts::explore(setup, options, |it| {
        explore_on_one_core(&setup_with(it)?, it)
    });
    in_parts.map_or_else(|| explore_on_one_core(setup, options), Ok)
}

fn explore_on_one_core(
    setup: &Setup,
    options: &Options,
) -> Result<(Report, Option<Aftermath>), LaunchError> {
    ensure_stacks_fit(setup)?;
    let (mut search, mut replayed) = (Search::new(setup, options), None);
    let is_complete = match &options.exploration {
        _ if options.part.is_some() => search.cover_without_choices(),
        Exploration::Auto => search.cover_or_sample(Budget::AUTO),
        Exploration::Exhaustive => search.cover_or_sample(Budget::EXHAUSTIVE),
        Exploration::Unreduced => search.cover_unreduced(),
        Exploration::Sample { seed, schedules } => {
            search.sample(*seed, *schedules);
            false
        }
        Exploration::Replay(schedule) => {
            (search, replayed) = replay(setup, options, schedule)?;
            false
        }
    };
    let memory = search.results.take_first();
    let runtime = search.results.runtime.take().unwrap_or_default();
    let touched = search.results.touched.take().unwrap_or_default();
    let trail = search.results.trail.take().unwrap_or_default();
    let mut report = report(setup, options, search, is_complete);
    (report.completed, report.output) = (memory.is_some(), runtime.output.clone());
    report
        .notes
        .extend(replayed.map(|it| Words::of(setup).replayed(it)));
    Ok((
        report,
        memory.map(|memory| Aftermath {
            memory,
            runtime,
            touched,
            trail,
        }),
    ))
}

pub(crate) fn ensure_stacks_fit(setup: &Setup) -> Result<(), LaunchError> {
    let kernels = [setup.kernel].into_iter().chain(setup.host_kernel);
    for id in kernels {
        if !Context::fits(
            setup.shape.threads_at_choices(),
            setup.register_places(id),
            setup.module.function(id).frame_bytes as usize,
        ) {
            refuse!(
                "the registers and stacks of {} threads need more than the machine's limit of {} MiB",
                setup.shape.threads_at_choices(),
                limits::STACK_BYTES >> 20
            );
        }
    }
    Ok(())
}

pub(crate) fn goal(setup: &Setup, (rule, points): FaultKey) -> Goal {
    Goal::new(rule, points.map(|it| setup.line(it)))
}

/// Runs a schedule. If that does not lead to its finding, searches for the finding.
fn replay<'a>(
    setup: &'a Setup<'a>,
    options: &Options,
    schedule: &Schedule,
) -> Result<(Search<'a>, Option<Replayed>), LaunchError> {
    let (wanted, plan) = match &schedule.0 {
        Word::Current(goal, plan) => (*goal, plan),
        // It does not say which finding it was for, so the search looks for all.
        Word::Version1(kind, numbers) => {
            let mut search = Search::new(setup, options);
            // A seed still means what it did, unless the machine now takes other steps.
            if let Some(plan @ Plan::Sampled { .. }) = Plan::decode(*kind, numbers) {
                search.replay(&Route::Planned(plan));
            }
            if !search.cover_or_sample(Budget::AUTO) && *kind != b's' {
                search.cover_or_sample(Budget::EXHAUSTIVE);
            }
            let replayed = match search.findings.counts.is_empty() {
                true => Replayed::Gone,
                false => Replayed::EarlierRelease,
            };
            return Ok((search, Some(replayed)));
        }
    };
    let mut search = Search::new(setup, options);
    let fits = search.replay(&Route::Planned(plan.clone())) != Ending::Misfit;
    let is_found = |it: &Search| it.findings.keys().any(|key| goal(setup, key) == wanted);
    if fits && (wanted == Goal::default() || is_found(&search)) {
        return Ok((search, None));
    }
    let mut again = Search::new(setup, options);
    if !again.cover_or_sample(Budget::AUTO) && !is_found(&again) {
        again.cover_or_sample(Budget::EXHAUSTIVE);
    }
    if is_found(&again) {
        Ok((again, Some(Replayed::FoundAgain)))
    } else if fits {
        Ok((search, Some(Replayed::Gone)))
    } else {
        refuse!("the schedule `{schedule}` does not fit this PTX and launch")
    }
}

fn report(setup: &Setup, options: &Options, search: Search, is_complete: bool) -> Report {
    let words = Words::of(setup);
    let (faults, too_early) = distinct(setup, &search);
    let Explained {
        findings,
        start,
        overview,
    } = explain(setup, options, &faults, &search.observers.executed, |it| {
        goal(setup, it.key())
    });

    let mut notes = words.omissions(&search.findings);
    notes.extend((too_early > 0).then(|| words.too_early(too_early)));
    if let Some((address, results)) = search
        .results
        .difference
        .as_ref()
        .filter(|_| findings.is_empty())
    {
        let named = results.each_ref().map(|(value, route)| {
            let plan = Search::new(setup, options)
                .until(Until::End)
                .write_down(route, false);
            (*value, Schedule(Word::Current(Goal::default(), plan)))
        });
        notes.push(words.different_results(*address, named));
    }
    let executed = setup.reach.marked(&search.observers.executed);
    let executed = executed.map(|pc| &setup.module.code[pc as usize]);
    let uncomputed = executed
        .clone()
        .filter_map(|instruction| match &instruction.op {
            Op::Uncomputed { opcode, .. } => Some(&**opcode),
            Op::Mma(mma) => mma.uncomputed(),
            Op::Wgmma(wgmma) if wgmma.product.is_none() => Some("wgmma.mma_async.sp"),
            Op::Tcgen05(it) => it.action.uncomputed(),
            _ => None,
        });
    let found = &search.findings;
    let searched_all = is_complete && found.obstacle.is_none();
    Report {
        findings,
        exhaustive: searched_all
            && setup.shape.chosen_blocks == setup.shape.grid.count()
            && !found.counts.keys().any(|&it| found.allows(it)),
        searched_all,
        obstacle: (found.obstacle.as_ref())
            .map(|(obstacle, point)| words.obstacle(obstacle, *point)),
        assumptions: words.assumptions(found, &search.observers.executed),
        notes,
        schedules: search.schedules,
        instructions: search.observers.instructions,
        uncomputed: BTreeSet::from_iter(uncomputed)
            .into_iter()
            .map(str::to_owned)
            .collect(),
        executed_lines: executed.map(|it| it.line).collect(),
        timeline: start,
        overview,
        completed: false,
        output: String::new(),
        outcomes: search.results.outcomes.unwrap_or_default(),
    }
}

/// The faults that differ in their rule or their source lines, gravest first. Then how many
/// were left out because a race accounts for them.
fn distinct<'s>(setup: &Setup, search: &'s Search) -> (Vec<(&'s Fault, &'s Rc<Route>)>, usize) {
    let mut faults: Vec<_> = search.findings.faults.iter().zip(&search.routes).collect();
    let all = faults.len();
    faults.retain(|(fault, _)| !search.findings.follows_from_a_race(fault));
    let too_early = all - faults.len();
    let has_race = faults.iter().any(|(it, _)| it.rule().is_data_race());
    // Bytes that stray into another phase are the cause of a race, but the race shows the harm.
    faults.sort_by_key(|(it, _)| {
        (
            it.rule().is_contested(),
            it.rule() == Rule::Unwritten && has_race,
            it.rule().kind(),
            it.rule() == Rule::StrayBytes,
        )
    });
    let mut seen = FxHashSet::default();
    faults.retain(|(fault, _)| {
        let (rule, points) = fault.key();
        let lines = setup.points.sources(setup.module, points);
        let assertion = match &fault.violation {
            Violation::Assertion(it) => Some(it.source.clone()),
            _ => None,
        };
        seen.insert((rule, lines, assertion))
    });
    (faults, too_early)
}
