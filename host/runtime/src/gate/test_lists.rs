//! Keeps the lists of tests that a role is given to a size that it can use.

use std::collections::BTreeMap;

use remit_core::contract::CheckDetail;

/// Cuts the lists of one check, and counts what each of them loses.
#[derive(Default)]
pub struct TestLists {
    left_out: BTreeMap<String, usize>,
}

impl TestLists {
    /// The first of these tests. `name` is the list's key in the JSON.
    pub fn cut<'a>(&mut self, name: &str, tests: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut tests = tests.into_iter();
        let listed = tests.by_ref().take(CheckDetail::MAX_TESTS).cloned().collect();
        let rest = tests.count();
        if rest > 0 {
            self.left_out.insert(name.to_owned(), rest);
        }
        listed
    }

    pub fn left_out(self) -> Option<BTreeMap<String, usize>> {
        (!self.left_out.is_empty()).then_some(self.left_out)
    }
}
