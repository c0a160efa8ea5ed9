//! Runs stretches of a grid side by side, on several cores.
//!
//! If none writes a word of global memory that another touches, then none can tell that the others
//! are missing, and together they are the grid. If each also needs one schedule only, so does the
//! grid. Both are checked afterwards, so the number of cores changes no verdict.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::options::Part;
use crate::search::Aftermath;
use crate::setup::Setup;
use crate::state::{Overlay, TouchedWords};
use crate::value::Byte;
use crate::{
    Exploration, Finding, LaunchError, Monitor, Options, Progress, Remark, RemarkKind, Report,
    Trail,
};

type Explored = (Report, Option<Aftermath>);

/// A smaller launch is over before the threads have started.
const FEWEST_THREADS: u32 = 512;
/// With more parts than cores, one slow part holds up less.
const PARTS_PER_CORE: u32 = 2;

/// What one part has done, in a form that can leave its thread.
struct Done {
    report: Report,
    touched: Vec<TouchedWords>,
    trail: Trail,
    written: Vec<(u64, Vec<Byte>)>,
}

/// What the threads share.
#[derive(Default)]
struct Crew {
    next: AtomicU32,
    has_failed: AtomicBool,
    is_stopped: AtomicBool,
    progress: Mutex<FxHashMap<u32, Progress>>,
}

/// Gives nothing if the grid has to be run as a whole. `run` explores the launch under other options.
pub(crate) fn explore(
    setup: &Setup,
    options: &Options,
    run: impl Fn(&Options) -> Result<Explored, LaunchError> + Sync,
) -> Option<Explored> {
    let cores = options
        .cores
        .map_or(1, u32::from)
        .min(setup.shape.clusters());
    let is_plain = matches!(
        options.exploration,
        Exploration::Auto | Exploration::Exhaustive
    ) && !(options.timeline || options.outcomes)
        && setup.host_kernel.is_none()
        && !setup.features.cancels;
    if cores == 1 || !is_plain || setup.shape.threads() < FEWEST_THREADS {
        return None;
    }
    let count = (cores * PARTS_PER_CORE).min(setup.shape.clusters());
    let (crew, done) = (Arc::new(Crew::default()), Mutex::new(Vec::new()));
    let work = || {
        let indices = std::iter::repeat_with(|| crew.next.fetch_add(1, Relaxed));
        for index in indices.take_while(|&it| it < count && !crew.is_over()) {
            let mut own = options.clone();
            own.part = Some(Part { index, count });
            own.monitor = Some(crew.monitor(index, options.monitor.clone()));
            match run(&own).ok().and_then(|it| crew.accept(it)) {
                Some(part) => done.lock().expect("no thread panics").push((index, part)),
                None => crew.has_failed.store(true, Relaxed),
            }
        }
    };
    std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));

    let mut done = done.into_inner().expect("no thread panics");
    done.sort_by_key(|it| it.0);
    let is_stopped = crew.is_stopped.load(Relaxed);
    if !is_stopped && (crew.has_failed.load(Relaxed) || overlap(done.iter().map(|it| &it.1))) {
        return None;
    }
    let (mut memory, mut trail, mut whole) = (Overlay::default(), Trail::default(), None);
    for (_, part) in done {
        trail.join(&part.trail);
        for (address, bytes) in part.written {
            memory.write(&setup.layout, address, &bytes);
        }
        whole = Some(match whole {
            None => part.report,
            Some(whole) if is_stopped || agree(&whole, &part.report) => merged(whole, part.report),
            Some(_) => return None,
        });
    }
    let aftermath = (!is_stopped).then(|| Aftermath {
        memory,
        trail,
        ..Aftermath::default()
    });
    Some((whole?, aftermath))
}

impl Crew {
    fn is_over(&self) -> bool {
        self.has_failed.load(Relaxed) || self.is_stopped.load(Relaxed)
    }

    /// Follows one part, and tells the caller's monitor of them all.
    fn monitor(self: &Arc<Self>, index: u32, caller: Option<Monitor>) -> Monitor {
        let crew = self.clone();
        Monitor::new(move |own| {
            let sum = crew.note(index, own);
            let answer = (caller.as_ref()).map_or(ControlFlow::Continue(()), |it| it.tell(sum));
            crew.is_stopped.fetch_or(answer.is_break(), Relaxed);
            match crew.is_over() && answer.is_continue() {
                true => ControlFlow::Break("with the rest of the grid".to_owned()),
                false => answer,
            }
        })
    }

    /// Gives the progress of all parts.
    fn note(&self, index: u32, own: Progress) -> Progress {
        let mut all = self.progress.lock().expect("no thread panics");
        all.insert(index, own);
        Progress {
            ended_blocks: all.values().map(|it| it.ended_blocks).sum(),
            instructions: all.values().map(|it| it.instructions).sum(),
            findings: all.values().map(|it| it.findings).max().unwrap_or(0),
            ..own
        }
    }

    /// What a part has done, unless that could depend on the others.
    fn accept(&self, (report, aftermath): Explored) -> Option<Done> {
        let Aftermath {
            memory,
            runtime,
            touched,
            trail,
        } = aftermath.unwrap_or_default();
        let has_heap = !(runtime.calls.is_empty() && runtime.freed.is_empty());
        let is_alone = report.completed && report.searched_all && !has_heap;
        (is_alone || self.is_stopped.load(Relaxed)).then(|| Done {
            report,
            written: (touched.iter().flat_map(|it| memory.written_words(it))).collect(),
            touched,
            trail,
        })
    }
}

/// Whether one part writes a word that another touches.
fn overlap<'a>(parts: impl Iterator<Item = &'a Done>) -> bool {
    let mut pages = FxHashMap::<u64, (u32, u32)>::default();
    parts.flat_map(|it| &it.touched).any(|page| {
        let (accessed, written) = pages.entry(page.address).or_default();
        let overlaps = *accessed & page.written != 0 || *written & page.accessed != 0;
        (*accessed, *written) = (*accessed | page.accessed, *written | page.written);
        overlaps
    })
}

/// Whether two reports count the same findings as left out. Their counts cannot be added.
fn agree(a: &Report, b: &Report) -> bool {
    let counts = |report: &Report| {
        let remarks = report.assumptions.iter().chain(&report.notes);
        let counts =
            remarks.filter(|it| matches!(it.kind, RemarkKind::Allowed | RemarkKind::Omitted));
        counts.map(|it| it.message.clone()).collect::<Vec<_>>()
    };
    counts(a) == counts(b)
}

fn merged(mut whole: Report, part: Report) -> Report {
    let Report {
        findings,
        obstacle,
        exhaustive,
        searched_all,
        completed,
        output,
        assumptions,
        notes,
        // Each part is a stretch of the one schedule.
        schedules: _,
        instructions,
        uncomputed,
        executed_lines,
        // These were not asked for.
        timeline: _,
        overview: _,
        outcomes: _,
    } = part;
    add_findings(&mut whole.findings, findings);
    whole.obstacle = whole.obstacle.or(obstacle);
    whole.exhaustive &= exhaustive;
    whole.searched_all &= searched_all;
    whole.completed &= completed;
    whole.output += &output;
    add_remarks(&mut whole.assumptions, assumptions);
    add_remarks(&mut whole.notes, notes);
    whole.instructions += instructions;
    whole.uncomputed.extend(uncomputed);
    whole.uncomputed.sort();
    whole.uncomputed.dedup();
    whole.executed_lines.extend(executed_lines);
    whole
}

/// Adds those that are new, and keeps the gravest first.
fn add_findings(all: &mut Vec<Finding>, more: Vec<Finding>) {
    let is_same = |a: &Finding, b: &Finding| {
        let is_in = |a: &Finding, b: &Finding| {
            (a.sites.iter()).all(|it| b.sites.iter().any(|site| site.place == it.place))
        };
        a.rule == b.rule && is_in(a, b) && is_in(b, a)
    };
    let (known, mut positions) = (all.len(), Vec::new());
    for finding in more {
        let position = all[..known].iter().position(|it| is_same(it, &finding));
        positions.push(position.unwrap_or(all.len()));
        all.extend(position.is_none().then_some(finding));
    }
    (all[known..].iter_mut()).for_each(|it| it.cause = it.cause.map(|cause| positions[cause]));

    let mut numbered: Vec<_> = all.drain(..).enumerate().collect();
    numbered.sort_by_key(|(_, it)| (it.rule.is_contested(), it.kind()));
    let order: Vec<_> = numbered.iter().map(|it| it.0).collect();
    for (_, mut finding) in numbered {
        finding.cause = finding
            .cause
            .and_then(|cause| order.iter().position(|&it| it == cause));
        all.push(finding);
    }
}

/// Adds those that are new, each after its like.
fn add_remarks(all: &mut Vec<Remark>, more: Vec<Remark>) {
    for remark in more {
        if !(all.iter()).any(|it| (&it.message, &it.place) == (&remark.message, &remark.place)) {
            let like = all.iter().rposition(|it| it.kind == remark.kind);
            all.insert(like.map_or(all.len(), |it| it + 1), remark);
        }
    }
}
