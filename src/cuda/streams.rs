//! Streams and events. All work is done when its call returns, so they are only handles.

use std::collections::HashMap;
use std::time::Instant;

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
