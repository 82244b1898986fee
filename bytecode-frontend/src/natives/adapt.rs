//! Lets a native be a closure over Rust's types.

use lagotto::Gc;

use crate::class::{Class, Loader};
use crate::heap::{Object, strings};
use crate::nodes::null_pointer;
use crate::value::{Fallible, Outcome, VOID, Value, Word};

pub type Native = Box<dyn Fn(&[Word]) -> Outcome + Send>;

/// A reference for which null is a `NullPointerException`.
pub struct Present(pub Object);

pub trait Argument: Sized {
    fn take(word: Word) -> Fallible<Self>;
}

impl<T: Value> Argument for T {
    fn take(word: Word) -> Fallible<T> {
        Ok(word.get())
    }
}

impl Argument for Present {
    fn take(word: Word) -> Fallible<Present> {
        word.get::<Object>().non_null().map(Present).ok_or_else(null_pointer)
    }
}

impl Argument for Gc<Class> {
    fn take(word: Word) -> Fallible<Self> {
        Ok(Class::of(Present::take(word)?.0))
    }
}

impl Argument for Gc<Loader> {
    fn take(word: Word) -> Fallible<Self> {
        Ok(Loader::of(word.get()))
    }
}

impl Argument for String {
    fn take(word: Word) -> Fallible<String> {
        Ok(strings::text(Present::take(word)?.0))
    }
}

impl<T: Argument> Argument for Option<T> {
    fn take(word: Word) -> Fallible<Self> {
        (word != VOID).then(|| T::take(word)).transpose()
    }
}

pub trait Answer {
    fn give(self) -> Outcome;
}

impl<T: Value> Answer for T {
    fn give(self) -> Outcome {
        Ok(self.word())
    }
}

impl Answer for () {
    fn give(self) -> Outcome {
        Ok(VOID)
    }
}

impl Answer for Gc<Class> {
    fn give(self) -> Outcome {
        self.mirror().give()
    }
}

impl Answer for String {
    fn give(self) -> Outcome {
        strings::new(&self).give()
    }
}

impl<T: Answer> Answer for Option<T> {
    fn give(self) -> Outcome {
        self.map_or(Ok(VOID), T::give)
    }
}

impl<T: Answer> Answer for Fallible<T> {
    fn give(self) -> Outcome {
        self?.give()
    }
}

pub trait Closure<Parameters>: Send + 'static {
    fn call(&self, words: &[Word]) -> Outcome;
}

macro_rules! closures {
    ($first:ident $($rest:ident)*) => { closures!(@ $first $($rest)*); closures!($($rest)*); };
    () => { closures!(@); };
    (@ $($parameter:ident)*) => {
        impl<Function, Result: Answer, $($parameter: Argument),*> Closure<($($parameter,)*)> for Function
        where
            Function: Fn($($parameter),*) -> Result + Send + 'static,
        {
            fn call(&self, _words: &[Word]) -> Outcome {
                let mut _words = _words.iter();
                self($($parameter::take(*_words.next().expect("the method has the parameter"))?),*).give()
            }
        }
    };
}

closures!(A B C D E F G H I J);

pub fn native<Parameters>(closure: impl Closure<Parameters>) -> Option<Native> {
    Some(Box::new(move |words| closure.call(words)))
}
