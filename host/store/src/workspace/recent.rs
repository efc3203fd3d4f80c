//! What was last worked out from a few git objects. An object never changes, so nothing goes stale.

use std::sync::{Arc, Mutex};

use remit_core::types::{ObjectId, lock};

const KEPT: usize = 8;

/// The last used comes first.
#[derive(Default)]
pub struct Recent<T>(Mutex<Vec<(ObjectId, Arc<T>)>>);

impl<T> Recent<T> {
    pub fn get(&self, object: ObjectId) -> Option<Arc<T>> {
        let mut kept = lock(&self.0);
        let place = kept.iter().position(|(known, _)| *known == object)?;
        kept[..=place].rotate_right(1);
        Some(kept[0].1.clone())
    }

    pub fn keep(&self, object: ObjectId, value: T) -> Arc<T> {
        let (value, mut kept) = (Arc::new(value), lock(&self.0));
        kept.insert(0, (object, value.clone()));
        kept.truncate(KEPT);
        value
    }
}
