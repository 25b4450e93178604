//! The file that is being written, and its tracks.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use prost::Message;

use super::proto::{self, CounterDescriptor, Packet, TrackDescriptor, TrackEvent};
use crate::decode::{Lane, Task, Trace};

const FLUSH_BYTES: usize = 256 << 10;
const ROOT_UUID: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Track {
    Gaps,
    /// The task that runs.
    Cpu(u16),
    Heap,
    HeapSinceGap,
    State(Task),
    Calls(Lane),
}

pub struct Packets<'a> {
    trace: &'a Trace,
    file: &'a File,
    written: u64,
    buffer: Vec<u8>,
    uuids: HashMap<Track, u64>,
    /// The place of each task's tracks, in the order in which the tasks show.
    task_ranks: HashMap<Task, i32>,
}

impl<'a> Packets<'a> {
    pub fn new(trace: &'a Trace, file: &'a File) -> Self {
        let mut packets = Self {
            trace,
            file,
            written: 0,
            buffer: Vec::new(),
            uuids: HashMap::new(),
            task_ranks: HashMap::new(),
        };
        packets.describe(TrackDescriptor {
            uuid: ROOT_UUID,
            name: trace.title().into(),
            child_ordering: Some(proto::BY_RANK),
            ..TrackDescriptor::default()
        });
        packets
    }

    /// Returns the track's number, and describes it the first time that it is used.
    pub fn track(&mut self, track: Track) -> u64 {
        if let Some(&uuid) = self.uuids.get(&track) {
            return uuid;
        }
        let uuid = ROOT_UUID + 1 + self.uuids.len() as u64;
        self.uuids.insert(track, uuid);
        let trace = self.trace;
        let (name, group, place) = match track {
            Track::Gaps => ("gaps in the trace".into(), 0, 0),
            Track::Cpu(cpu) => (format!("cpu {cpu}"), 1, cpu.into()),
            Track::Heap => ("heap in use".into(), 2, 0),
            Track::HeapSinceGap => ("heap in use, of blocks from after a gap".into(), 2, 1),
            Track::Calls(lane @ Lane::Interrupts(cpu)) => (trace.lane_name(lane), 3, cpu.into()),
            Track::State(task) => (
                trace.lane_name(Lane::Task(task)) + " state",
                4,
                self.rank(task),
            ),
            Track::Calls(lane @ Lane::Task(task)) => {
                (trace.lane_name(lane), 4, self.rank(task) + 1)
            }
            Track::Calls(lane @ Lane::Cpu(cpu)) => (trace.lane_name(lane), 5, cpu.into()),
        };
        let is_counter = matches!(track, Track::Heap | Track::HeapSinceGap);
        self.describe(TrackDescriptor {
            uuid,
            name,
            parent_uuid: Some(ROOT_UUID),
            counter: is_counter.then_some(CounterDescriptor { unit: proto::BYTES }),
            child_ordering: None,
            sibling_order_rank: Some(group << 24 | place),
        });
        uuid
    }

    /// Returns the offset of the event's end.
    pub fn event(&mut self, time_ns: u64, event: TrackEvent) -> u64 {
        self.add(Packet {
            timestamp: Some(time_ns),
            track_event: Some(event),
            ..Packet::default()
        });
        self.written + self.buffer.len() as u64
    }

    pub fn change(&mut self, offset: u64, byte: u8) -> io::Result<()> {
        match offset.checked_sub(self.written) {
            Some(index) => self.buffer[index as usize] = byte,
            None => self.file.write_all_at(&[byte], offset)?,
        }
        Ok(())
    }

    pub fn flush_if_full(&mut self) -> io::Result<()> {
        match self.buffer.len() >= FLUSH_BYTES {
            true => self.flush(),
            false => Ok(()),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, self.written)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    fn rank(&mut self, task: Task) -> i32 {
        let next = 2 * self.task_ranks.len().min(1 << 22) as i32;
        *self.task_ranks.entry(task).or_insert(next)
    }

    fn describe(&mut self, track: TrackDescriptor) {
        self.add(Packet {
            track_descriptor: Some(track),
            ..Packet::default()
        });
    }

    fn add(&mut self, mut packet: Packet) {
        packet.trusted_packet_sequence_id = 1;
        // A vector always has room.
        let _ = proto::Trace { packet }.encode(&mut self.buffer);
    }
}
