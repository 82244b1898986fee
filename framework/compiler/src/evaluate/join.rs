//! Joins the paths that reach one instruction.
//!
//! Paths that hold different constant tags stay apart for a while, so that the tests of those tags
//! fold on each. They are joined before any other node's code, which therefore appears only once.

use lagotto_ir::Terminator;
use lagotto_stage::{Instruction, Register, Split};
use rustc_hash::FxHashMap;

use super::frame::GuestFrame;
use super::{Context, Evaluated, Evaluator, Path, Word, Words};

/// Past this many paths at one instruction, tags no longer keep them apart.
const MAX_SPLIT_PATHS: usize = 8;

/// One word of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Register(Register),
    Frame(usize),
}

impl Path {
    pub(super) fn get(&self, slot: Slot) -> Word {
        match slot {
            Slot::Register(register) => self.registers[register],
            Slot::Frame(index) => self.frame.get(index),
        }
    }

    pub(super) fn set(&mut self, slot: Slot, word: Word) {
        match slot {
            Slot::Register(register) => self.registers[register] = word,
            Slot::Frame(index) => GuestFrame::set(&mut self.frame, index, word),
        }
    }

    /// The `live` registers and the frame's words in which any of `others` differs from this path.
    pub(super) fn differences(&self, others: &[Path], live: &[Register]) -> Vec<Slot> {
        let words = self.frame.unshared(others.iter().map(|it| &*it.frame)).map(Slot::Frame);
        let slots = live.iter().copied().map(Slot::Register).chain(words);
        slots.filter(|&slot| others.iter().any(|it| it.get(slot) != self.get(slot))).collect()
    }
}

/// Whether running the instruction once for each of several paths could multiply much code.
pub fn expands(instruction: &Instruction) -> bool {
    matches!(instruction, Instruction::Call { expands: true, .. } | Instruction::Loop { .. })
}

impl Evaluator<'_> {
    pub(super) fn join(
        &mut self,
        context: &Context,
        position: usize,
        paths: Vec<Path>,
    ) -> Evaluated<Vec<Path>> {
        if paths.len() == 1 {
            return Ok(paths);
        }
        let (template, live) = (&context.template, context.template.live(position));
        let keys = |least: Split| -> Vec<Vec<Option<u64>>> {
            let deciding = || live.iter().filter(|&&register| template.splits[register] >= least);
            let key = |path: &Path| {
                deciding()
                    .map(|&it| self.facts.resolve(path.registers[it], path.block).constant())
                    .collect()
            };
            paths.iter().map(key).collect()
        };
        let mut groups = number_groups(keys(if expands(&template.code[position]) {
            Split::Always
        } else {
            Split::Briefly
        }));
        if groups.iter().any(|&group| group >= MAX_SPLIT_PATHS) {
            groups = number_groups(keys(Split::Always));
        }
        let mut members = vec![Vec::new(); groups.iter().max().map_or(0, |last| last + 1)];
        groups.into_iter().zip(paths).for_each(|(group, path)| members[group].push(path));
        members.into_iter().map(|paths| self.merge(paths, live)).collect()
    }

    pub(super) fn merge(&mut self, mut paths: Vec<Path>, live: &[Register]) -> Evaluated<Path> {
        if paths.len() == 1 {
            return Ok(paths.remove(0));
        }
        let blocks = paths.iter().map(|it| it.block);
        let dominator = blocks
            .clone()
            .reduce(|a, b| self.facts.common_dominator(a, b))
            .expect("there are paths");
        let frequency = blocks
            .map(|it| self.facts.frequency(it))
            .sum::<f32>()
            .min(self.facts.frequency(dominator));
        let mut merged = Path { block: self.block(dominator, frequency), ..paths[0].clone() };
        merged
            .checkpoint
            .take_if(|first| paths.iter().any(|it| it.checkpoint.as_ref() != Some(first)));

        let (mut arguments, mut parameters) = (vec![Vec::new(); paths.len()], FxHashMap::default());
        for slot in paths[0].differences(&paths[1..], live) {
            let words: Words =
                paths.iter().map(|it| self.facts.resolve(it.get(slot), it.block)).collect();
            let serves_all = |&word: &Word| {
                paths.iter().zip(&words).all(|(it, &own)| self.facts.resolve(word, it.block) == own)
            };
            let first_value =
                paths.iter().map(|it| it.get(slot)).find(|it| matches!(it, Word::Value(_)));
            let word = match [words[0]].into_iter().chain(first_value).find(serves_all) {
                Some(word) => word,
                None if let Some(&parameter) = parameters.get(&words) => parameter,
                None => {
                    for (list, &word) in arguments.iter_mut().zip(&words) {
                        list.push(self.value(word)?);
                    }
                    *parameters
                        .entry(words)
                        .or_insert(Word::Value(self.output.graph.add_parameter(merged.block)))
                }
            };
            merged.set(slot, word);
        }
        for (path, arguments) in paths.iter().zip(arguments) {
            self.output.graph[path.block].end = Terminator::Jump(merged.block, arguments);
        }
        Ok(merged)
    }
}

/// Gives equal keys the same number, counting from zero in order of appearance.
fn number_groups(keys: Vec<Vec<Option<u64>>>) -> Vec<usize> {
    let mut numbers = FxHashMap::default();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.into_iter().map(number).collect()
}
