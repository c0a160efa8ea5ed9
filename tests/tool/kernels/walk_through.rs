//! The commands of the walk-throughs print what their chapters show.

use std::path::Path;
use std::process::Command;

use regex::Regex;

use super::{source, use_python_package};
use crate::support::{Ran, Scratch, repository};

/// Runs a section's `console` blocks as one shell session, in which `...` stands for any text.
/// The last command exits with `status`.
fn follow(chapter: &str, heading: &str, file: &str, status: i32) {
    let chapter = std::fs::read_to_string(repository().join("book").join(chapter)).unwrap();
    let section = chapter
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let blocks = section.split("```console\n").skip(1);
    let lines = blocks.flat_map(|block| block.lines().take_while(|line| *line != "```"));
    let (mut script, mut shown) = (String::from("exec 2>&1\n"), String::new());
    for line in lines {
        match line.strip_prefix("$ ") {
            Some(command) => script += &format!("echo '$'\n{command}\n"),
            None => shown += line,
        }
        shown += if line.starts_with("$ ") { "$\n" } else { "\n" };
    }

    let scratch = Scratch::new();
    scratch.write(file, std::fs::read(source("hang").join(file)).unwrap());
    let folder = scratch.path("").canonicalize().unwrap();
    let tools = Path::new(env!("CARGO_BIN_EXE_txbarrier")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell
        .args(["-c", &script])
        .current_dir(&folder)
        .env("NO_COLOR", "1");
    use_python_package(&mut shell, &scratch);
    shell.env(
        "PATH",
        format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()),
    );
    let printed = Ran::of(&mut shell)
        .exits(status)
        .stdout
        .replace(&format!("{}/", folder.display()), "");

    let pattern = regex::escape(&shown).replace(r"\.\.\.", r"[^$]*");
    assert!(
        Regex::new(&format!("^{pattern}$"))
            .unwrap()
            .is_match(&printed),
        "the commands printed:\n{printed}"
    );
}

#[test]
#[ignore = "needs nvcc"]
fn from_cuda() {
    follow("hang.md", "From CUDA C++", "scale.cu", 0);
}

#[test]
#[ignore = "needs Triton"]
fn from_triton() {
    follow("hang.md", "From Triton", "stream.py", 0);
}

#[test]
#[ignore = "needs Triton and pytest"]
fn from_pytest() {
    follow("triton.md", "A first test", "reverse.py", 1);
}
