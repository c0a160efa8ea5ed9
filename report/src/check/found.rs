//! One finding, as text, as JSON and as an entry of a baseline.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use txbarrier_machine::{Finding, Kind, Place, Rule};

use crate::diagnostic::{Diagnostic, Location, diagnostic_json};
use crate::explain::{Anchor, Subject, sentence};

/// What a finding is known by: no thread, address or schedule, which the launch would change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub rule: String,
    /// Each is a line, and then the calls that led there.
    pub sites: BTreeSet<Vec<Anchor>>,
}

impl Identity {
    pub fn of(subject: &Subject, finding: &Finding) -> Self {
        // A second hang may be only one more site of a deadlock.
        let telling = match finding.kind() {
            Kind::Deadlock => usize::MAX,
            _ => 2,
        };
        let sites = finding.sites.iter().take(telling);
        Self {
            rule: finding.rule.id().to_owned(),
            sites: sites.map(|it| subject.anchors(&it.place)).collect(),
        }
    }

    /// Whether to accept this is to accept `other`, whose rule may have taken some of its cases.
    pub fn covers(&self, other: &Self) -> bool {
        let rule = |it: &Self| it.rule.parse::<Rule>().ok();
        rule(self).zip(rule(other)).is_some_and(|(a, b)| {
            // A smaller launch may have fewer kinds of waiter.
            let has_fewer = b.kind() == Kind::Deadlock && other.sites.is_subset(&self.sites);
            a.covers(b) && (has_fewer || self.sites == other.sites)
        })
    }
}

pub struct Found {
    pub kind: Kind,
    /// A run on a GPU gives none.
    pub rule: Option<Rule>,
    pub is_contested: bool,
    /// Whether it changes no verdict.
    pub is_warning: bool,
    pub diagnostic: Diagnostic,
    /// The same number for the findings that seem to come of one mistake.
    pub family: usize,
    /// A run on a GPU gives none.
    pub identity: Option<Identity>,
    /// The fields of its JSON that the diagnostic lacks.
    details: Value,
}

impl Found {
    pub fn on_machine(subject: &Subject, finding: &Finding, family: usize) -> Self {
        let [sites, clues] = [&finding.sites, &finding.clues].map(|sites| {
            Value::from_iter(
                sites
                    .iter()
                    .map(|it| place_json(subject, &it.place, &it.label)),
            )
        });
        let trace = finding.trace.iter().map(|event| {
            let mut json = place_json(subject, &event.place, &sentence(event));
            json["barrier"] = json!(event.barrier);
            // It is the same in every step, and can be kilobytes long.
            json.as_object_mut().map(|it| it.remove("function"));
            json
        });
        Self {
            kind: finding.kind(),
            rule: Some(finding.rule),
            is_contested: finding.rule.is_contested(),
            is_warning: false,
            diagnostic: subject.finding(finding),
            family,
            identity: Some(Identity::of(subject, finding)),
            details: json!({
                "rule": finding.rule,
                "schedule": subject.schedule(&finding.schedule),
                "sites": sites,
                "clues": clues,
                "trace": trace.collect::<Value>(),
                "notes": finding.notes,
            }),
        }
    }

    pub fn on_gpu(kind: Kind, diagnostic: Diagnostic, family: usize) -> Self {
        Self {
            kind,
            rule: None,
            is_contested: false,
            is_warning: false,
            diagnostic,
            family,
            identity: None,
            details: json!({
                "rule": (kind == Kind::Trap).then_some(Rule::Trap),
                "schedule": null,
            }),
        }
    }

    pub fn counts(&self) -> bool {
        !self.is_warning
    }

    /// Whether both break one rule on the same lines.
    pub fn is_same(&self, other: &Self) -> bool {
        fn places(fault: &Diagnostic) -> BTreeSet<&Location> {
            fault.labels.iter().map(|label| &label.location).collect()
        }
        let (a, b) = (&self.diagnostic, &other.diagnostic);
        a.code == b.code && places(a) == places(b)
    }

    /// Whether the same calls led to those lines too. One line of a library's kernel may stand for
    /// all of its code.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        let stacks = |found: &Self| {
            let sites = found.details["sites"].as_array().into_iter().flatten();
            BTreeSet::from_iter(sites.map(|site| site["stack"].to_string()))
        };
        self.is_same(other) && stacks(self) == stacks(other)
    }

    pub fn json(&self, counts: bool) -> Value {
        let mut json = diagnostic_json(&self.diagnostic);
        if self.is_warning {
            json["rendered"] = json!(self.diagnostic.clone().warning().to_string());
        }
        json["kind"] = json!(self.kind);
        json["contested"] = json!(self.is_contested);
        json["counts"] = json!(counts);
        for (name, value) in self.details.as_object().into_iter().flatten() {
            json[name] = value.clone();
        }
        json
    }
}

fn place_json(subject: &Subject, place: &Place, label: &str) -> Value {
    let frame_json = |at: &Location| json!({ "file": at.file.to_string_lossy(), "line": at.line });
    let location = subject.label(place).location;
    let rivals = place
        .rivals
        .iter()
        .map(|it| subject.source_label(it).location);
    json!({
        "rivals": rivals.map(|it| frame_json(&it)).collect::<Value>(),
        "file": location.file.to_string_lossy(),
        "line": location.line,
        "ptx_line": place.ptx_line,
        "function": place.function,
        "label": label,
        "stack": subject.stack(place).iter().map(frame_json).collect::<Value>(),
    })
}
