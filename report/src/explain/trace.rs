//! A finding's history and its inlined calls, as lines of text.

use std::collections::BTreeSet;

use txbarrier_machine::{BarrierState, Event, EventKind, Finding, Place, SourceLine};

use super::{Subject, short};
use crate::diagnostic::Location;

/// A longer trace keeps its inits and its end.
const STEPS: usize = 18;

impl Subject<'_> {
    /// One line for each step. A line of the finding's own file needs only its number.
    pub(super) fn history(&self, finding: &Finding) -> Vec<String> {
        let home = finding
            .sites
            .first()
            .map(|it| self.label(&it.place).location.file);
        let known = Vec::from_iter(finding.sites.iter().filter_map(|it| caller(&it.place)));
        let step = |event: &Event| {
            let place = match self.label(&event.place).location {
                at if Some(&at.file) == home.as_ref() => format!("line {}", at.line),
                at => short(&at).to_string(),
            };
            // A Python function's line says little, where it is one call among several.
            let place = match caller(&event.place).filter(|it| !known.contains(it)) {
                Some(call) => format!("{place} < {}", call.line),
                None => place,
            };
            let counts = event
                .barrier
                .as_ref()
                .filter(|_| event.kind != EventKind::Wait);
            let counts = counts.map(|it| format!(" ({})", spell_counts(it)));
            format!("{place}: {}{}", sentence(event), counts.unwrap_or_default())
        };
        let cut = finding.trace.len().saturating_sub(STEPS);
        let (early, late) = finding.trace.split_at(if cut > 1 { cut } else { 0 });
        let mut lines = Vec::from_iter(
            early
                .iter()
                .filter(|it| it.kind == EventKind::Init)
                .map(step),
        );
        if lines.len() < early.len() {
            lines.push(format!(
                "... and {} more, which JSON has",
                early.len() - lines.len()
            ));
        }
        let late = Vec::from_iter(late.iter().map(step));
        lines.extend(late.chunk_by(|a, b| a == b).map(|alike| match alike.len() {
            1 => alike[0].clone(),
            times => format!("{}, {times} times", alike[0]),
        }));
        lines
    }

    /// The lines of a finding that are only the likeliest of several.
    pub(crate) fn doubts(&self, finding: &Finding) -> Option<String> {
        let sites = finding.sites.iter().chain(&finding.clues);
        let places = (sites.map(|it| &it.place)).chain(finding.trace.iter().map(|it| &it.place));
        let name = |it: &SourceLine| short(&self.source_label(it).location).to_string();
        let doubt = |place: &Place| {
            let rivals = Vec::from_iter(place.rivals.iter().map(name)).join(" or ");
            Some(format!("{} may be {rivals}", name(place.source()?)))
        };
        let doubted = places.filter(|it| !it.rivals.is_empty());
        let doubts = Vec::from_iter(BTreeSet::from_iter(doubted.filter_map(doubt))).join("; ");
        (!doubts.is_empty())
            .then(|| format!("the PTX does not tell some inlined calls apart: {doubts}"))
    }

    /// The calls that a site lies in, innermost first. Of those inside a library, it has the ends.
    pub(super) fn calls(&self, place: &Place) -> Option<String> {
        if place.sources.len() < 2 || matches!(self, Self::Example { .. }) {
            return None;
        }
        let (mut frames, mut file) = (Vec::new(), None);
        for (index, source) in place.sources.iter().enumerate() {
            if index == 0 || index + 1 >= place.frame {
                let is_same_file = file.replace(&source.file) == Some(&source.file);
                frames.push(match is_same_file {
                    true => format!(":{}", source.line),
                    false => short(&Location::new(&source.file, source.line)).to_string(),
                });
            } else if index == 1 {
                frames.push("...".to_owned());
            }
        }
        Some(frames.join(" < "))
    }
}

/// The line of the same Python file that calls the one shown.
fn caller(place: &Place) -> Option<&SourceLine> {
    let (shown, call) = (place.source()?, place.sources.get(place.frame + 1)?);
    (shown.file.ends_with(".py") && shown.file == call.file).then_some(call)
}

/// A history that stays in one block names it once, in its title.
pub(super) fn titled(mut lines: Vec<String>) -> (String, Vec<String>) {
    let mentions = lines.iter().flat_map(|it| it.split(" of block ").skip(1));
    let blocks = mentions.filter_map(|it| it.split(|c: char| !c.is_ascii_digit()).next());
    let [block] = Vec::from_iter(BTreeSet::from_iter(blocks))[..] else {
        return ("the history".to_owned(), lines);
    };
    let (title, mention) = (
        format!("the history, in block {block}"),
        format!(" of block {block}"),
    );
    lines
        .iter_mut()
        .for_each(|it| *it = it.replace(&mention, ""));
    (title, lines)
}

/// Who does what.
pub fn sentence(event: &Event) -> String {
    match &event.subject {
        Some(subject) => format!("{subject} {}", event.action),
        None => format!("{} {}", event.agent, event.action),
    }
}

fn spell_counts(barrier: &BarrierState) -> String {
    let BarrierState {
        name,
        phase,
        pending,
        tx_count,
        ..
    } = barrier;
    match pending / 32 {
        _ if barrier.is_mbarrier => {
            format!("{name}: phase {phase}, pending {pending}, tx {tx_count}")
        }
        1 if barrier.counts_warps => format!("{name}: 1 warp pending"),
        warps if barrier.counts_warps => format!("{name}: {warps} warps pending"),
        _ => format!("{name}: pending {pending}"),
    }
}
