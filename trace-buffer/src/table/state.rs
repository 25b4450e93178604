//! The words of `__tld_tables`: a header, then each table.

use super::{Shape, number, split};

/// Word index of the flags.
pub const FLAGS: usize = 0;
/// Word index of the count of clauses that did not run, because they could not get the lock.
pub const MISSED: usize = 1;
/// Where the first table starts.
pub const HEADER_WORDS: usize = 2;
/// The words before a table's rows: how many updates found no room.
pub const TABLE_HEADER_WORDS: usize = 2;

/// Flag: the `BEGIN` clauses have run.
pub const BEGUN: u32 = 1;
/// Flag: a clause is running.
pub const BUSY: u32 = 2;
/// Flag: a clause has called `exit()`.
pub const EXITED: u32 = 4;
/// Flag: a string was longer than the script reads.
pub const CUT: u32 = 8;
/// Flag: a value in memory could not be read.
pub const UNREAD: u32 = 16;

impl Shape<'_> {
    /// The room that a row takes on a target, where a word before it is zero if it is free.
    pub fn row_words(&self) -> usize {
        1 + self.key_words() + self.value_words()
    }

    /// The count of dropped updates and the rows in use, for a table of `rows` at `offset`.
    pub fn stored<'r>(
        &self,
        words: &'r [u32],
        offset: usize,
        rows: usize,
    ) -> (u64, impl Iterator<Item = &'r [u32]> + Clone + use<'r>) {
        let (header, mut rest) = split(split(words, offset).1, TABLE_HEADER_WORDS);
        let row_words = self.row_words();
        let rows = (0..rows).map_while(move |_| {
            let row;
            (row, rest) = rest.split_at_checked(row_words)?;
            row.split_first()
        });
        let used = rows.filter(|(mark, _)| **mark != 0);
        (number(header), used.map(|(_, row)| row))
    }

    /// `rows` in order, with no room to sort them in: each is found by looking at all.
    pub fn sorted<'r>(
        &self,
        rows: impl Iterator<Item = &'r [u32]> + Clone,
    ) -> impl Iterator<Item = &'r [u32]> + Clone {
        let mut last: Option<&[u32]> = None;
        core::iter::from_fn(move || {
            let is_later = |row: &&[u32]| last.is_none_or(|last| self.compare(row, last).is_gt());
            let later = rows.clone().filter(is_later);
            let next = later.min_by(|one, other| self.compare(one, other))?;
            last = Some(next);
            Some(next)
        })
    }
}
