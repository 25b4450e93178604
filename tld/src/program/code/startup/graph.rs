//! The instructions of one routine as a graph, and walks over it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::memory::Kinds;
use super::state::State;

/// An instruction that can be reached without a call or a return.
pub struct Node {
    pub before: State,
    pub next: Vec<u64>,
    /// What it calls, and the state in which that starts.
    pub call: Option<(u64, State)>,
    pub initialises: Kinds,
    /// The kind of variable that it is sure to read.
    pub reads: Kinds,
    /// It returns, or jumps to where it cannot be followed.
    pub leaves: bool,
}

/// An order in which each instruction comes before those that it leads to, loops aside.
pub fn reverse_postorder(start: u64, nodes: &BTreeMap<u64, Node>) -> Vec<u64> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::from([start]));
    let mut open = vec![(start, nodes[&start].next.iter().rev())];
    while let Some((address, rest)) = open.last_mut() {
        match rest.find(|&&next| seen.insert(next)) {
            Some(next) => open.push((*next, nodes[next].next.iter().rev())),
            None => {
                order.push(*address);
                open.pop();
            }
        }
    }
    order.reverse();
    order
}

pub fn predecessors(nodes: &BTreeMap<u64, Node>) -> HashMap<u64, Vec<u64>> {
    let mut before: HashMap<u64, Vec<u64>> = HashMap::new();
    for (&address, node) in nodes {
        node.next
            .iter()
            .for_each(|&next| before.entry(next).or_default().push(address));
    }
    before
}

/// The instructions from which one of `ends` can be reached, and which were not `seen` yet.
pub fn leading_to(
    ends: &[u64],
    before: &HashMap<u64, Vec<u64>>,
    seen: &mut BTreeSet<u64>,
) -> Vec<u64> {
    let (mut found, mut pending) = (Vec::new(), ends.to_vec());
    while let Some(address) = pending.pop() {
        if seen.insert(address) {
            found.push(address);
            pending.extend(before.get(&address).into_iter().flatten());
        }
    }
    found
}

/// The instructions that can be reached from `starts` without meeting one that `is_barrier`.
pub fn reached_from(
    starts: &[u64],
    nodes: &BTreeMap<u64, Node>,
    is_barrier: impl Fn(&u64) -> bool,
) -> BTreeSet<u64> {
    let (mut found, mut pending) = (BTreeSet::new(), starts.to_vec());
    while let Some(address) = pending.pop() {
        if !is_barrier(&address) && found.insert(address) {
            pending.extend(&nodes[&address].next);
        }
    }
    found
}
