//! Writes JSON without `serde_json`, whose `PartialEq<Value>` impls for numbers would break type
//! inference in every crate that depends on us.

use std::io::{self, Write};

use ser_write_json::SerWrite;
use serde::Serialize;

pub(super) fn text(value: &impl Serialize) -> io::Result<String> {
    ser_write_json::to_string(value).map_err(|error| io::Error::other(error.to_string()))
}

/// Writes `value` as one line.
pub(super) fn write(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    let mut sink = Sink { out, failure: None };
    match ser_write_json::to_writer(&mut sink, value) {
        Ok(()) => writeln!(sink.out),
        Err(error) => Err(sink.failure.unwrap_or_else(|| io::Error::other(error.to_string()))),
    }
}

/// Keeps the cause of a failed write, which the serialiser loses inside a `Display` value.
struct Sink<W> {
    out: W,
    failure: Option<io::Error>,
}

impl<W: Write> SerWrite for Sink<W> {
    type Error = io::ErrorKind;

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), io::ErrorKind> {
        self.out.write_all(bytes).map_err(|error| self.failure.insert(error).kind())
    }
}
