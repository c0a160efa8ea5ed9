//! Phrases that several reports use.

use txbarrier_machine::Progress;

/// `count` and a noun whose plural is regular.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("ch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// How far a check has come.
pub fn describe_progress(progress: Progress) -> String {
    format!(
        "schedule {}: {} of {} blocks ended, {} million instructions, {} found",
        progress.schedules + 1,
        progress.ended_blocks,
        progress.blocks,
        progress.instructions / 1_000_000,
        progress.findings
    )
}
