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
    launches: u64,
    /// For each stream whose last work is a launch that the host has not waited for: its number too.
    trails: HashMap<u64, (u64, Trail)>,
    /// What each stream's next work waits for, in other streams or by way of them.
    awaited: HashMap<u64, Progress>,
}

/// For some streams, the number of the last launch that is over.
type Progress = HashMap<u64, u64>;

fn advance(progress: &mut Progress, further: &Progress) {
    for (&stream, &launch) in further {
        let own = progress.entry(stream).or_default();
        *own = launch.max(*own);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Stream {
    pub flags: i32,
    pub priority: i32,
}

pub struct Event {
    is_timed: bool,
    recorded: Option<Instant>,
    progress: Progress,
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

    /// What is over once all the work of a stream is.
    fn progress(&self, handle: u64) -> Progress {
        let mut progress = self.awaited.get(&handle).cloned().unwrap_or_default();
        progress.extend(self.trails.get(&handle).map(|it| (handle, it.0)));
        progress
    }

    /// Notes that the host has seen some launches end.
    fn see_end(&mut self, progress: &Progress) {
        (self.trails).retain(|stream, (launch, _)| progress.get(stream) < Some(launch));
    }

    pub fn synchronize(&mut self, handle: u64) {
        self.enqueue(handle);
        self.see_end(&self.progress(same_default(handle)));
    }

    pub fn synchronize_all(&mut self) {
        self.trails.clear();
    }

    pub fn synchronize_event(&mut self, handle: u64) -> Answer {
        let progress = self.event(handle)?.progress.clone();
        self.see_end(&progress);
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: u64, event: u64) -> Answer {
        self.find(stream)?;
        self.join_default(same_default(stream));
        let progress = self.event(event)?.progress.clone();
        advance(
            self.awaited.entry(same_default(stream)).or_default(),
            &progress,
        );
        Ok(())
    }

    /// Has a stream's next work wait as the default stream does for all that block, and they for it.
    fn join_default(&mut self, own: u64) -> Progress {
        let mut awaited = self.awaited.get(&own).cloned().unwrap_or_default();
        let is_blocking = |it| self.streams.get(&it).is_none_or(|it| it.flags == 0);
        for &other in self.trails.keys().chain(self.awaited.keys()) {
            if (own == 0) != (other == 0) && is_blocking(own) && is_blocking(other) {
                advance(&mut awaited, &self.progress(other));
            }
        }
        self.awaited.insert(own, awaited.clone());
        awaited
    }

    /// Adds work to a stream. Gives the trail of the launch before it, unless something else has put that first.
    pub fn enqueue(&mut self, handle: u64) -> Option<Trail> {
        let own = same_default(handle);
        let mut awaited = self.join_default(own);
        let last = self
            .trails
            .get_mut(&own)
            .filter(|it| awaited.get(&own) < Some(&it.0));
        let trail = last.map(|(launch, trail)| {
            awaited.insert(own, *launch);
            std::mem::take(trail)
        });
        self.awaited.insert(own, awaited);
        trail
    }

    pub fn leave_trail(&mut self, handle: u64, trail: Trail) {
        self.launches += 1;
        self.trails
            .insert(same_default(handle), (self.launches, trail));
    }

    /// Whether a launch of another stream may still be running on a GPU, beside this one's last work.
    pub fn has_rival(&self, handle: u64) -> bool {
        let progress = self.progress(same_default(handle));
        (self.trails.iter()).any(|(stream, (launch, _))| progress.get(stream) < Some(launch))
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

    /// With no stream, the event does not tell that any launch is over.
    pub fn record(&mut self, handle: u64, stream: Option<u64>) -> Answer {
        let progress = stream.map(same_default).map(|it| {
            self.join_default(it);
            self.progress(it)
        });
        let event = self.event(handle)?;
        event.progress = progress.unwrap_or_default();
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
            progress: Progress::new(),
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
