//! Streams and events. All work is done when its call returns, so they are only handles, and
//! what the last launch of each stream leaves for a programmatic dependent.

use std::collections::HashMap;
use std::time::Instant;

use txbarrier_machine::Trail;

use super::error::{Answer, Code};
use super::flags::EVENT_DISABLE_TIMING;
use super::{Context, Words};

/// Null, `cudaStreamLegacy` and `cudaStreamPerThread` come before the first handle.
const LAST_DEFAULT_STREAM: u64 = 2;
const HIGHEST_PRIORITY: i32 = -5;

#[derive(Default)]
pub struct Streams {
    handles: u64,
    streams: HashMap<u64, Stream>,
    events: HashMap<u64, Event>,
    /// For each stream whose last work is a launch that nobody has waited for.
    trails: HashMap<u64, Trail>,
}

#[derive(Clone, Copy, Default)]
pub struct Stream {
    pub flags: i32,
    pub priority: i32,
}

pub struct Event {
    is_timed: bool,
    recorded: Option<Instant>,
}

impl Streams {
    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        LAST_DEFAULT_STREAM + self.handles
    }

    pub fn find(&self, handle: u64) -> Answer<Stream> {
        let default = (handle <= LAST_DEFAULT_STREAM).then(Stream::default);
        let stream = self.streams.get(&handle).copied().or(default);
        Ok(stream.ok_or(Code::InvalidResourceHandle)?)
    }

    /// Notes that a stream's launches are over before whatever follows, and gives the last one's trail.
    pub fn drain(&mut self, handle: u64) -> Option<Trail> {
        self.trails.remove(&same_default(handle))
    }

    pub fn drain_all(&mut self) {
        self.trails.clear();
    }

    pub fn leave_trail(&mut self, handle: u64, trail: Trail) {
        self.trails.insert(same_default(handle), trail);
    }

    /// Whether a launch may still be running on a GPU, beside a new one in this stream. The default
    /// stream waits for others, and they for it.
    pub fn has_rival(&self, handle: u64) -> bool {
        let is_concurrent = |&other: &u64| match (same_default(handle), other) {
            (0, it) | (it, 0) => self.streams.get(&it).is_some_and(|it| it.flags != 0),
            _ => true,
        };
        self.trails.keys().any(is_concurrent)
    }

    pub fn destroy(&mut self, handle: u64) -> Answer {
        Code::InvalidResourceHandle.unless(self.streams.remove(&handle).is_some())
    }

    pub fn event(&mut self, handle: u64) -> Answer<&mut Event> {
        Ok((self.events.get_mut(&handle)).ok_or(Code::InvalidResourceHandle)?)
    }

    pub fn destroy_event(&mut self, handle: u64) -> Answer {
        Code::InvalidResourceHandle.unless(self.events.remove(&handle).is_some())
    }

    pub fn record(&mut self, handle: u64) -> Answer {
        let event = self.event(handle)?;
        event.recorded = event.is_timed.then(Instant::now);
        Ok(())
    }
}

/// Null and `cudaStreamLegacy` are one stream.
fn same_default(handle: u64) -> u64 {
    if handle == 1 { 0 } else { handle }
}

impl Context<'_> {
    pub(super) fn create_stream(&mut self, out: u64, flags: u64, priority: u64) -> Answer {
        let handle = self.streams.new_handle();
        let stream = Stream {
            flags: flags as i32,
            priority: (priority as i32).clamp(HIGHEST_PRIORITY, 0),
        };
        self.streams.streams.insert(handle, stream);
        self.put_word(out, handle)
    }

    pub(super) fn get_priority_range(&mut self, [lowest_out, highest_out, ..]: Words) -> Answer {
        for (out, priority) in [(lowest_out, 0), (highest_out, HIGHEST_PRIORITY)] {
            if out != 0 {
                self.put_int(out, priority)?;
            }
        }
        Ok(())
    }

    pub(super) fn create_event(&mut self, out: u64, flags: u64) -> Answer {
        let handle = self.streams.new_handle();
        let event = Event {
            is_timed: flags as u32 & EVENT_DISABLE_TIMING == 0,
            recorded: None,
        };
        self.streams.events.insert(handle, event);
        self.put_word(out, handle)
    }

    /// The time that the machine took, which says nothing of a GPU's.
    pub(super) fn elapsed_time(&mut self, [out, start, end, ..]: Words) -> Answer {
        let (start, end) = (
            self.streams.event(start)?.recorded,
            self.streams.event(end)?.recorded,
        );
        let (start, end) = start.zip(end).ok_or(Code::InvalidResourceHandle)?;
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        self.put(out, (seconds * 1e3).to_le_bytes())
    }
}
