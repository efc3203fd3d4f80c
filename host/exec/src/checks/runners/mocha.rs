//! Mocha, through a listener that is added as Node loads it.

use super::{Hook, TestRunner, hook};

pub struct Mocha;

impl TestRunner for Mocha {
    fn name(&self) -> &'static str {
        "mocha"
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("mocha.cjs")]
    }
}
