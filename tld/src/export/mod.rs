//! Views of a trace, for people and for other tools.

pub mod ctf;
pub mod filter;
pub mod flame;
mod histogram;
pub mod json;
pub mod line;
pub mod notes;
pub mod perfetto;
pub mod stats;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text;
pub mod tree;
mod tsdl;
mod values;

use std::io;

use crate::decode::Event;

/// Something made from the events of a trace, as they go by.
pub trait View {
    /// Gets every event, so that calls pair up whatever the view's filter hides.
    fn event(&mut self, event: &Event<'_>) -> io::Result<()>;

    /// Whether it wants no more events.
    fn is_satisfied(&self) -> bool {
        false
    }

    fn finish(&mut self) -> io::Result<()>;
}
