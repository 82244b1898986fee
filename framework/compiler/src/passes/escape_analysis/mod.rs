//! Partial escape analysis (Stadler, Würthinger and Mössenböck): an object is allocated only on
//! the paths where something needs its address, and only at that moment.
//!
//! While the graph is copied, an allocation becomes a *symbol*, a [`Node::Virtual`], and each path
//! has a [`Heap`] that says what the symbols mean there. Loads and stores of a virtual object act
//! on that heap. Any other use *materializes* the object, with its fields as they then are.
//! Nothing can have seen it before, so nothing can tell that it was made late. A frame state
//! describes the virtual objects in it as they are at the exit, which is as they were when the
//! state was taken, since no store lies between the two.
//!
//! Two symbols in use at once are never the same object. [`merges`] and [`loops`] keep that so
//! where paths join, which is what lets identity be decided by number.
//!
//! An allocation may collect, and a run of stores may pass through states that the collector must
//! not see, such as a new tag beside an old payload. So nothing is materialized inside such a run,
//! which ends at anything that can collect or leave, at a branch and at a merge.
//!
//! A round of copying assumes that a run needs no object, and that a loop leaves its objects
//! virtual and their fields unchanged. If that proves false the copy is thrown away, and the next
//! round heeds the [`lessons`]. There are usually one to three rounds, and at most [`MOST_ROUNDS`].

mod heap;
mod lessons;
mod loops;
mod merges;
mod states;

use lagotto_ir::{
    Alias, BinaryOp, Block, Cfg, Graph, Node, Object, Place, State, Terminator, UnaryOp, Value,
    Width,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::heap::{Heap, Site, Status, Symbols};
use self::lessons::Lessons;
use self::loops::Header;
use self::states::States;
use super::liveness::Liveness;
use super::pipeline::{Context, Pass};
use super::rewrite::{Edges, Rewriter, Rules, is_irreducible_entry, rewrite};

pub(super) const PASS: Pass = Pass { name: "escape-analysis", run };

/// After this many failed copies, no object stays virtual across a loop header.
const HOPEFUL_ROUNDS: u32 = 8;
const MOST_ROUNDS: u32 = 12;
/// Every exit describes every field, so large objects are left alone.
const MOST_BYTES: u32 = 512;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let before = allocations(graph, cfg.order().iter().copied());
    if before == 0 {
        return false;
    }
    let mut shared = Shared::new(graph, &cfg);
    for round in 1..=MOST_ROUNDS {
        shared.lessons.distrusts_loops = round > HOPEFUL_ROUNDS;
        let new = rewrite(graph, &cfg, &mut Analysis::new(graph, &mut shared));
        if !std::mem::take(&mut shared.lessons.is_outdated) {
            *graph = new;
            let after = allocations(graph, (0..graph.block_count()).map(Block::new));
            let remark = format_args!("{before} allocations became {after}, in {round} rounds");
            (context.note)(PASS.name, remark);
            return true;
        }
    }
    (context.note)(PASS.name, format_args!("gave up after {MOST_ROUNDS} rounds"));
    false
}

fn allocations(graph: &Graph, blocks: impl Iterator<Item = Block>) -> usize {
    let nodes = blocks.flat_map(|block| &graph[block].body);
    nodes.filter(|&&value| matches!(graph[value], Node::Allocate(_))).count()
}

/// What a symbol stands for. The same origin has the same number in every round.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Allocation(Value),
    /// Whichever object came to the merge; the number is that of the one on the first edge.
    Merge(Block, u32),
    /// Whichever object is in some place at the top of the loop; the number is that of the first.
    Loop(Block, u32),
}

/// What outlives a round.
struct Shared<'a> {
    liveness: Liveness<'a>,
    lessons: Lessons,
    /// Lower numbers belong to objects that the graph's states describe already.
    first_number: u32,
    numbers: FxHashMap<Origin, u32>,
    /// The entries of irreducible cycles, by their immediate dominator.
    tangles: FxHashMap<Block, Vec<Block>>,
}

impl<'a> Shared<'a> {
    fn new(graph: &Graph, cfg: &'a Cfg) -> Self {
        let states = (0..graph.state_count()).map(|index| &graph[State::new(index)]);
        let taken = states.flat_map(|state| &state.objects).map(|(number, _)| number + 1);
        let mut tangles: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
        for &block in cfg.order().iter().filter(|&&block| is_irreducible_entry(cfg, block)) {
            tangles.entry(cfg.dominator(block).unwrap_or(Graph::ENTRY)).or_default().push(block);
        }
        Shared {
            liveness: Liveness::new(graph, cfg),
            lessons: Lessons::default(),
            first_number: taken.max().unwrap_or(0),
            numbers: FxHashMap::default(),
            tangles,
        }
    }

    fn number(&mut self, origin: Origin) -> u32 {
        let next = self.first_number + self.numbers.len() as u32;
        *self.numbers.entry(origin).or_insert(next)
    }
}

struct Analysis<'s, 'a> {
    shared: &'s mut Shared<'a>,
    symbols: Symbols,
    states: States,
    heap: Heap,
    /// The heap at the end of each old block.
    exits: Vec<Heap>,
    /// The old values that are each object's address.
    aliases: FxHashMap<u32, SmallVec<Value, 2>>,
    headers: FxHashMap<Block, Header>,
    /// The old store that began the current run of stores.
    run: Option<Value>,
}

impl Rules for Analysis<'_, '_> {
    fn enter(&mut self, copy: &mut Rewriter, mut edges: Edges) {
        // A block that is only the rest of its predecessor is copied straight after it.
        let from = copy.cfg.predecessors(copy.block);
        let continues =
            matches!(from, &[only] if matches!(copy.old[only].end, Terminator::Jump(..)));
        self.run = self.run.filter(|_| continues);
        if is_irreducible_entry(copy.cfg, copy.block) {
            return self.enter_tangle(copy, edges);
        }
        let mut values = if edges.len() > 1 {
            self.merge(copy, &mut edges)
        } else {
            self.heap = edges
                .first()
                .map(|edge| self.exits[edge.origin.index()].clone())
                .unwrap_or_default();
            copy.merge(&edges)
        };
        if copy.cfg.is_cycle_entry(copy.block) {
            values = self.begin_loop(copy, &values);
        }
        for (&old, new) in copy.old[copy.block].parameters.iter().zip(values) {
            self.define(copy, old, new);
        }
    }

    fn condition(&mut self, copy: &mut Rewriter, condition: Value) -> Value {
        // A guard ends a run even if it is folded away.
        self.run = None;
        self.site(copy).word(condition)
    }

    fn node(&mut self, copy: &mut Rewriter, old: Value, node: Node) {
        let is_store = matches!(node, Node::Store { .. });
        let run = self.run.filter(|_| is_store || matches!(node, Node::Load(_) | Node::Divide(..)));
        if is_store && run.is_none() {
            for object in self.shared.lessons.needed_by(old).to_vec() {
                if self.heap.contains(object) {
                    self.site(copy).materialize(object);
                }
            }
        }
        self.symbols.materialized.clear();
        if self.virtualize(copy, old, &node).is_none() {
            self.emit(copy, old, node);
        }
        if let Some(run) = run {
            self.symbols.materialized.iter().for_each(|&it| self.shared.lessons.needs(run, it));
        }
        self.run = run.or(is_store.then_some(old));
    }

    fn end(&mut self, copy: &mut Rewriter, mut end: Terminator) {
        for entry in self.shared.tangles.get(&copy.block).cloned().unwrap_or_default() {
            for object in self.live_objects(entry) {
                self.site(copy).materialize(object);
            }
        }
        match &mut end {
            Terminator::Jump(target, values) if !is_irreducible_entry(copy.cfg, *target) => {
                values.iter_mut().for_each(|value| *value = self.site(copy).storable(*value));
                if copy.goes_back(*target) {
                    *values = self.close_loop(copy, *target, values);
                }
            }
            Terminator::Jump(_, values) | Terminator::Return(values) => {
                values.iter_mut().for_each(|value| *value = self.site(copy).word(*value));
            }
            Terminator::Switch(switch) => switch.index = self.condition(copy, switch.index),
            _ => {}
        }
        copy.finish(end);
        if let Terminator::Deoptimize { state, reason } = copy.new[copy.current].end {
            let state = self.described(copy, state);
            copy.new[copy.current].end = Terminator::Deoptimize { state, reason };
        }
        self.exits[copy.block.index()] = std::mem::take(&mut self.heap);
    }
}

impl<'s, 'a> Analysis<'s, 'a> {
    fn new(graph: &Graph, shared: &'s mut Shared<'a>) -> Self {
        Analysis {
            symbols: Symbols::new(shared.first_number),
            shared,
            states: States::default(),
            heap: Heap::default(),
            exits: vec![Heap::default(); graph.block_count()],
            aliases: FxHashMap::default(),
            headers: FxHashMap::default(),
            run: None,
        }
    }

    fn site<'x>(&'x mut self, copy: &'x mut Rewriter) -> Site<'x> {
        let (graph, block) = (&mut copy.new, copy.current);
        Site { graph, block, heap: &mut self.heap, symbols: &mut self.symbols }
    }

    fn described(&mut self, copy: &mut Rewriter, state: State) -> State {
        let (graph, block) = (&mut copy.new, copy.current);
        let mut site = Site { graph, block, heap: &mut self.heap, symbols: &mut self.symbols };
        self.states.described(&mut site, state)
    }

    fn define(&mut self, copy: &mut Rewriter, old: Value, new: Value) {
        copy.replace(old, new);
        if let Some((object, _)) = self.symbols.address(&copy.new, new) {
            self.aliases.entry(object).or_default().push(old);
        }
    }

    /// The objects of the current heap that a value live at the start of `block` points to.
    fn live_objects(&mut self, block: Block) -> Vec<u32> {
        let mut is_live = |alias: &Value| self.shared.liveness.blocks(*alias).contains(&block);
        let objects = self.heap.numbers();
        objects
            .filter(|n| self.aliases.get(n).is_some_and(|a| a.iter().any(&mut is_live)))
            .collect()
    }

    /// An irreducible cycle is entered in several places, which all must agree. So the objects
    /// live there were materialized in its dominator, and its arguments are all real.
    fn enter_tangle(&mut self, copy: &mut Rewriter, edges: Edges) {
        let dominator = copy.cfg.dominator(copy.block).unwrap_or(Graph::ENTRY);
        self.heap = self.exits[dominator.index()].clone();
        let live = self.live_objects(copy.block);
        self.heap = live.into_iter().map(|number| (number, self.heap[number].clone())).collect();
        copy.enter(&edges);
    }

    fn emit(&mut self, copy: &mut Rewriter, old: Value, mut node: Node) {
        node.for_each_input_mut(|input| *input = self.site(copy).word(*input));
        let new = copy.emit(old, node);
        if let Some(state) = copy.new[new].state() {
            // Whatever the state has to materialize must stand before the node.
            copy.new[copy.current].body.pop();
            let state = self.described(copy, state);
            copy.new.set_state(new, state);
            copy.new[copy.current].body.push(new);
        }
    }

    /// Runs the node on the heap instead of emitting it, if it can.
    fn virtualize(&mut self, copy: &mut Rewriter, old: Value, node: &Node) -> Option<()> {
        match *node {
            Node::Allocate(ref object) if object.bytes <= MOST_BYTES && object.tail.is_none() => {
                let mut object = (**object).clone();
                for (_, width, value) in &mut object.fields {
                    *value = self.field_value(copy, *width, *value);
                }
                let number = self.shared.number(Origin::Allocation(old));
                self.heap.set(number, Status::Virtual(object.into()));
                let symbol = heap::symbol(&mut copy.new, number, 0);
                self.define(copy, old, symbol);
            }
            // A volatile field may be one that the collector clears.
            Node::Load(place) if place.alias != Alias::Volatile => {
                let value = self.read(copy, place)?;
                self.define(copy, old, value);
            }
            Node::Store { place, value, .. } if place.alias != Alias::Volatile => {
                // Finding the value can materialize the very object that is stored to.
                let value = self.field_value(copy, place.width, value);
                self.write(copy, place, value)?;
            }
            Node::Exchange { place, expected, new, .. } => {
                let found = self.read(copy, place)?;
                let [expected, new] =
                    [expected, new].map(|it| copy.new.unary(UnaryOp::Extend(place.width), it));
                let condition = copy.new.binary(BinaryOp::Eq, found, expected);
                let value =
                    copy.new.simplified(Node::Select { condition, then: new, otherwise: found });
                let value = self.field_value(copy, place.width, value);
                self.write(copy, place, value)?;
                self.define(copy, old, found);
            }
            _ => return None,
        }
        Some(())
    }

    /// A field holds what loading it would give, so one that a loop carries needs no extension there.
    fn field_value(&mut self, copy: &mut Rewriter, width: Width, value: Value) -> Value {
        let mut site = self.site(copy);
        let value = if width == Width::Word { site.storable(value) } else { site.word(value) };
        copy.new.unary(UnaryOp::Extend(width), value)
    }

    fn read(&self, copy: &mut Rewriter, place: Place) -> Option<Value> {
        let (number, _, position) = self.field(copy, place)?;
        let fields = &self.heap.contents(number)?.fields;
        Some(match position.map(|index| fields[index]) {
            Ok((_, width, value)) if width == place.width => value,
            Ok((.., value)) => copy.new.unary(UnaryOp::Extend(place.width), value),
            Err(_) => copy.new.constant(0),
        })
    }

    fn write(&mut self, copy: &Rewriter, place: Place, value: Value) -> Option<()> {
        let (number, offset, position) = self.field(copy, place)?;
        self.heap.contents(number)?.table.is_none().then_some(())?;
        let fields = &mut self.heap.contents_mut(number).fields;
        match position {
            Ok(index) => fields[index] = (offset, place.width, value),
            Err(index) => fields.insert(index, (offset, place.width, value)),
        }
        Some(())
    }

    /// The virtual object that holds `place`, the offset there, and where that field is or would
    /// go in its list. A place that overlaps a field without being it has none.
    fn field(&self, copy: &Rewriter, place: Place) -> Option<(u32, i32, Result<usize, usize>)> {
        let (number, inner) = self.symbols.address(&copy.new, place.base)?;
        let object = self.heap.contents(number)?;
        // A shared object may have been locked or hashed by anyone.
        let first = if object.table.is_some() { 0 } else { Object::FIRST_OFFSET };
        let end_of = |offset: i32, width: Width| offset.saturating_add(width.bytes() as i32);
        let start = inner.checked_add(place.offset).filter(|&start| start >= first)?;
        let end = Some(end_of(start, place.width)).filter(|&end| end <= object.bytes as i32)?;
        let index = object.fields.partition_point(|&(at, width, _)| end_of(at, width) <= start);
        match object.fields.get(index) {
            Some(&(at, width, _)) if (at, end_of(at, width)) == (start, end) => {
                Some((number, start, Ok(index)))
            }
            Some(&(at, ..)) if at < end => None,
            _ => Some((number, start, Err(index))),
        }
    }
}
