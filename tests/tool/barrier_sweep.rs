//! Every case of the barriers' sweep, explored exhaustively.

use rayon::prelude::*;
use txbarrier_machine::Rule;

use crate::cases::{Cases, TARGETS};

const CHAPTER: &str = include_str!("../sweeps/book/barriers.md");
const CASES: u32 = 6 * 6 + 5 * 4;

#[test]
fn each_behavior_holds_for_each_kind_of_barrier_in_every_schedule() {
    let first_fence = CHAPTER.split("```").nth(1).unwrap();
    let source = first_fence.strip_prefix("rust").unwrap();
    TARGETS.into_par_iter().for_each(|target| {
        let cases = Cases::compile(source, target);
        for case in 0..CASES {
            let findings = cases.explore(case, 2).findings;
            assert!(
                findings.is_empty(),
                "case {case} on {target}: {findings:#?}"
            );
        }
        let past_the_end = cases.explore(CASES, 2).findings;
        assert!(
            past_the_end
                .iter()
                .any(|finding| finding.rule == Rule::Trap),
            "the sweep has more cases than this test runs"
        );
    });
}
