//! A flag that one thread waits for.

use std::time::Instant;

use lagotto::blocking;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Event {
    is_set: Mutex<bool>,
    has_changed: Condvar,
}

impl Event {
    pub fn set(&self) {
        *self.is_set.lock() = true;
        self.has_changed.notify_all();
    }

    /// Lowers the flag once it is set, and gives false if the deadline came first.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        blocking(|| {
            let mut is_set = self.is_set.lock();
            match deadline {
                Some(deadline) => {
                    _ = self.has_changed.wait_while_until(&mut is_set, |it| !*it, deadline)
                }
                None => self.has_changed.wait_while(&mut is_set, |it| !*it),
            }
            std::mem::take(&mut *is_set)
        })
    }
}
