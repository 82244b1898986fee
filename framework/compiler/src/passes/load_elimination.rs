//! Removes loads whose result is already at hand, and stores that change nothing or are never seen.
//!
//! Each path keeps a short list of places and what they hold, from loads, stores and allocations.
//! A store forgets the places it may overlap, and a call or a volatile access all mutable ones. A
//! merge keeps what every edge knows, in a new parameter where they differ. A loop keeps what it
//! does not write, and carries round in a parameter a place that it updates at a fixed address.
//!
//! A store is never seen if the same place is stored to again in its block, with no exit, no
//! chance of a collection and no overlapping load between.
//!
//! It costs one copy; the lists are bounded by [`MOST_PLACES`] and [`MOST_OBJECTS`].

use lagotto_ir::{Alias, Block, Cfg, Graph, Node, Place, Terminator, UnaryOp, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Writes, are_apart, classes_meet, is_fence, may_change};
use super::pipeline::{Context, Pass};
use super::rewrite::{Edges, Rewriter, Row, Rules, is_irreducible_entry, rewrite};

pub(super) const PASS: Pass = Pass { name: "load-elimination", run };

const MOST_PLACES: usize = 64;
const MOST_OBJECTS: usize = 8;
/// Each place carried round a loop takes a register.
const MOST_CARRIED: usize = 4;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let mut wanted: FxHashMap<Value, Vec<Place>> = FxHashMap::default();
    let mut accesses = 0;
    for &value in cfg.order().iter().flat_map(|&block| &graph[block].body) {
        if let Node::Load(place) = graph[value]
            && let Node::Parameter(..) = graph[place.base]
        {
            let places = wanted.entry(place.base).or_default();
            places
                .extend((places.len() < MOST_PLACES && !places.contains(&place)).then_some(place));
        }
        accesses += usize::from(matches!(graph[value], Node::Load(_) | Node::Store { .. }));
    }
    if accesses == 0 {
        return false;
    }
    let mut rules = Elimination {
        known: Known::default(),
        exits: vec![Known::default(); graph.block_count()],
        writes: Writes::of_loops(graph, &cfg),
        wanted,
        carried: FxHashMap::default(),
        unseen: Vec::new(),
        changed: false,
    };
    *graph = rewrite(graph, &cfg, &mut rules);
    rules.changed
}

/// What memory is known to hold. A narrow place's value is right only in its low bytes.
#[derive(Clone, Default)]
struct Known {
    places: Vec<(Place, Value)>,
    /// Allocations that still hold their first fields, but for those of the classes listed.
    objects: Vec<(Value, SmallVec<Alias, 4>)>,
}

impl Known {
    fn find(&self, graph: &mut Graph, place: Place) -> Option<Value> {
        let key = |place: Place| (place.base, place.offset, place.width.bytes(), place.alias);
        if let Some(&(_, value)) = self.places.iter().find(|(known, _)| key(*known) == key(place)) {
            return Some(value);
        }
        let (_, written) = self.objects.iter().find(|(object, _)| *object == place.base)?;
        let Node::Allocate(object) = &graph[place.base] else { return None };
        let end = u32::try_from(place.offset).ok()? + place.width.bytes() as u32;
        if end > object.bytes || written.iter().any(|&class| classes_meet(class, place.alias)) {
            return None;
        }
        let field = |&(offset, width, value)| (Place { offset, width, ..place }, value);
        match object.fields.iter().map(field).find(|&(at, _)| may_change(graph, at, place)) {
            Some((at, value)) => (key(at) == key(place)).then_some(value),
            None => Some(graph.constant(0)),
        }
    }

    fn remember(&mut self, place: Place, value: Value) {
        push_bounded(&mut self.places, (place, value), MOST_PLACES);
    }

    fn overwrite(&mut self, graph: &Graph, place: Place) {
        self.places.retain(|&(known, _)| !may_change(graph, place, known));
        for (object, written) in &mut self.objects {
            if !are_apart(graph, *object, place.base) && !written.contains(&place.alias) {
                written.push(place.alias);
            }
        }
    }

    /// A call may be what fills a new object in, so not even its immutable fields are kept.
    fn forget_mutable(&mut self) {
        self.places.retain(|(place, _)| place.alias == Alias::Immutable);
        self.objects.clear();
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) {
    if list.len() == most {
        list.remove(0);
    }
    list.push(item);
}

struct Elimination {
    known: Known,
    /// What is known at the end of each old block.
    exits: Vec<Known>,
    writes: Vec<Writes>,
    /// The places that the old graph loads through each parameter.
    wanted: FxHashMap<Value, Vec<Place>>,
    /// The places whose values follow the arguments of each jump to an old loop header.
    carried: FxHashMap<Block, Vec<Place>>,
    /// Stores in the current block that nothing can have seen yet.
    unseen: Vec<(Place, Value)>,
    changed: bool,
}

impl Rules for Elimination {
    fn enter(&mut self, copy: &mut Rewriter, mut edges: Edges) {
        self.unseen.clear();
        if edges.is_empty() || is_irreducible_entry(copy.cfg, copy.block) {
            self.known = Known::default();
            return copy.enter(&edges);
        }
        let mut values = if let [only] = &edges[..] {
            self.known = self.exits[only.origin.index()].clone();
            copy.merge(&edges)
        } else {
            self.merge(copy, &mut edges)
        };
        if copy.cfg.is_cycle_entry(copy.block) {
            values = self.begin_loop(copy, values);
        }
        copy.bind(&values);
    }

    fn node(&mut self, copy: &mut Rewriter, old: Value, node: Node) {
        match node {
            _ if is_fence(&node) => {
                self.known.forget_mutable();
                self.unseen.clear();
                copy.emit(old, node);
            }
            Node::Load(place) => match self.known.find(&mut copy.new, place) {
                Some(value) => {
                    let value = copy.new.unary(UnaryOp::Extend(place.width), value);
                    copy.replace(old, value);
                    self.changed = true;
                }
                None => {
                    self.unseen.retain(|&(stored, _)| !may_change(&copy.new, stored, place));
                    self.known.remember(place, copy.emit(old, node));
                }
            },
            Node::Store { place, value, .. } => {
                if self.known.find(&mut copy.new, place) == Some(value) {
                    self.changed = true;
                    return;
                }
                self.remove_unseen(copy, place);
                self.known.overwrite(&copy.new, place);
                self.known.remember(place, value);
                push_bounded(&mut self.unseen, (place, copy.emit(old, node)), MOST_PLACES);
            }
            _ => {
                self.unseen.clear();
                let new = copy.emit(old, node);
                if copy.new[new].is_fresh() {
                    push_bounded(&mut self.known.objects, (new, SmallVec::new()), MOST_OBJECTS);
                }
            }
        }
    }

    fn end(&mut self, copy: &mut Rewriter, mut end: Terminator) {
        if let Terminator::Jump(target, arguments) = &mut end {
            for &place in self.carried.get(target).into_iter().flatten() {
                // The place could be read before the loop, which frees nothing.
                let known = self.known.find(&mut copy.new, place);
                arguments.push(
                    known.unwrap_or_else(|| copy.new.append(copy.current, Node::Load(place))),
                );
            }
        }
        copy.finish(end);
        self.exits[copy.block.index()] = std::mem::take(&mut self.known);
    }
}

impl Elimination {
    fn remove_unseen(&mut self, copy: &mut Rewriter, place: Place) {
        for (_, store) in self.unseen.extract_if(.., |(earlier, _)| *earlier == place) {
            let body = &mut copy.new[copy.current].body;
            body.remove(
                body.iter().rposition(|&value| value == store).expect("it is in the block"),
            );
            self.changed = true;
        }
    }

    fn merge(&mut self, copy: &mut Rewriter, edges: &mut Edges) -> Vec<Value> {
        let exits: Vec<&Known> =
            edges.iter().map(|edge| &self.exits[edge.origin.index()]).collect();
        let parameters = &copy.old[copy.block].parameters;
        // Each place, and the parameter that is its base if the edges know it by different ones.
        let same = exits[0].places.iter().map(|&(place, _)| (place, None));
        let through = parameters.iter().enumerate().flat_map(|(index, parameter)| {
            self.wanted.get(parameter).into_iter().flatten().map(move |&place| (place, Some(index)))
        });
        let mut shared = Vec::new();
        for (place, parameter) in same.chain(through) {
            let row = edges.iter().zip(&exits).map(|(edge, known)| {
                let base = parameter.map_or(place.base, |index| edge.arguments[index]);
                known.find(&mut copy.new, Place { base, ..place })
            });
            let Some(row) = row.collect::<Option<Row>>() else { continue };
            edges.iter_mut().zip(row).for_each(|(edge, value)| edge.arguments.push(value));
            shared.push((place, parameter));
        }

        let mut values = copy.merge(edges);
        let mut known = Known { places: Vec::new(), objects: exits[0].objects.clone() };
        for ((place, parameter), value) in
            shared.into_iter().zip(values.split_off(parameters.len()))
        {
            let base = parameter.map_or(place.base, |index| values[index]);
            known.remember(Place { base, ..place }, value);
        }
        known.objects.retain_mut(|(object, written)| {
            exits[1..].iter().all(|other| {
                let Some((_, more)) = other.objects.iter().find(|(it, _)| it == object) else {
                    return false;
                };
                more.iter().for_each(|&class| {
                    written.extend((!written.contains(&class)).then_some(class))
                });
                true
            })
        });
        self.known = known;
        values
    }

    fn begin_loop(&mut self, copy: &mut Rewriter, mut values: Vec<Value>) -> Vec<Value> {
        let writes = &self.writes[copy.cfg.loop_of(copy.block).expect("it is a loop's header")];
        let (own, mut carried) = (values.len(), Vec::new());
        for &place in writes.places.iter().filter(|_| !writes.has_fence) {
            if let Some(place) = copy.translated(place.base).map(|base| Place { base, ..place })
                && carried.len() < MOST_CARRIED
                && !carried.contains(&place)
                && let Some(value) = self.known.find(&mut copy.new, place)
            {
                carried.push(place);
                values.push(value);
            }
        }
        self.known.places.retain(|(place, _)| !writes.may_change(place.alias));
        self.known.objects.retain(|_| !writes.may_change(Alias::Any));
        let values = copy.begin_cycle(values);
        carried.iter().zip(&values[own..]).for_each(|(&at, &value)| self.known.remember(at, value));
        self.carried.insert(copy.block, carried);
        values
    }
}
