//! Calls of boundaries that borrow variables.
//!
//! A variable has no address, so its words are passed in its place, and the boundary borrows a
//! copy on the stack. What it does to a mutable one comes back after its own result.

use smallvec::SmallVec;

use crate::Ty;

/// How the words of one call become those that its boundary takes.
pub struct Loans {
    pub native: unsafe fn(*mut u64),
    pub arguments: Vec<Argument>,
    pub results: usize,
}

#[derive(Clone, Copy)]
pub enum Argument {
    /// So many words, passed on as they are.
    Words(usize),
    /// The words of a value whose address is passed.
    Lent { ty: Ty, is_mutable: bool },
}

type Words = SmallVec<u64, 32>;

impl Argument {
    fn words(self) -> usize {
        match self {
            Argument::Words(count) => count,
            Argument::Lent { ty, .. } => ty.words(),
        }
    }
}

/// A type of at least so many words, to stand as the result of [`call`].
pub fn room_for(words: usize) -> Option<Ty> {
    let sizes = [Ty::of::<[u64; 1]>, Ty::of::<[u64; 4]>, Ty::of::<[u64; 16]>, Ty::of::<[u64; 64]>];
    sizes.into_iter().map(|ty| ty()).find(|ty| ty.words() >= words)
}

/// # Safety
/// `words` holds the address of a [`Loans`] and then its arguments, and has room for the
/// boundary's result followed by the values that were lent mutably.
pub unsafe fn call(words: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        let (loans, mut passed) = (&*(*words as *const Loans), Words::new());
        loans.pass(&loans.arguments, words.add(1), &mut passed);
        passed.truncate(loans.results);
        let mut next = words.add(1);
        for &argument in &loans.arguments {
            if let Argument::Lent { ty, is_mutable: true } = argument {
                passed.extend(std::slice::from_raw_parts(next, ty.words()));
            }
            next = next.add(argument.words());
        }
        words.copy_from_nonoverlapping(passed.as_ptr(), passed.len());
    }
}

impl Loans {
    /// Adds `arguments` to `passed` and makes the call, which leaves its result there.
    ///
    /// # Safety
    /// `words` holds those arguments, and `passed` the ones before.
    unsafe fn pass(&self, arguments: &[Argument], words: *mut u64, passed: &mut Words) {
        // SAFETY: the caller's promise, and each loan lasts until the call has returned.
        unsafe {
            match *arguments {
                [] => {
                    passed.resize(passed.len().max(self.results), 0);
                    (self.native)(passed.as_mut_ptr());
                }
                [Argument::Words(count), ref rest @ ..] => {
                    passed.extend(std::slice::from_raw_parts(words, count));
                    self.pass(rest, words.add(count), passed);
                }
                [Argument::Lent { ty, .. }, ref rest @ ..] => {
                    (ty.memory().lend)(words, &mut |address| {
                        passed.push(address);
                        self.pass(rest, words.add(ty.words()), passed);
                    })
                }
            }
        }
    }
}
