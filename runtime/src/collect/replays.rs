//! Pairs the stamps of replayed graphs into samples.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;

use crate::call::captures_open;
use crate::clock::Tick;
use crate::cuda::{Context, Marker, Stamp, StampRing, StreamLabel, StreamName};
use crate::limits;
use crate::registry::{self, Node, NodeId, Phase, Sample, Source, Ticket, registry};
use crate::report::Reason;

/// How many stamps are read in one round at most, so that a busy graph cannot hold up a report.
const MOST_AT_ONCE: usize = 1 << 19;
const SERIAL_BITS: u32 = 27;
const END: u64 = 1;
const UNCOUNTED: u64 = 1 << 3;
const RECURSIVE: u64 = 1 << 4;
const FLAG_BITS: u32 = 5;
const VERDICTS: [Option<Reason>; 4] =
    [None, Some(Reason::NoGpuWork), Some(Reason::OtherStream), Some(Reason::Captured)];

/// Names one captured call. It says all that a replay needs, so capturing stores nothing.
///
/// From the lowest bit: [`END`], two of verdict, [`UNCOUNTED`], [`RECURSIVE`], serial, node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tag(u64);

impl Tag {
    pub(crate) fn new(node: NodeId, recursive: bool) -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let serial = u64::from(SERIAL.fetch_add(1, Ordering::Relaxed)) % (1 << SERIAL_BITS);
        Self(
            (u64::from(node.0) << SERIAL_BITS | serial) << FLAG_BITS
                | (u64::from(recursive) * RECURSIVE),
        )
    }

    pub(crate) fn start(self) -> u64 {
        self.0
    }

    /// `unmeasured` is why the time between the stamps is not the call's, if it is not.
    pub(crate) fn end(self, unmeasured: Option<Reason>) -> u64 {
        let verdict = VERDICTS.iter().position(|&verdict| verdict == unmeasured);
        self.0 | (verdict.unwrap_or(VERDICTS.len() - 1) as u64) << 1 | END
    }

    /// For a call whose work ran at once instead of going into the graph.
    pub(crate) fn end_uncounted(self) -> u64 {
        self.0 | UNCOUNTED | END
    }

    fn node(self) -> NodeId {
        NodeId((self.0 >> (SERIAL_BITS + FLAG_BITS)) as u16)
    }

    fn is_recursive(self) -> bool {
        self.0 & RECURSIVE != 0
    }
}

/// A replayed call that has started and not ended.
struct Running {
    tag: Tag,
    start: Stamp,
    phase: Phase,
    overlapped: bool,
}

struct Reader {
    ring: StampRing,
    running: Vec<Running>,
}

#[derive(Default)]
pub(super) struct Replays {
    readers: Vec<Reader>,
    nodes: FxHashMap<NodeId, Option<&'static Node>>,
}

impl Replays {
    pub(super) fn has_rings(&self) -> bool {
        !self.readers.is_empty()
    }

    /// Markers that the GPU reaches after every replay that is queued now. For the exit only.
    pub(super) fn mark_ends(&self, now: Tick) -> Vec<(&'static Context, Arc<Marker>)> {
        let contexts =
            self.readers.iter().map(|reader| reader.ring.context).filter(|_| !captures_open());
        contexts
            .filter_map(|context| Some((context, context.enter()?.mark_all_streams(now)?)))
            .collect()
    }

    pub(super) fn read(&mut self) -> bool {
        let new = StampRing::take_new().into_iter();
        self.readers.extend(new.map(|ring| Reader { ring, running: Vec::new() }));
        let mut progressed = false;
        for reader in &mut self.readers {
            for _ in 0..MOST_AT_ONCE {
                let Some(entry) = reader.ring.pop() else {
                    break;
                };
                progressed = true;
                match entry {
                    Ok(stamp) => {
                        let tag = Tag(stamp.tag & !(RECURSIVE - 1));
                        let node =
                            self.nodes.entry(tag.node()).or_insert_with_key(|&id| Node::by_id(id));
                        node.inspect(|node| reader.take(stamp, tag, node));
                    }
                    Err(lost) => {
                        // A start from before the gap must not meet an end from after it.
                        registry().lost_stamps += lost + reader.running.len() as u64;
                        reader.running.clear();
                    }
                }
            }
        }
        self.readers.retain_mut(|reader| !reader.ring.is_spent());
        progressed
    }
}

impl Reader {
    fn take(&mut self, stamp: Stamp, tag: Tag, node: &Node) {
        if stamp.tag & END == 0 {
            self.start(stamp, tag, node);
        } else if let Some(place) = self.running.iter().position(|running| running.tag == tag) {
            let running = self.running.remove(place);
            if stamp.tag & UNCOUNTED == 0 {
                self.end(stamp, &running, node);
            }
        } else {
            registry().lost_stamps += 1;
        }
    }

    fn start(&mut self, start: Stamp, tag: Tag, node: &Node) {
        let caller =
            if tag.is_recursive() { Some(node.id) } else { node.parent.map(|parent| parent.id) };
        let caller = self.running.iter().rfind(|running| Some(running.tag.node()) == caller);
        let phase =
            node.row.next_phase(node.warmup, caller.is_some_and(|caller| caller.phase.is_warmup()));
        let mut overlapped = false;
        for twin in self.running.iter_mut().filter(|running| running.tag == tag) {
            (twin.overlapped, overlapped) = (true, true);
        }
        // A call that ends the capture has no end stamp, so its starts would pile up.
        if self.running.len() >= 8 * limits::DEPTH {
            self.running.remove(0);
        }
        self.running.push(Running { tag, start, phase, overlapped });
    }

    fn end(&self, end: Stamp, running: &Running, node: &Node) {
        let Running { tag, start, phase, overlapped } = *running;
        let verdict = VERDICTS[(end.tag >> 1 & 0b11) as usize];
        let unmeasured = verdict.or(overlapped.then_some(Reason::OverlappingReplays));
        let outcome =
            unmeasured.map_or(Ok(Sample { gpu: end.since(start), source: Source::Replay }), Err);
        let ticket = Ticket {
            node: node.id,
            epoch: registry::epoch(),
            phase,
            recursive: tag.is_recursive(),
        };
        let mut registry = registry();
        let tally = registry.tally_of(node.id);
        tally.count(ticket, None);
        tally.add_stream(StreamLabel {
            device: self.ring.context.device,
            name: StreamName::GraphReplays,
        });
        tally.settle(ticket, outcome, node.captured_work());
    }
}
