//! Reads that fold, and the loads, stores and allocations that are left.

use std::any::TypeId;

use lagotto_ir::{
    Alias, BinaryOp, Block, Effects, Native, Node, Object, Place, Table, Value, Width,
};
use lagotto_runtime::raw::ANY_ALIAS;
use lagotto_stage::intrinsics::words_at;
use lagotto_stage::{Access, Piece, Shape, Ty};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Evaluated, Evaluator, Word, Words, ZERO};

/// The classes below this are for staged code to name.
const FIRST_TYPE_CLASS: u32 = 1 << 16;

#[derive(Default)]
pub struct Memory {
    /// What this compilation saw when it first read each place that may change.
    finals: FxHashMap<u64, Words>,
    kept: FxHashSet<u64>,
    /// A mutable place is only ever accessed as one type, so each piece of a type is a class.
    classes: FxHashMap<((TypeId, u8), usize), u32>,
}

fn position(piece: Piece) -> (usize, Width) {
    match piece {
        Piece::Scalar(offset, width) => (offset, width),
        Piece::Nullable(offset) => (offset, Width::Word),
    }
}

/// The size of a value of these pieces, in whole words.
fn extent(pieces: &[Piece]) -> u64 {
    let ends = pieces.iter().map(|&it| position(it)).map(|(offset, width)| offset + width.bytes());
    ends.max().unwrap_or(0).next_multiple_of(8) as u64
}

/// The word that is stored for each piece of a value.
fn stored<'w>(pieces: &'w [Piece], words: &'w [Word]) -> impl Iterator<Item = (Piece, Word)> + 'w {
    let mut words = words.iter();
    pieces.iter().filter_map(move |&piece| {
        Some((piece, *words.nth(usize::from(matches!(piece, Piece::Nullable(_))))?))
    })
}

impl Evaluator<'_> {
    /// Keeps what `address` points into alive and in place for as long as the code.
    pub(super) fn keep(&mut self, address: u64) -> Word {
        if self.memory.kept.insert(address) {
            self.task.constants.push(address as usize);
        }
        Word::Pointer(address)
    }

    fn fold(&mut self, ty: Ty, address: u64) -> Words {
        // SAFETY: Rust's types say that such a value is there, and the constants keep it.
        self.constants(ty, &unsafe { words_at(ty, address) })
    }

    fn constants(&mut self, ty: Ty, plain: &[u64]) -> Words {
        let mut words: Words = plain.iter().copied().map(Word::Const).collect();
        ty.for_each_pointer(plain, &mut |index| words[index] = self.keep(plain[index]));
        words
    }

    pub(super) fn fold_final(&mut self, ty: Ty, address: u64) -> Words {
        if let Some(words) = self.memory.finals.get(&address) {
            return words.clone();
        }
        let words = self.fold(ty, address);
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        self.memory.finals.entry(address).or_insert(words).clone()
    }

    /// A value of several words may be torn, so it counts only if no write has begun meanwhile.
    pub(super) fn fold_steady(&mut self, ty: Ty, version: Word, address: Word) -> Option<Words> {
        let (Word::Pointer(version), Word::Pointer(address)) = (version, address) else {
            return None;
        };
        let seen = self.fold_final(Ty::of::<u32>(), version)[0].constant()?;
        // SAFETY: as in `fold`; the words are only copied until they are known to be whole.
        let plain = unsafe { words_at(ty, address) };
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        // SAFETY: a version is a `u32`, which the constants keep.
        let now = unsafe { (version as *const u32).read_volatile() };
        (seen == u64::from(now) && now.is_multiple_of(2)).then(|| self.constants(ty, &plain))
    }

    pub(super) fn read(
        &mut self,
        block: Block,
        ty: Ty,
        base: Word,
        offset: usize,
    ) -> Evaluated<Words> {
        self.load(block, ty, base, offset, Access::Immutable, None)
    }

    pub(super) fn load(
        &mut self,
        block: Block,
        ty: Ty,
        base: Word,
        offset: usize,
        access: Access,
        class: Option<Word>,
    ) -> Evaluated<Words> {
        if let Word::Pointer(address) = base {
            let address = address + offset as u64;
            match access {
                Access::Immutable => return Ok(self.fold(ty, address)),
                Access::Final => return Ok(self.fold_final(ty, address)),
                Access::Stable
                    if let words = self.fold_final(ty, address)
                        && words.iter().any(|&it| it != ZERO) =>
                {
                    return Ok(words);
                }
                _ => {}
            }
        }
        let Some(pieces) = ty.pieces() else {
            let address = self.binary(BinaryOp::Add, base, Word::Const(offset as u64))?;
            let effects = if access == Access::Immutable { Effects::Pure } else { Effects::Leaf };
            return self.ask_rust(block, ty.loader(), &[address], ty.words(), effects);
        };
        let mut words = Words::new();
        for (index, piece) in pieces.into_iter().enumerate() {
            let alias = self.alias(ty, index, access, class);
            let place = self.place(base, offset, piece, alias)?;
            let word = self.load_place(block, place);
            if let Piece::Nullable(_) = piece {
                words.push(self.binary(BinaryOp::Ne, word, ZERO)?);
            }
            words.push(word);
        }
        Ok(words)
    }

    fn load_place(&mut self, block: Block, place: Place) -> Word {
        if place.alias != Alias::Immutable {
            return Word::Value(self.append(block, Node::Load(place)));
        }
        self.loaded(place, block).unwrap_or_else(|| {
            let word = Word::Value(self.append(block, Node::Load(place)));
            self.facts.note_load(place, word, block);
            word
        })
    }

    /// `explicit` is the class, and whether the word may be a reference, where staged code gave them.
    pub(super) fn store(
        &mut self,
        block: Block,
        ty: Ty,
        base: Word,
        words: &[Word],
        access: Access,
        explicit: &[Word],
    ) -> Evaluated<()> {
        let pieces = ty.pieces().expect("the caller has checked the layout");
        let (is_enum, traces) = match (ty.shape(), words[0]) {
            (Shape::Enum(it), Word::Const(tag)) => {
                let mut fields =
                    it.variants.iter().filter(|it| it.tag == tag).flat_map(|it| it.fields);
                (true, fields.any(|it| Ty::new(it.ty).traces()))
            }
            (shape, _) => (
                matches!(shape, Shape::Enum(_)),
                explicit.get(1).map_or(ty.traces(), |&it| it != ZERO),
            ),
        };
        let parts: Vec<_> = stored(&pieces, words).enumerate().collect();
        // A payload goes before its tag: making it real may collect, which must see no stray tag.
        for (index, (piece, word)) in parts.into_iter().rev() {
            let is_tag = is_enum && index == 0 && matches!(piece, Piece::Scalar(..));
            let barrier = traces && !is_tag && !matches!(word, Word::Const(_));
            let alias = self.alias(ty, index, access, explicit.first().copied());
            let node = Node::Store {
                place: self.place(base, 0, piece, alias)?,
                value: self.value(word)?,
                barrier,
            };
            self.append(block, node);
        }
        Ok(())
    }

    /// A zeroed object of `bytes` that begins with a value of these pieces.
    pub(super) fn allocate(
        &mut self,
        block: Block,
        header: u64,
        bytes: u64,
        pieces: &[Piece],
        words: &[Word],
    ) -> Evaluated<Word> {
        let object = self.object(header, bytes, pieces, words)?;
        Ok(Word::Value(self.append(block, Node::Allocate(Box::new(object)))))
    }

    pub(super) fn allocate_with_tail(
        &mut self,
        block: Block,
        header: u64,
        pieces: &[Piece],
        words: &[Word],
        tail: Word,
    ) -> Evaluated<Word> {
        let tail = Some(self.value(tail)?);
        let mut object = Object { tail, ..self.object(header, extent(pieces), pieces, words)? };
        object.fold_tail(&self.output.graph);
        Ok(Word::Value(self.append(block, Node::Allocate(Box::new(object)))))
    }

    /// `table` gives the table for a key, which is the last piece.
    pub(super) fn allocate_or_share(
        &mut self,
        block: Block,
        header: u64,
        pieces: &[Piece],
        words: &[Word],
        table: impl FnOnce((i32, Width)) -> Table,
    ) -> Evaluated<Word> {
        let (offset, width) = position(pieces[pieces.len() - 1]);
        let table = Some(table((offset as i32, width)));
        let object = Object { table, ..self.object(header, extent(pieces), pieces, words)? };
        Ok(Word::Value(self.append(block, Node::Allocate(Box::new(object)))))
    }

    fn object(
        &mut self,
        header: u64,
        bytes: u64,
        pieces: &[Piece],
        words: &[Word],
    ) -> Evaluated<Object> {
        let mut fields: Vec<(i32, Width, Value)> = Vec::new();
        for (piece, word) in stored(pieces, words) {
            let (offset, width) = position(piece);
            fields.push((offset as i32, width, self.value(word)?));
        }
        fields.sort_by_key(|it| it.0);
        Ok(Object { header, bytes: bytes as u32, fields, ..Object::default() })
    }

    /// `operands` are the address, the expected word and the new one.
    pub(super) fn exchange(
        &mut self,
        block: Block,
        ty: Ty,
        operands: [Word; 3],
    ) -> Evaluated<Word> {
        let piece = ty.pieces().expect("it is a scalar")[0];
        let node = Node::Exchange {
            place: self.place(operands[0], 0, piece, Alias::Volatile)?,
            expected: self.value(operands[1])?,
            new: self.value(operands[2])?,
            barrier: ty.traces(),
        };
        Ok(Word::Value(self.append(block, node)))
    }

    pub(super) fn inspect(
        &mut self,
        block: Block,
        function: unsafe fn(*mut u64),
        arguments: &[Word],
        results: usize,
        finds_address: bool,
    ) -> Evaluated<Words> {
        let (Word::Pointer(_), Some(mut plain)) =
            (arguments[0], arguments.iter().map(|it| it.constant()).collect::<Option<Vec<_>>>())
        else {
            return self.ask_rust(block, function, arguments, results, Effects::Pure);
        };
        plain.resize(plain.len().max(results), 0);
        // SAFETY: lowering gave the function the address of its type, and there is room.
        unsafe { function(plain.as_mut_ptr()) };
        let word = |(index, &word)| {
            if index == 0 && finds_address { Word::Pointer(word) } else { Word::Const(word) }
        };
        Ok(plain[..results].iter().enumerate().map(word).collect())
    }

    /// Reads memory whose layout only rustc knows.
    fn ask_rust(
        &mut self,
        block: Block,
        function: unsafe fn(*mut u64),
        arguments: &[Word],
        results: usize,
        effects: Effects,
    ) -> Evaluated<Words> {
        let callee =
            Native { name: "read", address: function as usize, results: results as u32, effects };
        let node = Node::CallNative { callee, arguments: self.values(arguments)?, state: None };
        let call = self.append(block, node);
        Ok((0..callee.results)
            .map(|index| Word::Value(self.output.graph.intern(Node::Result(call, index))))
            .collect())
    }

    fn alias(&mut self, ty: Ty, piece: usize, access: Access, class: Option<Word>) -> Alias {
        let next = FIRST_TYPE_CLASS + self.memory.classes.len() as u32;
        match (access, class) {
            (Access::Immutable, _) => Alias::Immutable,
            (Access::Volatile, _) => Alias::Volatile,
            (_, Some(Word::Const(class))) if class as u32 != ANY_ALIAS => {
                Alias::Class(class as u32)
            }
            (_, Some(_)) => Alias::Any,
            (_, None) => Alias::Class(*self.memory.classes.entry((ty.id(), piece)).or_insert(next)),
        }
    }

    fn place(&mut self, base: Word, offset: usize, piece: Piece, alias: Alias) -> Evaluated<Place> {
        let (within, width) = position(piece);
        let (base, offset) = (self.value(base)?, (offset + within) as i32);
        let (start, distance) = self.output.graph.as_sum(base);
        Ok(match i32::try_from(distance as i64).ok().and_then(|it| it.checked_add(offset)) {
            Some(offset) => Place { base: start, offset, width, alias },
            None => Place { base, offset, width, alias },
        })
    }
}
