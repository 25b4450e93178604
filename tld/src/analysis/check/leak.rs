//! Call sites whose live blocks keep growing.
//!
//! A site's count of live blocks may go up and down. What matters is its floor: for each level,
//! since when the count has been at least that. Set-up and pools reach all their levels early, a
//! batch gives its levels back, and a leak is still gaining them at the end.

use std::collections::BTreeMap;

use super::Doubt;
use crate::analysis::heap::{Block, Heap, Site, is_in_allocator};
use crate::analysis::roles::{Change, Role, Roles};
use crate::decode::{Event, EventKind, Lane, Pairing, Trace};

/// The fewest separate rises that make a leak, and how many must lie in the run's second half.
const FEWEST_RISES: usize = 6;
const FEWEST_LATE_RISES: usize = 3;
/// Allocations that are closer than this, with nothing else between them, are one rise.
const BURST_NS: u64 = 100_000;

#[derive(Debug)]
pub struct Leak {
    pub site: Site,
    /// Those that made the latest allocations.
    pub lanes: Vec<Lane>,
    pub blocks: u64,
    pub bytes: u64,
    /// How many it allocated, freed ones included.
    pub allocations: u64,
    pub from_ns: u64,
    pub to_ns: u64,
    /// The allocation of a block that is never freed.
    pub record: u64,
}

#[derive(Default)]
struct Tally {
    /// One for each live block.
    levels: Vec<Level>,
    peak: usize,
    /// The most by which the count has fallen and then risen again.
    swing: usize,
    allocations: u64,
    /// Whether its blocks are freed by something that is not recorded.
    is_freed_unseen: bool,
}

/// The allocation since which a site has had at least so many blocks.
#[derive(Clone, Copy)]
struct Level {
    record: u64,
    time_ns: u64,
    progress: u64,
    other_work: u64,
    lane: Lane,
}

pub(super) struct Leaks {
    has_tasks: bool,
    heap: Heap,
    sites: BTreeMap<Site, Tally>,
    /// How far the run has come, in records. Time would depend on the load of the machine.
    progress: u64,
    /// The records so far that are no part of allocating or of making tasks.
    other_work: u64,
    /// The progress at the latest gap.
    whole_since: Option<u64>,
    /// Whether the length of the run is not known.
    has_paused: bool,
    /// Freed blocks from before the trace. Any site's new blocks may have taken their places.
    unknown_frees: usize,
    /// On Linux a shared library allocates unseen, and the program frees what it returns.
    counts_unknown_frees: bool,
    found: BTreeMap<Site, (Leak, Option<Doubt>)>,
}

impl Leaks {
    pub fn new(trace: &Trace) -> Self {
        Self {
            has_tasks: trace.has_tasks(),
            heap: Heap::default(),
            sites: BTreeMap::new(),
            progress: 0,
            other_work: 0,
            whole_since: None,
            has_paused: false,
            unknown_frees: 0,
            counts_unknown_frees: trace.schema.rings.cpus > 0,
            found: BTreeMap::new(),
        }
    }

    pub fn record(&mut self, roles: &Roles, event: &Event<'_>, pairing: &Pairing<'_, '_>) {
        let Some(record) = event.record() else {
            return;
        };
        let (is_progress, is_other_work) = match roles.of(record.probe_index) {
            _ if is_in_allocator(roles, pairing.around) => (false, false),
            // A leak that lasts until the program tidies up has lasted to the end.
            Role::Heap(request) => (request.size.is_some(), request.size.is_none()),
            Role::Task {
                change: Change::Create | Change::Start,
                ..
            } => (true, false),
            Role::Switch { .. } | Role::Task { .. } => (true, true),
            // The clock ticks on when the program has finished.
            _ => (!event.context.irq, !event.context.irq),
        };
        self.progress = self.progress.saturating_add(is_progress.into());
        self.other_work += u64::from(is_other_work);

        let effect = self.heap.record(roles, event, pairing);
        let is_counted = self.counts_unknown_frees || self.whole_since.is_some();
        self.unknown_frees += usize::from(effect.freed_unknown && is_counted);
        for (block, is_unseen) in [(effect.freed, false), (effect.freed_unseen, true)] {
            if let Some(tally) = block.and_then(|block| self.sites.get_mut(&block.site?)) {
                tally.levels.pop();
                tally.is_freed_unseen |= is_unseen;
            }
        }
        if let Some(Block {
            site: Some(site),
            record: entry,
            ..
        }) = effect.allocated
        {
            let tally = self.sites.entry(site).or_default();
            tally.allocations += 1;
            tally.swing = tally.swing.max(tally.peak - tally.levels.len());
            tally.levels.push(Level {
                record: entry,
                time_ns: event.time_ns,
                progress: self.progress,
                other_work: self.other_work,
                lane: Lane::of(&event.context),
            });
            tally.peak = tally.peak.max(tally.levels.len());
        }
    }

    /// Takes an event in a gap.
    pub fn skip(&mut self, event: &Event<'_>) {
        match event.kind {
            EventKind::Record(_) => self.progress = self.progress.saturating_add(1),
            EventKind::Lost(count) => self.progress = self.progress.saturating_add(count),
            EventKind::Pause => self.has_paused = true,
            EventKind::Reset => {
                (self.progress, self.whole_since, self.has_paused) = (0, None, false);
                return;
            }
        }
        self.whole_since = Some(self.progress);
    }

    /// Judges the sites at a gap, or at the end of a trace that lacks nothing there.
    pub fn stop(&mut self, is_end: bool) {
        let (start, end) = (self.whole_since.unwrap_or(0), self.progress);
        let mut growing = BTreeMap::new();
        for (&site, tally) in self
            .sites
            .iter()
            .filter(|(_, tally)| !tally.is_freed_unseen)
        {
            // The top may be a batch that is yet to be freed.
            let floor = tally
                .levels
                .len()
                .min(tally.peak.saturating_sub(tally.swing));
            let rises = self.rises(&tally.levels[self.unknown_frees.min(floor)..floor]);
            // After a gap the growth must span half the run, or it could be one batch of many.
            let quarters = if self.whole_since.is_some() { 3 } else { 2 };
            let is_sure = is_end && !self.has_paused && keeps_growing(&rises, 0, end, quarters);
            if is_sure || keeps_growing(&rises, start, end, 2) {
                let doubt = (!is_sure).then_some(Doubt::Gap);
                growing.insert(site, (leak_at(site, tally, &rises), doubt));
            }
        }
        let mut examples = BTreeMap::new();
        for block in self.heap.blocks() {
            if let Some((leak, _)) = block.site.and_then(|site| growing.get_mut(&site)) {
                leak.bytes = leak.bytes.saturating_add(block.size);
                // The oldest block since the growth began, or else just the oldest.
                let rank = (block.record < leak.record, block.record);
                let example = examples.entry(leak.site).or_insert(rank);
                *example = rank.min(*example);
            }
        }
        for (site, (leak, _)) in &mut growing {
            leak.record = examples
                .get(site)
                .map_or(leak.record, |&(_, record)| record);
        }
        self.found.append(&mut growing);
        // How far a site swings is worth keeping, as the next stretch may not show it.
        for tally in self.sites.values_mut() {
            let swing = tally.swing.max(tally.peak - tally.levels.len());
            *tally = Tally {
                swing,
                is_freed_unseen: tally.is_freed_unseen,
                ..Tally::default()
            };
        }
        (self.heap, self.unknown_frees) = (Heap::default(), 0);
    }

    pub fn found(self) -> impl Iterator<Item = (Leak, Option<Doubt>)> {
        self.found.into_values()
    }

    /// The first level of each burst. What comes before the scheduler starts is set-up.
    fn rises(&self, levels: &[Level]) -> Vec<Level> {
        let bursts = levels.chunk_by(|one, next| {
            one.other_work == next.other_work && next.time_ns.saturating_sub(one.time_ns) < BURST_NS
        });
        let is_set_up = |level: &Level| self.has_tasks && matches!(level.lane, Lane::Cpu(_));
        bursts
            .map(|burst| burst[0])
            .filter(|level| !is_set_up(level))
            .collect()
    }
}

/// Whether there are enough rises, and some in each of the last `quarters` of that stretch.
fn keeps_growing(rises: &[Level], start: u64, end: u64, quarters: u128) -> bool {
    let length = u128::from(end.saturating_sub(start)) + 1;
    let from_end = |rise: &Level| 4 * u128::from(end.saturating_sub(rise.progress)) / length;
    rises.len() >= FEWEST_RISES
        && rises.iter().filter(|rise| from_end(rise) < 2).count() >= FEWEST_LATE_RISES
        && (0..quarters).all(|quarter| rises.iter().any(|rise| from_end(rise) == quarter))
}

fn leak_at(site: Site, tally: &Tally, rises: &[Level]) -> Leak {
    let mut lanes: Vec<_> = rises[rises.len() / 2..]
        .iter()
        .map(|rise| rise.lane)
        .collect();
    lanes.sort_unstable();
    lanes.dedup();
    Leak {
        site,
        lanes,
        blocks: tally.levels.len() as u64,
        bytes: 0,
        allocations: tally.allocations,
        from_ns: rises[0].time_ns,
        to_ns: rises[rises.len() - 1].time_ns,
        record: rises[0].record,
    }
}
