//! Gets Vitest's results from a reporter that is added when Node loads Vitest.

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
