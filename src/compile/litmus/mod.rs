//! The kernel of a litmus test, which calls its `fn main` at the scope that the launch names.

use crate::example::Litmus;

const SEAT: &str = include_str!("seat.rs");

/// The items that the kernel needs, and then its body. Its arguments are [`Litmus::arguments`].
pub fn kernel(litmus: &Litmus) -> (String, String) {
    let items = format!(
        "#[allow(dead_code)] mod txbarrier_litmus {{
    const THREADS: u32 = {}; const WORDS: u32 = {}; const CELL_BYTES: u32 = {};
    pub mod seat {{\n{SEAT}}}
}}",
        litmus.threads,
        Litmus::WORDS,
        Litmus::CELL_BYTES,
    );
    let values = litmus.names.len();
    let (setup, barrier) = match litmus.barrier {
        Some(count) => (format!("let barrier = seat.barrier({count});"), "barrier"),
        None => (String::new(), ""),
    };
    let calls = litmus.scopes.iter().map(|&scope| {
        format!(
            "if argument_0 == {} {{
    type S = txbarrier::{scope};
    let seat = txbarrier_litmus::seat::Seat::find::<S>(argument_1, argument_3);
    let mut values = [0u32; {values}];
    {setup}
    seat.dawdle();
    let () = main::<S>(seat.me, seat.words(), &mut values, {barrier});
    seat.report(values, argument_2.cast());
}}",
            scope as u32
        )
    });
    (items, Vec::from_iter(calls).join(" else "))
}
