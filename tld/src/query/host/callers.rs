//! A script's `caller` is a number until it is shown, since the target has no names.

use std::collections::HashMap;

use trace_buffer::table::{Column, Kind, Statistic, number};

use super::store::{Rows, packed};
use crate::decode::{CallSite, Trace};
use crate::query::script::Table;

/// `value` has the probe in its high half, and the caller's word in the low.
pub fn describe(trace: &Trace, value: u64) -> String {
    CallSite::describe(trace.caller((value >> 32) as u32, value as u32))
}

/// The table and its whole `rows`, with a string for each caller. `None` if it has none.
pub fn named(trace: &Trace, table: &Table, rows: &[Vec<u32>]) -> Option<(Table, Vec<Vec<u32>>)> {
    let mut starts = Vec::new();
    let mut start = 0;
    for column in table.keys.iter().chain([&table.value]) {
        starts.extend((column.kind == Kind::Caller).then_some(start));
        start += column.words as usize;
    }
    starts.first()?;
    let mut names = HashMap::new();
    for (row, &start) in rows
        .iter()
        .flat_map(|row| starts.iter().map(move |it| (row, it)))
    {
        let value = number(&row[start..]);
        names.entry(value).or_insert_with(|| describe(trace, value));
    }
    let text = Column::text(names.values().map(String::len).max().unwrap_or(0) as u32);
    let mut shown = table.clone();
    let columns = shown.keys.iter_mut().chain([&mut shown.value]);
    for column in columns.filter(|column| column.kind == Kind::Caller) {
        *column = text;
    }

    let rows = rows.iter().map(|row| {
        let mut row = row.clone();
        for &start in starts.iter().rev() {
            let name = names[&number(&row[start..])].as_bytes();
            row.splice(start..start + 2, packed(name, text.words as usize));
        }
        row
    });
    let shape = shown.shape();
    let rows = if shown.statistic == Statistic::Latest {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|one, other| shape.compare(one, other));
        rows
    } else {
        // One line may have become several calls.
        let mut merged = Rows::default();
        for row in rows {
            let (key, value) = row.split_at(shape.key_words());
            merged.merge(&shown, key, value);
        }
        merged.sorted(&shown)
    };
    Some((shown, rows))
}
