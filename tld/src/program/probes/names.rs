//! Names for a probe's arguments, from the expressions that were written for them.

const LITERALS: [&str; 4] = ["true", "false", "NULL", "nullptr"];

/// `written` is the level and then the arguments. A macro among them may hide some, and then it is
/// not known which is which.
pub fn of_arguments(written: &str, count: usize) -> Vec<Option<String>> {
    let expressions = split(written);
    if expressions.len() != 1 + count {
        return vec![None; count];
    }
    expressions[1..]
        .iter()
        .map(|expression| name(expression))
        .collect()
}

/// Splits as the preprocessor does: at commas outside parentheses and quotes.
fn split(text: &str) -> Vec<&str> {
    let (mut depth, mut quote, mut escaped) = (0, None, false);
    let is_separator = |letter: char| {
        match (quote, letter) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == letter => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, ',') => return depth == 0,
            _ => {}
        }
        false
    };
    text.split(is_separator).collect()
}

/// The variable or member that an expression reads, cast or not.
fn name(expression: &str) -> Option<String> {
    let text = expression
        .replace("r#", "")
        .replace("->", ".")
        .replace("::", ".");
    let mut rest = text.trim();
    loop {
        rest = rest.trim_start_matches(['*', '&', ' ']);
        let inner = rest.split_once("_cast<").and_then(|(before, after)| {
            Some(&after[after.find('(').filter(|_| is_identifier(before))?..])
        });
        let Some(inner) = inner.unwrap_or(rest).strip_prefix('(') else {
            break;
        };
        rest = match inner.split_once(')')? {
            (enclosed, "") => enclosed,
            (_, operand)
                if operand.trim_start().starts_with(['*', '&']) && operand.starts_with(' ') =>
            {
                return None;
            }
            (_, operand) => operand,
        };
    }
    let path: Vec<_> = rest.split('.').map(str::trim).collect();
    let is_step =
        |step: &&str| is_identifier(step.split('[').next().unwrap_or(step)) && !step.contains(' ');
    let (last, steps) = path.split_last()?;
    (is_identifier(last) && !LITERALS.contains(last) && steps.iter().all(is_step))
        .then(|| (*last).to_owned())
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_or_member_names_an_argument() {
        for text in [
            "id",
            " txn->id",
            "table[i].peer.id",
            "(unsigned long)id",
            "(void *)&self->id",
            "(id)",
            "static_cast<int>(txn.id)",
            "*id",
        ] {
            assert_eq!(name(text).as_deref(), Some("id"), "{text}");
        }
        for text in [
            "", "1", "1.f", "a + b", "(a) * b", "a > b.c", "f(x)", "true", "\"id\"", "-id", "((",
        ] {
            assert_eq!(name(text), None, "{text}");
        }
    }

    #[test]
    fn commas_in_calls_and_literals_do_not_split() {
        let names = of_arguments(r#"INFO, f(a, b), "\",", ',', size"#, 4);
        assert_eq!(names, [None, None, None, Some("size".into())]);
        assert_eq!(of_arguments("INFO, BOTH", 2), [None, None]);
    }
}
