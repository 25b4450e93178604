//! The part that each probe plays, by its provider and stable name.

use crate::decode::{Record, Trace, Value};
use crate::schema::{Probe, ProbeKind};

/// Each number is the place of an argument in the probe's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Switch {
        from: usize,
        to: usize,
    },
    Task {
        change: Change,
        id: usize,
    },
    Interrupt,
    /// An async task runs for as long as the call.
    Poll,
    Lock {
        action: Action,
        lock: usize,
    },
    Heap(Request),
    Other,
}

impl Role {
    pub fn allocates(self) -> bool {
        matches!(self, Self::Heap(request) if request.size.is_some())
    }
}

/// What happens to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Create,
    Start,
    Block,
    Wake,
    Exit,
}

/// What is done to a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Acquire,
    Try,
    /// It is released for the wait on a condition, and then taken again.
    Wait,
    Release,
    Destroy,
}

/// What is asked of an allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The block that is freed or resized.
    pub address: Option<usize>,
    pub size: Option<usize>,
    pub count: Option<usize>,
}

/// By probe.
pub struct Roles(Vec<Role>);

impl Roles {
    pub fn new(trace: &Trace) -> Self {
        let role = |probe| role_of(probe).unwrap_or(Role::Other);
        Self(trace.schema.probes.iter().map(role).collect())
    }

    #[inline]
    pub fn of(&self, probe_index: usize) -> Role {
        self.0[probe_index]
    }

    pub fn has(&self, is_wanted: impl Fn(Role) -> bool) -> bool {
        self.0.iter().copied().any(is_wanted)
    }

    pub fn has_switch(&self) -> bool {
        self.has(|role| matches!(role, Role::Switch { .. } | Role::Poll))
    }

    pub fn has_change(&self, wanted: Change) -> bool {
        self.has(|role| matches!(role, Role::Task { change, .. } if change == wanted))
    }

    pub fn has_action(&self, wanted: Action) -> bool {
        self.has(|role| matches!(role, Role::Lock { action, .. } if action == wanted))
    }

    /// Whether both allocating and freeing are recorded.
    pub fn has_heap(&self) -> bool {
        self.has(Role::allocates)
            && self.has(|role| matches!(role, Role::Heap(_)) && !role.allocates())
    }

    /// Whether a task that is ready can be told from one that is blocked.
    pub fn has_states(&self) -> bool {
        self.has_switch() && self.has_change(Change::Block) && self.has_change(Change::Wake)
    }
}

fn role_of(probe: &Probe) -> Option<Role> {
    let place = |name| place_of(probe, name);
    let task = |change| {
        Some(Role::Task {
            change,
            id: place("id")?,
        })
    };
    let lock = |action| {
        Some(Role::Lock {
            action,
            lock: place("lock")?,
        })
    };
    let heap = |address, size, count| {
        Some(Role::Heap(Request {
            address,
            size,
            count,
        }))
    };
    let name = probe
        .alias
        .as_ref()
        .map_or(&probe.name, |alias| &alias.name);
    match (probe.provider.as_str(), name.as_str()) {
        ("sched", "switch") => Some(Role::Switch {
            from: place("from")?,
            to: place("to")?,
        }),
        ("sched", "create") => task(Change::Create),
        ("sched", "start") => task(Change::Start),
        ("sched", "block") => task(Change::Block),
        ("sched", "wake") => task(Change::Wake),
        ("sched", "exit") => task(Change::Exit),
        ("sched", "interrupt") => Some(Role::Interrupt),
        ("sched", "poll") => Some(Role::Poll),
        ("lockstat", "release") => lock(Action::Release),
        ("lockstat", "destroy") => lock(Action::Destroy),
        ("heap", "free") => heap(Some(place("address")?), None, None),
        // The rest say nothing without their results.
        _ if probe.kind != ProbeKind::Function => None,
        ("lockstat", "acquire") => lock(Action::Acquire),
        ("lockstat", "try") => lock(Action::Try),
        ("lockstat", "wait") => lock(Action::Wait),
        ("heap", "alloc") => heap(None, Some(place("size")?), None),
        ("heap", "calloc") => heap(None, Some(place("size")?), Some(place("count")?)),
        ("heap", "realloc") => heap(Some(place("address")?), Some(place("size")?), None),
        _ => None,
    }
}

/// Where the records of `probe` have the argument with this stable name.
pub fn place_of(probe: &Probe, name: &str) -> Option<usize> {
    match &probe.alias {
        Some(alias) => Some(alias.args.iter().find(|each| each.name == name)?.index),
        None => probe.args.iter().position(|field| field.name == name),
    }
}

/// An argument, or at place 0 of an exit the result, if it is known.
pub fn value<'a>(record: &Record<'a>, place: usize) -> Option<Value<'a>> {
    let value = record.arguments().nth(place)?.value;
    (!value.is_unknown() && !value.is_cut() && (1..=8).contains(&value.ty.size)).then_some(value)
}

/// The bits of a [`value`].
pub fn number(record: &Record<'_>, place: usize) -> Option<u64> {
    value(record, place).map(|value| value.bits() as u64)
}
