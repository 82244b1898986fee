//! Divides code into basic blocks, each wholly inside or outside every exception handler's range.

use lagotto::Label;
use lagotto_classfile::{Code, Instruction, Shuffle};

/// How many blocks are searched for a read of a caught exception.
const MAX_SEARCH: usize = 40;

pub struct Flow<'c> {
    /// In the order of the code, after an empty one.
    pub blocks: Vec<&'c [(u16, Instruction)]>,
}

impl<'c> Flow<'c> {
    pub fn new(code: &Code, instructions: &'c [(u16, Instruction)]) -> Flow<'c> {
        let mut starts = fixedbitset::FixedBitSet::with_capacity(code.bytes.len() + 1);
        starts.extend(instructions.iter().flat_map(|it| it.1.targets()).map(usize::from));
        let edges = code.handlers.iter().flat_map(|it| [it.covers.start, it.covers.end, it.target]);
        starts.extend(edges.map(usize::from));
        let runs_on = |last: &(u16, Instruction), next: &(u16, Instruction)| {
            last.1.continues() && last.1.targets().next().is_none() && !starts[next.0.into()]
        };
        Flow { blocks: [&[][..]].into_iter().chain(instructions.chunk_by(runs_on)).collect() }
    }

    pub fn label_at(&self, offset: u16) -> Label {
        Label(self.blocks.partition_point(|block| block.first().is_none_or(|it| it.0 < offset))
            as u32)
    }

    /// Whether the handler at `label` surely never reads its exception.
    pub fn ignores_exception(&self, label: Label, code: &Code) -> bool {
        let variable = match self.blocks[label.0 as usize][0].1 {
            Instruction::Shuffle(Shuffle::Pop(1)) => return true,
            Instruction::Store(_, variable) => variable,
            _ => return false,
        };
        let (mut reached, mut done) = (vec![label], 0);
        while let Some(&next) = reached.get(done) {
            let block = self.blocks[next.0 as usize];
            // `None` if nothing in the block touches it.
            let is_read = block[usize::from(done == 0)..].iter().find_map(|it| match it.1 {
                Instruction::Load(_, local) if local == variable => Some(true),
                Instruction::Store(_, local) if local == variable => Some(false),
                Instruction::Ret(_) => Some(true),
                _ => None,
            });
            done += 1;
            if is_read == Some(true) || done > MAX_SEARCH {
                return false;
            }
            let last = &block[block.len() - 1].1;
            let following = last.continues().then_some(Label(next.0 + 1));
            let jumps = last
                .targets()
                .map(|it| self.label_at(it))
                .chain(following)
                .filter(|_| is_read.is_none());
            let handlers = code.handlers.iter().filter(|it| it.covers.contains(&block[0].0));
            for successor in jumps.chain(handlers.map(|it| self.label_at(it.target))) {
                if reached.len() <= MAX_SEARCH
                    && !reached.contains(&successor)
                    && (successor.0 as usize) < self.blocks.len()
                {
                    reached.push(successor);
                }
            }
        }
        true
    }

    /// The blocks that follow a `jsr`.
    pub fn return_points(&self) -> impl Iterator<Item = Label> {
        let calls =
            |block: &[(u16, Instruction)]| matches!(block.last(), Some((_, Instruction::Jsr(_))));
        (1..self.blocks.len())
            .filter(move |&it| calls(self.blocks[it - 1]))
            .map(|it| Label(it as u32))
    }
}
