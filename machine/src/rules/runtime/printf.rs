//! `vprintf`, which takes a format and a buffer with each argument aligned to its size.

use std::rc::Rc;

use fish_printf::{Arg, printf_c_locale};

use super::{MAX_TEXT, argument, peek, text};
use crate::limits;
use crate::ptx::ir::Call;
use crate::rules::Rules;
use crate::setup::ThreadId;
use crate::state::Context;
use crate::value::Value;

/// Prints, and gives the number of arguments, as CUDA's does.
pub(super) fn printf(rules: &mut Rules, id: ThreadId, call: &Call) -> Value {
    let context = rules.world.context(id);
    let [format, next] = [0, 1].map(|it| argument(context, call, it).computed().unwrap_or(0));
    if format == 0 {
        return Value::known(u32::MAX.into());
    }
    let mut arguments = Arguments {
        rules,
        context,
        next,
        taken: 0,
    };
    let (format, mut printed) = (text(rules, context, format, MAX_TEXT), String::new());
    let mut rest = format.as_str();
    while let Some((literal, after)) = rest.split_once('%') {
        let flags = after.trim_start_matches(|it| "-+ #.*0123456789hlzjt".contains(it));
        let end = after.len() - flags.len() + flags.chars().next().map_or(0, char::len_utf8);
        printed += literal;
        match arguments.convert(&after[..end]) {
            Ok(text) => printed += &text,
            Err(Problem::Unknown) => printed += &format!("%{}", &after[..end]),
            Err(Problem::Lacks(what)) => printed += &format!("<{what}>"),
        }
        rest = &after[end..];
    }
    printed += rest;

    let taken = arguments.taken;
    if rules.world.runtime.output.len() < limits::OUTPUT_BYTES {
        let output = &mut Rc::make_mut(&mut rules.world.runtime).output;
        *output += &printed;
        if output.len() >= limits::OUTPUT_BYTES {
            *output += "\n<the rest is left out>\n";
        }
    }
    Value::known(taken)
}

/// Why a conversion prints no value.
enum Problem {
    /// C has no such conversion, so it is printed as it stands.
    Unknown,
    Lacks(&'static str),
}

struct Arguments<'a> {
    rules: &'a Rules<'a>,
    context: &'a Context,
    /// The generic address of what follows the last one taken.
    next: u64,
    taken: u64,
}

impl Arguments<'_> {
    fn take(&mut self, bytes: u8) -> Result<u64, Problem> {
        let address = (self.next.checked_next_multiple_of(bytes.into())).unwrap_or(0);
        (self.next, self.taken) = (address.wrapping_add(bytes.into()), self.taken + 1);
        match peek(self.rules, self.context, address, bytes) {
            None => Err(Problem::Lacks("missing")),
            Some(value) if value.is_unwritten() => Err(Problem::Lacks("unwritten")),
            Some(value) => value.computed().ok_or(Problem::Lacks("uncomputed")),
        }
    }

    /// A width or a precision.
    fn count(&mut self, digits: &str) -> Result<i64, Problem> {
        let count = match digits {
            "" => 0,
            "*" => (self.take(4)? as i32).into(),
            _ => digits.parse().map_err(|_| Problem::Unknown)?,
        };
        Ok(count.clamp(-MAX_TEXT.cast_signed(), MAX_TEXT.cast_signed()))
    }

    /// The text of one conversion, which comes without its `%`.
    fn convert(&mut self, spec: &str) -> Result<String, Problem> {
        let kind = spec.chars().next_back().ok_or(Problem::Unknown)?;
        let spec = &spec[..spec.len() - kind.len_utf8()];
        let (spec, length) = spec.split_at(spec.trim_end_matches(char::is_alphabetic).len());
        let counts = spec.trim_start_matches(|it| "-+ #0".contains(it));
        let flags = &spec[..spec.len() - counts.len()];
        let (width, precision) = counts.split_once('.').unwrap_or((counts, "-1"));
        let (width, mut precision) = (self.count(width)?, self.count(precision)?);
        let bits = match length {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            _ => 64,
        };
        let mut integer = || Ok(self.take(bits.max(32) / 8)? << (64 - bits));
        let (kind, value) = match kind {
            '%' => return Ok("%".to_owned()),
            'd' | 'i' => (
                kind,
                Arg::SInt(integer()?.cast_signed() >> (64 - bits), bits),
            ),
            'u' | 'o' | 'x' | 'X' => (kind, Arg::UInt(integer()? >> (64 - bits))),
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'a' | 'A' => {
                (kind, Arg::Float(f64::from_bits(self.take(8)?)))
            }
            'c' | 'p' | 's' => {
                let most = std::mem::replace(&mut precision, -1).cast_unsigned();
                let string = match (kind, self.take(if kind == 'c' { 4 } else { 8 })?) {
                    ('c', code) => char::from(code as u8).to_string(),
                    ('p', 0) => "(nil)".to_owned(),
                    ('p', pointer) => format!("{pointer:#x}"),
                    (_, 0) => "(null)".to_owned(),
                    (_, pointer) => text(self.rules, self.context, pointer, most),
                };
                ('s', Arg::String(string))
            }
            _ => return Err(Problem::Unknown),
        };
        let mut values = [Arg::SInt(width, 64), Arg::SInt(precision, 64), value];
        let (format, mut text) = (format!("%{flags}*.*{kind}"), String::new());
        printf_c_locale(&mut text, format.as_str(), &mut values).map_err(|_| Problem::Unknown)?;
        Ok(text)
    }
}
