//! Views of a trace, for people and for other tools.

mod captured;
pub mod ctf;
pub mod filter;
pub mod findings;
pub mod flame;
mod histogram;
pub mod json;
pub mod line;
pub mod nesting;
pub mod notes;
pub mod perfetto;
pub mod stats;
pub mod table;
pub mod tasks;
#[cfg(test)]
mod tests;
pub mod text;
pub mod top;
pub mod tree;
mod tsdl;
mod values;

use std::io;

use self::notes::Detail;
use crate::decode::Event;

/// Something made from the events of a trace, as they go by.
pub trait View {
    /// Gets every event, so that calls pair up whatever the view's filter hides.
    fn event(&mut self, event: &Event<'_>) -> io::Result<()>;

    /// Whether it wants no more events.
    fn is_satisfied(&self) -> bool {
        false
    }

    /// How much the notes should add to it.
    fn detail(&self) -> Detail {
        Detail::Summary
    }

    /// What its own figures lack, once it has had all the events.
    fn caveat(&self) -> Option<String> {
        None
    }

    /// Writes out what it has so far, if it is a view that goes line by line.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }
}
