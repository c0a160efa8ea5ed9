//! Names for mbarriers and fields that have no variable to themselves, as in dynamic shared memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::observe::{Field, Init, Recorder};
use crate::setup::{Setup, offset_in_block, owner};
use crate::{Place, SourceReader};

pub(crate) struct Names {
    /// For each offset in a block's shared memory, the number of the barrier's array, and its name.
    barriers: BTreeMap<u64, (usize, Option<String>)>,
    /// By address.
    fields: BTreeMap<u64, String>,
}

/// Evenly spaced barriers that are initialised together, with one count.
struct Array {
    /// The first one's.
    init: Init,
    place: Place,
    offsets: Vec<u64>,
}

/// When nvcc unrolls a loop of inits, only the first round keeps its own frames. So an instruction
/// with new frames starts an array, and the others take turns to add to those that they fit.
fn arrays(setup: &Setup, inits: impl Iterator<Item = Init>) -> Vec<Array> {
    let (mut arrays, mut lines, mut offsets) = (
        Vec::<Array>::new(),
        FxHashSet::default(),
        FxHashSet::default(),
    );
    for init in inits.filter(|it| offsets.insert(offset_in_block(it.address))) {
        let offset = offset_in_block(init.address);
        let place = setup.points.place(setup.module, init.point);
        let is_new = lines.insert(init.point.line(setup.module));
        let fits = |array: &&mut Array| {
            let last = array.offsets[array.offsets.len() - 1];
            !is_new
                && array.init.count == init.count
                && offset > last
                && array.stride().is_none_or(|stride| offset == last + stride)
        };
        let unlikeness = |array: &&mut Array| match array.place.source() == place.source() {
            true => (false, array.offsets.len() as u64),
            false => (true, offset - array.offsets[array.offsets.len() - 1]),
        };
        match arrays.iter_mut().filter(fits).min_by_key(unlikeness) {
            Some(array) => array.offsets.push(offset),
            None => arrays.push(Array {
                init,
                place,
                offsets: vec![offset],
            }),
        }
    }
    arrays
}

impl Names {
    pub const NONE: Self = Self {
        barriers: BTreeMap::new(),
        fields: BTreeMap::new(),
    };

    pub fn new(setup: &Setup, recorders: &[&Recorder], reader: Option<SourceReader>) -> Self {
        let arrays = arrays(setup, recorders.iter().flat_map(|it| it.census.inits()));
        let words = Vec::from_iter(arrays.iter().map(|it| (it.word(setup, reader), it.line())));
        let mut names = BTreeMap::new();
        for (number, (array, (word, line))) in arrays.iter().zip(&words).enumerate() {
            let namesakes = Vec::from_iter(words.iter().filter(|it| it.0 == *word));
            let suffix = match (word, line) {
                (None, _) => None,
                (Some(Word::Identifier(_)), _) if namesakes.len() == 1 => Some(String::new()),
                (_, Some(at)) if namesakes.iter().filter(|it| it.1 == *line).count() == 1 => {
                    Some(format!(" (line {at})"))
                }
                _ => None,
            };
            for (index, &offset) in array.offsets.iter().enumerate() {
                let name = match (word, array.offsets.len()) {
                    (Some(Word::Identifier(name)), 1) => format!("`{name}`"),
                    (Some(Word::Identifier(name)), _) => format!("`{name}[{index}]`"),
                    (_, 1) => "the mbarrier".to_owned(),
                    _ => format!("mbarrier {index}"),
                };
                names.insert(offset, (number, suffix.as_ref().map(|it| name + it)));
            }
        }
        let fields = recorders.iter().flat_map(|it| &it.fields.0);
        Self {
            barriers: names,
            fields: field_names(setup, &fields.map(|(&at, field)| (at, field)).collect()),
        }
    }

    pub fn get(&self, address: u64) -> Option<&str> {
        let barrier = || {
            let offset = owner(address).map(|_| offset_in_block(address))?;
            self.barriers.get(&offset)?.1.as_ref()
        };
        self.fields
            .get(&address)
            .or_else(barrier)
            .map(String::as_str)
    }

    pub fn array_of(&self, address: u64) -> Option<usize> {
        self.barriers.get(&offset_in_block(address)).map(|it| it.0)
    }
}

/// Several mbarriers in one field of a variable are an array.
fn field_names(setup: &Setup, fields: &BTreeMap<u64, &Field>) -> BTreeMap<u64, String> {
    let mut namesakes = BTreeMap::<_, Vec<_>>::new();
    for (&address, field) in fields {
        let variable = address - setup.layout.offset_in_object(address);
        let key = (variable, &field.name, field.is_mbarrier);
        namesakes.entry(key).or_default().push(address);
    }
    let mut names = BTreeMap::new();
    for ((variable, field, is_mbarrier), addresses) in namesakes {
        let variable = setup.layout.name(variable);
        let path = format!("{}.{field}", variable.trim_matches('`'));
        match addresses[..] {
            [address] => _ = names.insert(address, format!("`{path}`")),
            _ if is_mbarrier => {
                names.extend(
                    (0..)
                        .zip(addresses)
                        .map(|(index, at)| (at, format!("`{path}[{index}]`"))),
                );
            }
            [first, ..] if addresses.windows(2).all(|it| it[1] - it[0] <= 8) => {
                names.insert(first, format!("`{path}`"));
                names.extend(
                    addresses[1..]
                        .iter()
                        .map(|&at| (at, format!("`{path}`+{}", at - first))),
                );
            }
            // An offset tells these apart, and the name would not.
            _ => {}
        }
    }
    names
}

#[derive(PartialEq, Eq)]
enum Word {
    Identifier(String),
    Unknown,
}

impl Array {
    fn line(&self) -> Option<u32> {
        self.place.source().map(|it| it.line)
    }

    /// Nothing, if the name of its variable will do.
    fn word(&self, setup: &Setup, reader: Option<SourceReader>) -> Option<Word> {
        let (variable, len, is_dynamic) = setup.layout.shared_variable(self.init.address)?;
        let count = self.offsets.len() as u64;
        // A library's barrier may be twice the size of its mbarrier.
        if !is_dynamic
            && (len == 8 * count || len == 16 * count && self.stride().is_none_or(|it| it == 16))
        {
            let name = variable.trim_matches('`').to_owned();
            return (count > 1).then_some(Word::Identifier(name));
        }
        let frames = self.place.sources.iter().take(self.place.frame + 1).rev();
        let lines = frames.filter_map(|frame| reader?(frame));
        let found = Vec::from_iter(lines.filter_map(|line| initialised_in(&line)));
        // Further in, a name without an index is only a parameter's.
        let fitting = match count {
            1 => found.first().filter(|it| !it.1),
            _ => found.iter().find(|it| it.1),
        };
        match fitting {
            Some((name, _)) => Some(Word::Identifier(name.clone())),
            None => is_dynamic.then_some(Word::Unknown),
        }
    }

    fn stride(&self) -> Option<u64> {
        Some(self.offsets.get(1)? - self.offsets[0])
    }
}

/// What a line of source initialises, and whether it indexes that: `full` in `s.full[i].init(1)`,
/// `init(&full[i], 1)` and `mbarrier.init(full.index(i), count=1)`.
fn initialised_in(line: &str) -> Option<(String, bool)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let code = line.split("//").next()?;
    let mut calls = code.match_indices('(').map(|(at, _)| code.split_at(at));
    let (callee, arguments) = calls.find(|(before, _)| {
        let name = before.rsplit(|c| !is_word(c)).next().unwrap_or_default();
        name.split('_').any(|part| part == "init")
    })?;
    let receiver = callee
        .strip_suffix(".init")
        .or(callee.strip_suffix("->init"));
    let operand = match receiver.filter(|it| !it.ends_with("mbarrier")) {
        Some(receiver) => receiver,
        None => arguments[1..]
            .split(',')
            .next()
            .filter(|_| arguments.contains(','))?,
    };
    let element = operand.strip_suffix(']').and_then(|it| it.rsplit_once('['));
    let element = element
        .or(operand.split_once(".index("))
        .or(operand.split_once('+'));
    let path = element.map_or(operand, |it| it.0).trim();
    let name = path.rsplit(|c| !is_word(c)).next()?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    is_name.then(|| (name.to_owned(), element.is_some()))
}

#[cfg(test)]
mod tests {
    use super::initialised_in;

    #[test]
    fn a_line_names_what_it_initialises() {
        for (line, name) in [
            (
                "for (int i = 0; i < 4; ++i) storage.full[i].init(1);",
                Some(("full", true)),
            ),
            (
                "if (threadIdx.x == 0) init(&state->ready, 32);",
                Some(("ready", false)),
            ),
            (
                "cuda::ptx::mbarrier_init(empty + i, 2);",
                Some(("empty", true)),
            ),
            (
                "mbarrier.init(ready.index(i), count=1)",
                Some(("ready", true)),
            ),
            ("mbarrier.init(full, count=1)", Some(("full", false))),
            (
                "Pipeline pipeline(storage.pipeline, params);  // init(x, 1)",
                None,
            ),
            ("init_barriers(storage);", None),
            ("init(address_of(x), 1);", None),
        ] {
            let name = name.map(|(name, is_indexed)| (name.to_owned(), is_indexed));
            assert_eq!(initialised_in(line), name, "{line}");
        }
    }
}
