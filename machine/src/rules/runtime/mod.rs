//! The functions that CUDA supplies to a kernel, and that the machine answers itself.

mod assertion;
pub(super) mod heap;
mod printf;

use smallvec::smallvec;

use super::{Footprint, Rules, private};
use crate::observe::Outcome;
use crate::ptx::ir::{Call, Op, Space};
use crate::setup::{Builtin, Region, Setup, ThreadId};
use crate::state::Context;
use crate::value::Value;

/// The most bytes that are read of one string.
const MAX_TEXT: u64 = 4096;

fn builtin(setup: &Setup, context: &Context, call: &Call) -> Outcome<Builtin> {
    let function = private::callee(context, setup, call)?;
    Ok((setup.builtin(function)).expect("a thread stops at no other call"))
}

/// The step of a call, unless the call ends its thread.
pub(super) fn step(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<Footprint> {
    let touch = match builtin(rules.setup, rules.world.context(id), call)? {
        Builtin::AssertFail | Builtin::Fail => return Err(assertion::failed(rules, id, call)),
        Builtin::Printf | Builtin::Malloc => None,
        Builtin::Free => heap::touch_of_free(rules, id, call)?,
    };
    Ok(Footprint {
        lanes: smallvec![id],
        touches: touch.into_iter().collect(),
    })
}

pub(super) fn execute(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<()> {
    let result = match builtin(rules.setup, rules.world.context(id), call)? {
        Builtin::Printf => printf::printf(rules, id, call),
        Builtin::Malloc => heap::malloc(rules, id, call)?,
        Builtin::Free => return heap::free(rules, id, call),
        Builtin::AssertFail | Builtin::Fail => unreachable!("a failure is no step"),
    };
    let context = &mut rules.world.thread_mut(id).context;
    (call.results.iter()).for_each(|&dst| context.set(dst, result));
    Ok(())
}

/// Takes a copy of a thread past a `printf`, with nothing printed. Says whether it stood at one.
pub(crate) fn skip_printf(setup: &Setup, context: &mut Context, op: &Op) -> bool {
    let Op::Call(call) = op else { return false };
    let is_printf = matches!(builtin(setup, context, call), Ok(Builtin::Printf));
    if is_printf {
        (call.results.iter()).for_each(|&dst| context.set(dst, Value::UNCOMPUTED));
        context.point.pc += 1;
    }
    is_printf
}

/// A call that lacks an argument passes zero.
fn argument(context: &Context, call: &Call, index: usize) -> Value {
    (call.arguments.get(index)).map_or(Value::ZERO, |&it| context.get(it))
}

/// The aligned value at a generic address, if there is one. The read is not judged for races.
fn peek(rules: &Rules, context: &Context, pointer: u64, bytes: u8) -> Option<Value> {
    let (setup, size) = (rules.setup, u64::from(bytes));
    // The host's kernel, too, keeps its messages in device memory.
    let block = if setup.shape.is_host(context.block) {
        0
    } else {
        context.block
    };
    match Region::of(Space::Generic, pointer) {
        Region::Local(offset) => {
            Some(context.read_local(context.locate_local(offset, size).ok()?, bytes))
        }
        region => {
            let address = setup.locate(block, region, size, size).ok()?.address;
            Some(rules.world.memory.read(&setup.layout, address, bytes))
        }
    }
}

/// The text at a generic address, up to `len` bytes, a zero byte or the end of its object.
fn text(rules: &Rules, context: &Context, pointer: u64, len: u64) -> String {
    let byte = |index| peek(rules, context, pointer.wrapping_add(index), 1)?.computed();
    let bytes = (0..len.min(MAX_TEXT)).map_while(|index| byte(index).filter(|&it| it != 0));
    String::from_utf8_lossy(&bytes.map(|it| it as u8).collect::<Vec<_>>()).into_owned()
}
