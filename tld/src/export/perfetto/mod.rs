//! Perfetto's native format: a track a lane, a slice a call.
//!
//! A slice is begun when its entry goes by. If the call turns out to have no exit, any end would
//! invent a duration, so the one byte that says "begin" is changed in the file to "instant".

mod packets;
pub(super) mod proto;
mod schedule;

use std::fs::File;
use std::io;

use prost::Message;

use self::packets::{Packets, Track};
use self::proto::{Annotation, Datum, TrackEvent};
use self::schedule::KernelTracks;
use super::View;
use super::captured::extras_as_text;
use super::filter::Filter;
use super::line::Line;
use super::notes::describe_gap;
use super::values::{field_name, marked_text, readable};
use crate::decode::{Calls, Decoded, Event, EventKind, Jump, Lane, Record, Trace, Value};
use crate::select::Point;

pub struct Perfetto<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    /// A call's mark is the offset of the byte that begins its slice, if it has one.
    calls: Calls<'a, Option<u64>>,
    kernel: KernelTracks<'a>,
    packets: Packets<'a>,
}

impl<'a> Perfetto<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, file: &'a File) -> Self {
        Self {
            trace,
            filter,
            calls: Calls::with_marks(trace),
            kernel: KernelTracks::new(trace, filter),
            packets: Packets::new(trace, file),
        }
    }
}

impl View for Perfetto<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let pairing = self.calls.pair(event);
        for offset in pairing.abandoned.iter().filter_map(|call| call.mark.get()) {
            self.packets.change(offset, proto::INSTANT)?;
        }
        self.kernel.event(event, &pairing, &mut self.packets);
        self.packets.flush_if_full()?;
        let is_taken = match pairing.returned {
            Some(call) => call.mark.get().is_some(),
            None => self.filter.takes_call(event),
        };
        if !is_taken {
            return Ok(());
        }
        let (mut item, mut annotations) = (TrackEvent::default(), Vec::new());
        if let Some(record) = event.record() {
            item.track_uuid = self.packets.track(Track::Calls(Lane::of(&event.context)));
            item.flow_ids.extend(self.kernel.arrow_from(event));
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
            item.track_uuid = self.packets.track(Track::Gaps);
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
        let end = self.packets.event(event.time_ns, item);
        if let Some(call) = pairing.entered {
            call.mark.set(Some(end - from_kind));
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.kernel.finish(&mut self.packets);
        self.packets.flush()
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
    // The same expression may be captured at both ends of a slice.
    let end = if record.point == Point::Return {
        " at return"
    } else {
        ""
    };
    let extras = extras_as_text(record).into_iter();
    let extras = extras.map(|(name, text)| named(&(name + end), Datum::Text(text)));
    annotations.chain(extras).chain(tail).collect()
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
        _ if value.contents().is_some() || value.character().is_some() => {
            Some(Datum::Text(readable(value)))
        }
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
