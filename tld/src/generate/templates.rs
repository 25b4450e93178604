//! The templates of `generators/`. Users' text reaches them only as values.

use std::error;
use std::iter::successors;

use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::error::{Error, Result};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/generators");

pub fn render(name: &str, context: Value) -> Result<String> {
    let rendered =
        environment().and_then(|environment| environment.get_template(name)?.render(context));
    rendered.map_err(|error| {
        // An error in an included template lies behind one for each include.
        let causes = successors(Some(&error as &dyn error::Error), |error| error.source());
        let cause = causes.last().unwrap_or(&error);
        Error::new(format!("cannot render `{name}`: {cause}"))
            .help("this is a fault in tld: please report it")
    })
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(
        syntax
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("hex", |number: u64| format!("{number:#x}"));
    environment.add_filter("comment", |text: &str| comment(text));
    environment.set_loader(|name| {
        let file = TEMPLATES.get_file(name);
        Ok(file.and_then(|file| file.contents_utf8().map(str::to_owned)))
    });
    Ok(environment)
}

/// `text`, made harmless between `/*` and `*/`.
fn comment(text: &str) -> String {
    text.replace(char::is_control, " ")
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
}

/// `bytes` as a C string literal.
pub fn c_string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Some templates are rendered only for systems that a machine may lack.
    #[test]
    fn every_template_parses_and_those_that_it_names_exist() {
        let environment = environment().unwrap();
        let folders = TEMPLATES.dirs().chain([&TEMPLATES]);
        let names = folders
            .flat_map(Dir::files)
            .filter_map(|file| file.path().to_str());
        for name in names.filter(|name| name.ends_with(".j2")) {
            let template = environment.get_template(name).unwrap();
            let includes = template.source().split("{% include \"").skip(1);
            let included =
                includes.filter_map(|rest| rest.split_once("\" %}")?.0.split_once(".j2"));
            for (stem, _) in included.filter(|(stem, _)| !stem.contains(['"', '\n'])) {
                let found = TEMPLATES.get_file(format!("{stem}.j2"));
                assert!(found.is_some(), "{name} includes {stem}");
            }
        }
    }
}
