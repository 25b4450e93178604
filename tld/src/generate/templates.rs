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
