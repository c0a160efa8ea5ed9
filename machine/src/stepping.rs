//! Runs one schedule of a launch, with the caller as the scheduler.

use serde::Deserialize;

use crate::check::{ensure_stacks_fit, goal};
use crate::observe::{Action, BarrierCounts, Crowd, Log, Stance, Step};
use crate::schedule::Word;
use crate::search::ByHand;
use crate::setup::{Point, Setup, WARP, refuse};
use crate::storage::Storage;
use crate::wording::{Names, Words};
use crate::{
    Agent, BarrierState, Event, Finding, Launch, LaunchError, Module, Obstacle, Options, Place,
    Schedule,
};

/// One decision of a scheduler. An agent that cannot move is passed over. Lanes that must take a step
/// together all take it, whichever of them is named.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Choice {
    /// Each of these takes one step, in this order.
    Step(Vec<Agent>),
    /// These take turns until all of them wait, or there is a fault.
    Run(Vec<Agent>),
    /// All agents run to the end, in an order that the machine picks.
    Finish,
}

/// Where some choices have led.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Position {
    /// Every thread that has started, and then every operation that can land.
    pub parties: Vec<Party>,
    /// Each barrier that is in use, as its last step left it.
    pub barriers: Vec<BarrierState>,
    /// What the last choice made happen.
    pub events: Vec<Event>,
    /// The faults so far. They have no traces, and their schedules repeat the choices.
    pub findings: Vec<Finding>,
    /// Why the schedule cannot be judged, if it cannot.
    pub obstacle: Option<Obstacle>,
    /// Whether nobody can move any more.
    pub is_over: bool,
}

/// Agents that stand alike. In a launch of a few threads, each thread is a party of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Party {
    /// Some threads of one warp, the operations of one instruction, or the host.
    pub agents: Vec<Agent>,
    /// Their name, as in "threads 1-31".
    pub subject: String,
    /// What their next step does, or why they have none. Its verb agrees with the subject.
    pub action: String,
    /// Where they stand, unless they have exited.
    pub place: Option<Place>,
    /// Whether they can take a step.
    pub can_move: bool,
}

/// Makes these choices from the start of a launch. So to undo one, leave it out. Time passes, and
/// timeouts expire, only when nobody can move. [`Options::exploration`] is ignored.
///
/// ```
/// use txbarrier_machine::{Choice, Launch, Module, Options, Rule, step_through};
///
/// let module = Module::parse(
///     ".version 8.0 .target sm_90 .address_size 64 .entry hang() { bar.sync 1, 64; }",
/// )?;
/// let (launch, options) = (Launch::default(), Options::default());
/// let start = step_through(&module, &launch, &options, &[])?;
/// let choice = Choice::Step(start.parties[0].agents.clone());
/// let end = step_through(&module, &launch, &options, &[choice])?;
/// assert_eq!(end.findings[0].rule, Rule::NamedDeadlock);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If [`check`](crate::check) would refuse the launch, or if it has a kernel [before it](Launch::after).
pub fn step_through(
    module: &Module,
    launch: &Launch,
    options: &Options,
    choices: &[Choice],
) -> Result<Position, LaunchError> {
    if launch.after.is_some() {
        refuse!("a dependent launch cannot be stepped through: check it whole");
    }
    let mut storage = Storage::default();
    let variables = storage.load(module, &[])?;
    let setup = &Setup::new(module, &storage, &variables, launch, options)?;
    ensure_stacks_fit(setup)?;

    let mut run = ByHand::new(setup, options);
    let (mut steps, mut barriers) = (run.take_steps(), Vec::new());
    for choice in choices {
        match choice {
            Choice::Step(agents) => run.step(agents),
            Choice::Run(agents) => run.run(agents),
            Choice::Finish => run.finish(),
        }
        steps = run.take_steps();
        steps.iter().for_each(|it| note_counts(&mut barriers, it));
    }

    let names = Names::new(setup, &[run.recorder()], options.source_reader);
    let words = Words(setup, &names);
    let parties = parties(setup, &run)
        .into_iter()
        .map(|(crowd, stance, point)| {
            let next =
                (stance == Stance::Ready).then(|| run.preview(&Vec::from_iter(crowd.agents())));
            words.party(&crowd, stance, point, &next.unwrap_or_default())
        });
    let findings = run.faults().iter().map(|fault| {
        let schedule = Schedule(Word::Current(goal(setup, fault.key()), run.plan()));
        words.finding(fault, None, &[], &[], schedule)
    });
    Ok(Position {
        parties: parties.collect(),
        barriers: barriers.into_iter().map(|it| words.counts(it)).collect(),
        events: steps.iter().map(|it| words.step(it)).collect(),
        findings: findings.collect(),
        obstacle: (run.obstacle()).map(|(obstacle, point)| words.obstacle(obstacle, *point)),
        is_over: run.is_over,
    })
}

fn note_counts(barriers: &mut Vec<BarrierCounts>, step: &Step) {
    let Some(counts) = step.barrier else { return };
    match barriers.iter_mut().find(|it| it.id == counts.id) {
        Some(known) => *known = counts,
        None => barriers.push(counts),
    }
    if step.action == Action::Invalidate {
        barriers.retain(|it| it.id != counts.id);
    }
}

fn parties(setup: &Setup, run: &ByHand) -> Vec<(Crowd, Stance, Option<Point>)> {
    let is_crowded = setup.shape.threads() > Log::FEW_THREADS;
    let warp = |agent| match agent {
        Agent::Thread { thread, .. } => thread / WARP,
        _ => 0,
    };
    let mut parties = Vec::<(Crowd, _, _)>::new();
    for (agent, stance, point) in run.stances() {
        let mut neighbours = parties.iter_mut().rev().take_while(|(crowd, ..)| {
            is_crowded && crowd.could_hold(agent) && warp(crowd.first) == warp(agent)
        });
        match neighbours.find(|it| (it.1, it.2) == (stance, point)) {
            Some((crowd, ..)) => crowd.join(&Crowd::of(agent)),
            None => parties.push((Crowd::of(agent), stance, point)),
        }
    }
    parties
}
