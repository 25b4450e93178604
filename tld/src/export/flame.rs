//! Self time by call stack: as folded stacks, or drawn as a flame graph.

use std::collections::HashMap;
use std::io::{self, Write};

use inferno::flamegraph;

use super::View;
use super::filter::Filter;
use super::line::printable;
use super::notes::unrecorded_switches;
use crate::decode::{Calls, Event, Lane, Trace};

/// The most stacks that are told apart, and their depth. Any other counts towards its caller.
pub const MAX_STACKS: usize = 1 << 16;
pub const MAX_DEPTH: usize = 256;
/// The most that their lines may take, which are all in memory at once.
pub const MAX_BYTES: usize = 128 << 20;

/// The most characters of a name. Each is repeated for every stack above it.
const MAX_NAME_CHARACTERS: usize = 200;

pub struct Flame<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    by_task: bool,
    /// A call's mark is the stack that gets its self time.
    calls: Calls<'a, Option<usize>>,
    stacks: Stacks,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Frame {
    Function(usize),
    Lane(Lane),
    Interrupts,
}

#[derive(Default)]
struct Stacks {
    all: Vec<Stack>,
    by_caller: HashMap<(Option<usize>, Frame), usize>,
    /// The length of all their lines.
    bytes: usize,
    is_abridged: bool,
}

struct Stack {
    caller: Option<usize>,
    name: String,
    depth: usize,
    /// The length of its line.
    bytes: usize,
    self_ns: u64,
}

impl Frame {
    fn name(self, trace: &Trace) -> String {
        match self {
            Self::Function(index) => frame_name(&trace.titles[index]),
            Self::Lane(lane) => format!("[{}]", lane_frame_name(trace, lane)),
            Self::Interrupts => "[interrupts]".into(),
        }
    }
}

impl Stacks {
    fn extend(&mut self, caller: Option<usize>, frame: Frame, trace: &Trace) -> Option<usize> {
        if let Some(&known) = self.by_caller.get(&(caller, frame)) {
            return Some(known);
        }
        let outer = caller.map(|caller| &self.all[caller]);
        let (depth, outer_bytes) = outer.map_or((0, 0), |outer| (outer.depth + 1, outer.bytes));
        if depth == MAX_DEPTH || self.all.len() == MAX_STACKS || self.bytes >= MAX_BYTES {
            self.is_abridged = true;
            return caller;
        }
        let name = frame.name(trace);
        let bytes = outer_bytes + name.len() + 1;
        self.bytes += bytes;
        self.by_caller.insert((caller, frame), self.all.len());
        self.all.push(Stack {
            caller,
            name,
            depth,
            bytes,
            self_ns: 0,
        });
        Some(self.all.len() - 1)
    }
}

impl<'a> Flame<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, by_task: bool) -> Self {
        Self {
            trace,
            filter,
            by_task,
            calls: Calls::with_marks(trace),
            stacks: Stacks::default(),
        }
    }

    /// Whether a limit made some calls count towards their callers.
    pub fn is_abridged(&self) -> bool {
        self.stacks.is_abridged
    }

    /// `outer;inner NANOSECONDS` for each stack that took time, sorted.
    pub fn folded(&self) -> Vec<String> {
        let all = &self.stacks.all;
        // The drawing adds the times up, and must not overflow.
        let mut room_ns = u64::MAX;
        let mut lines = Vec::new();
        for (index, stack) in all
            .iter()
            .enumerate()
            .filter(|(_, stack)| stack.self_ns > 0)
        {
            let outwards = std::iter::successors(Some(index), |&index| all[index].caller);
            let mut path: Vec<&str> = outwards.map(|index| all[index].name.as_str()).collect();
            path.reverse();
            let self_ns = stack.self_ns.min(room_ns);
            room_ns -= self_ns;
            lines.push([&path.join(";"), " ", &self_ns.to_string()].concat());
        }
        lines.sort();
        lines
    }

    /// Draws `folded`, which must not be empty.
    pub fn write_svg(&self, folded: &[String], out: &mut dyn Write) -> io::Result<()> {
        let mut options = flamegraph::Options::default();
        options.title = printable(self.trace.title());
        options.count_name = "ns".into();
        options.deterministic = true;
        flamegraph::from_lines(&mut options, folded.iter().map(String::as_str), out)
    }
}

/// A task's own name is the program's text, and may hold anything.
fn lane_frame_name(trace: &Trace, lane: Lane) -> String {
    printable(&trace.lane_name(lane)).replace(';', ":")
}

/// The folded format has no escapes: `;` parts frames, a space may start a count, `#` a comment.
fn frame_name(name: &str) -> String {
    let short: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
    let name = printable(&short)
        .replace(';', ":")
        .replace(char::is_whitespace, "_");
    if name.is_empty() { "?".into() } else { name }
}

impl View for Flame<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let pairing = self.calls.pair(event);
        if let Some(call) = pairing.entered {
            let mut stack = pairing.around.last().and_then(|caller| caller.mark.get());
            if self.filter.takes_probe(call.probe_index) {
                let root = match call.lane() {
                    lane if self.by_task => Some(Frame::Lane(lane)),
                    Lane::Interrupts(_) => Some(Frame::Interrupts),
                    _ => None,
                };
                stack = stack.or_else(|| self.stacks.extend(None, root?, self.trace));
                stack = self
                    .stacks
                    .extend(stack, Frame::Function(call.probe_index), self.trace);
            }
            call.mark.set(stack);
        }
        if let Some(call) = pairing.returned
            && let Some(stack) = call.mark.get()
            && self.filter.holds(call, event)
        {
            let self_ns = &mut self.stacks.all[stack].self_ns;
            *self_ns = self_ns.saturating_add(call.self_ns);
        }
        Ok(())
    }

    fn caveat(&self) -> Option<String> {
        unrecorded_switches(self.trace, &self.calls)
    }
}
