//! Which field of a barrier or a pipeline each line of the crate works on, so that a finding can say
//! `BARRIER.expected` where the PTX has only an offset.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use txbarrier_report::example::frames;

use super::EXAMPLE_FILE;
use crate::implementation::Implementation;

/// By the file, as a `.loc` names it, and the line.
pub(super) struct Fields(HashMap<(String, u32), String>);

impl Fields {
    pub fn of(implementation: &Implementation) -> Self {
        /// An engine uses only its own fields.
        static USED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:self|\(\*place\))\.(\w+)[.,)]").expect("it is valid"));
        /// A pipeline's lines also touch its stages, so only its inits tell its barriers.
        static INITIALISED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"init\(&raw mut \(\*place\)\.(\w+)").expect("it is valid")
        });
        let mut fields = HashMap::new();
        for (path, text) in &implementation.files {
            let pattern = if path.starts_with("engine") {
                &USED
            } else {
                &INITIALISED
            };
            for (number, line) in (1..).zip(text.lines()) {
                // An instruction of a line that uses two parts could be either's.
                if let Some(found) = pattern
                    .captures(line)
                    .filter(|_| line.matches("self.").count() < 2)
                {
                    let file = format!("kernels/src/{}", path.display());
                    fields.insert((file, number), found[1].to_owned());
                }
            }
        }
        Self(fields)
    }

    /// The path to the field, such as `counts.expected`, for the inlined frames in a comment. What
    /// a completion function does is the example's, and has none.
    pub fn path(&self, comment: &str) -> Option<String> {
        let of_crate = frames(comment).take_while(|it| it.0 != EXAMPLE_FILE);
        let fields = of_crate.filter_map(|(file, line)| self.0.get(&(file.to_owned(), line)));
        fields
            .cloned()
            .reduce(|inner, outer| format!("{outer}.{inner}"))
    }
}
