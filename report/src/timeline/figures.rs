//! A kernel's timelines, each with its source and its finding.

use txbarrier_machine::Report;

use super::{Timeline, finding_html, html};
use crate::counted;
use crate::explain::{Subject, source_text};
use crate::html::{Text, joined};

/// The most causes of one exploration that get a figure.
const FIGURES: usize = 12;
/// The lines of a file that are shown before its first step, and after its last.
const MARGIN: usize = 40;

/// A figure for each cause, or one for an exploration that has none.
#[derive(Default)]
pub struct Figures {
    figures: Vec<String>,
}

impl Figures {
    /// Adds a report that was made with `Options::timeline`.
    pub fn add(&mut self, subject: &Subject, report: &Report) {
        let coverage = subject.coverage(report);
        if let Some(overview) = &report.overview {
            let (temper, verdict) = match &report.obstacle {
                Some(obstacle) => ("breaks", format!("no verdict: {}", obstacle.message)),
                None => ("keeps", "ok".to_owned()),
            };
            let timeline = Timeline::new(subject, overview, None);
            self.add_figure(subject, &timeline, temper, &verdict, &coverage);
        }
        let families = report.by_cause();
        let (shown, rest) = families.split_at(families.len().min(FIGURES));
        for family in shown {
            let mut timeline = Timeline::of_finding(subject, family[0]);
            if let (Some(fault), more @ 1..) = (&mut timeline.fault, family.len() - 1) {
                let more = counted(more, "more finding");
                fault
                    .notes
                    .push(format!("{more} may come of the same mistake"));
            }
            let verdict = family[0].kind().to_string();
            self.add_figure(subject, &timeline, "breaks", &verdict, &coverage);
        }
        if !rest.is_empty() {
            let more = counted(rest.concat().len(), "more finding");
            self.figures.push(format!("<p>The report has {more}.</p>"));
        }
    }

    fn add_figure(
        &mut self,
        subject: &Subject,
        timeline: &Timeline,
        temper: &str,
        verdict: &str,
        coverage: &str,
    ) {
        let sources = (0..timeline.files.len()).filter_map(|file| source(subject, timeline, file));
        self.figures.push(format!(
            r#"<figure class="example {temper}"><figcaption><span class="chip {temper}">{}</span> {}</figcaption>{}{}{}</figure>"#,
            Text(verdict),
            Text(coverage),
            joined(sources, ""),
            joined(timeline.fault.iter().map(finding_html), ""),
            html(timeline),
        ));
    }

    pub fn html(&self) -> String {
        self.figures.concat()
    }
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
