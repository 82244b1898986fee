//! Divides code into basic blocks, each wholly inside or outside every exception handler's range.

use lagotto::Label;
use lagotto_classfile::{Code, Instruction};

pub struct Flow<'c> {
    /// In the order of the code.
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
        Flow { blocks: instructions.chunk_by(runs_on).collect() }
    }

    pub fn label_at(&self, offset: u16) -> Label {
        Label(self.blocks.partition_point(|block| block[0].0 < offset) as u32)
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
