//! Providers, which group functions under a name and a level, and give them stable probe names.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::keys;
use super::section::Section;
use super::tracer::Tracer;
use super::value::{Text, Value, split_at_commas};
use crate::error::{Error, Result, Warning};
use crate::schema::{Alias, AliasArg, Locking};
use crate::select::{Level, Pattern};

/// Names that are kept for providers to come.
const RESERVED: [&str; 3] = ["profile", "syscall", "proc"];

#[derive(Clone, Debug)]
pub struct Provider {
    pub name: Text,
    level: Level,
    /// Symbols that the program must define or, after `!`, must not.
    requires: Vec<String>,
    functions: Vec<Pattern>,
    probes: Vec<StableProbe>,
    /// Whether its probes share their names with those of other sections.
    is_beside: bool,
    /// The result with which its functions say that they have taken a lock.
    success: Option<i64>,
    /// The arguments, and their values, with which a wait has no time limit.
    forever: Vec<(String, i64)>,
    /// The functions whose locks have an owner.
    mutexes: Vec<Pattern>,
    is_library: bool,
}

/// `name: function(argument, _, argument)`
#[derive(Clone, Debug)]
pub struct StableProbe {
    pub name: Text,
    pub function: String,
    /// A name for each of the function's parameters, if they are listed. `_` leaves one out.
    arguments: Option<Vec<String>>,
}

/// What a provider says of one function.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub provider: String,
    pub level: Level,
    pub alias: Option<Alias>,
}

/// The providers that apply to one program.
pub struct Claims<'a> {
    providers: Vec<&'a Provider>,
    /// For each stable name, the provider section that has it.
    owners: HashMap<(&'a str, &'a str), usize>,
    /// The functions that are `sched:interrupt`, unless a provider has them.
    pub handlers: BTreeSet<String>,
}

impl Tracer {
    /// The functions that have one stable name, whichever of the provider's sections applies.
    pub fn functions_named(&self, provider: &str, name: &str) -> impl Iterator<Item = &str> {
        let sections = self
            .providers
            .iter()
            .filter(move |it| it.name.value == provider);
        let probes = sections.flat_map(|section| &section.probes);
        probes
            .filter(move |it| it.name.value == name)
            .map(|it| it.function.as_str())
    }

    pub fn claims(&self, is_in_program: impl Fn(&str) -> bool) -> Claims<'_> {
        let holds = |symbol: &String| match symbol.strip_prefix('!') {
            Some(absent) => !is_in_program(absent.trim()),
            None => is_in_program(symbol),
        };
        let providers = self.providers.iter();
        let providers: Vec<_> = providers
            .filter(|provider| provider.requires.iter().all(holds))
            .collect();
        let mut owners = HashMap::new();
        for (index, provider) in providers.iter().enumerate() {
            for probe in provider.probes.iter().filter(|_| !provider.is_beside) {
                let name = (provider.name.value.as_str(), probe.name.value.as_str());
                owners.entry(name).or_insert(index);
            }
        }
        Claims {
            providers,
            owners,
            handlers: BTreeSet::new(),
        }
    }
}

impl<'a> Claims<'a> {
    /// Each probe that the user has defined, after its provider and level.
    pub fn users_probes(&self) -> impl Iterator<Item = (&'a str, Level, &'a StableProbe)> {
        let users = self.providers.iter().filter(|each| !each.is_library);
        users.flat_map(|&provider| {
            let probes = provider.probes.iter();
            probes.map(|probe| (&*provider.name.value, provider.level, probe))
        })
    }

    /// The first claim on a function. `parameters` names its parameters, if they are known.
    pub fn of(&self, function: &str, parameters: Option<&[&str]>) -> Result<Option<Claim>> {
        for (index, provider) in self.providers.iter().enumerate() {
            let name = provider.name.value.as_str();
            let claim = |alias| Claim {
                provider: name.into(),
                level: provider.level,
                alias,
            };
            let mut probes = provider
                .probes
                .iter()
                .filter(|probe| probe.function == function);
            let matches = |pattern: &Pattern| {
                pattern
                    .parts()
                    .matches(name.as_bytes(), function.as_bytes())
            };
            let owns = |probe: &&StableProbe| {
                provider.is_beside || self.owners[&(name, probe.name.value.as_str())] == index
            };
            if let Some(probe) = probes.find(owns) {
                match probe.alias(parameters) {
                    Ok(mut alias) => {
                        let is_mutex = provider.mutexes.iter().any(matches);
                        alias.locking = provider.locking(&alias, is_mutex);
                        return Ok(Some(claim(Some(alias))));
                    }
                    // The program's own `read` is not the C library's.
                    Err(_) if provider.is_library => {}
                    Err(error) => return Err(error),
                }
            }
            if provider.functions.iter().any(matches) {
                return Ok(Some(claim(None)));
            }
        }
        let is_poll = function.ends_with(crate::schema::POLL_SUFFIX);
        Ok(
            (is_poll || self.handlers.contains(function)).then(|| Claim {
                provider: "sched".into(),
                level: Level::FUNCTION,
                alias: Some(Alias {
                    name: if is_poll { "poll" } else { "interrupt" }.into(),
                    args: Vec::new(),
                    locking: Locking::default(),
                }),
            }),
        )
    }
}

impl Provider {
    pub(super) fn read(section: &Section, is_library: bool) -> Result<Self> {
        let name = section.single("provider", Value::one)?;
        let name = name.unwrap_or_else(|| section.name.clone());
        check_provider_name(&name)?;
        let level = section.single("level", Value::one)?;
        let names = |key| -> Result<_> {
            let names = section.items(key, Value::names)?.into_iter();
            Ok(names.map(|name| name.value))
        };
        let probes = section.items("probe", Value::names)?;
        let beside = section.single("beside", Value::one)?;
        let beside = beside.map(|text| keys::choice(&text, &[("yes", true), ("no", false)]));
        let success = section.single("success", Value::one)?;
        let forever = section.items("forever", Value::names)?;
        Ok(Self {
            name,
            level: level.as_ref().map_or(Ok(Level::FUNCTION), keys::level)?,
            requires: names("requires")?.collect(),
            functions: names("function")?.map(Pattern::new).collect(),
            probes: probes
                .iter()
                .map(StableProbe::parse)
                .collect::<Result<_>>()?,
            is_beside: beside.transpose()?.unwrap_or(false),
            success: success.as_ref().map(integer).transpose()?,
            forever: forever.iter().map(argument_value).collect::<Result<_>>()?,
            mutexes: names("mutex")?.map(Pattern::new).collect(),
            is_library,
        })
    }

    fn locking(&self, alias: &Alias, is_mutex: bool) -> Locking {
        let has = |name: &String| alias.args.iter().any(|argument| argument.name == *name);
        let forever = self.forever.iter().filter(|(name, _)| has(name));
        Locking {
            success: self.success,
            forever: forever.cloned().collect(),
            mutex: is_mutex,
        }
    }
}

fn integer(text: &Text) -> Result<i64> {
    text.value.parse().map_err(|_| {
        Error::new(format!("`{}` is not a whole number", text.value))
            .at(&text.place)
            .help("write it in decimal; -1 stands for all ones")
    })
}

/// `timeout: -1`
fn argument_value(text: &Text) -> Result<(String, i64)> {
    let (name, value) = text.value.split_once(':').ok_or_else(|| {
        Error::new("expected an argument's name and its value")
            .at(&text.place)
            .help("write it as `timeout: -1`")
    })?;
    Ok((name.trim().into(), integer(&text.part(value.trim()))?))
}

/// A warning, if a provider's name breaks a convention that a program can check.
pub fn unconventional(name: &Text) -> Option<Warning> {
    let typed = name.value.as_str();
    let words: Vec<_> = typed.split(['-', '_']).collect();
    let help = if typed.contains(char::is_uppercase) {
        "use lower case"
    } else if words.contains(&"provider") || words[0] == "my" {
        "use just the common name of what is traced, such as `http`"
    } else if words.len() > 1 && words.ends_with(&["server"]) {
        "a server takes the bare name, and its client adds `-client`"
    } else if ["httpd", "sshd", "ftpd", "nfsd", "telnetd"].contains(&typed) {
        "name the protocol, not the process"
    } else {
        return None;
    };
    let message = format!("the provider name `{typed}` is unconventional");
    Some(Error::new(message).at(&name.place).help(help))
}

pub fn check_provider_name(name: &Text) -> Result<()> {
    check_name(name)?;
    if RESERVED.contains(&name.value.as_str()) {
        return Err(
            Error::new(format!("the provider name `{}` is reserved", name.value))
                .at(&name.place)
                .help("choose another"),
        );
    }
    Ok(())
}

pub fn check_name(name: &Text) -> Result<()> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if name.value.is_empty() || !name.value.chars().all(allowed) {
        return Err(
            Error::new(format!("`{}` cannot be part of a probe's name", name.value))
                .at(&name.place)
                .help("use letters, digits, `-` and `_`"),
        );
    }
    Ok(())
}

impl StableProbe {
    fn parse(text: &Text) -> Result<Self> {
        let malformed = || {
            Error::new("expected a probe's name and its function")
                .at(&text.place)
                .help("write it as `alloc: my_malloc(_, size)`")
        };
        let (name, call) = text.value.split_once(':').ok_or_else(malformed)?;
        let name = text.part(name.trim());
        check_name(&name)?;
        let (function, arguments) = match call.split_once('(') {
            Some((function, rest)) => (
                function,
                Some(rest.strip_suffix(')').ok_or_else(malformed)?),
            ),
            None => (call, None),
        };
        if function.trim().is_empty() {
            return Err(malformed());
        }
        let names = |list| {
            split_at_commas(list)
                .into_iter()
                .filter(|name| !name.is_empty())
        };
        let mut seen = HashSet::new();
        let mut kept = arguments
            .into_iter()
            .flat_map(names)
            .filter(|&name| name != "_");
        if let Some(twice) = kept.find(|&name| !seen.insert(name)) {
            let error = Error::new(format!("two arguments are named `{twice}`"));
            return Err(error.at(&text.part(twice).place).help("rename one"));
        }
        Ok(Self {
            name,
            function: function.trim().into(),
            arguments: arguments.map(|list| names(list).map(String::from).collect()),
        })
    }

    fn alias(&self, parameters: Option<&[&str]>) -> Result<Alias> {
        let names: Vec<&str> = match (&self.arguments, parameters) {
            (Some(listed), Some(real)) if listed.len() != real.len() => {
                let (function, count) = (&self.function, real.len());
                return Err(Error::new(format!(
                    "`{function}` has {count} parameters, not {}",
                    listed.len()
                ))
                .at(&self.name.place)
                .help("name each one, with `_` for those that the probe leaves out"));
            }
            (Some(listed), _) => listed.iter().map(String::as_str).collect(),
            (None, real) => real.unwrap_or_default().into(),
        };
        let kept = names
            .into_iter()
            .enumerate()
            .filter(|(_, name)| *name != "_");
        let args = kept.map(|(index, name)| AliasArg {
            name: name.into(),
            index,
        });
        Ok(Alias {
            name: self.name.value.clone(),
            args: args.collect(),
            locking: Locking::default(),
        })
    }
}
