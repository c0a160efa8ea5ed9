//! The parameters of a function in C++ or Rust.

use std::sync::LazyLock;

use regex::Regex;

/// The names in the first list of parameters that a text has.
pub fn parameter_names(text: &str) -> Vec<Option<String>> {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"//.*|(?s:/\*.*?\*/)|__\w+__\s*\([^()]*\)|->").expect("it is valid")
    });
    let text = ASIDE.replace_all(text, " ");
    let list = text.split_once('(').unwrap_or_default().1;
    // Each parameter, without what it has in brackets.
    let (mut parameters, mut own, mut depth) = (Vec::new(), String::new(), 0_usize);
    for c in list.chars() {
        match c {
            ',' | ')' if depth == 0 => {
                parameters.extend((!own.trim().is_empty()).then(|| name(&own)));
                own.clear();
                if c == ')' {
                    return parameters;
                }
            }
            '(' | '[' | '<' => depth += 1,
            ')' | ']' | '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => own.push(c),
            _ => {}
        }
    }
    Vec::new()
}

/// The last word before Rust's type, or before a default value.
fn name(parameter: &str) -> Option<String> {
    let parameter = parameter.replace("::", "_");
    let head = parameter.split([':', '=']).next()?.trim();
    let word = head
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()?;
    let is_type = word == head && !parameter.contains(':');
    (!word.is_empty() && !is_type).then(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::parameter_names;

    #[test]
    fn a_signature_names_its_parameters() {
        for (signature, names) in [
            ("k() { f(x); }", ""),
            ("(out: *mut [u32; 4], mut n: core::ffi::c_int,) {}", "out n"),
            (
                "void __launch_bounds__(128, 1) k(const float* __restrict__ x, int n = 4)",
                "x n",
            ),
            (
                "k(Pair<int, int>* in, // one, (two\n int out[], float*, ns::Map)",
                "in out - -",
            ),
            ("k(int* cut, int", ""),
        ] {
            let found = parameter_names(signature);
            let found = Vec::from_iter(found.iter().map(|it| it.as_deref().unwrap_or("-")));
            assert_eq!(found.join(" "), names, "{signature}");
        }
    }
}
