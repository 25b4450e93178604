//! The output of a script that ran on the target.
//!
//! Its prints are records, and its tables are bytes. `BEGIN` and `END` print from here.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;

use trace_buffer::table::{Kind, state};

use super::captured::Trusted;
use super::doubts::Doubts;
use super::machine::Machine;
use super::moment::{Moment, as_s64};
use super::output::{Datum, Format, Output};
use crate::decode::{Event, EventKind, Record, Trace, counted};
use crate::error::{Error, Result, Source, Warning};
use crate::export::View;
use crate::export::filter::Filter;
use crate::export::notes::Detail;
use crate::query::layout::{self, lay_out};
use crate::query::script::{Item, Print, Script, Table, Type};
use crate::query::{Image, check, parse};
use crate::schema::{self, Schema};

/// The script that was linked into the traced image.
pub fn linked_script(schema: &Schema, linked: &schema::Script) -> Result<Script> {
    let unusable = || {
        Error::new("the script in this trace does not fit its schema")
            .help("read it with the tld that linked the program, or use `tld report --format json`")
    };
    let (probes, prints) = schema
        .probes
        .split_at_checked(linked.first_print)
        .ok_or_else(unusable)?;
    let source = Arc::new(Source {
        name: linked.name.clone(),
        text: linked.text.clone(),
    });
    let image = Image {
        probes,
        types: &schema.types,
        longest_text: linked.longest_text.min(layout::MAX_TEXT),
    };
    let script = parse(source).and_then(|syntax| check(&syntax, image, &mut Trusted));
    let script = script.map_err(|_| unusable())?;
    let fits =
        lay_out(&script, linked.rows).0 == linked.tables && prints.len() == script.prints.len();
    fits.then_some(script).ok_or_else(unusable)
}

pub struct Recorded<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    script: &'a Script,
    linked: &'a schema::Script,
    machine: Machine<'a>,
    /// What shows the usual records among the prints.
    listing: Option<&'a mut dyn View>,
    has_listed: bool,
    time_ns: u64,
    lost: u64,
    doubts: Doubts,
    warnings: Vec<Warning>,
}

impl<'a> Recorded<'a> {
    pub fn new(
        trace: &'a Trace,
        filter: &'a Filter,
        (script, linked): (&'a Script, &'a schema::Script),
        (format, out): (Format, &'a mut dyn Write),
        listing: Option<&'a mut dyn View>,
    ) -> Self {
        let mut machine = Machine::new(script, Output::new(trace, format, out));
        let doubts = Doubts::default();
        machine.begin(&Moment::outside(trace, "BEGIN", 0, &doubts));
        Self {
            trace,
            filter,
            script,
            linked,
            machine,
            listing,
            has_listed: false,
            time_ns: 0,
            lost: 0,
            doubts,
            warnings: Vec::new(),
        }
    }

    /// Why the output may be incomplete.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn warn(&mut self, message: impl Into<String>, help: &str) {
        self.warnings.push(Warning::new(message).help(help));
    }

    fn values(&self, print: &Print, record: &Record<'_>) -> Vec<Datum> {
        let mut arguments = record.arguments();
        let value = |item: &Item| match item {
            Item::Literal(text) => Datum::Text(text.clone()),
            Item::Probe => {
                let site = arguments.next().map_or(0, |site| as_s64(&site));
                let name = layout::site_name(&self.trace.schema.probes, site as usize);
                Datum::Text(name.unwrap_or_default().as_bytes().into())
            }
            Item::Computed(Type::Text(_)) => {
                let text = arguments.next().and_then(|argument| argument.captured);
                Datum::Text(text.map_or_else(Rc::default, |text| text.bytes.into()))
            }
            Item::Computed(_) => Datum::Number(arguments.next().map_or(0, |value| as_s64(&value))),
        };
        print.items.iter().map(value).collect()
    }

    /// Takes the target's tables in place of those that `BEGIN` made here.
    fn load(&mut self) -> Option<()> {
        let bytes = self.trace.tables.as_deref()?;
        let (_, total) = lay_out(self.script, self.linked.rows);
        let bytes = bytes.get(..usize::try_from(total * 4).ok()?)?;
        let big_endian = self.trace.schema.big_endian;
        let order = if big_endian {
            u32::from_be_bytes
        } else {
            u32::from_le_bytes
        };
        let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(order).collect();
        self.tell_state(words[state::FLAGS], words[state::MISSED]);
        if words[state::FLAGS] & state::BEGUN == 0 {
            return Some(());
        }
        for (index, (table, place)) in self
            .script
            .tables
            .iter()
            .zip(&self.linked.tables)
            .enumerate()
        {
            let shape = table.shape();
            let (dropped, stored) =
                shape.stored(&words, place.offset as usize, place.rows as usize);
            let rows = &mut self.machine.tables[index];
            *rows = Default::default();
            for row in stored {
                let row = with_host_text(table, row, big_endian);
                let (key, value) = row.split_at(shape.key_words());
                rows.insert(key, value);
            }
            if dropped > 0 {
                let (name, dropped) = (&table.name, counted(dropped, "update"));
                let rows = counted(place.rows.into(), "row");
                let message =
                    format!("`{name}` is incomplete: its {rows} had no room for {dropped}");
                self.warn(message, "link with a larger --table-rows");
            }
        }
        Some(())
    }

    fn tell_state(&mut self, flags: u32, missed: u32) {
        if missed > 0 {
            let missed = counted(missed.into(), "event");
            self.warn(
                format!("the figures are incomplete: the script missed {missed}"),
                "they came while its tables were locked, and could not wait",
            );
        }
        if flags & state::BUSY != 0 {
            self.warn(
                "the tables were saved in the middle of an event",
                "a row that it was changing may be wrong",
            );
        }
        if flags & state::UNREAD != 0 {
            self.warn(
                "the script took 0 for some values that it could not read",
                "a pointer was null, or led to memory that may not be read",
            );
        }
        if flags & state::CUT != 0 {
            let longest = self.linked.longest_text;
            self.warn(
                format!("the script saw only the first {longest} bytes of some strings"),
                "link with a larger --strings BYTES",
            );
        }
    }
}

/// A row whose strings, having been read as the target's words, are bytes in order again.
fn with_host_text(table: &Table, row: &[u32], big_endian: bool) -> Vec<u32> {
    let columns = table.keys.iter().chain([&table.value]);
    let mut is_text = columns
        .flat_map(|column| std::iter::repeat_n(column.kind == Kind::Text, column.words as usize));
    let is_foreign = big_endian != cfg!(target_endian = "big");
    let word = |word: &u32| match is_text.next() {
        Some(true) if is_foreign => word.swap_bytes(),
        _ => *word,
    };
    row.iter().map(word).collect()
}

impl View for Recorded<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        self.time_ns = event.time_ns;
        let record = event.record();
        let index =
            record.and_then(|record| record.probe_index.checked_sub(self.linked.first_print));
        if let (Some(record), Some(index)) = (record, index) {
            if let Some(listing) = self.listing.as_mut().filter(|_| self.has_listed) {
                listing.flush()?;
            }
            if self.filter.takes(event) {
                let print = &self.script.prints[index];
                let values = self.values(print, &record);
                self.machine.output.print(print, values);
            }
            return self.machine.output.flush_if_full();
        }
        match event.kind {
            EventKind::Lost(count) => self.lost = self.lost.saturating_add(count),
            // Where only prints are shown, a pause comes from the script's `stop()`, and is no news.
            EventKind::Pause if !self.has_listed => return Ok(()),
            _ => {}
        }
        let Some(listing) = &mut self.listing else {
            return Ok(());
        };
        self.has_listed = true;
        self.machine.output.end_line();
        self.machine.output.flush()?;
        listing.event(event)
    }

    fn detail(&self) -> Detail {
        let listing = self.listing.as_ref();
        listing.map_or(Detail::Answer, |listing| listing.detail())
    }

    fn flush(&mut self) -> io::Result<()> {
        let listing = self.listing.as_mut();
        listing.map_or(Ok(()), |listing| listing.flush())?;
        self.machine.output.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.lost > 0 && !self.script.prints.is_empty() {
            let message = "what the script printed may be incomplete, but its tables miss no event";
            self.warn(message, "raise --buffer-size, or print less");
        }
        if self.load().is_some() || self.script.tables.is_empty() {
            let end = Moment::outside(self.trace, "END", self.time_ns, &self.doubts);
            self.machine.end(&end);
        } else {
            self.warn(
                "this trace lacks the script's tables, so they and `END` are left out",
                "tld_drain sends them only after tld_stop(); or call tld_dump, or save the memory",
            );
        }
        self.machine.output.flush()
    }
}
