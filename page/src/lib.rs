//! The machine in the site's pages. It is built as WebAssembly, and runs in a worker.
//!
//! Each call of [`serve`] answers one request, in JSON. The scripts at the other end are
//! `machine.js`, `checker.js` and `scheduler.js` among the site's assets.

mod checker;
mod scheduler;
mod worker;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use txbarrier_report::diagnostic::Diagnostic;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Check(checker::Request),
    Schedule(scheduler::Request),
}

/// Reads the worker's request, and sends it an `answer` or the `errors` that the command would print.
#[unsafe(no_mangle)]
pub extern "C" fn serve() {
    std::panic::set_hook(Box::new(|panic| {
        worker::send(&json!({ "errors": [format!("error: the machine {panic}")] }));
    }));
    worker::send(&match answer() {
        Ok(answer) => json!({ "answer": answer }),
        Err(error) => {
            let errors = Diagnostic::of_error(&error).map(|it| it.to_string());
            json!({ "errors": Value::from_iter(errors) })
        }
    });
}

fn answer() -> Result<Value> {
    match serde_json::from_slice(&worker::request())? {
        Request::Check(request) => request.answer(),
        Request::Schedule(request) => request.answer(),
    }
}
