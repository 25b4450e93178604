//! What a kernel's tasks and objects are called, as the trace's name markers tell.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use trace_buffer::format::name;

use super::item::TaskState;
use super::{Trace, Value, word};

/// A task, told from the others that had its control block before or after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub id: u32,
    /// How many tasks had this id earlier in the trace.
    pub life: u32,
}

/// What an id stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Task,
    /// The task that runs when no other can.
    Idle,
    /// It carries data, and is no lock.
    Queue,
    Mutex,
    BinarySemaphore,
    Semaphore,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub name: Option<Rc<str>>,
    pub kind: Kind,
}

/// One name marker.
pub(super) struct Introduction {
    pub id: u32,
    pub state: Option<TaskState>,
    is_new: bool,
    object: Object,
}

/// What an id has stood for since some time.
struct Tenure {
    since_ns: u64,
    life: u32,
    object: Object,
}

/// It fills as the trace is read. A second reading adds nothing.
#[derive(Default)]
pub(super) struct Roster {
    tenures: RefCell<BTreeMap<u32, Vec<Tenure>>>,
    has_reuse: Cell<bool>,
    /// The time of the latest event, at which values are named.
    pub now_ns: Cell<u64>,
}

impl Introduction {
    /// `bytes` are a whole marker.
    pub fn read(bytes: &[u8], big_endian: bool) -> Self {
        let word = |index| word(bytes, index, big_endian);
        let first = word(0);
        let text = &bytes[4 * name::words_before_text(first)..][..name::length(first)];
        let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
        Self {
            id: word(1),
            state: (first & name::HAS_PRIORITIES != 0).then(|| TaskState {
                priority: word(2),
                real_priority: word(3),
                state: 0,
            }),
            is_new: first & name::IS_NEW != 0,
            object: Object {
                name: (!text.is_empty()).then(|| String::from_utf8_lossy(text).into()),
                kind: match name::kind(first) {
                    name::TASK => Kind::Task,
                    name::IDLE_TASK => Kind::Idle,
                    name::QUEUE => Kind::Queue,
                    name::MUTEX => Kind::Mutex,
                    name::BINARY_SEMAPHORE => Kind::BinarySemaphore,
                    name::SEMAPHORE => Kind::Semaphore,
                    _ => Kind::Unknown,
                },
            },
        }
    }
}

impl Roster {
    /// `time_ns` is that of the first record after the marker.
    pub fn note(&self, told: Introduction, time_ns: u64) {
        let mut all = self.tenures.borrow_mut();
        let tenures = all.entry(told.id).or_default();
        let place = tenures.partition_point(|tenure| tenure.since_ns <= time_ns);
        let mut life = 0;
        if let Some(last) = tenures[..place].last_mut() {
            if last.since_ns == time_ns {
                last.object = told.object;
                return;
            }
            if !told.is_new && last.object == told.object {
                return;
            }
            life = last.life + u32::from(told.is_new);
        }
        self.has_reuse.update(|before| before || life > 0);
        let tenure = Tenure {
            since_ns: time_ns,
            life,
            object: told.object,
        };
        tenures.insert(place, tenure);
    }

    /// For a task that no marker names.
    pub fn name_task(&self, id: u32, name: &str, time_ns: u64) {
        if !self.tenures.borrow().contains_key(&id) {
            let told = Introduction {
                id,
                state: None,
                is_new: false,
                object: Object {
                    name: (!name.is_empty()).then(|| name.into()),
                    kind: Kind::Task,
                },
            };
            self.note(told, time_ns);
        }
    }

    fn at<T>(&self, id: u32, time_ns: u64, read: impl FnOnce(&Tenure) -> T) -> Option<T> {
        let all = self.tenures.borrow();
        let tenures = all.get(&id)?;
        let place = tenures.partition_point(|tenure| tenure.since_ns <= time_ns);
        tenures.get(place.saturating_sub(1)).map(read)
    }

    /// The last that is known of a task.
    fn of(&self, task: Task) -> Option<Object> {
        let all = self.tenures.borrow();
        let tenures = all.get(&task.id)?;
        let place = tenures.partition_point(|tenure| tenure.life <= task.life);
        Some(tenures[..place].last()?.object.clone())
    }
}

/// The names of a trace's tasks, as far as it has been read.
pub struct TaskNames(Rc<Roster>);

impl TaskNames {
    /// Whether `task` has had such a name.
    pub fn has(&self, task: Task, is_wanted: impl Fn(&str) -> bool) -> bool {
        let all = self.0.tenures.borrow();
        let tenures = all.get(&task.id).map_or(&[][..], Vec::as_slice);
        let first = tenures.partition_point(|tenure| tenure.life < task.life);
        let own = tenures[first..]
            .iter()
            .take_while(|it| it.life == task.life);
        own.filter_map(Tenure::task_name).any(|it| is_wanted(it))
    }

    pub fn all(&self) -> BTreeSet<Rc<str>> {
        let all = self.0.tenures.borrow();
        let names = all.values().flatten().filter_map(Tenure::task_name);
        names.cloned().collect()
    }
}

impl Tenure {
    fn task_name(&self) -> Option<&Rc<str>> {
        let is_task = matches!(self.object.kind, Kind::Task | Kind::Idle);
        self.object.name.as_ref().filter(|_| is_task)
    }
}

impl Value<'_> {
    /// The task or object that a value of one of the kernel's handle types stands for.
    #[inline]
    pub fn kernel_name(&self) -> Option<Rc<str>> {
        let (trace, kernel) = (self.trace, self.trace.schema.kernel.as_ref()?);
        if !kernel.handles.contains(&self.ty.name) || self.is_unknown() || self.is_cut() {
            return None;
        }
        (trace.object(self.bits() as u64, trace.roster.now_ns.get()))?.name
    }
}

/// These know a name once a reading has reached a record that uses it.
impl Trace {
    /// The task that had `id` at that time.
    #[inline]
    pub fn task_at(&self, id: u32, time_ns: u64) -> Task {
        let life = (self.roster.has_reuse.get())
            .then(|| self.roster.at(id, time_ns, |tenure| tenure.life))
            .flatten();
        Task {
            id,
            life: life.unwrap_or(0),
        }
    }

    pub fn task_name(&self, task: Task) -> Option<Rc<str>> {
        self.roster.of(task)?.name
    }

    pub fn task_names(&self) -> TaskNames {
        TaskNames(Rc::clone(&self.roster))
    }

    pub fn is_idle(&self, task: Task) -> bool {
        (self.roster.of(task)).is_some_and(|object| object.kind == Kind::Idle)
    }

    /// What the kernel had under this handle at that time.
    pub fn object(&self, handle: u64, time_ns: u64) -> Option<Object> {
        let id = handle.try_into().ok()?;
        self.roster.at(id, time_ns, |tenure| tenure.object.clone())
    }

    /// The kernel's name for an object, or else the variable that it is, or else its address.
    pub fn object_name(&self, handle: u64, time_ns: u64) -> String {
        let told = self.object(handle, time_ns).and_then(|object| object.name);
        (told.map(|name| name.to_string()))
            .or_else(|| self.names.get(&handle).cloned())
            .unwrap_or_else(|| format!("{handle:#x}"))
    }
}
