//! minitest, through a listener that is added as Ruby loads it.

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
        // RUBYOPT has no way to quote, and a path that is cut in two would stop every Ruby program.
        if let Some(hooks) = hooks.to_str().filter(|path| !path.contains(char::is_whitespace)) {
            prepend(variables, "RUBYOPT", format!("-r{hooks}/minitest.rb"), " ");
        }
    }
}
