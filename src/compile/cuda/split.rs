//! Takes one example's PTX out of a unit's, in the form that `ptx::tidy` gives a Rust example's.
//! Nothing in it says which other examples were in the unit.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::compile::KERNEL;
use crate::example::Language;

/// Part of every cache key: change it when this module's output changes.
pub const REVISION: &str = "1";

const FILE: &str = Language::Cuda.example_file();

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

static SYMBOL: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z_$][A-Za-z0-9_$]*"));
/// The name in a declaration: after a function's result, or else after the first type.
static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:\.(?:func|entry)\s+(?:\([^)]*\)\s*)?|\.[bsuf][0-9]+\s+)([A-Za-z0-9_$]+)")
});
/// Names that nvcc numbers through the whole unit.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\$L__BB[0-9]+|__local_depot[0-9]+|\$str[$0-9]*|__unnamed_[0-9]+|prototype_[0-9]+")
});

pub struct Module {
    /// `.version`, `.target` and `.address_size`.
    head: String,
    /// The declarations and the definition of each name.
    items: BTreeMap<String, Vec<String>>,
}

impl Module {
    pub fn parse(emitted: &str) -> Self {
        let mut lines = OwnLines::of(emitted);
        let (mut head, mut items) = (String::new(), BTreeMap::<_, Vec<_>>::new());
        let (mut item, mut depth) = (String::new(), 0);
        for line in emitted.lines() {
            let code = line.split("//").next().unwrap_or_default().trim_end();
            match code.split_whitespace().next() {
                None | Some(".file") => {}
                Some(".section") => break,
                Some(".version" | ".target" | ".address_size") => head += &format!("{code}\n"),
                Some(".loc") => lines.follow(code),
                Some(_) => {
                    item.extend(lines.pending_loc());
                    item += &format!("{code}\n");
                    depth += code.matches('{').count();
                    depth -= code.matches('}').count();
                    if depth == 0 && code.ends_with([';', '}']) {
                        let name = DECLARED.captures(&item).map(|it| it[1].to_owned());
                        let known = items.entry(name.unwrap_or_default()).or_default();
                        known.push(std::mem::take(&mut item));
                        lines.leave_function();
                    }
                }
            }
        }
        Self { head, items }
    }

    /// The function `kernel` of this namespace, renamed, with all that it refers to.
    pub fn example(&self, namespace: &str) -> Option<String> {
        let mangled = format!("{}{namespace}", namespace.len());
        let start = format!("_ZN{mangled}6kernelE");
        let is_kernel = |item: &String| item.contains(".entry");
        let (kernel, _) = (self.items.iter())
            .find(|(name, items)| name.starts_with(&start) && items.iter().any(is_kernel))?;
        let mut used = Vec::new();
        self.gather(kernel, &mut vec![kernel], &mut used);
        // Declarations go first, for functions that call each other.
        used.sort_by_key(|item| item.ends_with("}\n"));
        let code = used.join("\n").replace(kernel, KERNEL);
        let code = renumbered(&code.replace(&mangled, "7example"));
        Some(format!("{}\n{code}\n.file 1 \"{FILE}\"\n", self.head))
    }

    /// Adds the items of `name` after those that they refer to.
    fn gather<'a>(&'a self, name: &str, seen: &mut Vec<&'a str>, used: &mut Vec<&'a str>) {
        for item in &self.items[name] {
            for symbol in SYMBOL.find_iter(item).map(|it| it.as_str()) {
                if self.items.contains_key(symbol) && !seen.contains(&symbol) {
                    seen.push(symbol);
                    self.gather(symbol, seen, used);
                }
            }
            used.push(item);
        }
    }
}

/// Counts nvcc's numbered names afresh, in order of appearance.
fn renumbered(code: &str) -> String {
    let mut numbers = HashMap::new();
    let rename = |name: &Captures| {
        let next = numbers.len();
        let number = numbers.entry(name[0].to_owned()).or_insert(next);
        let stem = name[0].trim_end_matches(|c: char| c == '$' || c.is_ascii_digit());
        format!("{stem}{number}")
    };
    NUMBERED.replace_all(code, rename).into_owned()
}

/// Follows the `.loc`s of a header's code out to the example's line at which it was inlined.
#[derive(Default)]
struct OwnLines<'a> {
    /// The example's number among the `.file`s.
    file: &'a str,
    /// For each file, line and column, as it was last given.
    known: HashMap<[&'a str; 3], &'a str>,
    current: Option<&'a str>,
    written: Option<&'a str>,
}

impl<'a> OwnLines<'a> {
    fn of(emitted: &'a str) -> Self {
        let own = |line: &'a str| {
            let file = line.trim().strip_prefix(".file")?;
            let (number, path) = file.trim_start().split_once(' ')?;
            path.ends_with(&format!("{FILE}\"")).then_some(number)
        };
        Self {
            file: emitted.lines().find_map(own).unwrap_or_default(),
            ..Self::default()
        }
    }

    fn follow(&mut self, loc: &'a str) {
        let words = Vec::from_iter(loc.split([' ', '\t', ',']).filter(|it| !it.is_empty()));
        let [_, file, line, column, ref rest @ ..] = words[..] else {
            return;
        };
        let own = match *rest {
            _ if file == self.file && line != "0" => Some(line),
            [.., "inlined_at", file, line, column] => {
                self.known.get(&[file, line, column]).copied()
            }
            _ => None,
        };
        // Code that was merged from several lines has none, and counts to the one before it.
        self.current = own.or(self.current);
        (self.known).extend(self.current.map(|own| ([file, line, column], own)));
    }

    fn pending_loc(&mut self) -> Option<String> {
        let before = std::mem::replace(&mut self.written, self.current);
        let line = self.current.filter(|_| before != self.current)?;
        Some(format!("\t.loc 1 {line} 0\n"))
    }

    fn leave_function(&mut self) {
        (self.current, self.written) = (None, None);
    }
}
