//! "Be the scheduler": one of the book's examples, after the reader's choices.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use txbarrier_machine::{Choice, Module, Options, Place, step_through};
use txbarrier_report::example::ExampleLaunch;
use txbarrier_report::explain::{Subject, sentence};
use txbarrier_report::timeline::{Fault, finding_html, locate, with_code};

#[derive(Deserialize)]
pub struct Request {
    example: ExampleLaunch,
    choices: Vec<Choice>,
}

impl Request {
    /// Its sentences are HTML.
    pub fn answer(self) -> Result<Value> {
        let example = &self.example;
        let subject = Subject::Example {
            example: &example.source,
            arch: example.arch,
            ptx: &example.ptx,
        };
        let mut options = Options::default();
        options.allow.clone_from(&example.allow);
        let module = Module::parse(&example.ptx)?;
        options.field_names = txbarrier_report::example::field_names(&example.ptx);
        let position = step_through(&module, &example.launch()?, &options, &self.choices)?;

        let line = |place: &Place| locate(&subject, place).0.location.line;
        let parties = position.parties.iter().map(|party| {
            json!({
                "agents": party.agents,
                "subject": party.subject,
                "action": with_code(&party.action),
                "line": party.place.as_ref().map(line),
                "canMove": party.can_move,
            })
        });
        let events = (position.events.iter())
            .map(|it| json!({ "line": line(&it.place), "html": with_code(&sentence(it)) }));
        let findings = position.findings.iter().map(|finding| {
            json!({
                "line": finding.sites.first().map(|it| line(&it.place)),
                "html": finding_html(&Fault::new(&subject, finding)),
            })
        });
        Ok(json!({
            "parties": Value::from_iter(parties),
            "barriers": position.barriers,
            "events": Value::from_iter(events),
            "findings": Value::from_iter(findings),
            "obstacle": position.obstacle.map(|it| with_code(&it.message)),
            "isOver": position.is_over,
        }))
    }
}
