//! Loops: unrolled, or evaluated to a fixed point.
//!
//! A loop has one header for each value of its merge point's key, or just one. A header first takes
//! every word to keep the value it has on entry. A later path that brings another proves that slot
//! varying, and the loop is evaluated again. What varies is remembered, so an inner loop starts
//! from it when an outer one repeats, and nesting is not exponential.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use lagotto_ir::Terminator;
use lagotto_runtime::jit::Target;
use lagotto_stage::{Instruction, Operand};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::join::Slot;
use super::{Context, Evaluated, Evaluator, MAX_GRAPH_SIZE, Path, Paths, Stop, Word};

/// A longer `for` is unrolled only if its body needs a constant that way.
const MAX_EAGER_TRIPS: u64 = 16;

/// How often a loop is taken to run, for deciding what to inline.
const ASSUMED_TRIPS: f32 = 10.0;

/// What rounds have found out about one function's loops, by loop and key. It spares rounds later,
/// also in other compilations.
#[derive(Clone, Default)]
pub struct Lessons {
    /// The slots that change.
    varying: FxHashMap<u64, Vec<Slot>>,
    /// For a key that paths come back to, the last key from which they do.
    ends: FxHashMap<u64, Vec<u64>>,
    /// The keys that a path comes back to from outside their cycle.
    tangled: FxHashSet<u64>,
}

impl Lessons {
    /// Less may vary if the function is given constants.
    pub fn of(function: &Target, has_constants: bool) -> Lessons {
        let notes = function.compiler_notes.lock();
        let Some(kept) = notes.as_ref().and_then(|it| it.downcast_ref::<Lessons>()) else {
            return Lessons::default();
        };
        let varying = if has_constants { FxHashMap::default() } else { kept.varying.clone() };
        Lessons { varying, ends: kept.ends.clone(), tangled: kept.tangled.clone() }
    }

    pub fn keep_for(self, function: &Target) {
        if !self.ends.is_empty() {
            *function.compiler_notes.lock() = Some(Box::new(self));
        }
    }
}

struct Header {
    path: Path,
    /// The slots that are its block's parameters.
    varying: Vec<Slot>,
    /// Whether paths may come back to it. If not, it is only the place where its paths merged.
    repeats: bool,
}

/// Estimates how often each header runs, as the keys go by in order.
struct Nesting {
    entry: f32,
    /// The cycles that have begun: the last key of each, and how often it is entered.
    open: Vec<(Vec<u64>, f32)>,
}

impl Nesting {
    fn new(entry: f32) -> Nesting {
        Nesting { entry, open: Vec::new() }
    }

    /// `last` is the last key that comes back to this one, if any does.
    fn enter(&mut self, key: &[u64], mut frequency: f32, last: Option<Vec<u64>>) -> f32 {
        // What follows a cycle runs as often as that is entered, however rare its exits look.
        while let Some((_, entered)) = self.open.pop_if(|it| *it.0 < *key) {
            frequency = frequency.max(entered);
        }
        frequency = frequency.min(self.open.last().map_or(self.entry, |it| it.1 * ASSUMED_TRIPS));
        let Some(last) = last else { return frequency };
        self.open.push((last, frequency));
        frequency * ASSUMED_TRIPS
    }
}

impl Evaluator<'_> {
    /// Gives the paths that leave the loop at `head`.
    pub(super) fn run_loop(
        &mut self,
        context: &Context,
        head: usize,
        path: Path,
    ) -> Evaluated<Paths> {
        let Instruction::Loop { end, trips, ref keys } = context.template.code[head] else {
            unreachable!("it is a loop")
        };
        let (trips, size) = (trips.and_then(|it| self.operand(&path, it).constant()), self.size);
        if trips.is_none_or(|trips| trips > MAX_EAGER_TRIPS) {
            match self.fixed_point(context, head, end, keys, &path) {
                Err(Stop::NotConstant(_)) if trips.is_some() => self.size = size,
                done => return done,
            }
        }
        let (mut entering, mut left) = (vec![path], Paths::new());
        while let Some(path) = entering.pop() {
            let mut paths = self.region(context, head + 1..end, path)?;
            let again = paths.extract_if(.., |it| it.0 == head).map(|it| it.1).collect();
            entering.extend(self.join(context, head, again)?);
            left.extend(paths);
        }
        Ok(left)
    }

    fn fixed_point(
        &mut self,
        context: &Context,
        head: usize,
        end: usize,
        keys: &[Operand],
        entry: &Path,
    ) -> Evaluated<Paths> {
        let (size, frequency) = (self.size, self.facts.frequency(entry.block));
        loop {
            if let Some(left) = self.round(context, head, end, keys, entry.clone())? {
                left.iter().for_each(|(_, path)| self.facts.limit_frequency(path.block, frequency));
                return Ok(left);
            }
            self.size = size;
        }
    }

    /// `None` if it found more that varies, and so built a wrong graph.
    fn round(
        &mut self,
        context: &Context,
        head: usize,
        end: usize,
        keys: &[Operand],
        entry: Path,
    ) -> Evaluated<Option<Paths>> {
        let live = context.template.live(head);
        let mut nesting = Nesting::new(self.facts.frequency(entry.block));
        let mut current = Vec::new();
        let (mut headers, mut waiting) =
            (FxHashMap::<_, Header>::default(), BTreeMap::<_, Vec<Path>>::new());
        let (mut top, mut arriving, mut left, mut holds) =
            (entry.block, vec![entry], Paths::new(), true);
        let name = |key: &Vec<u64>| FxBuildHasher.hash_one((context.key_at(head), key));
        loop {
            for path in arriving {
                let key = keys
                    .iter()
                    .map(|&it| self.operand(&path, it).constant())
                    .collect::<Option<Vec<u64>>>();
                let problem = || {
                    Stop::NotConstant(
                        context.describe(head, "a merge point's key is not a constant"),
                    )
                };
                let key = key.ok_or_else(problem)?;
                let Some(header) = headers.get(&key) else {
                    waiting.entry(key).or_default().push(path);
                    continue;
                };
                let resolve = |word| self.facts.resolve(word, path.block);
                let mut changed = header.path.differences(std::slice::from_ref(&path), live);
                changed.retain(|&it| {
                    resolve(header.path.get(it)) != resolve(path.get(it))
                        && !header.varying.contains(&it)
                });
                let above = self.facts.dominator(header.path.block);
                let is_tangled = header.repeats && !self.facts.dominates(above, path.block);
                self.loops.tangled.extend(is_tangled.then(|| name(&key)));
                holds &= changed.is_empty() && header.repeats && !is_tangled;
                let last = self.loops.ends.entry(name(&key)).or_default();
                if *last < current {
                    last.clone_from(&current);
                }
                let varying = self.loops.varying.entry(name(&key)).or_default();
                changed.retain(|slot| !varying.contains(slot));
                varying.extend(changed);
                self.jump_to_header(&path, header)?;
            }
            // In order of keys, most paths to a header arrive before it is evaluated.
            let Some((key, paths)) = waiting.pop_first() else { return Ok(holds.then_some(left)) };
            // Keys need not repeat, and a body that calls nothing meets no other limit.
            if headers.len().max(self.size) > MAX_GRAPH_SIZE {
                return Err(Stop::TooLarge);
            }
            // Most loops come back to their first key, and presuming so spares them a round.
            let presumed = || key.iter().all(|&it| it == 0).then(|| vec![u64::MAX]);
            let last = self.loops.ends.get(&name(&key)).cloned().or_else(presumed);
            let repeats = last.is_some();
            let incoming = paths.iter().map(|it| self.facts.frequency(it.block)).sum();
            let frequency = nesting.enter(&key, incoming, last);
            current.clone_from(&key);
            let path = self.merge(paths, live)?;
            // The first key gets a block in any case, so that a round leaves older ones as they were.
            let is_header = repeats || headers.is_empty();
            let above = if self.loops.tangled.contains(&name(&key)) { top } else { path.block };
            let block = if is_header { self.block(above, frequency) } else { path.block };
            self.facts.set_frequency(block, frequency);
            if headers.is_empty() {
                top = block;
            }
            let checkpoint = path.checkpoint.clone().filter(|_| !repeats);
            let varying = self.loops.varying.get(&name(&key)).cloned().unwrap_or_default();
            let mut header =
                Header { path: Path { block, checkpoint, ..path.clone() }, varying, repeats };
            for &slot in &header.varying {
                header.path.set(slot, Word::Value(self.output.graph.add_parameter(block)));
            }
            for (&register, &word) in keys.iter().zip(&key) {
                if let Operand::Register(register) = register {
                    header.path.registers[register] = Word::Const(word);
                }
            }
            if is_header {
                self.jump_to_header(&path, &header)?;
            }
            self.is_at_loop_header = repeats;
            let mut paths = self.region(context, head + 1..end, header.path.clone())?;
            headers.insert(key, header);
            arriving = paths.extract_if(.., |it| it.0 == head).map(|it| it.1).collect();
            left.extend(paths);
        }
    }

    fn jump_to_header(&mut self, path: &Path, header: &Header) -> Evaluated<()> {
        let words: Vec<Word> =
            header.varying.iter().map(|&it| self.facts.resolve(path.get(it), path.block)).collect();
        self.output.graph[path.block].end =
            Terminator::Jump(header.path.block, self.values(&words)?.into());
        Ok(())
    }
}
