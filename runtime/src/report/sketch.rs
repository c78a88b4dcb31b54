//! A mergeable histogram whose quantiles are within 0.2%.
//!
//! Values under 512 have a bucket each, and every later power of two is cut into 256. The layout is
//! part of the saved format, which is why it does not come from a library.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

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
/// Saved as one string of pairs of numbers: the distance from the previous bucket, then the count.
/// Sketches are most of a report, and a string reads several times faster than an array.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sketch {
    /// Buckets in use with their counts, ascending. A function and its node mostly share them.
    buckets: Arc<Vec<(u16, u64)>>,
    count: u64,
}

impl Sketch {
    fn new(buckets: Vec<(u16, u64)>) -> Self {
        let count = buckets.iter().fold(0_u64, |sum, &(_, count)| sum.saturating_add(count));
        Self { buckets: Arc::new(buckets), count }
    }

    /// How many values it holds.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The middle value and the count of each bucket in use, ascending.
    pub fn bins(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        self.buckets.iter().map(|&(bucket, count)| (middle_of(bucket), count))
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
        if other.count == 0 {
            return;
        }
        let mut buckets = [&self.buckets[..], &other.buckets[..]].concat();
        // The stable sort joins two sorted runs in linear time.
        buckets.sort_by_key(|&(bucket, _)| bucket);
        buckets.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(later.1);
            }
            same
        });
        *self = Self::new(buckets);
    }
}

impl Sketch {
    /// The same shape with `count` values in all.
    pub(super) fn thinned_to(&self, count: u64) -> Self {
        let (all, mut seen, mut kept) = (u128::from(self.count.max(1)), 0, 0);
        let buckets = self.buckets.iter().map(|&(bucket, weight)| {
            seen += u128::from(weight);
            let due = ((seen * u128::from(count) + all / 2) / all) as u64;
            (bucket, due - std::mem::replace(&mut kept, due))
        });
        Self::new(buckets.filter(|&(_, count)| count > 0).collect())
    }
}

impl Serialize for Sketch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Pairs(self))
    }
}

struct Pairs<'a>(&'a Sketch);

impl fmt::Display for Pairs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut previous, mut gap) = (0, "");
        for &(bucket, count) in self.0.buckets.iter() {
            write!(f, "{gap}{} {count}", bucket - previous)?;
            (previous, gap) = (bucket, " ");
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Sketch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(PairsVisitor)
    }
}

struct PairsVisitor;

impl de::Visitor<'_> for PairsVisitor {
    type Value = Sketch;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sketch as a string of numbers")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Sketch, E> {
        let buckets = read_pairs(text.as_bytes());
        let buckets = buckets.ok_or_else(|| {
            E::custom("a sketch is not a list of ascending buckets and their counts")
        })?;
        Ok(Sketch::new(buckets))
    }
}

fn read_pairs(mut text: &[u8]) -> Option<Vec<(u16, u64)>> {
    let mut buckets = Vec::with_capacity(text.len().div_ceil(4));
    let mut bucket = 0_u64;
    while !text.is_empty() {
        let (distance, count) = (read_number(&mut text)?, read_number(&mut text)?);
        bucket = bucket.saturating_add(distance);
        if bucket > u64::from(LAST_BUCKET) || count == 0 || (distance == 0 && !buckets.is_empty()) {
            return None;
        }
        buckets.push((bucket as u16, count));
    }
    Some(buckets)
}

/// Takes a number and the space after it off the front of `text`.
#[inline]
fn read_number(text: &mut &[u8]) -> Option<u64> {
    let digit = |byte: &u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    let mut number = digit(text.split_off_first()?)?;
    while let Some(byte) = text.split_off_first().filter(|&&byte| byte != b' ') {
        number = number.checked_mul(10)?.checked_add(digit(byte)?)?;
    }
    Some(number)
}

const PAGE: usize = 64;

/// Takes values in constant time, and holds memory only for the ranges that occur.
#[derive(Clone, Debug, Default)]
pub(crate) struct SketchBuilder {
    pages: Vec<Option<Box<[u64; PAGE]>>>,
}

impl SketchBuilder {
    #[inline]
    pub(crate) fn add(&mut self, value: u64) {
        self.add_weighted(value, 1);
    }

    #[inline]
    pub(super) fn add_weighted(&mut self, value: u64, weight: u64) {
        *self.count_mut(bucket_of(value)) += weight;
    }

    /// Unlike [`Sketch::merge`], this takes no longer the more it holds already.
    #[cfg(feature = "cli")]
    pub(crate) fn add_all(&mut self, sketch: &Sketch) {
        for &(bucket, count) in sketch.buckets.iter() {
            let sum = self.count_mut(bucket);
            *sum = sum.saturating_add(count);
        }
    }

    #[inline]
    fn count_mut(&mut self, bucket: u16) -> &mut u64 {
        let bucket = usize::from(bucket);
        if self.pages.len() <= bucket / PAGE {
            self.make_room_for(bucket / PAGE);
        }
        &mut self.pages[bucket / PAGE].get_or_insert_with(Self::new_page)[bucket % PAGE]
    }

    #[cold]
    fn make_room_for(&mut self, page: usize) {
        self.pages.resize(page + 1, None);
    }

    #[cold]
    fn new_page() -> Box<[u64; PAGE]> {
        Box::new([0; PAGE])
    }

    pub(crate) fn build(&self) -> Sketch {
        let mut buckets = Vec::new();
        for (number, page) in self.pages.iter().enumerate() {
            let counts = page.iter().flat_map(|page| page.iter().copied());
            let first = (number * PAGE) as u16;
            buckets.extend((first..).zip(counts).filter(|&(_, count)| count > 0));
        }
        Sketch::new(buckets)
    }
}
