//! The device memory that the program has from the driver.

use rustc_hash::FxHashMap;

use super::figures::Figures;
use crate::clock::Tick;
use crate::cuda::ContextHandle;
use crate::cuda::cupti::{Block, Heap};
use crate::limits;
use crate::report::{Nanos, PeakMemory};
use crate::tree::Node;

/// Fewer blocks than this are no sign of a leak.
const LEAST_GROWTH: u64 = 10;
/// Less than this, seen before the pools went out of sight, may be a cache that is soon cleared.
const LEAST_TELLING_BYTES: u64 = 10_000_000;
/// So many blocks from pools, at least this often, cost a quarter of a percent to follow.
const BUSY_POOLS: (u64, Nanos) = (1_000, Nanos(160_000));

struct Held {
    block: Block,
    /// The function that allocated it, and when.
    by: Option<(&'static Node, Tick)>,
}

#[derive(Default)]
pub(super) struct Memory {
    by_address: FxHashMap<u64, Held>,
    bytes: u64,
    pub(super) peak: PeakMemory,
    /// When the first block came from a pool, and how many have.
    from_pools: Option<(Tick, u64)>,
    /// Whether those come and go unseen.
    ignores_pools: bool,
}

impl Memory {
    pub(super) fn allocate(
        &mut self,
        block: Block,
        (node, at): (Option<&'static Node>, Tick),
        figures: &mut Figures,
    ) {
        self.free(block.address, figures);
        if block.heap == Heap::Pool {
            self.from_pools.get_or_insert((at, 0)).1 += 1;
        }
        let by = node.map(|node| (node, at));
        let is_kept = !(block.heap == Heap::Pool && self.ignores_pools)
            && self.by_address.len() < limits::MEMORY_BLOCKS;
        if let Some((node, _)) = by.filter(|&(_, at)| at >= figures.since) {
            figures.tally_of(node).memory.add(block, is_kept);
        }
        if is_kept {
            self.by_address.insert(block.address, Held { block, by });
            self.bytes = self.bytes.saturating_add(block.bytes);
        }
        self.peak.bytes = self.peak.bytes.max(self.bytes);
        self.peak.is_lower_bound |= !is_kept;
    }

    pub(super) fn free(&mut self, address: u64, figures: &mut Figures) {
        let Some(Held { block, by }) = self.by_address.remove(&address) else { return };
        self.bytes = self.bytes.saturating_sub(block.bytes);
        // It lasts for as long as it is mapped.
        self.peak.is_lower_bound |= block.heap == Heap::Physical;
        if let Some((node, _)) = by.filter(|&(_, at)| at >= figures.since) {
            let held = &mut figures.tally_of(node).memory.held;
            *held = (held.0.saturating_sub(block.bytes), held.1 - 1);
        }
    }

    fn free_all(&mut self, is_gone: impl Fn(Block) -> bool, figures: &mut Figures) {
        let gone = self.by_address.values().map(|held| held.block).filter(|&block| is_gone(block));
        for block in gone.collect::<Vec<_>>() {
            self.free(block.address, figures);
        }
    }

    pub(super) fn are_pools_busy(&self, now: Tick) -> bool {
        let (least, period) = BUSY_POOLS;
        let from_pools = self.from_pools.filter(|_| !self.ignores_pools);
        from_pools.is_some_and(|(since, blocks)| blocks >= least.max(now.since(since).0 / period.0))
    }

    pub(super) fn end_context(&mut self, context: ContextHandle, figures: &mut Figures) {
        self.free_all(|block| block.context == Some(context), figures);
    }

    pub(super) fn ignore_pools(&mut self, figures: &mut Figures) {
        (self.ignores_pools, self.peak.is_lower_bound) = (true, true);
        self.free_all(|block| block.heap == Heap::Pool, figures);
    }

    pub(super) fn reset_peak(&mut self) {
        self.peak.bytes = self.bytes;
    }
}

/// What one function has allocated itself.
#[derive(Default)]
pub(super) struct Allocations {
    direct: u64,
    pooled: u64,
    /// Bytes and blocks that have not been freed, now and at the most.
    held: (u64, u64),
    most_held: (u64, u64),
    /// How often it had been called when the pools went out of sight.
    pub(super) calls_seen: Option<u64>,
}

impl Allocations {
    fn add(&mut self, block: Block, is_kept: bool) {
        let sum = if block.heap == Heap::Pool { &mut self.pooled } else { &mut self.direct };
        *sum = sum.saturating_add(block.bytes);
        if is_kept {
            self.held = (self.held.0.saturating_add(block.bytes), self.held.1 + 1);
            self.most_held = self.most_held.max(self.held);
        }
    }

    fn calls_seen(&self, calls: u64) -> u64 {
        self.calls_seen.filter(|&seen| seen > 0 && self.pooled > 0).unwrap_or(calls)
    }

    /// Calls since then are taken to use the pools as the earlier ones did.
    pub(super) fn bytes(&self, calls: u64) -> u64 {
        let scale = calls.max(1) as f64 / self.calls_seen(calls).max(1) as f64;
        self.direct.saturating_add((self.pooled as f64 * scale) as u64)
    }

    /// What each call kept on average, if the blocks piled up with the calls.
    pub(super) fn kept_per_call(&self, calls: u64) -> u64 {
        let ((bytes, blocks), seen) = (self.most_held, self.calls_seen(calls));
        let piles_up = seen >= LEAST_GROWTH && blocks >= LEAST_GROWTH.max(seen / 2);
        if piles_up && (seen == calls || bytes >= LEAST_TELLING_BYTES) { bytes / seen } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_little_growth_in_the_first_calls_says_nothing_of_the_unseen_ones() {
        for (bytes, kept) in [(4_000, 0), (400_000, 400_000)] {
            let mut allocations = Allocations { calls_seen: Some(100), ..Allocations::default() };
            for address in 0..100 {
                allocations.add(Block { address, bytes, heap: Heap::Pool, context: None }, true);
            }
            assert_eq!(allocations.kept_per_call(100), bytes);
            assert_eq!(allocations.kept_per_call(10_000), kept);
        }
    }
}
