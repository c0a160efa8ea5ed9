//! A kernel's timelines, each with its source and its finding.

use txbarrier_machine::{Kind, Report};

use super::{Timeline, finding_html, html};
use crate::check::{CheckReport, Identity, Standing};
use crate::explain::{Subject, source_text};
use crate::html::{Text, joined};
use crate::{Extent, counted};

/// The most causes that get a figure.
const FIGURES: usize = 12;
/// The lines of a file that are shown before its first step, and after its last.
const MARGIN: usize = 40;

/// A figure for each cause, or one for an exploration that has none.
#[derive(Default)]
pub struct Figures {
    overviews: Vec<String>,
    families: Vec<Family>,
}

/// The findings of one cause. Which of them is shown depends on those that a baseline accepts.
struct Family {
    members: Vec<Member>,
    coverage: String,
    /// The same, for when some findings do not count.
    if_excused: String,
}

struct Member {
    identity: Identity,
    kind: Kind,
    sources: String,
    timeline: Timeline,
}

impl Figures {
    /// Adds a report, if it was made with `Options::timeline`.
    pub fn add(&mut self, subject: &Subject, report: &Report) {
        let coverage = subject.coverage(report);
        if let Some(overview) = &report.overview {
            let (temper, verdict) = match &report.obstacle {
                Some(obstacle) => ("breaks", format!("no verdict: {}", obstacle.message)),
                None => ("keeps", "ok".to_owned()),
            };
            let timeline = Timeline::new(subject, overview, None);
            let sources = sources(subject, &timeline);
            (self.overviews).push(figure(temper, &verdict, &coverage, &sources, &timeline));
        }
        if report.findings.iter().all(|it| it.timeline.is_none()) {
            return;
        }
        for family in report.by_cause() {
            let members = family.iter().enumerate().map(|(index, finding)| {
                let mut timeline = Timeline::of_finding(subject, finding);
                if let (Some(fault), more @ 1..) = (&mut timeline.fault, family.len() - 1 - index) {
                    let more = counted(more, "more finding");
                    (fault.notes).push(format!("{more} may come of the same mistake"));
                }
                Member {
                    identity: Identity::of(subject, finding),
                    kind: finding.kind(),
                    sources: sources(subject, &timeline),
                    timeline,
                }
            });
            self.families.push(Family {
                members: members.collect(),
                coverage: coverage.clone(),
                if_excused: subject.coverage_to(Extent::Allowed, report),
            });
        }
    }

    /// Those that count towards the report's verdict come first.
    pub fn html(&self, report: &CheckReport) -> String {
        let mut leads = Vec::from_iter(self.families.iter().filter_map(|family| {
            let members = family.members.iter();
            let standings = members.map(|it| (report.standing(&it.identity), it, family));
            standings.min_by_key(|it| it.0)
        }));
        leads.sort_by_key(|it| it.0);
        let (shown, rest) = leads.split_at(leads.len().min(FIGURES));
        let shown = shown.iter().map(|(standing, lead, family)| {
            let (temper, verdict) = match standing {
                Standing::Counts => ("breaks", lead.kind.to_string()),
                Standing::Warning => ("excused", format!("warning: {}", lead.kind)),
                Standing::Accepted => ("excused", format!("accepted: {}", lead.kind)),
            };
            let coverage = match report.extent() {
                Some(Extent::Exhaustive) => &family.coverage,
                _ => &family.if_excused,
            };
            figure(temper, &verdict, coverage, &lead.sources, &lead.timeline)
        });
        let mut html = joined(shown, "") + &self.overviews.concat();
        if !rest.is_empty() {
            let more = rest.iter().map(|it| it.2.members.len()).sum::<usize>();
            html += &format!("<p>The report has {}.</p>", counted(more, "more finding"));
        }
        html
    }
}

fn figure(
    temper: &str,
    verdict: &str,
    coverage: &str,
    sources: &str,
    timeline: &Timeline,
) -> String {
    format!(
        r#"<figure class="example {temper}"><figcaption><span class="chip {temper}">{}</span> {}</figcaption>{sources}{}{}</figure>"#,
        Text(verdict),
        Text(coverage),
        joined(timeline.fault.iter().map(finding_html), ""),
        html(timeline),
    )
}

fn sources(subject: &Subject, timeline: &Timeline) -> String {
    let files = 0..timeline.files.len();
    joined(files.filter_map(|file| source(subject, timeline, file)), "")
}

/// The part of one of a timeline's files in which its steps stand, if that can be read.
fn source(subject: &Subject, timeline: &Timeline, file: usize) -> Option<String> {
    let path = &timeline.files[file];
    let read;
    let text = match *subject {
        Subject::Example { example, .. } => &example.text,
        Subject::Ptx { path: own, text } if own == path => text,
        Subject::Ptx { .. } => {
            read = source_text(&path.to_string_lossy())?;
            &read
        }
    };
    let steps = timeline.steps.iter().filter(|step| step.file == file);
    let lines = steps.map(|step| step.line as usize);
    let skipped = lines.clone().min()?.saturating_sub(MARGIN + 1);
    let shown = text.lines().take(lines.max()? + MARGIN).skip(skipped);
    Some(format!(
        r#"<pre class="source" data-file="{file}" data-first-line="{}"><code>{}</code></pre>"#,
        skipped + 1,
        Text(joined(shown, "\n"))
    ))
}
