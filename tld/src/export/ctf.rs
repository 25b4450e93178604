//! The Common Trace Format 1.8: a folder with the metadata and a stream of packets for each CPU.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::View;
use super::filter::Filter;
use super::tsdl;
use crate::decode::{Event, EventKind, Jump, Record, Trace};
use crate::select::Point;

const METADATA: &str = "metadata";
const STREAM_PREFIX: &str = "cpu_";
const PACKET_MAGIC: u32 = 0xC1FC_1FC1;
const PACKET_HEADER_BYTES: usize = 52;
const PACKET_BYTES: usize = 16 << 10;

/// Each is a file and a buffer.
const MAX_CPUS: usize = 1024;

pub struct Ctf<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    folder: &'a Path,
    streams: BTreeMap<u16, Stream>,
    /// The id of each kind of event that has occurred. A tail call changes an exit's fields.
    ids: HashMap<(usize, Point, Option<Jump>), u32>,
    /// Whether events have priorities and a state. The first record decides.
    has_task_state: bool,
}

struct Stream {
    path: PathBuf,
    cpu: u16,
    /// The packet in the making.
    events: Vec<u8>,
    begin_ns: u64,
    end_ns: u64,
    /// Where its latest event starts, and the time of the one before.
    latest: (usize, u64),
    /// The loss that it will tell, counted from the start of the stream.
    discarded: u64,
    /// That which the packet before it told, if there is one.
    told: Option<u64>,
    /// Loss since the latest event.
    newly_discarded: u64,
}

/// Whether `folder` holds nothing but an earlier export, and so may be replaced.
pub fn is_replaceable(folder: &Path) -> io::Result<bool> {
    let metadata = fs::read(folder.join(METADATA)).unwrap_or_default();
    let is_ours = String::from_utf8_lossy(&metadata).contains(tsdl::TRACER_NAME);
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let cpu = name
            .to_str()
            .and_then(|name| name.strip_prefix(STREAM_PREFIX));
        if !(is_ours && (name == METADATA || cpu.is_some_and(|cpu| cpu.parse::<u16>().is_ok()))) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl<'a> Ctf<'a> {
    /// `folder` is empty.
    pub fn new(trace: &'a Trace, filter: &'a Filter, folder: &'a Path) -> Self {
        Self {
            trace,
            filter,
            folder,
            streams: BTreeMap::new(),
            ids: HashMap::new(),
            has_task_state: false,
        }
    }

    fn begin_metadata(&self) -> io::Result<()> {
        let preamble = tsdl::preamble(self.trace.title(), self.has_task_state);
        fs::write(self.folder.join(METADATA), preamble)
    }

    fn stream(&mut self, event: &Event<'_>) -> io::Result<&mut Stream> {
        let cpu = event.context.cpu;
        if self.streams.len() == MAX_CPUS && !self.streams.contains_key(&cpu) {
            return Err(io::Error::other(format!(
                "the trace has more than {MAX_CPUS} CPUs"
            )));
        }
        Ok(self.streams.entry(cpu).or_insert_with(|| Stream {
            path: self.folder.join(format!("{STREAM_PREFIX}{cpu}")),
            cpu,
            events: Vec::new(),
            begin_ns: event.time_ns,
            end_ns: event.time_ns,
            latest: (0, event.time_ns),
            discarded: 0,
            told: None,
            newly_discarded: 0,
        }))
    }

    fn record(&mut self, event: &Event<'_>, record: &Record<'_>) -> io::Result<()> {
        let context = &event.context;
        if self.ids.is_empty() {
            self.has_task_state = context.state.is_some();
            self.begin_metadata()?;
        }
        let next_id = self.ids.len() as u32;
        let id = *self
            .ids
            .entry((
                record.probe_index,
                record.point,
                record.has_lost_result().then_some(record.jump),
            ))
            .or_insert(next_id);
        if id == next_id {
            append(
                &self.folder.join(METADATA),
                tsdl::event(id, record).as_bytes(),
            )?;
        }
        let has_task_state = self.has_task_state;
        let stream = self.stream(event)?;
        // Readers give up on a stream whose time goes back, as that of RTEMS's own SMP traces can.
        let time_ns = event.time_ns.max(stream.end_ns);
        stream.begin_event(time_ns)?;

        let out = &mut stream.events;
        out.extend(id.to_le_bytes());
        out.extend(time_ns.to_le_bytes());
        out.extend(context.task.to_le_bytes());
        out.push(context.irq.into());
        if has_task_state {
            let task = context.state.unwrap_or_default();
            out.extend(
                [task.priority, task.real_priority, task.state]
                    .map(u32::to_le_bytes)
                    .as_flattened(),
            );
        }
        tsdl::encode(record, out);
        Ok(())
    }
}

impl View for Ctf<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        match event.kind {
            _ if !self.filter.takes(event) => Ok(()),
            EventKind::Record(record) => self.record(event, &record),
            EventKind::Lost(count) => {
                let stream = self.stream(event)?;
                stream.newly_discarded = stream.newly_discarded.saturating_add(count);
                Ok(())
            }
            EventKind::Pause | EventKind::Reset => Ok(()),
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        self.streams.values_mut().try_for_each(Stream::finish)?;
        if self.ids.is_empty() {
            self.begin_metadata()?;
        }
        Ok(())
    }
}

// Readers find loss by comparing a packet's count with that of the one before, and place it between
// their ends. So loss is told by a packet of one event, which is never the first. Trace Compass
// stops reading at any empty packet but the first.
impl Stream {
    fn begin_event(&mut self, time_ns: u64) -> io::Result<()> {
        let tells_loss = self.told.is_some_and(|told| told != self.discarded);
        if tells_loss || self.newly_discarded > 0 || self.events.len() >= PACKET_BYTES {
            self.end_packet()?;
        }
        self.latest = (self.events.len(), self.end_ns);
        self.end_ns = time_ns;
        Ok(())
    }

    /// The next packet will tell what has been lost since the latest event.
    fn end_packet(&mut self) -> io::Result<()> {
        if !self.events.is_empty() || self.told.is_none() {
            self.write_packet()?;
        }
        let lost = std::mem::take(&mut self.newly_discarded);
        self.discarded = self.discarded.saturating_add(lost);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.newly_discarded > 0 {
            let (start, before_ns) = self.latest;
            let last_event = self.events.split_off(start);
            let end_ns = std::mem::replace(&mut self.end_ns, before_ns);
            self.end_packet()?;
            (self.events, self.end_ns) = (last_event, end_ns);
        }
        self.write_packet()
    }

    fn write_packet(&mut self) -> io::Result<()> {
        let bits = (PACKET_HEADER_BYTES + self.events.len()) as u64 * 8;
        let mut packet = Vec::new();
        packet.extend([PACKET_MAGIC, 0].map(u32::to_le_bytes).as_flattened());
        packet.extend(
            [self.begin_ns, self.end_ns, bits, bits, self.discarded]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        packet.extend(u32::from(self.cpu).to_le_bytes());
        packet.append(&mut self.events);
        (self.begin_ns, self.told) = (self.end_ns, Some(self.discarded));
        append(&self.path, &packet)
    }
}

/// Opens the file each time, since a process may have fewer open files than a machine has CPUs.
fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(bytes)
}
