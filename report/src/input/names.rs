//! What a kernel's parameters are called.

use regex::Regex;
use txbarrier_machine::Kernel;

use crate::explain::source_text;
use crate::signature::parameter_names;

/// The names in the source, if it can be read, or else those in the PTX that are more than numbers.
pub fn of_parameters(ptx: &str, kernel: &Kernel) -> Vec<Option<String>> {
    let entry = regex(&format!(
        r"\.entry\s+{}\s*\(",
        regex::escape(kernel.symbol())
    ));
    let entry = entry.find(ptx).map_or("", |it| &ptx[it.start()..]);
    // A compiler may drop parameters, or add its own.
    let fits = |names: &Vec<_>| names.len() == kernel.parameter_sizes().len();
    let in_ptx = || {
        let numbered = regex(r"param_\d+$|^__");
        let names = parameter_names(entry.split('{').next()?).into_iter();
        let names = names.map(|name| name.filter(|it| !numbered.is_match(it)));
        Some(names.collect()).filter(fits)
    };
    let in_source = in_source(ptx, entry, &kernel.name()).filter(fits);
    in_source.or_else(in_ptx).unwrap_or_default()
}

/// A kernel's first `.loc` is the line on which its definition names it.
fn in_source(ptx: &str, entry: &str, kernel: &str) -> Option<Vec<Option<String>>> {
    let loc = regex(r"\.loc\s+([0-9]+)\s+([0-9]+)").captures(entry)?;
    let file = regex(&format!(r#"\.file\s+{}\s+"([^"]*)""#, &loc[1])).captures(ptx)?;
    let text = source_text(&file[1]).filter(|_| !file[1].ends_with(".py"))?;
    let lines = text.split_inclusive('\n');
    let before = lines.take(loc[2].parse::<usize>().ok()?.checked_sub(1)?);
    let rest = &text[before.map(str::len).sum()..];
    let name = kernel.split('<').next()?.rsplit("::").next()?;
    let at = rest.lines().next()?.find(&format!("{name}("))?;
    Some(parameter_names(&rest[at..]))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}
