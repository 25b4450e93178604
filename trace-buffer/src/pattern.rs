//! Patterns that select probes. The link, the running target and the readers all use this code.

/// Where in a probe a record is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// A function's entry.
    Entry,
    /// A function's return.
    Return,
    /// A static probe, whose name has no third part.
    Static,
}

impl Point {
    /// The third part of a probe's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Return => "return",
            Self::Static => "",
        }
    }
}

/// `name`, `provider:name` or `provider:function:point`, each part a glob. An empty part matches all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern<'a> {
    provider: &'a [u8],
    name: &'a [u8],
    point: &'a [u8],
}

impl<'a> Pattern<'a> {
    /// Splits a pattern into its parts. There is no text that is not a pattern.
    pub fn new(text: &'a [u8]) -> Self {
        let bare = Self {
            provider: b"",
            name: unquoted(text),
            point: b"",
        };
        if text.iter().all(|&byte| byte == b':') {
            return Self { name: b"", ..bare };
        }
        // `::` separates parts where that makes sense, and is part of a C++ name otherwise.
        Self::split(text, false)
            .or_else(|| Self::split(text, true))
            .unwrap_or(bare)
    }

    /// As [`Self::new`], but `app::*` is a path or a C++ scope unless `app` is one of `providers`.
    pub fn among<'p>(text: &'a [u8], mut providers: impl Iterator<Item = &'p [u8]>) -> Self {
        let split = Self::new(text);
        let may_be_path = split.name.is_empty() && !split.point.is_empty();
        if may_be_path && !providers.any(|provider| glob(split.provider, provider)) {
            return Self {
                provider: b"",
                name: text,
                point: b"",
            };
        }
        split
    }

    fn split(text: &'a [u8], keep_scopes: bool) -> Option<Self> {
        let (provider, rest) = split_at_colon(text, keep_scopes)?;
        let (name, point) = split_at_colon(rest, keep_scopes).unwrap_or((rest, b""));
        let pattern = Self {
            provider: unquoted(provider),
            name: unquoted(name),
            point: unquoted(point),
        };
        (pattern.matches_point(Point::Entry) || pattern.matches_point(Point::Return))
            .then_some(pattern)
    }

    /// Whether the first two parts match.
    pub fn matches(&self, provider: &[u8], name: &[u8]) -> bool {
        glob(self.provider, provider) && glob(self.name, name)
    }

    /// As [`Self::matches`], for a provider's stable name. Only a pattern with a provider part
    /// matches one, so that `exit` or `a*` selects no function that is called something else.
    pub fn matches_alias(&self, provider: &[u8], alias: &[u8]) -> bool {
        !self.provider.is_empty() && self.matches(provider, alias)
    }

    /// Whether the third part matches.
    pub fn matches_point(&self, point: Point) -> bool {
        glob(self.point, point.name().as_bytes())
    }

    /// The provider part, which is empty if there is none.
    pub fn provider(&self) -> &'a [u8] {
        self.provider
    }

    /// Whether the name is of the form `function@file`.
    pub fn names_file(&self) -> bool {
        self.name.contains(&b'@')
    }

    /// The name, if it is spelt out with no wildcard.
    pub fn exact_name(&self) -> Option<&'a [u8]> {
        let wild = self.name.is_empty() || self.name.iter().any(|byte| matches!(byte, b'*' | b'?'));
        (!wild).then_some(self.name)
    }
}

fn split_at_colon(text: &[u8], keep_scopes: bool) -> Option<(&[u8], &[u8])> {
    let mut quoted = false;
    let mut rest = text;
    loop {
        rest = match rest {
            [] => return None,
            [b':', b':', after @ ..] if keep_scopes => after,
            [b':', after @ ..] if !quoted => {
                return Some((text.get(..text.len() - rest.len())?, after));
            }
            [byte, after @ ..] => {
                quoted ^= *byte == b'"';
                after
            }
        };
    }
}

fn unquoted(part: &[u8]) -> &[u8] {
    match part {
        [b'"', inner @ .., b'"'] => inner,
        _ => part,
    }
}

/// Matches `*` and `?`. Only the last star is ever retried, so no pattern takes exponential time.
fn glob(mut pattern: &[u8], mut text: &[u8]) -> bool {
    if pattern.is_empty() {
        return true;
    }
    let mut retry = None;
    loop {
        (pattern, text) = match (pattern, text) {
            ([], []) => return true,
            ([b'*', after @ ..], _) => {
                retry = Some((after, text));
                (after, text)
            }
            ([wanted, after @ ..], [found, rest @ ..]) if wanted == found || *wanted == b'?' => {
                (after, rest)
            }
            _ => match retry {
                Some((after, [_, rest @ ..])) => {
                    retry = Some((after, rest));
                    (after, rest)
                }
                _ => return false,
            },
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(pattern: &str, provider: &str, name: &str, point: Point) -> bool {
        let pattern = Pattern::new(pattern.as_bytes());
        pattern.matches(provider.as_bytes(), name.as_bytes()) && pattern.matches_point(point)
    }

    #[test]
    fn parts_match_one_by_one() {
        for pattern in [
            "lfs_*",
            "l?s_*n",
            "*",
            "fbt:",
            "fbt::",
            ":lfs_open",
            "::entry",
            ":::",
            "f*:*open:e*",
        ] {
            assert!(
                selects(pattern, "fbt", "lfs_open", Point::Entry),
                "{pattern}"
            );
        }
        for pattern in ["lfs", "fbt", "heap:", "::return", "lfs_open?", "*close"] {
            assert!(
                !selects(pattern, "fbt", "lfs_open", Point::Entry),
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_static_probe_has_no_entry() {
        assert!(selects("web:pack*", "web", "packet", Point::Static));
        assert!(selects("web::", "web", "packet", Point::Static));
        assert!(!selects("web::entry", "web", "packet", Point::Static));
    }

    #[test]
    fn double_colons_belong_to_a_cpp_name_where_they_cannot_be_parts() {
        for pattern in [
            "ns::f",
            "fbt:ns::f",
            "fbt:ns::f:entry",
            "fbt:\"ns::*\"",
            "\"ns::*\"",
            "*::f",
        ] {
            assert!(selects(pattern, "fbt", "ns::f", Point::Entry), "{pattern}");
        }
        assert!(selects("a::b::*", "fbt", "a::b::c", Point::Entry));
    }

    #[test]
    fn a_scope_gives_way_to_a_provider_of_its_name() {
        for (provider, is_scope) in [(&b"fbt"[..], true), (b"ns", false)] {
            let pattern = Pattern::among(b"ns::*", [provider].into_iter());
            assert_eq!(pattern.matches(b"fbt", b"ns::f"), is_scope);
            assert_eq!(pattern.matches(b"ns", b"f"), !is_scope);
        }
    }
}
