//! The calls that shims have joined to an outer shim's, to keep a loop of tail calls from growing.
//!
//! A shim that is entered by a tail call from within another's call records its entry, says so, and
//! jumps. Its function then returns to that other shim, its *host*, whose exit serves for both.

use std::collections::HashMap;

use super::Lane;
use super::tail_calls::{Chain, Frame, MAX_CHAIN};

/// The most words that a host's frame is taken to have. One that is further off is another stack's.
const LARGEST_FRAME: u16 = 1024;
/// The most hosts and joined calls that are remembered.
const MAX_KEPT: usize = 1 << 16;

struct Host {
    frame: Frame,
    joined: Chain,
}

/// The open calls that may become hosts, the innermost of each lane last.
#[derive(Default)]
pub(super) struct Hosts {
    open: HashMap<Lane, Vec<Host>>,
    kept: usize,
}

impl Hosts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Says whether the call takes over the frame of one that has joined, which therefore goes on.
    pub fn enter(&mut self, lane: Lane, frame: Frame) -> bool {
        if self.kept >= MAX_KEPT {
            *self = Self::default();
        }
        let open = self.open.entry(lane).or_default();
        let mut last_joined = open
            .iter()
            .rev()
            .take(16)
            .filter_map(|host| host.joined.last());
        let follows = last_joined.any(|last| last.tag == frame.tag);
        open.push(Host {
            frame,
            joined: Chain::new(),
        });
        self.kept += 1;
        follows
    }

    /// The calls that end with this one, the outermost first.
    pub fn leave(&mut self, lane: Lane, frame: Frame) -> Chain {
        let Some(open) = self.open.get_mut(&lane) else {
            return Chain::new();
        };
        let Some(index) = open.iter().rposition(|host| host.frame == frame) else {
            return Chain::new();
        };
        let host = open.remove(index);
        if open.is_empty() {
            self.open.remove(&lane);
        }
        self.kept -= 1 + host.joined.len();
        host.joined
    }

    /// Has `calls` end with the host of the last. Gives back those that cannot.
    pub fn join(&mut self, lane: Lane, mut calls: Chain) -> Chain {
        let Some(&last) = calls.last() else {
            return calls;
        };
        self.leave(lane, last);
        let above = |host: &Host| host.frame.tag.wrapping_sub(last.tag);
        let hosts = self
            .open
            .get_mut(&lane)
            .into_iter()
            .flatten()
            .rev()
            .take(16);
        let near = hosts
            .filter(|host| above(host) <= LARGEST_FRAME && (above(host) != 0 || last.tag == 0));
        if let Some(host) = near.min_by_key(|host| above(host)) {
            let beyond = calls.split_off((MAX_CHAIN - host.joined.len()).min(calls.len()));
            self.kept += calls.len();
            host.joined.append(&mut calls);
            return beyond;
        }
        calls
    }
}
