//! Descriptions of kernels: how to recognise one, and where its tasks and their changes are found.

use super::keys::choice;
use super::section::Section;
use super::value::{Text, Value, split_at_commas};
use crate::error::{Error, Result};

/// The keys that give hooks. The first six are also the names of `sched` probes.
pub const HOOK_KEYS: [&str; 8] = [
    "create",
    "start",
    "exit",
    "switch",
    "block",
    "wake",
    "rename",
    "rename-object",
];

/// The keys that hold C expressions.
const EXPRESSION_KEYS: [&str; 10] = [
    "started",
    "task-id",
    "task-name",
    "priority",
    "real-priority",
    "idle",
    "blocked",
    "object-name",
    "object-kind",
    "task-type",
];

const OTHER_KEYS: [&str; 14] = [
    "kernels",
    "kernel",
    "urgent",
    "nested-traps",
    "unprivileged-tasks",
    "variables",
    "struct",
    "constants",
    "task",
    "task-handles",
    "handles",
    "may-inline",
    "calls",
    "requires",
];

pub(super) fn kernel_keys() -> impl Iterator<Item = &'static str> {
    (HOOK_KEYS.into_iter().chain(EXPRESSION_KEYS)).chain(OTHER_KEYS)
}

#[derive(Clone, Debug)]
pub struct KernelDescription {
    pub name: Text,
    requires: Vec<String>,
    pub higher_is_urgent: bool,
    /// Whether a trap may come while the kernel handles another.
    pub nests_traps: bool,
    pub may_drop_privilege: bool,
    pub variables: Vec<Sought>,
    /// Each with the members that the C uses.
    pub structs: Vec<(Sought, Vec<Sought>)>,
    pub constants: Vec<Sought>,
    /// A variable that starts with the running task's address, or a C expression for that.
    pub task: Text,
    /// By key.
    pub expressions: Vec<(&'static str, Text)>,
    /// The names of the types that stand for tasks, and for other objects.
    pub task_handles: Vec<String>,
    pub handles: Vec<String>,
    pub hooks: Vec<Hook>,
    /// The `sched` probes that `code` serves by itself.
    pub calls: Vec<&'static str>,
    /// A hooked function, and one in which its inlined copy needs no hook.
    pub may_inline: Vec<(String, String)>,
    pub code: Vec<Text>,
}

/// `name|other_name?`: something to find in the program. The C knows it by its first name.
#[derive(Clone, Debug)]
pub struct Sought {
    pub text: Text,
    pub names: Vec<String>,
    pub is_optional: bool,
}

/// `function(parameter, parameter) { C }` or `function:return { C }`
#[derive(Clone, Debug)]
pub struct Hook {
    /// One of [`HOOK_KEYS`].
    pub purpose: &'static str,
    pub function: Text,
    pub is_at_return: bool,
    pub parameters: Vec<Sought>,
    pub body: Text,
}

impl KernelDescription {
    pub(super) fn read(section: &Section) -> Result<Self> {
        let needed = |key: &str, example: &str| {
            let name = &section.name;
            Error::new(format!("the kernel `[{}]` has no `{key}`", name.value))
                .at(&name.place)
                .help(format!("add a line such as `{key} = {example}`"))
        };
        let texts = |key| section.items(key, Value::names);
        let names = |key| -> Result<Vec<_>> {
            Ok(texts(key)?.into_iter().map(|name| name.value).collect())
        };
        let sought = |key| texts(key)?.iter().map(Sought::parse).collect::<Result<_>>();
        let either = |key, choices: &[(&str, bool)]| {
            let given = section.single(key, Value::one)?;
            given.map_or(Ok(true), |text| choice(&text, choices))
        };
        let mut expressions = Vec::new();
        for key in EXPRESSION_KEYS {
            expressions.extend(section.single(key, Value::one)?.map(|text| (key, text)));
        }
        let mut hooks = Vec::new();
        for key in HOOK_KEYS {
            for text in section.items(key, statements)? {
                hooks.push(Hook::parse(key, &text)?);
            }
        }
        let probes = HOOK_KEYS.map(|key| (key, key));
        let name = section.single("kernel", Value::one)?;
        let task = section.single("task", Value::one)?;
        let description = Self {
            name: name.unwrap_or_else(|| section.name.clone()),
            requires: names("requires")?,
            higher_is_urgent: either("urgent", &[("higher", true), ("lower", false)])?,
            nests_traps: either("nested-traps", &[("yes", true), ("no", false)])?,
            may_drop_privilege: either("unprivileged-tasks", &[("yes", true), ("no", false)])?,
            variables: sought("variables")?,
            structs: (texts("struct")?.iter().map(with_list)).collect::<Result<_>>()?,
            constants: sought("constants")?,
            task: task.ok_or_else(|| needed("task", "current_task"))?,
            expressions,
            task_handles: names("task-handles")?,
            handles: names("handles")?,
            hooks,
            calls: (texts("calls")?.iter())
                .map(|text| choice(text, &probes))
                .collect::<Result<_>>()?,
            may_inline: (texts("may-inline")?.iter().map(pair)).collect::<Result<_>>()?,
            code: section.items("code", statements)?,
        };
        if description.requires.is_empty() {
            return Err(needed("requires", "scheduler_start"));
        }
        Ok(description)
    }

    pub fn expression(&self, key: &str) -> Option<&Text> {
        let found = self.expressions.iter().find(|(known, _)| *known == key);
        found.map(|(_, text)| text)
    }

    /// The first of its `requires` that a program fails, if any.
    pub fn unmet(&self, defines: impl Fn(&str) -> bool) -> Option<&str> {
        let has_one = |names: &str| names.split('|').any(|name| defines(name.trim()));
        let holds = |symbol: &str| match symbol.strip_prefix('!') {
            Some(absent) => !has_one(absent),
            None => has_one(symbol),
        };
        let mut all = self.requires.iter().map(String::as_str);
        all.find(|symbol| !holds(symbol))
    }
}

/// C, of which a TOML array holds several pieces.
fn statements(value: &Value) -> Result<Vec<Text>> {
    match value {
        Value::Array(..) => value.list(),
        _ => Ok(vec![value.c_code()?]),
    }
}

pub fn is_c_name(name: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    name.chars().all(is_letter) && name.starts_with(|first: char| !first.is_ascii_digit())
}

impl Sought {
    fn parse(text: &Text) -> Result<Self> {
        let listed = text.value.strip_suffix('?');
        let names = listed.unwrap_or(&text.value).split('|').map(str::trim);
        let names: Vec<_> = names.map(String::from).collect();
        if !names.iter().all(|name| is_c_name(name)) {
            return Err(Error::new(format!("`{}` is not a name in C", text.value))
                .at(&text.place)
                .help("put commas between names; `a|b` takes either, and `a?` may be missing"));
        }
        Ok(Self {
            text: text.clone(),
            names,
            is_optional: listed.is_some(),
        })
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }
}

/// `name(one, other)`, where the list may be left out.
fn with_list(text: &Text) -> Result<(Sought, Vec<Sought>)> {
    let (name, rest) = text.value.split_once('(').unwrap_or((&text.value, ")"));
    let list = rest.trim_end().strip_suffix(')').ok_or_else(|| {
        Error::new("this list of names does not end in `)`")
            .at(&text.place)
            .help("write it as `name(one, other)`")
    })?;
    let items = split_at_commas(list).into_iter();
    let items = (items.filter(|item| !item.is_empty())).map(|item| Sought::parse(&text.part(item)));
    Ok((
        Sought::parse(&text.part(name.trim()))?,
        items.collect::<Result<_>>()?,
    ))
}

fn pair(text: &Text) -> Result<(String, String)> {
    let (function, host) = text.value.split_once(':').ok_or_else(|| {
        Error::new("expected a function, and one that it may be inlined in")
            .at(&text.place)
            .help("write it as `function: caller`")
    })?;
    Ok((function.trim().into(), host.trim().into()))
}

impl Hook {
    fn parse(purpose: &'static str, text: &Text) -> Result<Self> {
        let brace = text
            .value
            .find('{')
            .filter(|_| text.value.trim_end().ends_with('}'));
        let (head, body) = text.value.split_at(brace.ok_or_else(|| {
            Error::new("expected a function, and C in braces")
                .at(&text.place)
                .help("write `function(parameter) { ... }` or `function:return { ... }`")
        })?);
        let head = head.trim();
        let returning = head.strip_suffix(":return");
        let entered = head.strip_suffix(":entry").unwrap_or(head);
        let (function, parameters) = with_list(&text.part(returning.unwrap_or(entered)))?;
        if let (Some(_), [first, ..]) = (returning, &parameters[..]) {
            return Err(
                Error::new("a function's parameters are gone when it returns")
                    .at(&first.text.place)
                    .help("leave them out, or hook its entry"),
            );
        }
        if function.names.len() > 1 || function.is_optional {
            return Err(Error::new("a hook is for one function")
                .at(&function.text.place)
                .help("give each its own line; a function that the program lacks is passed over"));
        }
        Ok(Self {
            purpose,
            function: function.text,
            is_at_return: returning.is_some(),
            parameters,
            body: text.part(body),
        })
    }
}
