//! One-line mistakes in real kernels. The first finding shows each one's line, and is the only one
//! shown in full. `mistake.cuh` explains the comments that drive these tests.

use std::path::Path;
use std::process::Command;

use super::{Checked, marks, nvcc, source};
use crate::support::{Ran, Scratch};

/// What a reader takes in at once.
const SCREEN: usize = 50;

struct Mistake {
    number: u32,
    line: u64,
    words: String,
}

fn mistakes(source: &Path) -> Vec<Mistake> {
    let on_line = |(line, text): (u64, String)| {
        let mistake = |text: &str| {
            let (number, words) = text.split_once(':').unwrap();
            let (number, words) = (number.parse().unwrap(), words.trim().to_owned());
            Mistake {
                number,
                line,
                words,
            }
        };
        Vec::from_iter(text.split("; mistake ").map(mistake))
    };
    let marks = marks(source, "/ mistake ")
        .into_iter()
        .chain(marks(source, "# mistake "));
    marks.flat_map(on_line).collect()
}

/// `arguments` gives those of `check` for a launch and a mistake's number.
fn check_each(scratch: &Scratch, source: &Path, count: usize, arguments: fn(&str, u32) -> String) {
    let (launches, mistakes) = (marks(source, " check: "), mistakes(source));
    assert_eq!(mistakes.len(), count);
    for (_, launch) in &launches {
        Checked::run(scratch, &arguments(launch, 0)).has_verdict("ok");
    }
    for Mistake {
        number,
        line,
        words,
    } in mistakes
    {
        // A kernel's helpers stand above it, if it is the file's only one.
        let (_, launch) = launches
            .iter()
            .rfind(|it| it.0 < line)
            .unwrap_or(&launches[0]);
        let checked = Checked::run(scratch, &arguments(launch, number));
        let (first, others) = checked.findings().split_first().expect(&checked.command);
        let text = first["rendered"].as_str().unwrap();
        let shows_line = [
            format!("\n{line} |"),
            format!(" line {line}: "),
            format!(" < {line}: "),
        ];
        assert!(
            shows_line.iter().any(|it| text.contains(it)),
            "mistake {number}:\n{text}"
        );
        // The lines of source that it quotes have those words in their comments.
        let mut own = text
            .lines()
            .filter(|it| !it.contains(" mistake ") || it.contains("= note"));
        assert!(
            own.any(|it| it.contains(&words)),
            "mistake {number}:\n{text}"
        );
        assert!(text.lines().count() <= SCREEN, "mistake {number}:\n{text}");
        for other in others.iter().filter(|it| it["contested"] == false) {
            assert_eq!(
                other["follows_from"], 0,
                "mistake {number}:\n{text}\n{}",
                other["message"]
            );
        }
    }
}

fn with_number(launch: &str, mistake: u32) -> String {
    format!("kernels.ptx {launch} --arg u32:{mistake}")
}

#[test]
#[ignore = "needs nvcc, and CUTLASS's headers in CUTLASS_INCLUDE"]
fn cutlass() {
    let (scratch, source) = (Scratch::new(), source("mistakes/ring.cu"));
    let headers = std::env::var("CUTLASS_INCLUDE").unwrap();
    let flags = ["-arch=sm_90a", "--expt-relaxed-constexpr", "-I", &headers];
    nvcc(&source, &scratch.path("kernels.ptx"), &flags);
    check_each(&scratch, &source, 14, with_number);
}

#[test]
#[ignore = "needs nvcc"]
fn libcudacxx() {
    let (scratch, source) = (Scratch::new(), source("mistakes/library.cu"));
    nvcc(&source, &scratch.path("kernels.ptx"), &["-arch=sm_90"]);
    check_each(&scratch, &source, 16, with_number);
}

#[test]
#[ignore = "needs Triton"]
fn triton() {
    let (scratch, source) = (Scratch::new(), source("mistakes/stream.py"));
    let mut python = Command::new("python3");
    python.env("TRITON_HOME", scratch.path("home"));
    python.arg(&source).arg(scratch.path(""));
    Ran::of(python.args((0..=5).map(|it| it.to_string()))).exits(0);
    check_each(&scratch, &source, 5, |launch, mistake| {
        format!("{mistake}.ptx {launch}")
    });
}
