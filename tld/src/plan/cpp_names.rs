//! Finds the C++ function that was meant by a name without its scope or its template's arguments.

use std::collections::BTreeSet;

use crate::error::closest;

/// The pattern for the function among `names` that `typed` comes closest to.
pub fn pattern_for<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let typed = with_arguments(typed.split('(').next()?, "");
    let scopes = typed.matches("::").count();
    let shortened: Vec<(String, &str)> = names
        .map(|name| {
            let bare = with_arguments(name, "");
            let scope = bare.rmatch_indices("::").nth(scopes);
            (bare[scope.map_or(0, |(at, _)| at + 2)..].to_owned(), name)
        })
        .collect();
    let nearest = closest(&typed, shortened.iter().map(|(short, _)| short.as_str()))?;
    let found = shortened.iter().filter(|(short, _)| short == nearest);
    // The shortest is the function, where others are thunks to it.
    let first = found
        .clone()
        .map(|&(_, name)| name)
        .min_by_key(|name| name.len())?;
    let general = with_arguments(first, "<*>");
    let instances: BTreeSet<_> = found
        .filter(|(_, name)| with_arguments(name, "<*>") == general)
        .collect();
    Some(match instances.len() {
        1 => first.to_owned(),
        _ => general,
    })
}

/// `name` with `instead` for each list of template arguments.
fn with_arguments(name: &str, instead: &str) -> String {
    let (name, operator) = name.split_at(name.find("::operator").unwrap_or(name.len()));
    let (mut result, mut depth) = (String::new(), 0_u32);
    for letter in name.chars() {
        match (letter, depth) {
            ('<', 0) => result += instead,
            (_, 0) => result.push(letter),
            _ => {}
        }
        depth = (depth + u32::from(letter == '<')).saturating_sub(u32::from(letter == '>'));
    }
    result + operator
}

#[cfg(test)]
mod tests {
    use super::pattern_for;

    #[test]
    fn scope_arguments_and_parameters_may_be_left_out_or_wrong() {
        let names = [
            "largest<int>",
            "largest<float>",
            "ns::Ring<int, 4>::push",
            "ns::Ring<std::pair<int, int>, 8>::push",
            "ns::Ring<int, 4>::operator<<",
            "non-virtual thunk to ns::Ship::load",
            "ns::Ship::load",
            "plain",
        ];
        for (typed, meant) in [
            ("largest", Some("largest<*>")),
            ("lagrest<long>", Some("largest<*>")),
            ("Ring::psuh", Some("ns::Ring<*>::push")),
            ("ns::Ring::operator<<", Some("ns::Ring<int, 4>::operator<<")),
            ("load", Some("ns::Ship::load")),
            ("plain(int)", Some("plain")),
            ("nothing", None),
        ] {
            assert_eq!(
                pattern_for(typed, names.into_iter()).as_deref(),
                meant,
                "{typed}"
            );
        }
    }
}
