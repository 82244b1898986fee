//! Guest frames, which exist only in the evaluator.
//!
//! A frame is shared between paths and states, and copied in chunks when it is written. The frame
//! of a loop or a region begins as what the interpreter left in memory, its home. Only the chunks
//! that the code touches are loaded, and only the words that it changes are ever stored back, so a
//! small part of a function with many variables stays small.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use lagotto_ir::{Alias, Graph, Node, Place, State, Value, Width};
use lagotto_runtime::jit::Target;

use super::{Word, ZERO};

const CHUNK: usize = 32;

type Chunk = [Word; CHUNK];

#[derive(Clone)]
pub struct GuestFrame {
    pub function: usize,
    pub words: usize,
    /// `None` is a chunk that has not been written.
    chunks: Vec<Option<Rc<Chunk>>>,
    pub home: Option<Rc<Home>>,
    pub state: OnceCell<State>,
}

pub struct Home {
    pub address: Value,
    loaded: Vec<OnceCell<Chunk>>,
}

impl Home {
    pub fn place(&self, index: usize) -> Place {
        let alias = Alias::Class(u32::MAX);
        Place { base: self.address, offset: 8 * index as i32, width: Width::Word, alias }
    }
}

impl GuestFrame {
    /// The words after `parameters` are zero.
    pub fn new(function: &Target, parameters: &[Word]) -> Rc<GuestFrame> {
        let words = function.frame_words as usize;
        let mut frame = Rc::new(GuestFrame {
            function: std::ptr::from_ref(function) as usize,
            words,
            chunks: vec![None; words.div_ceil(CHUNK)],
            home: None,
            state: OnceCell::new(),
        });
        for (index, &word) in parameters.iter().enumerate() {
            GuestFrame::set(&mut frame, index, word);
        }
        frame
    }

    pub fn at_home(function: &Target, address: Value) -> Rc<GuestFrame> {
        let frame = Rc::unwrap_or_clone(GuestFrame::new(function, &[]));
        let loaded = vec![OnceCell::new(); frame.chunks.len()];
        Rc::new(GuestFrame { home: Some(Rc::new(Home { address, loaded })), ..frame })
    }

    /// Must come before any access to these words. The home does not change while the code runs,
    /// so loads in the entry block serve every path.
    pub fn touch(&self, range: Range<usize>, graph: &mut Graph) {
        let Some(home) = &self.home else { return };
        for chunk in range.start / CHUNK..range.end.div_ceil(CHUNK) {
            let load = |within| match chunk * CHUNK + within {
                index if index >= self.words => ZERO,
                index => Word::Value(graph.append(Graph::ENTRY, Node::Load(home.place(index)))),
            };
            home.loaded[chunk].get_or_init(|| std::array::from_fn(load));
        }
    }

    fn original(&self, chunk: usize) -> &Chunk {
        self.home.as_ref().and_then(|home| home.loaded[chunk].get()).unwrap_or(&[ZERO; CHUNK])
    }

    pub fn get(&self, index: usize) -> Word {
        let written = self.chunks[index / CHUNK].as_deref();
        written.unwrap_or_else(|| self.original(index / CHUNK))[index % CHUNK]
    }

    pub fn set(frame: &mut Rc<GuestFrame>, index: usize, word: Word) {
        if frame.get(index) != word {
            let (frame, chunk) = (Rc::make_mut(frame), index / CHUNK);
            let written = frame.chunks[chunk].take();
            let mut written = written.unwrap_or_else(|| Rc::new(*frame.original(chunk)));
            Rc::make_mut(&mut written)[index % CHUNK] = word;
            frame.chunks[chunk] = Some(written);
            frame.state.take();
        }
    }

    /// The words that are not what they were at first.
    pub fn changes(&self) -> impl Iterator<Item = (usize, Word)> {
        let written =
            self.chunks.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
        written.flat_map(|(chunk, words)| {
            let pairs = (chunk * CHUNK..).zip(words.iter().zip(self.original(chunk)));
            pairs.filter(|(_, (now, then))| now != then).map(|(index, (&now, _))| (index, now))
        })
    }

    /// The words in which any of `others` may differ from this frame.
    pub fn unshared<'f>(
        &'f self,
        others: impl Iterator<Item = &'f GuestFrame> + Clone,
    ) -> impl Iterator<Item = usize> {
        let address =
            |frame: &GuestFrame, chunk: usize| frame.chunks[chunk].as_ref().map(Rc::as_ptr);
        let differs = move |&chunk: &usize| {
            others.clone().any(|it| address(it, chunk) != address(self, chunk))
        };
        (0..self.chunks.len()).filter(differs).flat_map(|chunk| chunk * CHUNK..(chunk + 1) * CHUNK)
    }
}
