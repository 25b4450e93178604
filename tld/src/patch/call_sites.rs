//! Which instruction led to a function that is entered with a given return address.
//!
//! It is the call before that address, unless that calls another function, which has jumped on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Survey;
use super::functions::target;
use crate::arch::patches::{Flow, Role};

/// A function that records its return address: a shim, or one that is patched.
pub struct Callee {
    pub probe: usize,
    /// The value of its symbol.
    pub value: u64,
    pub is_patched: bool,
    /// The thunks that call it, and that have one way in each.
    pub thunks: Vec<u64>,
    /// Those that may have several.
    pub shared_thunks: Vec<u64>,
    /// If one of these functions jumps to it, the call is taken to be the one that led there.
    pub fronts: Vec<u64>,
}

pub struct Arrival {
    /// What a function finds as its return address.
    pub return_address: u64,
    /// `None` if it goes through a pointer, and so may lead to any.
    pub probe: Option<usize>,
    /// The address of the call or jump.
    pub instruction: u64,
    pub is_jump: bool,
}

#[derive(Default)]
pub struct Arrivals {
    pub all: Vec<Arrival>,
    /// The probes that can be entered by a jump.
    pub jumped_to: BTreeSet<usize>,
}

/// A call or jump out of a function. Functions go by their index.
#[derive(Clone, Copy)]
struct Departure {
    from: usize,
    instruction: u64,
    /// `None` if it is not known to be the start of a function.
    to: Option<usize>,
    /// `None` for a jump.
    return_address: Option<u64>,
}

/// Those of each function.
type Jumps = HashMap<usize, Vec<Departure>>;

/// The jumps that may follow a call of some function, before the call returns.
#[derive(Default)]
struct Onward {
    direct: BTreeMap<usize, BTreeSet<u64>>,
    through_pointers: BTreeSet<u64>,
    meets_unknown_code: bool,
}

impl Survey<'_> {
    /// Leaves out each return address that has more than one explanation.
    pub fn arrivals(&self, callees: &[Callee]) -> Arrivals {
        let index = |value: &u64| self.function(*value).ok();
        let (mut jumps, mut calls) = (Jumps::new(), Vec::new());
        let mut ways_in = HashMap::<_, Vec<_>>::new();
        for departure in self.departures() {
            ways_in.entry(departure.to).or_default().push(departure);
            match departure.return_address {
                Some(return_address) => calls.push((departure, return_address)),
                None => jumps.entry(departure.from).or_default().push(departure),
            }
        }

        let (mut found, mut probes, mut origins) =
            (Arrivals::default(), HashMap::new(), HashMap::new());
        let mut fronts = HashMap::new();
        for callee in callees {
            let Some(own) = index(&callee.value) else {
                continue;
            };
            let mut ways = ways_in.get(&Some(own)).into_iter().flatten();
            if ways.any(|way| way.return_address.is_none()) {
                found.jumped_to.insert(callee.probe);
            }
            // In a loop of jumps, the first entry and a later one have the same return address.
            if !(callee.is_patched && self.onward(own, None, &jumps).direct.contains_key(&own)) {
                probes.insert(own, callee.probe);
            }
            for front in callee.fronts.iter().filter_map(index) {
                let to_own = jumps
                    .get(&front)
                    .into_iter()
                    .flatten()
                    .filter(|it| it.to == Some(own));
                fronts.extend(to_own.map(|jump| (jump.instruction, front)));
            }
            for thunk in callee.thunks.iter().filter_map(index) {
                let only = ways_in.get(&Some(thunk)).filter(|ways| ways.len() == 1);
                origins.insert(thunk, only.map(|ways| ways[0]));
            }
            origins.extend((callee.shared_thunks.iter().filter_map(index)).map(|it| (it, None)));
        }

        let mut onward = HashMap::new();
        for (call, return_address) in calls {
            let mut add = |probe, instruction, is_jump| {
                found.all.push(Arrival {
                    return_address,
                    probe,
                    instruction,
                    is_jump,
                });
            };
            let Some(origin) = origins.get(&call.from).copied().unwrap_or(Some(call)) else {
                continue;
            };
            let Some(to) = call.to else {
                add(None, call.instruction, false);
                continue;
            };
            if let Some(&probe) = probes.get(&to) {
                add(
                    Some(probe),
                    origin.instruction,
                    origin.return_address.is_none(),
                );
            }
            let after = || self.sure_jumps(to, &jumps, &probes, &fronts);
            for &(probe, jump) in onward.entry(to).or_insert_with(after).iter() {
                match jump {
                    Some(jump) => add(probe, jump, true),
                    None => add(probe, origin.instruction, origin.return_address.is_none()),
                }
            }
        }
        found
    }

    /// The probes that a call of `first` can reach by only one jump, and that jump, unless the call
    /// stands for it. `fronts` has the function that makes each jump of a front.
    fn sure_jumps(
        &self,
        first: usize,
        jumps: &Jumps,
        probes: &HashMap<usize, usize>,
        fronts: &HashMap<u64, usize>,
    ) -> Vec<(Option<usize>, Option<u64>)> {
        let all = self.onward(first, None, jumps);
        let through_pointer = only(&all.through_pointers).filter(|_| !all.meets_unknown_code);
        let direct = all
            .direct
            .keys()
            .filter(|&&it| it != first)
            .filter_map(|reached| {
                let (probe, before) = (
                    *probes.get(reached)?,
                    self.onward(first, Some(*reached), jumps),
                );
                let is_sure = before.through_pointers.is_empty() && !before.meets_unknown_code;
                let jump = only(&all.direct[reached]).filter(|_| is_sure)?;
                let jump = match fronts.get(&jump) {
                    Some(&front) if front == first => None,
                    Some(front) => Some(only(&all.direct[front])?),
                    None => Some(jump),
                };
                Some((Some(probe), jump))
            });
        direct
            .chain(through_pointer.map(|jump| (None, Some(jump))))
            .collect()
    }

    /// It does not look into the function `last`.
    fn onward(&self, first: usize, last: Option<usize>, jumps: &Jumps) -> Onward {
        let (mut onward, mut pending, mut seen) =
            (Onward::default(), vec![first], HashSet::from([first]));
        while let Some(function) = pending.pop() {
            onward.meets_unknown_code |= self.functions.all[function].body.is_err();
            for jump in jumps.get(&function).into_iter().flatten() {
                match jump.to {
                    Some(to) => onward.direct.entry(to).or_default(),
                    None => &mut onward.through_pointers,
                }
                .insert(jump.instruction);
                pending.extend(jump.to.filter(|&to| Some(to) != last && seen.insert(to)));
            }
        }
        onward
    }

    fn departures(&self) -> Vec<Departure> {
        let (encoding, mut departures) = (self.image.cpu.encoding(), Vec::new());
        for (from, function) in self.functions.all.iter().enumerate() {
            let Ok(body) = &function.body else { continue };
            for (at, instruction) in body.instructions.iter().enumerate() {
                let may_leave = || {
                    body.exits
                        .as_ref()
                        .map_or(true, |exits| exits.contains(&at))
                };
                let return_address = match instruction.flow {
                    // With a delay slot, the link register has the address of the call itself.
                    Flow::Call(_) if encoding.delay_slot > 0 => Some(instruction.address),
                    Flow::Call(_) => {
                        Some(instruction.end() | function.symbol_value & encoding.mode_bits)
                    }
                    Flow::Jump(to) if self.functions.containing(to) != Some(from) => None,
                    Flow::Indirect if instruction.role != Role::Fixed && may_leave() => None,
                    _ => continue,
                };
                departures.push(Departure {
                    from,
                    instruction: instruction.address,
                    to: target(instruction).and_then(|to| self.functions.at(to).ok()),
                    return_address,
                });
            }
        }
        departures
    }
}

fn only(jumps: &BTreeSet<u64>) -> Option<u64> {
    jumps.first().copied().filter(|_| jumps.len() == 1)
}
