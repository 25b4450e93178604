//! The lanes that have open calls, other than the one being read.

use std::collections::{BTreeMap, BTreeSet};

use super::Lane;

/// The stream whose gaps may hide a lane's exits. `None` stands for every stream.
pub(super) type Exposure = Option<u32>;

/// Finds a lane's `T` by the lane, or by the gaps that affect it.
#[derive(Default)]
pub(super) struct OtherLanes<T> {
    lanes: BTreeMap<Lane, (Exposure, T)>,
    /// Kept only from the first gap on, as most traces have none.
    by_exposure: Option<BTreeSet<(Exposure, Lane)>>,
}

impl<T> OtherLanes<T> {
    pub fn insert(&mut self, lane: Lane, exposure: Exposure, value: T) {
        self.lanes.insert(lane, (exposure, value));
        if let Some(index) = &mut self.by_exposure {
            index.insert((exposure, lane));
        }
    }

    pub fn remove(&mut self, lane: Lane) -> Option<T> {
        let (exposure, value) = self.lanes.remove(&lane)?;
        if let Some(index) = &mut self.by_exposure {
            index.remove(&(exposure, lane));
        }
        Some(value)
    }

    pub fn get_mut(&mut self, lane: Lane) -> Option<&mut T> {
        self.lanes.get_mut(&lane).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Lane, &T)> {
        self.lanes.iter().map(|(lane, (_, value))| (*lane, value))
    }

    /// The lanes that a gap in `stream` affects.
    pub fn exposed_to(&mut self, stream: u32) -> Vec<Lane> {
        let index = self.by_exposure.get_or_insert_with(|| {
            let lanes = self.lanes.iter();
            lanes
                .map(|(lane, (exposure, _))| (*exposure, *lane))
                .collect()
        });
        let with = |exposure| index.range((exposure, Lane::FIRST)..=(exposure, Lane::LAST));
        let both = with(None).chain(with(Some(stream)));
        both.map(|&(_, lane)| lane).collect()
    }
}
