//! Gets Jest's results from a reporter that is added when Node loads Jest.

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
