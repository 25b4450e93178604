//! Perfetto's native format: a track a lane, a slice a call.
//!
//! A slice is begun when its entry goes by. If the call turns out to have no exit, any end would
//! invent a duration, so the one byte that says "begin" is changed in the file to "instant".

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use prost::Message;

use super::View;
use super::filter::Filter;
use super::line::Line;
use super::notes::describe_gap;
use super::values::{field_name, marked_text, readable};
use crate::decode::{Calls, Decoded, Event, EventKind, Jump, Lane, Record, Trace, Value};
use crate::select::Point;
use proto::{Annotation, Datum, Packet, TrackDescriptor, TrackEvent};

const FLUSH_BYTES: usize = 256 << 10;
const ROOT_TRACK: u64 = 1;
const GAP_TRACK: u64 = 2;

/// The fields of Perfetto's messages that are written here, by their published numbers.
pub(super) mod proto {
    pub const SLICE_BEGIN: u8 = 1;
    pub const SLICE_END: u8 = 2;
    pub const INSTANT: u8 = 3;

    /// Files of these, end to end, are one trace.
    #[derive(prost::Message)]
    pub struct Trace {
        #[prost(message, required, tag = "1")]
        pub packet: Packet,
    }

    #[derive(prost::Message)]
    pub struct Packet {
        #[prost(uint64, optional, tag = "8")]
        pub timestamp: Option<u64>,
        #[prost(uint32, tag = "10")]
        pub trusted_packet_sequence_id: u32,
        #[prost(message, optional, tag = "11")]
        pub track_event: Option<TrackEvent>,
        #[prost(message, optional, tag = "60")]
        pub track_descriptor: Option<TrackDescriptor>,
    }

    #[derive(prost::Message)]
    pub struct TrackDescriptor {
        #[prost(uint64, tag = "1")]
        pub uuid: u64,
        #[prost(string, tag = "2")]
        pub name: String,
        #[prost(uint64, optional, tag = "5")]
        pub parent_uuid: Option<u64>,
    }

    #[derive(prost::Message)]
    pub struct TrackEvent {
        #[prost(message, repeated, tag = "4")]
        pub debug_annotations: Vec<Annotation>,
        #[prost(uint32, tag = "9")]
        pub kind: u32,
        #[prost(uint64, tag = "11")]
        pub track_uuid: u64,
        #[prost(string, optional, tag = "22")]
        pub category: Option<String>,
        #[prost(string, optional, tag = "23")]
        pub name: Option<String>,
    }

    #[derive(prost::Message)]
    pub struct Annotation {
        #[prost(oneof = "Datum", tags = "2, 3, 4, 5, 6, 7")]
        pub datum: Option<Datum>,
        #[prost(string, optional, tag = "10")]
        pub name: Option<String>,
        #[prost(message, repeated, tag = "11")]
        pub dict_entries: Vec<Annotation>,
        #[prost(message, repeated, tag = "12")]
        pub array_values: Vec<Annotation>,
    }

    #[derive(prost::Oneof)]
    pub enum Datum {
        #[prost(bool, tag = "2")]
        Bool(bool),
        #[prost(uint64, tag = "3")]
        Unsigned(u64),
        #[prost(int64, tag = "4")]
        Signed(i64),
        #[prost(double, tag = "5")]
        Double(f64),
        #[prost(string, tag = "6")]
        Text(String),
        #[prost(uint64, tag = "7")]
        Pointer(u64),
    }
}

pub struct Perfetto<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    /// A call's mark is the offset of the byte that begins its slice, if it has one.
    calls: Calls<'a, Option<u64>>,
    packets: Packets<'a>,
}

struct Packets<'a> {
    file: &'a File,
    written: u64,
    buffer: Vec<u8>,
    tracks: HashSet<u64>,
}

impl<'a> Perfetto<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, file: &'a File) -> Self {
        let mut packets = Packets {
            file,
            written: 0,
            buffer: Vec::new(),
            tracks: HashSet::new(),
        };
        packets.track(ROOT_TRACK, || trace.title().into());
        Self {
            trace,
            filter,
            calls: Calls::with_marks(trace),
            packets,
        }
    }
}

impl View for Perfetto<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let pairing = self.calls.pair(event);
        for offset in pairing.abandoned.iter().filter_map(|call| call.mark.get()) {
            self.packets.change(offset, proto::INSTANT)?;
        }
        let is_taken = match pairing.returned {
            Some(call) => call.mark.get().is_some(),
            None => self.filter.takes_call(event),
        };
        if !is_taken {
            return Ok(());
        }
        let (mut item, mut annotations) = (TrackEvent::default(), Vec::new());
        if let Some(record) = event.record() {
            let lane = Lane::of(&event.context);
            item.track_uuid = self
                .packets
                .track(track_of(lane), || self.trace.lane_name(lane));
            annotations = arguments(&record);
            if pairing.returned.is_none() {
                let suffix = if record.point == Point::Return {
                    " returns"
                } else {
                    ""
                };
                item.name = Some(record.title().to_owned() + suffix);
                item.category = Some(record.probe.provider.clone());
            }
        } else {
            item.track_uuid = self.packets.track(GAP_TRACK, || "gaps in the trace".into());
            item.name = Some(describe_gap(event));
            if let EventKind::Lost(count) = event.kind {
                annotations.push(named("count", Datum::Unsigned(count)));
            }
        }
        if self.trace.schema.rings.cpus > 1 && pairing.returned.is_none() {
            annotations.push(named("on cpu", Datum::Unsigned(event.context.cpu.into())));
        }
        let kind = match (pairing.entered, pairing.returned) {
            (Some(_), _) => proto::SLICE_BEGIN,
            (_, Some(_)) => proto::SLICE_END,
            _ => proto::INSTANT,
        };
        // Fields go in the order of their numbers, so those set so far follow the kind's byte.
        let from_kind = item.encoded_len() as u64 + 1;
        (item.kind, item.debug_annotations) = (kind.into(), annotations);
        let end = self.packets.add(Packet {
            timestamp: Some(event.time_ns),
            track_event: Some(item),
            ..Packet::default()
        });
        if let Some(call) = pairing.entered {
            call.mark.set(Some(end - from_kind));
        }
        if self.packets.buffer.len() >= FLUSH_BYTES {
            self.packets.flush()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.packets.flush()
    }
}

impl Packets<'_> {
    /// Describes a track, the first time that it is used.
    fn track(&mut self, uuid: u64, name: impl FnOnce() -> String) -> u64 {
        if self.tracks.insert(uuid) {
            self.add(Packet {
                track_descriptor: Some(TrackDescriptor {
                    uuid,
                    name: name(),
                    parent_uuid: (uuid != ROOT_TRACK).then_some(ROOT_TRACK),
                }),
                ..Packet::default()
            });
        }
        uuid
    }

    /// Returns the offset of the packet's end.
    fn add(&mut self, mut packet: Packet) -> u64 {
        packet.trusted_packet_sequence_id = 1;
        // A vector always has room.
        let _ = proto::Trace { packet }.encode(&mut self.buffer);
        self.written + self.buffer.len() as u64
    }

    fn change(&mut self, offset: u64, byte: u8) -> io::Result<()> {
        match offset.checked_sub(self.written) {
            Some(index) => self.buffer[index as usize] = byte,
            None => self.file.write_all_at(&[byte], offset)?,
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, self.written)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

fn track_of(lane: Lane) -> u64 {
    match lane {
        Lane::Cpu(cpu) => 1 << 16 | u64::from(cpu),
        Lane::Interrupts(cpu) => 2 << 16 | u64::from(cpu),
        Lane::Task(task) => (u64::from(task.life) + 1) << 32 | u64::from(task.id),
    }
}

fn arguments(record: &Record<'_>) -> Vec<Annotation> {
    let annotations = record.arguments().enumerate().map(|(index, argument)| {
        let name = match record.point {
            // A slice has its arguments and its result in one list, and no parameter is a keyword.
            Point::Return => "return".into(),
            _ => field_name(record, index),
        };
        match argument.text() {
            Some(text) => named(&name, Datum::Text(marked_text(text))),
            None => annotation(Some(name), &argument.value),
        }
    });
    let tail = (record.jump == Jump::Left).then(|| named("tail call", Datum::Bool(true)));
    annotations.chain(tail).collect()
}

fn named(name: &str, datum: Datum) -> Annotation {
    Annotation {
        name: Some(name.into()),
        datum: Some(datum),
        ..Annotation::default()
    }
}

fn annotation(name: Option<String>, value: &Value<'_>) -> Annotation {
    let datum = match value.decode() {
        Decoded::Bool(truth) => Some(Datum::Bool(truth)),
        Decoded::Enum {
            name: Some(name), ..
        } => Some(Datum::Text(name.into())),
        Decoded::Signed(number) | Decoded::Enum { number, .. } => Some(
            i64::try_from(number).map_or_else(|_| Datum::Text(number.to_string()), Datum::Signed),
        ),
        Decoded::Unsigned(number) => Some(
            u64::try_from(number).map_or_else(|_| Datum::Text(number.to_string()), Datum::Unsigned),
        ),
        Decoded::Float(number) => Some(Datum::Double(number)),
        Decoded::Pointer(_) if value.target_name().is_some() => Some(Datum::Text(readable(value))),
        Decoded::Pointer(address) => Some(Datum::Pointer(address)),
        Decoded::Bytes(bytes) => Some(Datum::Text(Line::make(|line| _ = line.hex_bytes(bytes)))),
        Decoded::Missing => Some(Datum::Text("(cut)".into())),
        Decoded::Unknown | Decoded::Variant(_) => Some(Datum::Text(readable(value))),
        Decoded::Members | Decoded::Elements => None,
    };
    let mut whole = Annotation {
        name,
        datum,
        ..Annotation::default()
    };
    if whole.datum.is_none() {
        let members = value.named_members().into_iter();
        whole.dict_entries = members
            .map(|(name, part)| annotation(Some(name.into()), &part))
            .collect();
        whole.array_values = value
            .elements()
            .map(|part| annotation(None, &part))
            .collect();
    }
    whole
}
