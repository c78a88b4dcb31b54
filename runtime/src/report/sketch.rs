//! A mergeable histogram whose quantiles are within 0.2%.
//!
//! Values under 512 have a bucket each, and every later power of two is cut into 256. The layout is
//! part of the saved format, which is why it does not come from a library.

use serde::{Deserialize, Serialize};

const STEP_BITS: u32 = 8;
const LAST_BUCKET: u16 = bucket_of(u64::MAX);

const fn bucket_of(value: u64) -> u16 {
    let shift = (value | 1 << STEP_BITS).ilog2() - STEP_BITS;
    (((shift as u64) << STEP_BITS) + (value >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (u32::from(bucket) >> STEP_BITS).saturating_sub(1);
    let lowest = (u64::from(bucket) - (u64::from(shift) << STEP_BITS)) << shift;
    lowest + (1 << shift) / 2
}

/// How many values fell in each bucket.
///
/// Saved as a flat list of pairs: the distance from the previous bucket, then the count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<u64>", into = "Vec<u64>")]
pub struct Sketch {
    /// Buckets in use with their counts, ascending.
    buckets: Vec<(u16, u64)>,
}

impl Sketch {
    /// How many values it holds.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.bins()
            .fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// The middle value and the count of each bucket in use, ascending.
    pub fn bins(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        self.buckets
            .iter()
            .map(|&(bucket, count)| (middle_of(bucket), count))
    }

    /// The smallest value that at least the share `q` of all values do not exceed.
    #[must_use]
    pub fn quantile(&self, q: f64) -> Option<u64> {
        let rank = (q * self.count() as f64).ceil() as u64;
        let mut seen = 0_u64;
        self.bins().find_map(|(value, count)| {
            seen = seen.saturating_add(count);
            (seen >= rank).then_some(value)
        })
    }

    /// Adds the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.buckets.extend_from_slice(&other.buckets);
        // The stable sort joins two sorted runs in linear time.
        self.buckets.sort_by_key(|&(bucket, _)| bucket);
        self.buckets.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(later.1);
            }
            same
        });
    }
}

impl From<Sketch> for Vec<u64> {
    fn from(sketch: Sketch) -> Self {
        let mut previous = 0;
        let pairs = sketch.buckets.into_iter().map(|(bucket, count)| {
            [
                u64::from(bucket - std::mem::replace(&mut previous, bucket)),
                count,
            ]
        });
        pairs.flatten().collect()
    }
}

impl TryFrom<Vec<u64>> for Sketch {
    type Error = &'static str;

    fn try_from(numbers: Vec<u64>) -> Result<Self, Self::Error> {
        let (pairs, []) = numbers.as_chunks() else {
            return Err("a sketch has an odd number of entries");
        };
        let mut bucket = 0_u64;
        let mut buckets = Vec::with_capacity(pairs.len());
        for &[distance, count] in pairs {
            bucket = bucket.saturating_add(distance);
            if bucket > u64::from(LAST_BUCKET) {
                return Err("a sketch has a bucket out of range");
            }
            buckets.push((bucket as u16, count));
        }
        Ok(Self { buckets })
    }
}

const PAGE: usize = 64;

/// Takes values in constant time, and holds memory only for the ranges that occur.
#[derive(Debug, Default)]
pub(crate) struct SketchBuilder {
    pages: Vec<Option<Box<[u64; PAGE]>>>,
}

impl SketchBuilder {
    #[inline]
    pub(crate) fn add(&mut self, value: u64) {
        let bucket = usize::from(bucket_of(value));
        if self.pages.len() <= bucket / PAGE {
            self.pages.resize(bucket / PAGE + 1, None);
        }
        self.pages[bucket / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[bucket % PAGE] += 1;
    }

    pub(crate) fn build(&self) -> Sketch {
        let mut buckets = Vec::new();
        for (number, page) in self.pages.iter().enumerate() {
            let counts = page.iter().flat_map(|page| page.iter().copied());
            let first = (number * PAGE) as u16;
            buckets.extend((first..).zip(counts).filter(|&(_, count)| count > 0));
        }
        Sketch { buckets }
    }
}
