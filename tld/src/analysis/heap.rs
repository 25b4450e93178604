//! The blocks that are allocated and not yet freed.

use std::collections::HashMap;

use super::roles::{Request, Role, Roles, number};
use crate::decode::{Call, Event, Lane, Pairing};
use crate::select::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub size: u64,
    /// The entry of the call that first allocated it.
    pub record: u64,
    /// None for a block from before the trace.
    pub site: Option<Site>,
}

/// Where an allocator is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub probe_index: usize,
    /// The id of the call site, if it is known.
    pub caller: Option<u32>,
}

/// What a record did to the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub allocated: Option<Block>,
    pub freed: Option<Block>,
    /// A block that was freed with no record, since its address has been handed out again.
    pub freed_unseen: Option<Block>,
    /// Whether a block was freed whose allocation was not seen.
    pub freed_unknown: bool,
}

#[derive(Default)]
pub struct Heap {
    blocks: HashMap<u64, Block>,
    /// Blocks that are inside `realloc`. Meanwhile another task may be given their addresses.
    moving: HashMap<Lane, Block>,
    bytes: u64,
}

impl Heap {
    /// The sum of the sizes that were asked for.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.values()
    }

    /// Takes a record, and what it did to the open calls.
    pub fn record<M>(
        &mut self,
        roles: &Roles,
        event: &Event<'_>,
        pairing: &Pairing<'_, '_, M>,
    ) -> Effect {
        let mut effect = Effect::default();
        let Some(record) = event.record() else {
            return effect;
        };
        let Role::Heap(request) = roles.of(record.probe_index) else {
            return effect;
        };
        let lane = Lane::of(&event.context);
        // One allocator may call another, and only the outermost speaks for the program.
        let is_nested = is_in_allocator(roles, pairing.around);
        match (record.point, pairing.returned) {
            (Point::Return, Some(call)) if !is_nested && request.size.is_some() => {
                self.returned(request, call, number(&record, 0), &mut effect);
            }
            (Point::Return, _) => {}
            _ => {
                let address = request.address.and_then(|place| number(&record, place));
                let Some(address) = address.filter(|&address| address != 0) else {
                    return effect;
                };
                match (self.blocks.remove(&address), request.size) {
                    (Some(block), Some(_)) if !is_nested => {
                        effect.freed = self.moving.insert(lane, block);
                    }
                    (None, None) => effect.freed_unknown = !is_nested,
                    (block, _) => effect.freed = block,
                }
            }
        }
        for block in effect.freed.iter().chain(&effect.freed_unseen) {
            self.bytes = self.bytes.wrapping_sub(block.size);
        }
        effect
    }

    fn returned<M>(
        &mut self,
        request: Request,
        call: &Call<'_, M>,
        result: Option<u64>,
        effect: &mut Effect,
    ) {
        let entry = call.entry();
        let argument = |place: Option<usize>| number(&entry, place?);
        let count = argument(request.count).unwrap_or(1);
        let size = argument(request.size).unwrap_or(0).saturating_mul(count);
        let old_address = argument(request.address).unwrap_or(0);
        let moved = self.moving.remove(&call.lane());
        let (address, block) = match (result, moved.filter(|_| old_address != 0)) {
            // A `realloc` that fails leaves the block where it was.
            (Some(0), Some(block)) if size > 0 => (old_address, block),
            (Some(0) | None, _) => return effect.freed = moved,
            (Some(address), Some(block)) => {
                self.bytes = self.bytes.wrapping_sub(block.size).wrapping_add(size);
                (address, Block { size, ..block })
            }
            (Some(address), None) => {
                let block = Block {
                    size,
                    record: call.number,
                    // A block from before the trace is not the doing of whoever resizes it.
                    site: (old_address == 0).then(|| Site {
                        probe_index: call.probe_index,
                        caller: entry.caller().map(|site| site.id),
                    }),
                };
                self.bytes = self.bytes.wrapping_add(size);
                (effect.allocated, effect.freed) = (Some(block), moved);
                (address, block)
            }
        };
        effect.freed_unseen = self.blocks.insert(address, block);
    }
}

/// How far out an allocator's own calls are looked for.
const MAX_NESTING: usize = 32;

pub fn is_in_allocator<M>(roles: &Roles, around: &[Call<'_, M>]) -> bool {
    let mut outwards = around.iter().rev().take(MAX_NESTING);
    outwards.any(|call| matches!(roles.of(call.probe_index), Role::Heap(_)))
}
