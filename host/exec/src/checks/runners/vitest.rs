//! Vitest, through a reporter that is added as Node loads it.

use super::{Hook, TestRunner, hook};

pub struct Vitest;

impl TestRunner for Vitest {
    fn name(&self) -> &'static str {
        "vitest"
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("vitest.cjs")]
    }
}
