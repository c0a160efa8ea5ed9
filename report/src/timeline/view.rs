//! A timeline as HTML: the steps in words, then a table with a column for each.
//! It is complete without the script, which only walks through it.

use txbarrier_machine::EventKind;

use super::{Counts, Fault, Step, Timeline};
use crate::html::{Text, joined};

pub fn html(timeline: &Timeline) -> String {
    let lanes = (0..timeline.lanes.len()).map(|lane| lane_row(timeline, lane));
    let barriers = (0..timeline.barriers.len()).filter(|&it| timeline.barriers[it].has_rows);
    let barriers = barriers.map(|barrier| count_rows(timeline, barrier));
    let steps = columns(timeline).enumerate();
    let steps = steps.filter_map(|(column, step)| Some(in_words(timeline, column, step?.1)));
    let target = timeline.target.as_ref();
    let mut about = target.map_or(String::new(), |target| format!(", for {target}")) + ".";
    if timeline
        .steps
        .iter()
        .any(|step| class(timeline, step) == "cause")
    {
        about += " The outlined steps are the finding's history.";
    }
    if timeline.steps.iter().any(|step| step.is_missed) {
        about += " Dashes mark a stale value, and the write that it misses.";
    }
    if columns(timeline).any(|column| column.is_none()) {
        about += " Dots stand for steps that are left out.";
    }
    if timeline.omitted_after > 0 {
        about += &format!(" It ends with {}.", left_out(timeline.omitted_after));
    }
    format!(
        r#"<div class="timeline" data-opening="{}"><ol class="steps" aria-live="polite">{}</ol><div class="lanes"><table><tbody>{}</tbody>{}</table></div><p class="about">One schedule on the machine{about}</p></div>"#,
        timeline.opening,
        joined(steps, ""),
        joined(lanes, ""),
        joined(barriers, ""),
    )
}

/// What the machine found, in its own words.
pub fn finding_html(fault: &Fault) -> String {
    let sentences = std::iter::once(&fault.message).chain(&fault.notes);
    let sentences = sentences.map(|text| format!("<span>{}</span>", with_code(text)));
    format!(
        r#"<p class="finding"><b>{}</b> {}</p>"#,
        fault.rule,
        joined(sentences, " ")
    )
}

/// Text in which backticks mark code, and nothing else is markup.
pub fn with_code(text: &str) -> String {
    let parts = text
        .split('`')
        .enumerate()
        .map(|(position, part)| match position % 2 {
            0 => Text(part).to_string(),
            _ => format!("<code>{}</code>", Text(part)),
        });
    joined(parts, "")
}

/// The table's columns: each step with its position, and nothing for each gap.
fn columns(timeline: &Timeline) -> impl Iterator<Item = Option<(usize, &Step)>> {
    let steps = timeline.steps.iter().enumerate();
    let with_gaps = steps.flat_map(|it| {
        (it.1.omitted_before > 0)
            .then_some(None)
            .into_iter()
            .chain([Some(it)])
    });
    with_gaps.chain((timeline.omitted_after > 0).then_some(None))
}

fn lane_row(timeline: &Timeline, lane: usize) -> String {
    let cells = columns(timeline).map(|column| match column {
        None => r#"<td class="gap"></td>"#.to_owned(),
        Some((position, step)) if step.lanes.contains(&lane) => format!(
            r#"<td><span class="{}" data-step="{position}">{}</span></td>"#,
            class(timeline, step),
            verb(step)
        ),
        Some(_) => "<td></td>".to_owned(),
    });
    let name = Text(&timeline.lanes[lane]);
    format!(
        r#"<tr class="lane"><th>{name}</th>{}</tr>"#,
        joined(cells, "")
    )
}

/// One word for a step, for its lane.
fn verb(step: &Step) -> &'static str {
    match step.kind {
        EventKind::Read => "reads",
        EventKind::Write => "writes",
        EventKind::Atomic => "atomic",
        EventKind::Fence => "fences",
        EventKind::Init => "init",
        EventKind::Invalidate => "invalidates",
        EventKind::Arrive => "arrives",
        EventKind::Expect => "expects",
        EventKind::Complete => "completes",
        EventKind::Sync => "syncs",
        EventKind::Wait => "waits",
        EventKind::Test => "tests",
        EventKind::Pass => "passes",
        EventKind::Issue => "issues",
        EventKind::Land => "lands",
        EventKind::Exit => "exits",
        EventKind::Stale => "stale",
        _ if step.broken_rule.is_some() => "fails",
        _ => "acts",
    }
}

fn class(timeline: &Timeline, step: &Step) -> &'static str {
    match step.counts {
        _ if step.broken_rule.is_some() => "fault",
        _ if step.is_missed || step.kind == EventKind::Stale => "stale",
        _ if step.is_cause => "cause",
        Some(counts) if timeline.barriers[counts.barrier].has_rows => "sync",
        _ => "plain",
    }
}

/// A barrier's counts, each of which spans the steps that leave it as it is. After a gap they are
/// unknown, until a step touches the barrier.
fn count_rows(timeline: &Timeline, barrier: usize) -> String {
    let states = columns(timeline).scan(None, |state, column| {
        *state =
            column.and_then(|(_, step)| step.counts.filter(|c| c.barrier == barrier).or(*state));
        Some(*state)
    });
    let states = Vec::from_iter(states);
    let row = |name: &str, count: fn(Counts) -> i128| {
        let runs = states.chunk_by(|a, b| a.map(count) == b.map(count));
        let cells = runs.map(|run| {
            let value = run[0].map_or(String::new(), |c| format!("<span>{}</span>", count(c)));
            format!(r#"<td colspan="{}">{value}</td>"#, run.len())
        });
        format!(
            r#"<tr class="count"><th>{name}</th>{}</tr>"#,
            joined(cells, "")
        )
    };
    let barrier = &timeline.barriers[barrier];
    let mut rows = row(&format!("<b>{}</b> phase", Text(&barrier.name)), |c| {
        c.phase.into()
    });
    rows += &match barrier.counts_warps {
        true => row("warps pending", |c| (c.pending / 32).into()),
        false => row("pending", |c| c.pending.into()),
    };
    if barrier.is_mbarrier {
        rows += &row("tx-count", |c| c.tx_count.into());
    }
    format!("<tbody>{rows}</tbody>")
}

fn in_words(timeline: &Timeline, column: usize, step: &Step) -> String {
    let mut words = match step.omitted_before {
        0 => String::new(),
        count => format!("<small>After {}:</small> ", left_out(count)),
    };
    words += &format!("<b>{}</b> {}.", Text(&step.who), with_code(&step.action));
    if let Some(counts) = step.counts {
        let Counts {
            phase,
            pending,
            tx_count,
            ..
        } = counts;
        let barrier = &timeline.barriers[counts.barrier];
        let name = Text(&barrier.name);
        words += &match barrier.is_mbarrier {
            true => {
                format!(" <i>{name}: phase {phase}, pending {pending}, tx-count {tx_count}.</i>")
            }
            false => format!(" <i>At {name}.</i>"),
        };
    }
    if step.is_missed {
        words += " <i>A later step misses this.</i>";
    }
    if let Some(rule) = &step.broken_rule {
        words += &format!(" <strong>Fault: {rule}.</strong>");
    }
    let Step { file, line, .. } = step;
    format!(
        r#"<li class="{}" data-line="{line}" data-file="{file}" data-column="{column}">{words} <samp><b>{}</b> {}</samp></li>"#,
        class(timeline, step),
        Text(&step.place),
        Text(&step.text),
    )
}

fn left_out(count: u64) -> String {
    match count {
        1 => "1 step that is left out".to_owned(),
        _ => format!("{count} steps that are left out"),
    }
}
