//! Percentiles of any number of durations in bounded memory.

use std::collections::BTreeMap;

/// Numbers that agree in this many leading bits share a bucket, so they differ by less than 1/128.
const LEADING_BITS: u32 = 8;

#[derive(Default)]
pub struct Histogram {
    /// By the least number that a bucket could hold.
    buckets: BTreeMap<u64, Bucket>,
    count: u64,
}

#[derive(Default)]
struct Bucket {
    count: u64,
    greatest: u64,
}

impl Histogram {
    pub fn add(&mut self, number: u64) {
        let dropped = (u64::BITS - number.leading_zeros()).saturating_sub(LEADING_BITS);
        let bucket = self
            .buckets
            .entry(number >> dropped << dropped)
            .or_default();
        bucket.count += 1;
        bucket.greatest = bucket.greatest.max(number);
        self.count += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// A number that was added, within 1% of the least one that `percent` of them do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let rank = (self.count * percent).div_ceil(100);
        let mut seen = 0;
        self.buckets.values().find_map(|bucket| {
            seen += bucket.count;
            (seen >= rank).then_some(bucket.greatest)
        })
    }
}
