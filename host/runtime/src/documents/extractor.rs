//! Runs the component that parses documents. Each file gets an instance of its own, which can reach nothing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use remit_core::survey::{Cause, Flaw};
use remit_core::types::{Digest, GuestStop, MAX_FILE_BYTES, text};
use remit_store::home::ExtractedText;
use wasmtime::component::Linker;
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::{WasiCtxView, WasiView};

pub use self::bindings::{Format, Sheet};
use crate::tools::explain_trap;
use crate::wasm::{self, FixedClock, GuestLog, GuestState, WasmEngine};

mod bindings {
    wasmtime::component::bindgen!({ path: "../extractor/extractor.wit" });
}

const MAX_MEMORY: u64 = 1 << 30;
const BASE_TIME: Duration = Duration::from_secs(30);
const TIME_PER_MIB: Duration = Duration::from_secs(20);
const MAX_TIME: Duration = Duration::from_secs(600);
const MAX_DETAIL_LENGTH: usize = 400;

/// The extractor's own digest. It is part of every key of the cache, so that a better one reads each file again.
pub static DIGEST: LazyLock<Digest> = LazyLock::new(|| Digest::of(remit_builtins::EXTRACTOR));

/// How long a file of this size may take.
pub fn time_limit(bytes: usize) -> Duration {
    (BASE_TIME + TIME_PER_MIB * (bytes >> 20) as u32).min(MAX_TIME)
}

/// How the parsing of a file ended.
pub enum Parsed<T> {
    Done(T),
    /// The parser crashed, or ran out of memory.
    Failed(Flaw),
    TimedOut(Flaw),
}

struct State(GuestState);

impl AsMut<GuestState> for State {
    fn as_mut(&mut self) -> &mut GuestState {
        &mut self.0
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.0.wasi()
    }
}

/// All of its functions block.
pub struct Extractor {
    linked: bindings::ExtractorPre<State>,
    /// Once this is set, whatever is being read ends with an error.
    stop: Arc<AtomicBool>,
}

impl Extractor {
    pub fn new(engine: &WasmEngine, stop: Arc<AtomicBool>) -> Result<Self> {
        let compiled = engine.compile(*DIGEST, remit_builtins::EXTRACTOR, || {})?;
        let component = compiled.unpooled()?;
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        Ok(Self { linked: bindings::ExtractorPre::new(linker.instantiate_pre(component)?)?, stop })
    }

    pub fn extract(&self, format: Format, bytes: &[u8], limit: Duration) -> Result<Parsed<ExtractedText>> {
        self.run(limit, |exports, store| {
            let extracted = exports.call_extract(store, format, bytes, MAX_FILE_BYTES as u32)?;
            Ok(ExtractedText { text: extracted.text, flaw: extracted.flaw.map(Into::into) })
        })
    }

    pub fn read_workbook(&self, bytes: &[u8]) -> Result<Result<Vec<Sheet>, Flaw>> {
        Ok(match self.run(time_limit(bytes.len()), |exports, store| exports.call_read_workbook(store, bytes))? {
            Parsed::Done(sheets) => sheets.map_err(Flaw::from),
            Parsed::Failed(flaw) | Parsed::TimedOut(flaw) => Err(flaw),
        })
    }

    /// An error is the host's, and never the file's.
    fn run<T>(
        &self,
        limit: Duration,
        call: impl FnOnce(bindings::Extractor, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<Parsed<T>> {
        let log = GuestLog::default();
        let guest = GuestState::new(Arc::new(FixedClock(Duration::ZERO)), Digest::ZERO, &log, MAX_MEMORY);
        let mut store = wasm::new_store(self.linked.engine(), State(guest));
        let started = Instant::now();
        let stop = self.stop.clone();
        store.epoch_deadline_callback(move |_| {
            let must_stop = stop.load(Ordering::Relaxed) || started.elapsed() > limit;
            Ok(if must_stop { UpdateDeadline::Interrupt } else { UpdateDeadline::Continue(1) })
        });
        let trap = match self.linked.instantiate(&mut store).and_then(|exports| call(exports, &mut store)) {
            Ok(value) => return Ok(Parsed::Done(value)),
            Err(_) if self.stop.load(Ordering::Relaxed) => bail!("the run has stopped"),
            Err(trap) => trap,
        };
        let flaw = match trap.downcast_ref::<Trap>() {
            Some(Trap::Interrupt) => {
                let detail = format!("reading it takes more than {}", text::duration(limit.as_millis() as u64));
                return Ok(Parsed::TimedOut(Flaw::new(Cause::TooLarge, detail)));
            }
            Some(Trap::StackOverflow) => Flaw::new(Cause::TooLarge, "it is nested too deeply"),
            _ => match explain_trap(trap, &log)? {
                GuestStop::OutOfMemory { .. } | GuestStop::OneCallTooLarge => Flaw::new(
                    Cause::TooLarge,
                    format!("reading it takes more than {} of memory", text::size(MAX_MEMORY)),
                ),
                stop => {
                    tracing::info!(%stop, "a document's parser failed");
                    Flaw::new(Cause::Damaged, "the parser failed on it")
                }
            },
        };
        Ok(Parsed::Failed(flaw))
    }
}

impl From<bindings::Flaw> for Flaw {
    fn from(flaw: bindings::Flaw) -> Self {
        let cause = match flaw.cause {
            bindings::Cause::Scanned => Cause::Scanned,
            bindings::Cause::Encrypted => Cause::Encrypted,
            bindings::Cause::Damaged => Cause::Damaged,
            bindings::Cause::TooLarge => Cause::TooLarge,
            bindings::Cause::Undecodable => Cause::Undecodable,
            bindings::Cause::Unsupported => Cause::Unsupported,
        };
        // A parser's message may quote the file.
        Self::new(cause, text::one_line(&flaw.detail, MAX_DETAIL_LENGTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A page that draws a form, which draws the next one ten times, and so on: 10^20 times in all.
    fn endless_pdf() -> String {
        let stream = |number: usize, keys: &str| {
            let content = "/F Do ".repeat(10);
            format!("{number} 0 obj <<{keys} /Length {}>> stream\n{content}\nendstream endobj\n", content.len())
        };
        let next = |number: usize| format!("/Resources <</XObject <</F {} 0 R>>>>", number + 1);
        let forms: String =
            (5..25).map(|number| stream(number, &format!("/Subtype /Form /BBox [0 0 9 9] {}", next(number)))).collect();
        format!(
            "%PDF-1.7\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj\n\
             3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Contents 4 0 R {}>> endobj\n{}{forms}trailer <</Root 1 0 R>>\n%%EOF",
            next(4),
            stream(4, "")
        )
    }

    #[test]
    fn a_file_that_would_take_for_ever_is_stopped_by_its_limit_or_with_its_run() {
        let engine = WasmEngine::new(None).unwrap();
        let stop = Arc::new(AtomicBool::new(false));
        let extractor = Extractor::new(&engine, stop.clone()).unwrap();
        let extract = |limit| extractor.extract(Format::Pdf, endless_pdf().as_bytes(), limit);
        assert!(matches!(extract(Duration::from_secs(1)), Ok(Parsed::TimedOut(Flaw { cause: Cause::TooLarge, .. }))));
        stop.store(true, Ordering::Relaxed);
        assert!(extract(Duration::MAX).is_err());
    }
}
