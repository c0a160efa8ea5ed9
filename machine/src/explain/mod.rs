//! Makes findings of a search's faults. Each fault's schedule is run again with a recorder, so that
//! the search itself records nothing.

mod causes;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::causes::{Suspect, causes};
use crate::observe::{BarrierId, Excerpt, Fault, Recorder, Says, Skip};
use crate::schedule::{Goal, Plan, Word};
use crate::search::{Route, Search, Until};
use crate::setup::Setup;
use crate::wording::{Names, Words};
use crate::{Event, Exploration, Finding, Options, Schedule, Timeline};

/// The most findings that get a timeline, beyond the first of each rule.
const TIMELINES: usize = 32;

#[derive(Default)]
pub(crate) struct Explained {
    pub findings: Vec<Finding>,
    /// The first events of the first finding's schedule, or of any one.
    pub start: Vec<Event>,
    /// That schedule, if there is no finding.
    pub overview: Option<Timeline>,
}

/// One schedule, and what was seen in it.
struct Recording {
    plan: Plan,
    recorder: Recorder,
}

pub(crate) fn explain(
    setup: &Setup,
    options: &Options,
    faults: &[(&Fault, &Rc<Route>)],
    executed: &[bool],
    goal: impl Fn(&Fault) -> Goal,
) -> Explained {
    if faults.is_empty() {
        return overview(setup, options);
    }
    let (mut recordings, recording_of) = record_all(setup, options, faults);
    // One schedule may stop short of a wait that another comes to.
    let awaited = recordings
        .iter()
        .flat_map(|it| &it.recorder.census.uses.awaited);
    let awaited = FxHashSet::from_iter(awaited.copied());
    for recording in &mut recordings {
        recording.recorder.census.uses.awaited.clone_from(&awaited);
    }
    let recorders = Vec::from_iter(recordings.iter().map(|it| &it.recorder));
    let names = Names::new(setup, &recorders, options.source_reader);
    let words = Words(setup, &names);

    let (mut findings, mut all_clues) = (Vec::new(), Vec::new());
    for (&(fault, _), &index) in faults.iter().zip(&recording_of) {
        let Recording { plan, recorder } = &recordings[index];
        let story = recorder.stories.get(&fault.key());
        // The threads and the addresses of this run may be other ones than the search met first.
        let fault = story.map_or(fault, |it| &it.fault);
        let mbarriers = story
            .iter()
            .flat_map(|it| &it.barriers)
            .filter_map(|id| match id {
                BarrierId::Mbarrier(address) => Some(*address),
                _ => None,
            });
        let clues = (recorder.census).clues(setup, fault, &Vec::from_iter(mbarriers));
        let schedule = Schedule(Word::Current(goal(fault), plan.clone()));
        let trace = story.map_or(&[][..], |it| &it.trace);
        // These say only that an arrival is missing, and not why.
        let is_open = clues
            .iter()
            .all(|it| matches!(it.says, Says::StuckFresh | Says::Absent { .. }));
        let skip = story.and_then(|it| it.skip.or_else(|| recorder.visits.skip(setup, fault)));
        let skip = skip.or_else(|| Skip::of_arrival(setup, fault, executed).filter(|_| is_open));
        let mut finding = words.finding(fault, skip, &clues, trace, schedule);
        let excerpt = story.and_then(|it| it.timeline.as_ref());
        finding.timeline = excerpt.map(|it| words.timeline(it, &recorder.roles));
        findings.push(finding);
        all_clues.push((clues, skip));
    }

    let suspects = all_clues
        .into_iter()
        .enumerate()
        .map(|(index, (clues, skip))| {
            let (fault, schedule) = (faults[index].0, recording_of[index]);
            Suspect {
                fault,
                finding: &findings[index],
                story: recordings[schedule].recorder.stories.get(&fault.key()),
                clues,
                skip,
            }
        });
    let causes = causes(setup, &Vec::from_iter(suspects), &names);
    for (finding, cause) in findings.iter_mut().zip(causes) {
        finding.cause = cause;
    }
    let start = recordings[recording_of[0]].recorder.start.as_deref();
    Explained {
        findings,
        start: words.events(start.unwrap_or_default()),
        overview: None,
    }
}

/// For each fault, the shortest plan that is seen to lead to it. Gives the index of each one's.
fn record_all(
    setup: &Setup,
    options: &Options,
    faults: &[(&Fault, &Rc<Route>)],
) -> (Vec<Recording>, Vec<usize>) {
    let has_timeline = |index: usize| {
        let is_first = || (faults[..index].iter()).all(|it| it.0.rule() != faults[index].0.rule());
        options.timeline && (index < TIMELINES || is_first())
    };
    let mut on_route = FxHashMap::<_, Vec<usize>>::default();
    for (index, (_, route)) in faults.iter().enumerate() {
        on_route.entry(Rc::as_ptr(route)).or_default().push(index);
    }
    let mut on_route = Vec::from_iter(on_route.into_values());
    on_route.sort_unstable();

    let (mut recordings, mut recording_of) = (Vec::new(), vec![0; faults.len()]);
    for mut unseen in on_route {
        for every_line in [false, true] {
            let Some(&first) = unseen.first() else { break };
            let keys = Vec::from_iter(unseen.iter().map(|&it| faults[it].0.key()));
            let search = || Search::new(setup, options).until(Until::Found(keys.clone()));
            let plan = match search().write_down(faults[first].1, every_line) {
                plan if every_line => plan,
                plan => plan.without_stale_draws(),
            };
            let wanted = unseen.iter().map(|&it| (faults[it].0, has_timeline(it)));
            let recorder = Recorder::new(setup, wanted, options.timeline);
            let mut recorder = record(search(), &plan, recorder);
            // The stories hold what is needed of it.
            recorder.log = Default::default();
            unseen
                .iter()
                .for_each(|&it| recording_of[it] = recordings.len());
            unseen.retain(|&it| !recorder.stories.contains_key(&faults[it].0.key()));
            recordings.push(Recording { plan, recorder });
        }
    }
    (recordings, recording_of)
}

/// The start of a schedule that has no fault, if a timeline is asked for.
fn overview(setup: &Setup, options: &Options) -> Explained {
    if !options.timeline {
        return Explained::default();
    }
    let plan = match &options.exploration {
        Exploration::Replay(Schedule(Word::Current(_, plan))) => plan.clone(),
        // Every synchronising step is a choice in this one, so that the threads take turns.
        _ => Plan::Sampled {
            seed: 7,
            starved: None,
        },
    };
    let search = Search::new(setup, options).until(Until::Found(Vec::new()));
    let recorder = record(search, &plan, Recorder::new(setup, [], true));
    let names = Names::new(setup, &[&recorder], options.source_reader);
    let words = Words(setup, &names);
    Explained {
        findings: Vec::new(),
        start: words.events(recorder.start.as_deref().unwrap_or_default()),
        overview: Some(words.timeline(&Excerpt::head(&recorder.log), &recorder.roles)),
    }
}

fn record(mut search: Search, plan: &Plan, recorder: Recorder) -> Recorder {
    search.observers.recorder = Some(recorder);
    search.replay(&Route::Planned(plan.clone()));
    search.observers.recorder.unwrap_or_default()
}
