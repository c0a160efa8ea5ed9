//! The flags that each call takes.

use super::Words;
use super::error::{Answer, Code};

pub const EVENT_DISABLE_TIMING: u32 = 2;
const EVENT_INTERPROCESS: u32 = 4;
/// The bits that say how a thread of the host waits, of which one at most may be set.
const SCHEDULES: u32 = 7;

/// Refuses the flags that a card refuses.
pub fn check(name: &str, words: Words) -> Answer {
    let [first, second, third, fourth, fifth, ..] = words.map(|it| it as u32);
    Code::InvalidValue.unless(match name {
        "cudaEventRecordWithFlags" | "cudaStreamWaitEvent" => match third {
            // It marks a node of a graph, and no stream is capturing one.
            1 => return Err(Code::IllegalState.into()),
            flags => flags == 0,
        },
        "cudaEventCreateWithFlags" => {
            second < 8 && second & (EVENT_INTERPROCESS | EVENT_DISABLE_TIMING) != EVENT_INTERPROCESS
        }
        "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => second < 2,
        "cudaStreamAddCallback" => fourth == 0,
        "cudaMallocManaged" => matches!(third, 1 | 2),
        "cudaHostAlloc" => third < 8,
        "cudaHostRegister" => third < 16,
        "cudaHostGetDevicePointer" => third == 0,
        "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => fifth < 2,
        "cudaSetDeviceFlags" => first < 0x100 && (first & SCHEDULES).count_ones() < 2,
        _ => true,
    })
}
