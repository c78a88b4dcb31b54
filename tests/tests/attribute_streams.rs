//! Which values the attribute asks for a stream. Needs no GPU.

use std::cell::Cell;

use gpu_timed::expansion::{StreamChoice, sole_stream};
use gpu_timed::{AsStream, RawStream, StreamRef, gpu_timed};

/// Counts how often it is asked.
#[derive(Default)]
struct Spy {
    asked: Cell<u32>,
    stream: Option<RawStream>,
}

type Alias<'a> = Option<&'a Spy>;

impl AsStream for Spy {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.asked.set(self.asked.get() + 1);
        self.stream().and_then(AsStream::as_stream)
    }
}

#[gpu_timed]
impl Spy {
    fn stream(&self) -> Option<&RawStream> {
        self.stream.as_ref()
    }
}

#[test]
fn parameters_are_probed_by_type() {
    #[gpu_timed]
    fn launch(
        _alias: Alias,
        (_, _in_pattern): (u8, &Spy),
        _generic: &impl AsStream,
        _other: &Cell<u8>,
    ) {
    }

    let spies: [Spy; 3] = Default::default();
    launch(Some(&spies[0]), (0, &spies[1]), &spies[2], &Cell::new(0));
    assert_eq!(spies.map(|spy| spy.asked.get()), [1, 1, 1]);
}

#[test]
fn self_is_probed_once_though_as_stream_calls_a_timed_method() {
    let spy = Spy::default();
    assert!(spy.stream().is_none());
    assert_eq!(spy.asked.get(), 1);
}

#[test]
fn parameters_are_probed_only_if_the_argument_gives_no_stream() {
    #[gpu_timed(stream = { evaluated.set(evaluated.get() + 1); named })]
    fn launch(named: Option<RawStream>, _spy: &Spy, evaluated: &Cell<u32>) {}

    let (spy, evaluated) = (Spy::default(), Cell::new(0));
    launch(Some(RawStream::LEGACY), &spy, &evaluated);
    assert_eq!((spy.asked.get(), evaluated.get()), (0, 1));
    launch(None, &spy, &evaluated);
    assert_eq!((spy.asked.get(), evaluated.get()), (1, 2));
}

#[test]
fn parameters_must_agree_on_the_stream() {
    let (one, other) = (RawStream::LEGACY.as_stream(), RawStream::PER_THREAD.as_stream());
    let agree = |streams: &[_]| matches!(sole_stream(streams), StreamChoice::Parameter(_));
    assert!(agree(&[None, one]));
    assert!(agree(&[one, None, one]));
    assert!(!agree(&[one, one, other]));
    assert!(!agree(&[None]));
}
