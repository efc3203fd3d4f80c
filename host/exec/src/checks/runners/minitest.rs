//! Gets minitest's results from a listener that is added when Ruby loads minitest.

use std::path::Path;

use super::{Hook, TestRunner, Variables, hook, prepend};

pub struct Minitest;

impl TestRunner for Minitest {
    fn name(&self) -> &'static str {
        "minitest"
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("minitest.rb")]
    }

    fn prepare(&self, variables: &mut Variables, hooks: &Path, _: Option<&Path>) {
        // RUBYOPT has no quoting. A path with a space would be split in two, and would stop every Ruby program.
        if let Some(hooks) = hooks.to_str().filter(|path| !path.contains(char::is_whitespace)) {
            prepend(variables, "RUBYOPT", format!("-r{hooks}/minitest.rb"), " ");
        }
    }
}
