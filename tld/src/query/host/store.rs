//! The rows of a table on the host. They are laid out as on a target, so that one routine prints both.

use foldhash::HashMap;
use trace_buffer::table::{Kind, Statistic, number};

use crate::query::script::Table;

/// The most rows that `tld query` keeps in one table.
pub const MAX_ROWS: usize = 1 << 24;

#[derive(Default)]
pub struct Rows {
    /// Values by their keys.
    rows: HashMap<Box<[u32]>, Box<[u32]>>,
    /// The updates that found no room.
    pub dropped: u64,
}

pub fn halves(value: i64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// `text` as `count` words, with zeros after it.
#[inline]
pub fn packed(text: &[u8], count: usize) -> impl Iterator<Item = u32> {
    let (whole, rest) = text.as_chunks();
    let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    (0..count).map(move |index| match whole.get(index) {
        Some(bytes) => u32::from_ne_bytes(*bytes),
        None if index == whole.len() => u32::from_ne_bytes(last),
        None => 0,
    })
}

impl Rows {
    pub fn get(&self, key: &[u32]) -> &[u32] {
        self.rows.get(key).map_or(&[], |value| value)
    }

    pub fn remove(&mut self, key: &[u32]) {
        self.rows.remove(key);
    }

    pub fn insert(&mut self, key: &[u32], value: &[u32]) {
        self.rows.insert(key.into(), value.into());
    }

    /// Calls `change` with a row's value, which starts as zeros, and whether it is new.
    #[inline]
    pub fn update<T>(
        &mut self,
        table: &Table,
        key: &[u32],
        change: impl FnOnce(&mut [u32], bool) -> T,
    ) -> T {
        if let Some(value) = self.rows.get_mut(key) {
            return change(value, false);
        }
        let mut value = vec![0; table.shape().value_words()];
        let result = change(&mut value, true);
        if self.rows.len() < MAX_ROWS {
            self.rows.insert(key.into(), value.into());
        } else {
            self.dropped += 1;
        }
        result
    }

    /// Adds a data point to an aggregation.
    pub fn add(&mut self, table: &Table, key: &[u32], point: i64) {
        let exact = |value: i64| match table.value.kind {
            Kind::Signed => i128::from(value),
            _ => i128::from(value as u64),
        };
        self.update(table, key, |value, is_new| {
            let old = number(value) as i64;
            let first = match table.statistic {
                Statistic::Minimum if !is_new && exact(old) < exact(point) => old,
                Statistic::Maximum if !is_new && exact(old) > exact(point) => old,
                Statistic::Latest | Statistic::Minimum | Statistic::Maximum => point,
                Statistic::Count | Statistic::Histogram | Statistic::Sum => old.wrapping_add(point),
                Statistic::Average | Statistic::Deviation => {
                    let (sum, squares) = value[2..].split_at_mut(4);
                    add_to(sum, exact(point) as u128);
                    add_to(squares, exact(point).unsigned_abs().pow(2));
                    old.wrapping_add(1)
                }
            };
            value[..2].copy_from_slice(&halves(first));
        });
    }

    /// Adds all the data points of another row of an aggregation.
    pub fn merge(&mut self, table: &Table, key: &[u32], other: &[u32]) {
        if !matches!(table.statistic, Statistic::Average | Statistic::Deviation) {
            return self.add(table, key, number(other) as i64);
        }
        self.update(table, key, |value, _| {
            // The count, the sum and the sum of squares.
            for part in [0..2, 2..6, 6..other.len()] {
                let mut carry = 0;
                for (word, added) in value[part.clone()].iter_mut().zip(&other[part]) {
                    carry += u64::from(*word) + u64::from(*added);
                    (*word, carry) = (carry as u32, carry >> 32);
                }
            }
        });
    }

    /// Whole rows, by key.
    pub fn sorted(&self, table: &Table) -> Vec<Vec<u32>> {
        let rows = self
            .rows
            .iter()
            .map(|(key, value)| [&**key, value].concat());
        let mut rows: Vec<_> = rows.collect();
        let shape = table.shape();
        rows.sort_unstable_by(|one, other| shape.compare(one, other));
        rows
    }
}

fn add_to(total: &mut [u32], mut amount: u128) {
    let mut carry = 0;
    for word in total {
        carry += u64::from(*word) + u64::from(amount as u32);
        *word = carry as u32;
        (carry, amount) = (carry >> 32, amount >> 32);
    }
}
