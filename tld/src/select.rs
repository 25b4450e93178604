//! Patterns and levels as users type them. `trace_buffer` does the matching.

use std::str::FromStr;

pub use trace_buffer::level::{Level, Levels};
pub use trace_buffer::pattern::Point;

use crate::error::{Error, Result};

/// A pattern that owns its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The parts of the pattern. Split it once before matching many names.
    pub fn parts(&self) -> trace_buffer::pattern::Pattern<'_> {
        trace_buffer::pattern::Pattern::new(self.0.as_bytes())
    }

    /// The parts, where `app::*` is a path unless `app` is one of the `providers`.
    pub fn among<'p>(
        &self,
        providers: impl Iterator<Item = &'p str>,
    ) -> trace_buffer::pattern::Pattern<'_> {
        trace_buffer::pattern::Pattern::among(self.0.as_bytes(), providers.map(str::as_bytes))
    }

    /// The name, if it is spelt out with no wildcard.
    pub fn exact_name(&self) -> Option<&str> {
        self.parts()
            .exact_name()
            .and_then(|name| str::from_utf8(name).ok())
    }
}

impl FromStr for Pattern {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::new(text))
    }
}

/// Reads a level by any of its names, or by number.
pub fn parse_level(text: &str) -> Result<Level> {
    Level::parse(text.as_bytes()).ok_or_else(|| {
        Error::new(format!("unknown level `{text}`"))
            .help(format!(
                "use 0 to 15, or one of {}",
                Level::NAMES.join(", ")
            ))
            .suggest(text, Level::NAMES)
    })
}
