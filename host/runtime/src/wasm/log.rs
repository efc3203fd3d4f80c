//! Captures a guest's standard output and standard error.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use remit_core::types::{GuestStop, lock};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// How much of the end of the output is kept.
const KEPT_BYTES: usize = 16 << 10;
/// A guest that prints more than this in total is stopped.
const MAX_BYTES: usize = 16 << 20;
/// How much a guest may print in one write.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// The end of what a guest has printed. Clones share one buffer.
#[derive(Clone, Default)]
pub struct GuestLog(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    kept: VecDeque<u8>,
    /// How many bytes the guest has printed in total.
    written: usize,
}

impl GuestLog {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(lock(&self.0).kept.make_contiguous()).trim().to_owned()
    }
}

impl IsTerminal for GuestLog {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for GuestLog {
    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for GuestLog {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut tail = lock(&self.0);
        tail.written += bytes.len();
        if tail.written > MAX_BYTES {
            return Err(StreamError::Trap(GuestStop::PrintedTooMuch { limit: MAX_BYTES }.into()));
        }
        tail.kept.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let extra = tail.kept.len().saturating_sub(KEPT_BYTES);
        tail.kept.drain(..extra);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for GuestLog {
    async fn ready(&mut self) {}
}
