//! Every form of expansion, for a host that forbids each lint that this passes without `timed`.

#[cfg_attr(timed, gpu_timed::gpu_timed)]
pub mod items {
    use std::cmp::Ordering;
    use std::convert::Infallible;
    use std::fmt::Debug;
    use std::future::{Future, ready};
    use std::pin::Pin;
    use std::sync::Arc;

    use cudarc::driver::CudaStream;

    #[derive(Copy, PartialEq, Eq)]
    pub struct Id(pub u8);

    impl Clone for Id {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl Ord for Id {
        fn cmp(&self, other: &Self) -> Ordering {
            self.0.cmp(&other.0)
        }
    }

    impl PartialOrd for Id {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    pub fn is_send<T: Send>() {}

    pub fn ends(_reason: Id) -> ! {
        std::process::exit(1)
    }

    pub async fn ends_later() -> ! {
        std::process::exit(ready(1).await)
    }

    pub async fn cannot_return() -> Infallible {
        std::future::pending().await
    }

    pub async fn nothing(_: String, _kept: String) {}

    pub async fn passes<F: Future>(future: F, mut text: String, mut id: Id) -> (F::Output, String) {
        id.0 += 1;
        text.push(id.0.into());
        (future.await, text)
    }

    pub async fn coerces(text: &str) -> Option<Box<dyn Debug>> {
        Some(Box::new(text.parse::<u8>().ok()?))
    }

    pub fn makes(id: Id) -> impl Future<Output = u8> {
        async move { id.0 }
    }

    pub fn boxes(id: Id) -> Pin<Box<dyn Future<Output = u8>>> {
        Box::pin(async move { id.0 })
    }

    pub struct Engine {
        pub stream: Arc<CudaStream>,
    }

    #[cfg_attr(timed, gpu_timed::gpu_timed(stream = self.stream, warmup = 2, sample = 3))]
    impl Engine {
        #[cfg_attr(timed, gpu_timed::gpu_timed(name = "step", label = size, bytes = size, flops = 1))]
        pub fn run(&self, size: u8) -> u8 {
            size
        }

        #[cfg_attr(timed, gpu_timed::gpu_timed(stream = stream))]
        pub async fn serve(&self, stream: &CudaStream) -> bool {
            #[cfg(timed)]
            let _scope = gpu_timed::scope!("part", bytes = 4);
            std::ptr::eq(stream, &raw const *self.stream)
        }
    }
}
