//! Numbers, and waits left out, that show a mistake.

use super::{Words, counted};
use crate::Site;
use crate::observe::{Clue, Omission, Says, Skip};

impl Words<'_> {
    pub(super) fn skip(self, skip: Skip) -> Site {
        let agent = skip.agent;
        let label = match skip.omission {
            Omission::AfterVainTest => {
                format!("{agent} goes on from this test, though it has failed")
            }
            Omission::BetweenArrivals => {
                format!("{agent} arrives twice without taking this wait in between")
            }
            Omission::Always => {
                format!("{agent} never takes this wait, which others take before the same access")
            }
            Omission::UntilRefill => {
                format!("{agent} writes that memory a second time before it first takes this wait")
            }
            Omission::UntilRead => {
                format!("{agent} reads that memory before it first takes this wait")
            }
            Omission::Commit => {
                format!("{agent} waits here, but has not committed that operation to a group")
            }
            Omission::Arrival => {
                "the condition of this arrival has been false every time".to_owned()
            }
        };
        let place = self.place(skip.point);
        Site { place, label }
    }

    pub(super) fn clue(self, clue: &Clue) -> Site {
        let name = self.name(clue.barrier);
        let brought = match clue.is_by_hand {
            true => "gets",
            false => "its copies bring",
        };
        let label = match clue.says {
            Says::Arrivers { expected, threads } => format!(
                "{name} expects {} in each phase, and {}{} arrive{}",
                counted(expected, "arrival"),
                if threads < expected { "only " } else { "" },
                counted(threads, "thread"),
                if threads == 1 { "s" } else { "" }
            ),
            Says::Absent { ref crowd, phase } => format!(
                "{} arrived here in phase {} of {name}, and not in phase {phase}",
                self.crowd(crowd),
                phase - 1
            ),
            Says::ArrivesTwice { agent, expected } => format!(
                "{name} expects {} in each phase, and {agent} arrives twice in one",
                counted(expected, "arrival")
            ),
            Says::Bytes {
                announced,
                copied,
                times,
            } => match times {
                1 => format!("{name} is told to expect {announced} bytes, and {brought} {copied}"),
                _ => format!(
                    "{name} is told to expect {announced} bytes in {times} announcements, and {brought} {copied}"
                ),
            },
            Says::Unannounced { copied } if clue.is_by_hand => {
                format!("{name} gets {copied} bytes that nobody announces")
            }
            Says::Unannounced { copied } => {
                format!("copies bring {name} {copied} bytes that nobody announces")
            }
            Says::SameParity(parity) => format!(
                "this wait uses parity {parity} in two laps of {name}: the next lap needs the other parity, or another stage"
            ),
            Says::PassesFresh => format!(
                "this wait for parity 1 passes at once on a fresh {name}, whose first phase has parity 0"
            ),
            Says::OnlyHolds => format!(
                "without `.noinc` this is no arrival on {name}, and nothing else has arrived there"
            ),
            Says::Unawaited => {
                format!("this arrives on {name}, which no thread waits on")
            }
            Says::StuckFresh => format!(
                "nothing ever arrives on {name}: if it stands for an empty stage, the first lap waits for parity 1"
            ),
        };
        let place = self.place(clue.point);
        Site { place, label }
    }
}
