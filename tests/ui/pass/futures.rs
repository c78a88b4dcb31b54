//! Async functions keep their types, coercions and `Send`.

#![deny(warnings)]

use std::error::Error;
use std::fmt::Debug;
use std::future::{Future, ready};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use cudarc::driver::CudaStream;
use gpu_timed::gpu_timed;

#[gpu_timed]
async fn coerces(text: &str) -> Result<Box<dyn Debug + Send>, Box<dyn Error + Send + Sync>> {
    if text.is_empty() {
        return Ok(Box::new("empty"));
    }
    Ok(Box::new(ready(text).await.parse::<u8>()?))
}

#[gpu_timed]
async fn unsizes(values: &[u8; 9], none: bool) -> &[u8] {
    if ready(none).await {
        return &[];
    }
    values
}

#[gpu_timed]
async fn opaque(text: &str) -> Result<impl Iterator<Item = u8> + use<>, Box<dyn Error>> {
    Ok(0..ready(text).await.parse()?)
}

#[gpu_timed]
async fn never() -> ! {
    std::process::exit(ready(1).await)
}

#[gpu_timed(label = Rc::new(&text), bytes = a)]
async fn parameters(mut text: String, _: String, (a, _): (u8, u8), _kept: String) -> String {
    text.push(ready(char::from(a)).await);
    text
}

#[gpu_timed]
async fn not_send(shared: Rc<u8>, #[cfg(false)] absent: Missing) -> u8 {
    ready(*shared).await
}

#[gpu_timed(stream = stream)]
async fn borrowed_stream(stream: Option<&CudaStream>) -> bool {
    ready(stream.is_none()).await
}

#[gpu_timed(bytes = x)]
#[allow(clippy::manual_async_fn)]
fn makes_future(x: u8) -> impl Future<Output = u8> + Send {
    async move { x + 1 }
}

#[gpu_timed]
fn makes_boxed(text: &str) -> Pin<Box<dyn Future<Output = Option<u8>> + Send + '_>> {
    Box::pin(async { Some(text.parse::<u8>().ok()? + 1) })
}

struct Engine {
    stream: Option<Arc<CudaStream>>,
    steps: u8,
}

#[gpu_timed(stream = self.stream)]
impl Engine {
    async fn steps_mut(&mut self) -> &mut u8 {
        ready(&mut self.steps).await
    }

    #[tracing::instrument(skip(self))]
    async fn into_steps(mut self, more: u8) -> u8 {
        self.steps += ready(more).await;
        self.steps
    }
}

#[gpu_timed]
#[async_trait]
trait Serve {
    async fn serve(&mut self, request: String) -> Result<u8, Box<dyn Error>>;

    async fn idle(&self, _: u8) {}
}

#[async_trait]
#[gpu_timed(stream = self.stream)]
impl Serve for Engine {
    #[gpu_timed(label = request)]
    #[tracing::instrument(skip(self))]
    async fn serve(&mut self, request: String) -> Result<u8, Box<dyn Error>> {
        self.steps += request.parse::<u8>()?;
        Ok(self.steps)
    }
}

fn run<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("nothing here waits"),
    }
}

fn run_send<T>(future: impl Future<Output = T> + Send) -> T {
    run(future)
}

pub fn main() {
    assert_eq!(format!("{:?}", run_send(coerces("7")).unwrap()), "7");
    assert!(run_send(coerces("x")).is_err());
    assert_eq!(run_send(unsizes(&[1; 9], false)).len(), 9);
    assert_eq!(run(opaque("3")).unwrap().count(), 3);
    drop(never());
    let text = String::new;
    assert_eq!(run_send(parameters(text(), text(), (b'a', 0), text())), "a");
    assert_eq!(run(not_send(Rc::new(1))), 1);
    assert!(run_send(borrowed_stream(None)));
    assert_eq!(run_send(makes_future(1)), 2);
    assert_eq!(run_send(makes_boxed("1")), Some(2));

    let mut engine = Engine { stream: None, steps: 0 };
    *run_send(engine.steps_mut()) += 1;
    assert_eq!(run_send(engine.serve("2".to_owned())).unwrap(), 3);
    run_send(engine.idle(0));
    assert_eq!(run_send(engine.into_steps(1)), 4);
}
