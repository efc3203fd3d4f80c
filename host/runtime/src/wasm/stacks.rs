//! Fiber stacks, used again. Mapping one for each instance would cost more than the instance itself.
#![expect(unsafe_code)]

use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::{Arc, Mutex};

use remit_core::types::lock;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use wasmtime::{Result, StackCreator, StackMemory};

const MAX_IDLE: usize = 16;

/// A stack with a guard page below it, by address.
struct Mapping {
    guard: usize,
    stack: Range<usize>,
}

impl Mapping {
    fn new(size: usize) -> Result<Self> {
        let page = rustix::param::page_size();
        let size = size.next_multiple_of(page);
        // SAFETY: the kernel picks the address, so nothing in use is replaced.
        let start = unsafe { mmap_anonymous(null_mut(), page + size, ProtFlags::empty(), MapFlags::PRIVATE) }?;
        let guard = start.expose_provenance();
        let mapping = Self { guard, stack: guard + page..guard + page + size };
        // SAFETY: this is the new mapping, less its first page.
        unsafe { mprotect(start.byte_add(page), size, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and wasmtime lets go of a stack only once its fiber has ended.
        unsafe { munmap(with_exposed_provenance_mut(self.guard), self.stack.end - self.guard) }.ok();
    }
}

/// A guest can't address its native stack, so it learns nothing from one that another has used.
#[derive(Clone, Default)]
pub struct Stacks(Arc<Mutex<Vec<Mapping>>>);

// SAFETY: a mapping is either idle or in one `Lent`, so no two fibers share one.
unsafe impl StackCreator for Stacks {
    fn new_stack(&self, size: usize, zeroed: bool) -> Result<Box<dyn StackMemory>> {
        let idle = lock(&self.0).pop().filter(|idle| !zeroed && idle.stack.len() >= size);
        let mapping = idle.map_or_else(|| Mapping::new(size), Ok)?;
        let (guard, stack) = (mapping.guard, mapping.stack.clone());
        Ok(Box::new(Lent { guard, stack, mapping: Some(mapping), home: self.clone() }))
    }
}

struct Lent {
    guard: usize,
    stack: Range<usize>,
    /// `None` only while it is dropped.
    mapping: Option<Mapping>,
    home: Stacks,
}

// SAFETY: the range is whole pages with a guard page below, and stays mapped while this value lives.
unsafe impl StackMemory for Lent {
    fn top(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.stack.end)
    }

    fn range(&self) -> Range<usize> {
        self.stack.clone()
    }

    fn guard_range(&self) -> Range<*mut u8> {
        with_exposed_provenance_mut(self.guard)..with_exposed_provenance_mut(self.stack.start)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut idle = lock(&self.home.0);
        if idle.len() < MAX_IDLE {
            idle.extend(self.mapping.take());
        }
    }
}
