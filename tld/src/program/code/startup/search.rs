//! Follows the code from reset to the initialisation of memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::graph::{Node, leading_to, predecessors, reached_from, reverse_postorder};
use super::memory::{Kinds, Memory};
use super::state::State;
use crate::arch::TARGET;
use crate::arch::patches::Flow;
use crate::program::code::listing::Listing;

/// Together these bound the time. Start-up code takes a few thousand visits, a few calls deep.
const MOST_VISITS: usize = 60_000;
const DEEPEST: usize = 24;

/// What runs too early, by addresses in the image.
#[derive(Clone, Default)]
pub struct Early {
    /// The kinds of memory that it initialises.
    done: Kinds,
    /// Where one routine leads into another, and to where.
    pub calls: BTreeSet<(u64, u64)>,
    /// The routines that call the initialisation.
    pub path: BTreeSet<u64>,
    pub stackless: BTreeSet<u64>,
    /// What runs once the initialisation has begun, and so may find memory half ready.
    pub meanwhile: BTreeSet<u64>,
    /// Whichever way it takes, it reads a variable before it initialises any.
    pub reads_first: bool,
}

impl Early {
    pub fn absorb(&mut self, other: Self) {
        self.done |= other.done;
        self.calls.extend(other.calls);
        self.path.extend(other.path);
        self.stackless.extend(other.stackless);
        self.meanwhile.extend(other.meanwhile);
    }
}

pub struct Search<'a> {
    listing: &'a Listing<'a>,
    memory: &'a Memory<'a>,
    visits: usize,
    /// The functions that are being followed, the outermost first.
    open: Vec<u64>,
    /// For each function and missing kinds, what it does when it is told no address.
    known: HashMap<(u64, Kinds), Early>,
}

impl<'a> Search<'a> {
    pub fn new(listing: &'a Listing<'a>, memory: &'a Memory<'a>) -> Self {
        Self {
            listing,
            memory,
            visits: 0,
            open: Vec::new(),
            known: HashMap::new(),
        }
    }

    /// If nothing initialises memory then a loader has, and only the lack of a stack is in the way.
    pub fn at_reset(&mut self, entry: u64, has_stack: bool) -> Early {
        let cpu = self.listing.image.cpu;
        let Some(places) = cpu.places() else {
            return Early::default();
        };
        let state = State::at_reset(places.stack_pointer, has_stack);
        let (entry, wanted) = (cpu.code_address(entry), self.memory.kinds());
        let early = self.follow(entry, state.clone(), wanted);
        match early.done {
            0 => Early {
                stackless: early.stackless,
                ..Early::default()
            },
            done if done == wanted => early,
            done => {
                self.visits = 0;
                self.follow(entry, state, done)
            }
        }
    }

    /// What runs from `start` until the `missing` kinds are initialised, or else until it returns.
    fn follow(&mut self, start: u64, state: State, missing: Kinds) -> Early {
        let nodes = self.reach(start, state);
        let before = predecessors(&nodes);
        let mut seen = BTreeSet::new();
        // Each loop comes whole, before what follows it.
        let order = reverse_postorder(start, &nodes).into_iter();
        let order: Vec<_> = order
            .flat_map(|address| leading_to(&[address], &before, &mut seen))
            .collect();
        let (mut inner, mut last, mut done) = (HashMap::new(), Vec::new(), 0);
        let exits = nodes.iter().filter(|(_, node)| node.leaves);
        let exits: Vec<u64> = exits.map(|(&address, _)| address).collect();
        self.open.push(start);
        for &address in &order {
            let Node {
                call,
                initialises,
                next,
                ..
            } = &nodes[&address];
            // Where a function can return, a call that cannot is a failure, and no way to `main`.
            if next.is_empty() && !exits.is_empty() {
                continue;
            }
            let callee = call
                .clone()
                .map(|(callee, state)| self.call(callee, state, missing & !done));
            let kinds =
                callee.as_ref().map_or(*initialises, |callee| callee.done) & missing & !done;
            inner.extend(callee.map(|callee| (address, callee)));
            last.extend((kinds != 0).then_some(address));
            done |= kinds;
            if done == missing && done != 0 {
                break;
            }
        }
        self.open.pop();

        let mut early = Early {
            done,
            ..Early::default()
        };
        let is_complete = done == missing && done != 0;
        let mut is_early = BTreeSet::new();
        leading_to(
            if is_complete { &last } else { &exits },
            &before,
            &mut is_early,
        );
        let ends = if last.is_empty() { &exits } else { &last };
        let is_read = |address: &u64| {
            nodes[address].reads & missing != 0
                || inner.get(address).is_some_and(|callee| callee.reads_first)
        };
        let without_a_read = reached_from(&[start], &nodes, is_read);
        // A way that could not be followed to its end may have no read.
        let is_end = |address: &u64| {
            let node = &nodes[address];
            ends.contains(address) || node.next.is_empty() && node.call.is_none()
        };
        early.reads_first = !ends.is_empty() && !without_a_read.iter().any(is_end);
        let next_after = |address| nodes[address].next.iter().copied();
        let after: Vec<u64> = last.iter().flat_map(next_after).collect();
        let has_begun = reached_from(&after, &nodes, |_| false);
        early.meanwhile.extend(&last);
        early.meanwhile.extend(has_begun.intersection(&is_early));
        let gets_stack = nodes.values().any(|node| node.before.has_stack);
        for (&address, node) in &nodes {
            let jumps = node
                .next
                .iter()
                .filter(|&&next| !self.is_same_routine(address, next));
            let targets: Vec<u64> = jumps
                .chain(node.call.as_ref().map(|(callee, _)| callee))
                .copied()
                .collect();
            if gets_stack
                && !node.call.as_ref().map_or(
                    node.next.iter().all(|next| nodes[next].before.has_stack),
                    |(_, state)| state.has_stack,
                )
            {
                early.stackless.extend(&targets);
            }
            if !is_early.contains(&address) {
                continue;
            }
            let is_called = |target: &u64| {
                node.call
                    .as_ref()
                    .is_some_and(|(callee, _)| callee == target)
            };
            let reached = targets
                .iter()
                .filter(|target| is_early.contains(target) || is_called(target));
            early.calls.extend(reached.map(|&target| (address, target)));
            if let Some((target, state)) = node.call.clone() {
                // In a loop, a call that comes after the last initialisation also comes before it.
                let callee = inner
                    .remove(&address)
                    .unwrap_or_else(|| self.call(target, state, 0));
                if has_begun.contains(&address) {
                    let called = callee.calls.iter().map(|&(_, target)| target);
                    early.meanwhile.extend(called.chain([target]));
                }
                early.path.extend((callee.done != 0).then_some(address));
                early.absorb(callee);
            }
        }
        early
    }

    fn call(&mut self, callee: u64, state: State, missing: Kinds) -> Early {
        if self.open.len() > DEEPEST || self.open.contains(&callee) {
            return Early::default();
        }
        let places = self.listing.image.cpu.places();
        if places.is_some_and(|places| state.hands_over(places.integer_arguments)) && missing != 0 {
            return self.follow(callee, state, missing);
        }
        if !self.known.contains_key(&(callee, missing)) {
            let early = self.follow(callee, state, missing);
            self.known.insert((callee, missing), early);
        }
        self.known[&(callee, missing)].clone()
    }

    /// Every instruction that runs from `start`, with calls stepped over.
    fn reach(&mut self, start: u64, state: State) -> BTreeMap<u64, Node> {
        let node = |before| Node {
            before,
            next: Vec::new(),
            call: None,
            initialises: 0,
            reads: 0,
            leaves: false,
        };
        let mut nodes = BTreeMap::from([(start, node(state))]);
        let mut pending = BTreeSet::from([start]);
        while let Some(address) = pending.pop_first().filter(|_| self.visits < MOST_VISITS) {
            self.visits += 1;
            let Some(current) = nodes.get_mut(&address) else {
                continue;
            };
            let Some(after) = self.visit(address, current) else {
                continue;
            };
            for next in current.next.clone() {
                let is_changed = nodes
                    .get_mut(&next)
                    .is_none_or(|known| known.before.join(&after));
                nodes.entry(next).or_insert_with(|| node(after.clone()));
                pending.extend(is_changed.then_some(next));
            }
        }
        nodes
    }

    /// Fills in where an instruction leads, and gives the state after it.
    fn visit(&self, address: u64, node: &mut Node) -> Option<State> {
        let (listing, cpu) = (self.listing, self.listing.image.cpu);
        let (instruction, steps) = listing.at(address)?;
        let mut state = node.before.clone();
        state.unsettle([TARGET]);
        (node.initialises, node.reads) = (0, 0);
        for step in steps {
            if instruction.condition.is_none() {
                node.reads |= state.reads(&step, self.memory);
            }
            node.initialises |= state.run(step, self.memory);
        }
        // C promises that memory is ready in `main`.
        let is_followed = |&target: &u64| {
            listing
                .routines_at(target)
                .iter()
                .all(|routine| routine.name != "main")
        };
        let computed = state.get(TARGET).constant;
        let (jump, call) = match instruction.flow {
            Flow::Jump(target) => (Some(target), None),
            Flow::Indirect => (computed, None),
            Flow::Call(target) => (None, target.or(computed)),
            Flow::Next | Flow::Return | Flow::Trap | Flow::Odd => (None, None),
        };
        let is_call = matches!(instruction.flow, Flow::Call(_));
        let [jump, call] = [jump, call].map(|target| target.map(|value| cpu.code_address(value)));
        node.leaves = instruction.flow == Flow::Return
            || instruction.flow == Flow::Indirect && jump.is_none();
        let returns = call.is_none_or(|callee| listing.may_return(callee));
        node.call = call
            .filter(is_followed)
            .map(|callee| (callee, state.clone()));
        let next = listing
            .after(&instruction)
            .filter(|_| returns || instruction.condition.is_some());
        node.next = next.into_iter().chain(jump).filter(is_followed).collect();
        if is_call {
            // The code reads another register after a call only if it knows that the callee keeps it.
            state.unsettle(cpu.places()?.integer_results);
        }
        if instruction.condition.is_some() && instruction.flow == Flow::Next {
            state.join(&node.before);
        }
        Some(state)
    }

    fn is_same_routine(&self, one: u64, other: u64) -> bool {
        std::ptr::eq(
            self.listing.routines_at(one),
            self.listing.routines_at(other),
        )
    }
}
