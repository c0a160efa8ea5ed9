//! The calls through which a failed assertion reports itself.

use super::{MAX_TEXT, text};
use crate::observe::{Halt, Outcome, Violation};
use crate::ptx::ir::Call;
use crate::rules::{Rules, private};
use crate::setup::{Builtin, ThreadId};
use crate::{Assertion, SourceLine};

pub(super) fn failed(rules: &Rules, id: ThreadId, call: &Call) -> Halt {
    assertion(rules, id, call).map_or_else(|halt| halt, |it| Violation::Assertion(it.into()).into())
}

fn assertion(rules: &Rules, id: ThreadId, call: &Call) -> Outcome<Assertion> {
    let (setup, context) = (rules.setup, rules.world.context(id));
    let argument = |index: usize| context.get(*call.arguments.get(index)?).computed();
    let number = |index| argument(index).unwrap_or(0);
    let text = |pointer, len| text(rules, context, number(pointer), len);
    let is_ours = setup.builtin(private::callee(context, setup, call)?) == Some(Builtin::Fail);
    let (file, message, values) = if is_ours {
        let spell = |index| match argument(index) {
            Some(bits) => Assertion::spell_value(number(5) as u32, bits),
            None => Some("an uncomputed value".to_owned()),
        };
        let values = spell(6).zip(spell(7)).map(<[_; 2]>::from);
        (text(0, number(1)), text(3, number(4)), values)
    } else {
        let message = format!("assertion failed: {}", text(0, MAX_TEXT));
        (text(1, MAX_TEXT), message, None)
    };
    let (shape, line) = (&setup.shape, number(2) as u32);
    Ok(Assertion {
        source: SourceLine { file, line },
        message,
        values,
        block: shape.grid.unflatten(context.block),
        thread: shape.block.unflatten(shape.index_of(id)),
    })
}
