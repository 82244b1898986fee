//! A cache for what is compiled from a string at run time, such as a pattern or a format.

use std::sync::Arc;

const SLOTS: usize = 256;

/// Recently made values. Each hash has two slots, so that two values which collide can both stay.
pub struct Cache<T>(Vec<[Option<Arc<T>>; 2]>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Cache(Vec::new())
    }
}

impl<T> Cache<T> {
    /// The value with this hash that `is_wanted`, or else a new one.
    #[inline]
    pub fn get(
        &mut self,
        hash: u32,
        is_wanted: impl Fn(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> &mut Arc<T> {
        if self.0.is_empty() {
            self.0.resize(SLOTS, [None, None]);
        }
        let slots = &mut self.0[hash as usize % SLOTS];
        let known = slots.iter().position(|slot| slot.as_deref().is_some_and(&is_wanted));
        if known.is_none() {
            slots[1] = slots[0].take();
        }
        slots[known.unwrap_or(0)].get_or_insert_with(|| Arc::new(make()))
    }
}
