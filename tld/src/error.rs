//! Errors and warnings that say what is wrong, where, and what to do.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Text that a user wrote: a file, or a program given on the command line.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

/// A range of bytes in a [`Source`].
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Place {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Place {
    /// The line on which the range starts, from 1.
    pub fn line(&self) -> usize {
        let before = self.source.text.bytes().take(self.range.start);
        before.filter(|&byte| byte == b'\n').count() + 1
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.source.name, self.line())
    }
}

/// A value and where it was written. One from the command line has no place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub place: Option<Place>,
}

impl<T> From<T> for Placed<T> {
    fn from(value: T) -> Self {
        Self { value, place: None }
    }
}

/// What went wrong, where, and what to do about it.
pub struct Error(Box<Details>);

struct Details {
    message: String,
    place: Option<Place>,
    notes: Vec<String>,
    help: Option<String>,
}

/// Told as an error is, but the work goes on.
pub(crate) type Warning = Error;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            message: message.into(),
            place: None,
            notes: Vec::new(),
            help: None,
        }))
    }

    /// "cannot `action` `path`: reason".
    pub(crate) fn io(action: &str, path: &Path, reason: io::Error) -> Self {
        Self::new(format!("cannot {action} `{}`: {reason}", path.display()))
    }

    pub(crate) fn at<'a>(mut self, place: impl Into<Option<&'a Place>>) -> Self {
        self.0.place = place.into().cloned();
        self
    }

    /// As [`Self::at`], unless the error has a place already.
    pub(crate) fn or_at<'a>(self, place: impl Into<Option<&'a Place>>) -> Self {
        if self.has_place() {
            self
        } else {
            self.at(place)
        }
    }

    pub(crate) fn in_source(self, source: &Arc<Source>, range: &Range<usize>) -> Self {
        let (source, range) = (source.clone(), range.clone());
        self.at(&Place { source, range })
    }

    pub(crate) fn has_suggestion(&self) -> bool {
        (self.0.help.as_ref()).is_some_and(|help| help.starts_with("did you mean"))
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn has_place(&self) -> bool {
        self.0.place.is_some()
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Replaces the help with "did you mean", if one of `known` is close to `typed`.
    pub(crate) fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, known) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// The text of this as a warning.
    pub(crate) fn as_warning(&self) -> String {
        self.render(Level::WARNING)
    }

    /// Prints this as a warning. A closed standard error is no reason to stop.
    pub(crate) fn warn(&self) {
        let _ = writeln!(io::stderr(), "{}", self.as_warning());
    }

    fn render(&self, level: Level<'_>) -> String {
        let Details {
            message,
            place,
            notes,
            help,
        } = &*self.0;
        let mut group = Group::with_title(level.primary_title(message));
        if let Some(Place { source, range }) = place {
            let mark = AnnotationKind::Primary
                .span(range.clone())
                .label(help.as_deref());
            group = group.element(
                Snippet::source(&source.text)
                    .path(&source.name)
                    .annotation(mark),
            );
        }
        for note in notes {
            group = group.element(Level::NOTE.message(note));
        }
        if let (None, Some(help)) = (place, help) {
            group = group.element(Level::HELP.message(help));
        }
        harmless(&Renderer::plain().render(&[group]))
    }
}

/// Tells the user something that is neither a warning nor an error.
pub(crate) fn say(text: &str) {
    let _ = writeln!(io::stderr(), "tld: {}", harmless(text));
}

/// Controls, line separators, marks that reorder the text around them, and what XML forbids.
pub(crate) fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}')
}

/// C's escape for a character that [`is_hidden`].
pub(crate) fn spelt_out(character: char) -> Option<String> {
    is_hidden(character).then(|| match u32::from(character) {
        code @ ..0x80 => format!("\\x{code:02x}"),
        code => format!("\\u{code:04x}"),
    })
}

/// Lines that may quote a file or a program, with nothing left that a terminal would act on.
pub(crate) fn harmless(text: &str) -> String {
    let shown = |character| match character {
        '\n' | '\t' => character.into(),
        _ => spelt_out(character).unwrap_or_else(|| character.into()),
    };
    text.chars().map(shown).collect()
}

/// The one of `known` that `typed` may be a misspelling of.
pub(crate) fn closest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let tolerance = (typed.len() / 3).max(1);
    let closest = known
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= tolerance)
        .min();
    closest.map(|(_, name)| name)
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(Level::ERROR))
    }
}

// A build script's `main` prints its error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}
