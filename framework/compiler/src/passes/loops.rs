//! What the loop passes ask of a loop.

use lagotto_ir::{Block, Cfg, Frequencies};

/// The blocks that jump back to `header`.
pub fn latches(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> {
    cfg.predecessors(header).iter().copied().filter(move |&from| cfg.dominates(header, from))
}

/// The block that enters the loop, if there is only one.
pub fn preheader(cfg: &Cfg, header: Block) -> Option<Block> {
    let mut entries = cfg.predecessors(header).iter().filter(|&&it| !cfg.dominates(header, it));
    entries.next().copied().filter(|_| entries.next().is_none())
}

pub fn is_innermost(cfg: &Cfg, index: usize) -> bool {
    cfg.loops()[index].blocks.iter().all(|&block| cfg.loop_of(block) == Some(index))
}

/// How often the header is expected to run each time the loop is entered; 0 for a cold loop.
pub fn trips(cfg: &Cfg, frequencies: &Frequencies, header: Block) -> f64 {
    let entry = preheader(cfg, header).filter(|_| !frequencies.is_cold(header));
    entry.map_or(0.0, |entry| frequencies.of(header) / frequencies.of(entry))
}
