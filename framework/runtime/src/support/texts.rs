//! Texts that are made from others, in place on the heap.

use crate::{Error, Gc, Text, Thrown};

impl Text {
    /// So many copies, with `separator` between each two.
    pub fn repeated(&self, count: usize, separator: &[u8]) -> Result<Gc<Text>, Thrown> {
        let (text, period) = (self.bytes(), self.bytes().len() + separator.len());
        let size = period.checked_mul(count).ok_or_else(|| Thrown::new(Error::HeapExhausted))?;
        if size == 0 {
            return Text::new("");
        }
        Text::build(size - separator.len(), |room| {
            let mut done = period.min(room.len());
            room[..text.len()].copy_from_slice(text);
            room[text.len()..done].copy_from_slice(&separator[..done - text.len()]);
            while done < room.len() {
                let more = done.min(room.len() - done);
                room.copy_within(..more, done);
                done += more;
            }
        })
    }

    /// A copy, after `change` has been at its bytes. That must not touch the heap.
    #[inline]
    pub fn changed(&self, change: impl FnOnce(&mut [u8])) -> Result<Gc<Text>, Thrown> {
        Text::build(self.bytes().len(), |room| {
            room.copy_from_slice(self.bytes());
            change(room);
        })
    }
}
