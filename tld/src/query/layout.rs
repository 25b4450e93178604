//! Where a script's tables lie in a target's memory, and what its prints record.

use trace_buffer::table::{BUCKETS, Column, Kind, Statistic, state};

use super::script::{Script, Table};
use crate::schema::{ScriptColumn, ScriptTable};
use crate::select::Point;

/// The most bytes of a string on a target, where each one that a clause uses takes stack.
pub const MAX_TEXT: u32 = 1024;

/// Describes each table, given the most rows that one may have, and counts the words of them all.
pub fn lay_out(script: &Script, most_rows: u32) -> (Vec<ScriptTable>, u64) {
    let mut words = state::HEADER_WORDS as u64;
    let describe = |table: &Table| {
        let rows = match (table.keys.len(), table.statistic) {
            (0, _) => 1,
            (1, Statistic::Histogram) => most_rows.min(BUCKETS),
            _ => most_rows,
        };
        let offset = words;
        let row_words = table.shape().row_words() as u64;
        words += state::TABLE_HEADER_WORDS as u64 + u64::from(rows) * row_words;
        ScriptTable {
            name: table.name.clone(),
            statistic: statistic_name(table.statistic).into(),
            keys: table.keys.iter().copied().map(column).collect(),
            value: column(table.value),
            offset,
            rows,
        }
    };
    (script.tables.iter().map(describe).collect(), words)
}

fn statistic_name(statistic: Statistic) -> &'static str {
    let mut known = super::check::AGGREGATIONS.iter();
    let found = known.find(|(_, each)| *each == statistic);
    found.map_or("variable", |(name, _)| name)
}

fn column(Column { kind, words }: Column) -> ScriptColumn {
    let kind = match kind {
        Kind::Signed => "signed",
        Kind::Unsigned => "unsigned",
        Kind::Hex => "hex",
        Kind::Caller => "caller",
        Kind::Text => "text",
        Kind::Bucket => "bucket",
    };
    ScriptColumn {
        kind: kind.into(),
        words,
    }
}

/// What a print records in place of the text of `probe`.
pub fn site_number(probe: usize, point: Point) -> usize {
    2 * probe + usize::from(point == Point::Return)
}

/// The text of `probe` for a [`site_number`].
#[cfg(feature = "cli")]
pub fn site_name(probes: &[crate::schema::Probe], site: usize) -> Option<String> {
    let probe = probes.get(site / 2)?;
    Some(probe.full_name(*probe.points().get(site % 2)?))
}
