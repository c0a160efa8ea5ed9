//! The name of one run.
//!
//! A word is the format's version, a letter for its kind, and numbers. In version 2 the first
//! three name the finding: a hash of its rule's id, and two lines of the PTX. Then come:
//!
//! - `m`: a set of lines, and who takes each step on those lines, in order. Other steps are taken
//!   as they come. `e` is the same for a run that then goes on for ever.
//! - `s`: the seed of a sampled schedule, and the thread that it holds back, if any.
//!
//! So a word speaks of the program alone. Version 1 numbered the choices of one search, which no
//! later search makes.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::Rule;
use crate::ptx::ir::GroupKind;
use crate::rules::Variant;
use crate::setup::ThreadId;
use crate::state::{Actor, AsyncId, Queue};

/// One run, and the finding that it leads to, written as one word for a command line.
///
/// It repeats the run on the same PTX and launch. Where it cannot, as with a word from an earlier
/// release, [`check`](crate::check) searches again and says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule(pub(crate) Word);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Current(Goal, Plan),
    /// Its kind and its numbers.
    Version1(u8, Vec<u64>),
}

/// Tells a finding from the others of its launch. All zeros stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Goal([u64; 3]);

impl Goal {
    pub fn new(rule: Rule, [a, b]: [u32; 2]) -> Self {
        // A word that was stored under the wider rule must still name its finding.
        let hash = (rule.parent().unwrap_or(rule))
            .id()
            .bytes()
            .fold(0, |hash, byte| (hash * 31 + u64::from(byte)) % 4093);
        Self([hash + 1, a.min(b).into(), a.abs_diff(b).into()])
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    Moves {
        lines: BTreeSet<u32>,
        moves: Vec<Move>,
        is_endless: bool,
    },
    Sampled {
        seed: u64,
        starved: Option<ThreadId>,
    },
}

/// Who takes a step, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Move {
    pub actor: Actor,
    pub variant: Variant,
}

/// A number is written in base 16, low digits first, and ends with a digit of the first kind.
const LAST_DIGITS: &[u8; 16] = b"0123456789abcdef";
const INNER_DIGITS: &[u8; 16] = b"ghijklmnopqrstuv";

/// A move is a number whose two low bits are one of these. The rest is a thread.
const USUAL: u64 = 0;
/// A number follows: 0 for a lane that goes alone, or else the writes that an access misses.
const VARIED: u64 = 1;
/// An operation of that thread lands. Its queue and its number follow.
const LANDS: u64 = 2;
/// The rest is not a thread, but how many more times the last move is made.
const AGAIN: u64 = 3;
const QUEUES: [Queue; 4] = [
    Queue::Mbarrier,
    Queue::Group(GroupKind::CpAsync),
    Queue::Group(GroupKind::Bulk),
    Queue::Group(GroupKind::Wgmma),
];
/// More moves than a schedule within the machine's limits has.
const MOST_MOVES: u64 = 1 << 25;

impl Plan {
    /// The bit of a seed that lets accesses miss writes.
    pub const STALE: u64 = 1 << 20;

    /// The same, but if it is sampled, with no stale value.
    pub fn without_stale_draws(self) -> Self {
        match self {
            Self::Sampled { seed, starved } => Self::Sampled {
                seed: seed & !Self::STALE,
                starved,
            },
            moves => moves,
        }
    }

    fn encode(&self, numbers: &mut Vec<u64>) -> u8 {
        let (lines, moves, is_endless) = match self {
            Self::Sampled { seed, starved } => {
                numbers.extend([*seed].into_iter().chain(starved.map(u64::from)));
                return b's';
            }
            Self::Moves {
                lines,
                moves,
                is_endless,
            } => (lines, moves, is_endless),
        };
        numbers.push(lines.len() as u64);
        let gaps = lines.iter().zip([&0].into_iter().chain(lines));
        numbers.extend(gaps.map(|(line, before)| u64::from(line - before)));
        for run in moves.chunk_by(|a, b| a == b) {
            match (run[0].actor, run[0].variant) {
                (Actor::Thread(id), Variant::Usual) => numbers.push(u64::from(id) << 2 | USUAL),
                (Actor::Thread(id), Variant::Other) => {
                    numbers.extend([u64::from(id) << 2 | VARIED, 0])
                }
                (Actor::Thread(id), Variant::Stale(lag)) => {
                    numbers.extend([u64::from(id) << 2 | VARIED, lag.into()]);
                }
                (Actor::Async(id), _) => {
                    let queue = QUEUES
                        .iter()
                        .position(|&it| it == id.queue)
                        .expect("all are listed");
                    numbers.extend([
                        u64::from(id.thread) << 2 | LANDS,
                        queue as u64,
                        id.number.into(),
                    ]);
                }
            }
            numbers.extend((run.len() > 1).then_some((run.len() as u64 - 1) << 2 | AGAIN));
        }
        if *is_endless { b'e' } else { b'm' }
    }

    pub fn decode(kind: u8, numbers: &[u64]) -> Option<Self> {
        let narrow = |number: u64| u32::try_from(number).ok();
        let (gaps, rest) = match (kind, numbers) {
            (b's', &[seed]) => {
                return Some(Self::Sampled {
                    seed,
                    starved: None,
                });
            }
            (b's', &[seed, starved]) => {
                let starved = Some(narrow(starved)?);
                return Some(Self::Sampled { seed, starved });
            }
            (b'm' | b'e', [count, rest @ ..]) => rest.split_at_checked(narrow(*count)? as usize)?,
            _ => return None,
        };
        let mut lines = BTreeSet::new();
        for &gap in gaps {
            lines.insert(narrow(gap)?.checked_add(lines.last().copied().unwrap_or(0))?);
        }
        let (mut moves, mut numbers) = (Vec::new(), rest.iter().copied());
        while let Some(number) = numbers.next() {
            let (rest, variant) = (narrow(number >> 2)?, Variant::Usual);
            let actor = Actor::Thread(rest);
            match number & 3 {
                USUAL => moves.push(Move { actor, variant }),
                VARIED => moves.push(Move {
                    actor,
                    variant: match numbers.next()? {
                        0 => Variant::Other,
                        lag => Variant::Stale(lag.try_into().ok()?),
                    },
                }),
                LANDS => {
                    let queue = *QUEUES.get(narrow(numbers.next()?)? as usize)?;
                    let id = AsyncId {
                        thread: rest,
                        queue,
                        number: narrow(numbers.next()?)?,
                    };
                    moves.push(Move {
                        actor: Actor::Async(id),
                        variant,
                    });
                }
                _ if moves.len() as u64 + u64::from(rest) > MOST_MOVES => return None,
                _ => moves.resize(moves.len() + rest as usize, *moves.last()?),
            }
        }
        let is_endless = kind == b'e';
        Some(Self::Moves {
            lines,
            moves,
            is_endless,
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, kind, numbers) = match &self.0 {
            Word::Version1(kind, numbers) => (1, *kind, numbers.clone()),
            Word::Current(Goal(goal), plan) => {
                let mut numbers = goal.to_vec();
                (2, plan.encode(&mut numbers), numbers)
            }
        };
        write!(f, "{version}{}", char::from(kind))?;
        for mut number in numbers {
            while number >= 16 {
                write!(f, "{}", char::from(INNER_DIGITS[(number % 16) as usize]))?;
                number /= 16;
            }
            write!(f, "{}", char::from(LAST_DIGITS[number as usize]))?;
        }
        Ok(())
    }
}

/// Text that is not a schedule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a schedule: {reason}")]
pub struct ParseScheduleError {
    text: String,
    reason: &'static str,
}

impl FromStr for Schedule {
    type Err = ParseScheduleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let reason = match text.as_bytes() {
            [version @ (b'1' | b'2'), rest @ ..] => match parse(*version, rest) {
                Some(word) => return Ok(Self(word)),
                None => "it is damaged or cut short",
            },
            [b'0'..=b'9', ..] => "it is from another version of the machine",
            _ => "copy one from a finding",
        };
        let text = text.to_owned();
        Err(ParseScheduleError { text, reason })
    }
}

fn parse(version: u8, text: &[u8]) -> Option<Word> {
    let (&kind, digits) = text.split_first()?;
    let number = |digits: &[u8]| {
        let (last, inner) = digits.split_last()?;
        let value =
            |table: &[u8; 16], digit| table.iter().position(|it| it == digit).map(|it| it as u64);
        (inner.iter().rev()).try_fold(value(LAST_DIGITS, last)?, |high, digit| {
            Some(high.checked_mul(16)? + value(INNER_DIGITS, digit)?)
        })
    };
    let numbers = digits.split_inclusive(|it| LAST_DIGITS.contains(it));
    let numbers: Vec<u64> = numbers.map(number).collect::<Option<_>>()?;
    if version == b'2' {
        let (goal, rest) = numbers.split_first_chunk()?;
        return Some(Word::Current(Goal(*goal), Plan::decode(kind, rest)?));
    }
    let is_whole = match (kind, &numbers[..]) {
        (b's', [_] | [_, _]) | (b'u', _) => true,
        (b'x', [count, rest @ ..]) => *count <= rest.len() as u64,
        _ => false,
    };
    is_whole.then_some(Word::Version1(kind, numbers))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_move() -> impl Strategy<Value = Move> {
        (0..3u32, 0..7usize, any::<u32>()).prop_map(|(thread, kind, number)| Move {
            actor: match QUEUES.get(kind) {
                Some(&queue) => Actor::Async(AsyncId {
                    thread,
                    queue,
                    number,
                }),
                None => Actor::Thread(thread),
            },
            variant: match kind {
                5 => Variant::Other,
                6 => Variant::Stale((number as u8).max(1)),
                _ => Variant::Usual,
            },
        })
    }

    proptest! {
        #[test]
        fn a_word_reads_back(
            goal: [u64; 3], lines: BTreeSet<u32>, is_endless: bool, seed: u64, starved: Option<u32>,
            moves in prop::collection::vec(any_move(), 0..40),
        ) {
            for plan in [Plan::Moves { lines, moves, is_endless }, Plan::Sampled { seed, starved }] {
                let schedule = Schedule(Word::Current(Goal(goal), plan));
                prop_assert_eq!(schedule.to_string().parse(), Ok(schedule));
            }
        }
    }

    #[test]
    fn a_released_word_reads_back() {
        for word in ["1x0", "1x1hgm101", "1u012", "1sok3", "1sok32"] {
            assert_eq!(word.parse::<Schedule>().unwrap().to_string(), word);
        }
    }

    #[test]
    fn a_rule_shares_its_goal_with_its_parent_alone() {
        let goals: BTreeSet<_> = Rule::ALL
            .iter()
            .map(|&it| Goal::new(it, [0, 0]).0)
            .collect();
        let orphans = Rule::ALL.iter().filter(|it| it.parent().is_none());
        assert_eq!(goals.len(), orphans.count());
    }

    #[test]
    fn a_bad_word_is_refused_with_the_reason() {
        for (word, reason) in [
            ("3x0", "another version"),
            ("1x3a", "damaged"),
            ("1sg", "damaged"),
            ("2m11", "damaged"),
            ("2m11107", "damaged"),
            ("", "copy one"),
        ] {
            let error = word.parse::<Schedule>().unwrap_err().to_string();
            assert!(error.contains(reason), "{word}: {error}");
        }
    }
}
