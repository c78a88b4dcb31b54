//! Methods, and the attribute on `impl` blocks, traits and modules.

#![deny(warnings)]

use std::pin::Pin;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use gpu_timed::{AsStream, StreamRef, gpu_timed, gpu_timed as timed};

struct Engine<const N: usize> {
    stream: Option<Arc<CudaStream>>,
    steps: usize,
}

#[gpu_timed(stream = self.stream(), warmup = Self::WARMUP)]
impl<const N: usize> Engine<N> {
    #![allow(clippy::boxed_local)]

    const WARMUP: usize = { N + 1 };

    fn new() -> Engine<{ 1 + 1 }> {
        Engine { stream: None, steps: 0 }
    }

    /// The attribute's own argument calls this.
    fn stream(&self) -> Option<&Arc<CudaStream>> {
        self.stream.as_ref()
    }

    #[gpu_timed(stream = self.stream, label = self.steps)]
    pub(crate) fn steps_mut(&mut self) -> &mut usize {
        &mut self.steps
    }

    fn into_steps(self) -> usize {
        self.steps
    }

    fn boxed(self: Box<Self>) -> usize {
        self.steps
    }

    fn pinned(self: Pin<&mut Self>) -> usize {
        self.steps
    }

    const fn size() -> usize {
        N
    }

    #[timed(skip)]
    fn aliased(&self) -> usize {
        self.steps
    }

    #[cfg(false)]
    fn absent(&self) -> Missing {}
}

#[gpu_timed]
impl<const N: usize> AsStream for Engine<N> {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.stream.as_stream()
    }
}

#[gpu_timed]
trait Layer {
    type Width;

    fn required(&self) -> u8;

    fn provided(&self) -> u8 {
        self.required() + 1
    }
}

#[gpu_timed]
impl Layer for str {
    type Width = u8;

    fn required(&self) -> u8 {
        self.as_bytes()[0]
    }
}

#[gpu_timed(warmup = 1)]
mod without_import {
    //! An inner doc comment.

    pub static CALLBACK: fn() -> u8 = skipped;

    #[gpu_timed(skip)]
    fn skipped() -> u8 {
        1
    }

    pub mod nested {
        #[cfg_attr(true, gpu_timed(skip))]
        pub fn skipped() {}
    }
}

#[gpu_timed]
mod with_import {
    use gpu_timed::gpu_timed;

    #[gpu_timed(skip)]
    pub fn skipped() {}
}

#[gpu_timed]
mod with_glob {
    #[allow(clippy::wildcard_imports)]
    use super::*;

    #[gpu_timed(skip)]
    pub fn skipped() {}
}

macro_rules! module {
    ($($item:item)*) => {
        #[gpu_timed]
        mod from_macro {
            $($item)*
        }
    };
}
module! {
    pub const ONE: u8 = 1;
    #[inline]
    pub fn one() -> u8 { ONE }
}

pub fn main() {
    let mut engine = Engine::<0>::new();
    *engine.steps_mut() += Engine::<3>::size();
    assert!(engine.as_stream().is_none());
    assert_eq!(engine.aliased(), 3);
    assert_eq!(Pin::new(&mut engine).pinned(), 3);
    assert_eq!(engine.into_steps(), 3);
    assert_eq!(Box::new(Engine::<0>::new()).boxed(), 0);
    assert_eq!("a".provided(), b'b');
    let _: &dyn Fn(&dyn Layer<Width = u8>) -> u8 = &|layer| layer.provided();
    assert_eq!((without_import::CALLBACK)(), 1);
    without_import::nested::skipped();
    with_import::skipped();
    with_glob::skipped();
    assert_eq!(from_macro::one(), 1);
}
