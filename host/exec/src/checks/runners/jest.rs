//! Jest, through a reporter that is added as Node loads it.

use super::{Hook, TestRunner, hook};

pub struct Jest;

impl TestRunner for Jest {
    fn name(&self) -> &'static str {
        "jest"
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("jest.cjs")]
    }
}
