//! The templates of `generators/`. Users' text reaches them only as values.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::error::{Error, Result};

macro_rules! templates {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../generators/", $name))),)*]
    };
}

const TEMPLATES: &[(&str, &str)] = templates![
    "board.c.j2",
    "custom.c.j2",
    "function.c.j2",
    "function.rs.j2",
    "ports/bare.c.j2",
    "ports/cortex-m-fast.c.j2",
    "ports/cortex-m.c.j2",
    "ports/linux.c.j2",
    "ports/other-cpu.c.j2",
    "ports/riscv-fast.c.j2",
    "ports/riscv.c.j2",
    "ports/rtems-fast.c.j2",
    "ports/rtems.c.j2",
    "ports/sample.c.j2",
    "ports/sparc.c.j2",
    "probe.c.j2",
    "record.c.j2",
    "recorder.c.j2",
    "rtems-calls.c.j2",
    "rtems-command.c.j2",
    "sched.c.j2",
    "semaphores.c.j2",
    "shell.c.j2",
    "thunks/arm.s.j2",
    "thunks/riscv.s.j2",
    "thunks/sparc.s.j2",
    "thunks/thunks.s.j2",
    "thunks/x86-64.s.j2",
    "script/arithmetic.c.j2",
    "script/function.c.j2",
    "script/port.c.j2",
    "script/reading.c.j2",
    "script/script.c.j2",
    "script/tables.c.j2",
    "wrapper.c.j2",
    "wrapper.rs.j2",
    "write.c.j2",
];

pub fn render(name: &str, context: Value) -> Result<String> {
    let rendered =
        environment().and_then(|environment| environment.get_template(name)?.render(context));
    rendered.map_err(|error| {
        Error::new(format!("cannot render `{name}`: {error:#}"))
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
        let found = TEMPLATES.iter().find(|(known, _)| *known == name);
        Ok(found.map(|(_, text)| (*text).to_owned()))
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
