//! The sixteen log levels.

/// How much a probe matters: 0 (`EMERG`) is the most severe, 15 (`DEBUG`) the most detailed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level(u8);

impl Level {
    /// The system cannot be used.
    pub const EMERG: Self = Self(0);
    /// Something must be done at once.
    pub const ALERT: Self = Self(1);
    /// A critical condition.
    pub const CRIT: Self = Self(2);
    /// An error.
    pub const ERR: Self = Self(3);
    /// A warning.
    pub const WARNING: Self = Self(4);
    /// Normal, but significant.
    pub const NOTICE: Self = Self(5);
    /// Information.
    pub const INFO: Self = Self(6);
    /// Debugging, of a set of programs.
    pub const SYSTEM: Self = Self(7);
    /// Debugging, of a set of processes.
    pub const PROGRAM: Self = Self(8);
    /// Debugging, of a set of modules.
    pub const PROCESS: Self = Self(9);
    /// Debugging, of an executable or library.
    pub const MODULE: Self = Self(10);
    /// Debugging, of a compilation unit.
    pub const UNIT: Self = Self(11);
    /// The level of a wrapped function, unless its provider names another.
    pub const FUNCTION: Self = Self(12);
    /// The level of a probe from `sys/sdt.h`.
    pub const DEFAULT: Self = Self(13);
    /// More detail.
    pub const VERBOSE: Self = Self(14);
    /// The most detailed level.
    pub const DEBUG: Self = Self(15);

    /// The names of the levels, by number.
    #[doc(hidden)]
    pub const NAMES: [&'static str; 16] = [
        "EMERG", "ALERT", "CRIT", "ERR", "WARNING", "NOTICE", "INFO", "SYSTEM", "PROGRAM",
        "PROCESS", "MODULE", "UNIT", "FUNCTION", "DEFAULT", "VERBOSE", "DEBUG",
    ];

    /// The level with this number.
    pub const fn new(number: u8) -> Option<Self> {
        if number <= Self::DEBUG.0 {
            Some(Self(number))
        } else {
            None
        }
    }

    /// Reads a number, or a name in any case: `module`, `TRACE_MODULE` or LTTng's `DEBUG_MODULE`.
    #[doc(hidden)]
    pub const fn parse(text: &[u8]) -> Option<Self> {
        match *text {
            [ones @ b'0'..=b'9'] => return Self::new(ones - b'0'),
            [b'1', ones @ b'0'..=b'9'] => return Self::new(10 + (ones - b'0')),
            _ => {}
        }
        let name = match without_prefix(text, b"TRACE_") {
            Some(name) => name,
            None => text,
        };
        match without_prefix(name, b"DEBUG_") {
            Some(scope) if scope.eq_ignore_ascii_case(b"LINE") => Some(Self(13)),
            Some(scope) => match Self::named(scope) {
                level @ Some(Self(7..=12)) => level,
                _ => None,
            },
            None => Self::named(name),
        }
    }

    const fn named(name: &[u8]) -> Option<Self> {
        let mut number = 0;
        while number < Self::NAMES.len() {
            if name.eq_ignore_ascii_case(Self::NAMES[number].as_bytes()) {
                return Some(Self(number as u8));
            }
            number += 1;
        }
        None
    }

    /// The level's number, from 0 to 15.
    pub const fn number(self) -> u8 {
        self.0
    }

    /// The level's name, such as `MODULE`.
    #[doc(hidden)]
    pub const fn name(self) -> &'static str {
        Self::NAMES[self.0 as usize % 16]
    }
}

const fn without_prefix<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    match text.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(prefix) => Some(rest),
        _ => None,
    }
}

/// Which levels a rule takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Levels {
    /// Every level.
    #[default]
    All,
    /// This level and everything more severe.
    UpTo(Level),
    /// Exactly this level.
    Only(Level),
}

impl Levels {
    /// Whether `level` is one of them.
    #[doc(hidden)]
    pub fn contains(self, level: Level) -> bool {
        match self {
            Self::All => true,
            Self::UpTo(limit) => level <= limit,
            Self::Only(wanted) => level == wanted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_level_is_read() {
        let number = |text: &str| Level::parse(text.as_bytes()).map(Level::number);
        for text in [
            "10",
            "MODULE",
            "module",
            "Trace_Module",
            "DEBUG_MODULE",
            "TRACE_DEBUG_MODULE",
        ] {
            assert_eq!(number(text), Some(10), "{text}");
        }
        assert_eq!(number("0"), Some(0));
        assert_eq!(number("debug_line"), Some(13));
        assert_eq!(number("TRACE_DEBUG"), Some(15));
        for text in ["", "16", "-1", "LINE", "DEBUG_ERR", "TRACE_", "modul"] {
            assert_eq!(number(text), None, "{text}");
        }
    }
}
