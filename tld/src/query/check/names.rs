//! What a name means: a built-in, a variable, an argument or an enumerator, in that order.

use trace_buffer::format::name;
use trace_buffer::table::Statistic;

use super::Checker;
use super::expression::Typed;
use super::tables::{describe, type_of, widen};
use crate::error::{Error, Result};
use crate::query::arithmetic::Integer;
use crate::query::script::{Builtin, Input, Number, Row, Site, Slot, Text, Type};
use crate::query::syntax::{CALLER, Expression, Form, Span};
use crate::schema::{Enumerator, Field, Probe, TypeKind};
use crate::select::Point;

/// The argument that stands for the result on a return, as in dtracy.
const RESULT_ARGUMENT: usize = 9;
/// It is not reserved, so a parameter or a variable of that name comes first.
const TASK_NAME: &str = "task_name";

fn reserved_names<'a>() -> impl Iterator<Item = &'a str> {
    let builtins = Builtin::ALL.iter().map(|builtin| builtin.name());
    builtins.chain(["probe", "retval", "arg0"])
}

/// Our word for one of DTrace's or bpftrace's, so that it can be suggested.
pub fn our_word(name: &str) -> &str {
    match name {
        "timestamp" | "nsecs" => "time",
        "tid" => "pid",
        "comm" | "execname" => TASK_NAME,
        "cpu" => "machno",
        "probefunc" | "probename" | "func" => "probe",
        "quantize" => "hist",
        "stddev" => "std",
        "trace" => "print",
        _ => name,
    }
}

pub fn is_reserved(name: &str) -> bool {
    argument_number(name).is_some() || reserved_names().any(|reserved| reserved == name)
}

fn argument_number(name: &str) -> Option<usize> {
    name.strip_prefix("arg")?.parse().ok()
}

/// The names of a site's arguments with their indices, the alias's first.
fn parameters(probe: &Probe) -> impl Iterator<Item = (&str, usize)> {
    let aliased = probe.alias.iter().flat_map(|alias| &alias.args);
    let own = probe.args.iter().enumerate();
    let aliased = aliased.map(|arg| (arg.name.as_str(), arg.index));
    aliased.chain(own.map(|(index, arg)| (arg.name.as_str(), index)))
}

pub fn parameter_slot(probe: &Probe, site: Site, wanted: &str) -> Option<Slot> {
    let mut found = parameters(probe).filter(|&(name, _)| name == wanted);
    let (_, index) = if site.aliased {
        found.next()?
    } else {
        found.last()?
    };
    Some(Slot::Argument(index))
}

fn numbered(probe: &Probe, site: Site, number: usize) -> Option<Slot> {
    let index = match &probe.alias {
        Some(alias) if site.aliased => alias.args.get(number).map(|arg| arg.index),
        _ => (number < probe.args.len()).then_some(number),
    };
    let otherwise = || result(site).filter(|_| number == RESULT_ARGUMENT);
    index.map(Slot::Argument).or_else(otherwise)
}

/// What `retval` or `arg0` is at a site, if `name` is one of those.
pub fn reserved_slot(probe: &Probe, site: Site, name: &str) -> Option<Option<Slot>> {
    let numbered = argument_number(name).map(|number| numbered(probe, site, number));
    numbered.or((name == "retval").then(|| result(site)))
}

fn result(site: Site) -> Option<Slot> {
    (site.point == Point::Return).then_some(Slot::Result)
}

impl Slot {
    pub fn field(self, probe: &Probe) -> Option<&Field> {
        match self {
            Self::Argument(index) => probe.args.get(index),
            Self::Result => probe.ret.as_ref(),
            Self::Caller | Self::Memory(_) | Self::Unknown => None,
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn name(&mut self, name: &str, keys: &[Expression], span: &Span) -> Result<Typed> {
        if let Some(table) = self.tables.find(name, self.clause_number) {
            return self.read(table, keys, span);
        }
        if !keys.is_empty() {
            return Err(self.unknown(name, span));
        }
        if let Some(builtin) = Builtin::ALL.into_iter().find(|each| each.name() == name) {
            return self.builtin(builtin, span);
        }
        if name == "probe" {
            let file = |probe: &'a Probe| probe.definition.file.as_deref();
            let sites = self
                .sites()
                .map(|(probe, at)| probe.full_name_in(file(probe), at.point));
            let longest = sites.fold("BEGIN".len(), |most, name| most.max(name.len()));
            return Ok(Typed::Text(Text::Probe, longest as u32));
        }
        if name == "retval" {
            return self.input(span, |_, site| result(site))?.ok_or_else(|| {
                self.error(span, "no probe of this clause has a return value")
                    .help("use it on the `:return` of a function that gives one")
            });
        }
        if let Some(number) = argument_number(name) {
            let input = self.input(span, |probe, site| numbered(probe, site, number))?;
            return Ok(input.unwrap_or_else(|| {
                let warning = self.error(span, format!("no probe of this clause has `{name}`"));
                self.warnings.push(warning.help("it reads as 0"));
                Typed::integer(Number::Constant(0), Integer::S64)
            }));
        }
        if let Some(input) = self.input(span, |probe, site| parameter_slot(probe, site, name))? {
            return Ok(input);
        }
        let found = self.enumerators().find(|each| each.name == name);
        if found.is_none() && name == CALLER {
            return self.caller(span);
        }
        if found.is_none() && name == TASK_NAME {
            self.builtin(Builtin::Task, span)?;
            return Ok(Typed::Text(Text::TaskName, name::MOST_BYTES));
        }
        let found = found.ok_or_else(|| self.unknown(name, span))?;
        Ok(Typed::integer(Number::Constant(found.value), Integer::S64))
    }

    fn caller(&mut self, span: &Span) -> Result<Typed> {
        let slot = |(probe, _): (&Probe, _)| probe.extras.has_caller.then_some(Slot::Caller);
        let slots: Vec<_> = self.sites().map(slot).collect();
        if slots.iter().all(Option::is_none) {
            let error = self.error(span, "no probe of this clause records its caller");
            return Err(error.help("link with --callers PATTERN"));
        }
        let index = self.add_input(span, slots);
        Ok(Typed::Number(Number::Input(index), Type::Caller))
    }

    pub(super) fn add_input(&mut self, span: &Span, slots: Vec<Option<Slot>>) -> usize {
        let inputs = &mut self.clause.inputs;
        let known = inputs.iter().position(|input| input.slots == slots);
        known.unwrap_or_else(|| {
            inputs.push(Input {
                span: span.clone(),
                as_text: None,
                slots,
            });
            inputs.len() - 1
        })
    }

    /// `args.name`
    pub(super) fn parameter(&mut self, name: &str, span: &Span) -> Result<Typed> {
        let input = self.input(span, |probe, site| parameter_slot(probe, site, name))?;
        input.ok_or_else(|| {
            let message = format!("no probe of this clause has an argument `{name}`");
            let error = self
                .error(span, message)
                .help("use `arg0`, `arg1` and so on");
            error.suggest(name, self.parameter_names())
        })
    }

    fn sites(&self) -> impl Iterator<Item = (&'a Probe, Site)> {
        let probes = self.image.probes;
        let sites = self.clause.sites.iter();
        sites.map(move |&site| (&probes[site.probe], site))
    }

    fn parameter_names(&self) -> impl Iterator<Item = &str> {
        let all = self.sites().flat_map(|(probe, _)| parameters(probe));
        all.map(|(name, _)| name).filter(|name| !name.is_empty())
    }

    fn enumerators(&self) -> impl Iterator<Item = &'a Enumerator> + use<'a> {
        self.image.types.0.iter().flat_map(|ty| match &ty.kind {
            TypeKind::Enum { values, .. } => values.as_slice(),
            _ => &[],
        })
    }

    /// Whether a name is an argument, the result, the caller or an enumerator.
    pub(super) fn is_value(&self, name: &str) -> bool {
        is_reserved(name)
            || [CALLER, TASK_NAME].contains(&name)
            || self.parameter_names().any(|own| own == name)
            || self.enumerators().any(|each| each.name == name)
    }

    pub(super) fn unknown(&self, name: &str, span: &Span) -> Error {
        let mut known: Vec<&str> = reserved_names().chain([CALLER, TASK_NAME]).collect();
        known.extend(self.parameter_names());
        known.extend(self.enumerators().map(|each| each.name.as_str()));
        if known.contains(&name) || is_reserved(name) {
            let error = self.error(span, format!("`{name}` is not a table"));
            return error.help("leave out the keys");
        }
        let tables = self.tables.visible(self.clause_number);
        known.extend(tables.map(|(_, table)| table.name.as_str()));
        self.error(span, format!("unknown variable `{name}`"))
            .help("nothing assigns it, and no probe of this clause has such an argument")
            .suggest(our_word(name), known)
    }

    fn builtin(&mut self, builtin: Builtin, span: &Span) -> Result<Typed> {
        let returns = self.sites().any(|(_, site)| site.point == Point::Return);
        if builtin == Builtin::Duration && !returns {
            let error = self.error(span, "only a return has a `duration`");
            return Err(error.help("use it on a `:return` probe"));
        }
        self.has_state |= builtin != Builtin::Duration;
        if !self.clause.uses(builtin) {
            self.clause.builtins.push((builtin, span.clone()));
        }
        Ok(Typed::integer(Number::Builtin(builtin), Integer::S64))
    }

    /// The value that `locate` finds at each site, or `None` if it finds one nowhere.
    fn input(
        &mut self,
        span: &Span,
        locate: impl Fn(&Probe, Site) -> Option<Slot>,
    ) -> Result<Option<Typed>> {
        let mut unreadable = None;
        let mut slot_at = |(probe, site): (&Probe, Site)| {
            let slot = locate(probe, site)?;
            let field = slot.field(probe)?;
            let ty = &self.image.types[field.ty];
            let is_number = matches!(
                ty.kind,
                TypeKind::Bool
                    | TypeKind::Integer { .. }
                    | TypeKind::Enum { .. }
                    | TypeKind::Pointer { .. }
                    | TypeKind::Float
            );
            if field.unknown || is_number && ty.size <= field.kept.min(8) {
                return Some(slot);
            }
            let (function, ty) = (&probe.name, &ty.name);
            let message = format!("in `{function}` this is a `{ty}`, which no `s64` can hold");
            unreadable.get_or_insert_with(|| self.error(span, message));
            None
        };
        let slots: Vec<_> = self.sites().map(&mut slot_at).collect();
        if slots.iter().all(Option::is_none) {
            let help = "`tld report` shows it";
            return unreadable.map_or(Ok(None), |error| Err(error.help(help)));
        }
        let next = self.clause.inputs.len();
        let index = self.add_input(span, slots);
        let warning = unreadable.filter(|_| index == next);
        (self.warnings).extend(warning.map(|warning| warning.help("it reads as 0 there")));
        Ok(Some(Typed::integer(Number::Input(index), Integer::S64)))
    }

    /// Takes from the clause the sites at which something that it reads cannot be known.
    pub(super) fn drop_unknown_sites(&mut self) {
        let is_unknown_at = |input: &Input, index: usize, probe: &Probe| {
            let slot = input.slots[index];
            let is_missing =
                slot.map_or(probe.definition.unknown_signature, |it| it == Slot::Unknown);
            (slot.and_then(|slot| slot.field(probe))).map_or(is_missing, |field| field.unknown)
        };
        let unknown = self.sites().enumerate().map(|(index, (probe, _))| {
            let mut inputs = self.clause.inputs.iter();
            let input = inputs.find(|input| is_unknown_at(input, index, probe))?;
            Some((input.span.clone(), &probe.name))
        });
        let unknown: Vec<_> = unknown.collect();
        let Some((span, first)) = unknown.iter().flatten().next() else {
            return;
        };
        let others = match unknown.iter().flatten().count() - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let warning = self.error(
            span,
            format!("this value is not known in `{first}`{others}"),
        );
        self.warnings
            .push(warning.help("the clause does not run there"));
        fn keep_known<T, U>(list: &mut Vec<T>, unknown: &[Option<U>]) {
            let mut unknown = unknown.iter();
            list.retain(|_| unknown.next().is_some_and(Option::is_none));
        }
        keep_known(&mut self.clause.sites, &unknown);
        for input in &mut self.clause.inputs {
            keep_known(&mut input.slots, &unknown);
        }
    }

    fn read(&mut self, table: usize, keys: &[Expression], span: &Span) -> Result<Typed> {
        let row = self.row_of(table, keys, span)?;
        let table = &self.tables.list[table];
        let name = &table.name;
        if let Statistic::Average | Statistic::Deviation | Statistic::Histogram = table.statistic {
            let message = format!("`{name}` is {}, not an integer", describe(table.statistic));
            let help = "keep a `sum()` and a `count()`, which can be read";
            return Err(self.error(span, message).help(help));
        }
        let has_it = |(probe, site)| parameter_slot(probe, site, name).is_some();
        if keys.is_empty() && !self.clause.sites.is_empty() && self.sites().all(has_it) {
            let warning = self.error(span, format!("the variable `{name}` hides an argument"));
            let help = format!("rename it, or write `args.{name}` for the argument");
            self.warnings.push(warning.help(help));
        }
        Ok(match type_of(table.value) {
            Type::Text(longest) => Typed::Text(Text::Read(row), longest),
            ty => Typed::Number(Number::Read(row), ty),
        })
    }

    /// The row that is assigned or deleted.
    pub(super) fn row(&mut self, target: &Expression) -> Result<Row> {
        let Form::Name(name, keys) = &target.form else {
            let error = self.error(&target.span, "this is not a variable");
            return Err(error.help("write `NAME` or `NAME[KEY]`"));
        };
        match self.tables.find(name, self.clause_number) {
            Some(table) => self.row_of(table, keys, &target.span),
            None => Err(self.unknown(name, &target.span)),
        }
    }

    fn row_of(&mut self, table: usize, keys: &[Expression], span: &Span) -> Result<Row> {
        self.has_state = true;
        let declared = &self.tables.list[table];
        let name = declared.name.clone();
        let count = declared.keys.len() - usize::from(declared.statistic == Statistic::Histogram);
        if keys.len() != count {
            let plural = if count == 1 { "" } else { "s" };
            let message = format!("`{name}` has {count} key{plural}, not {}", keys.len());
            let help = "its first assignment sets the number";
            return Err(self.error(span, message).help(help));
        }
        let mut values = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let value = self.expression(key)?;
            if !widen(&mut self.tables.list[table].keys[index], value.ty()) {
                let message = format!("this key of `{name}` is a string elsewhere");
                let help = "use strings everywhere, or integers";
                return Err(self.error(&key.span, message).help(help));
            }
            values.push(value.into());
        }
        Ok(Row {
            table,
            keys: values,
        })
    }
}
