//! Gets Mocha's results from a listener that is added when Node loads Mocha.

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
