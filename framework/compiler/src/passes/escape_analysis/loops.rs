//! Carries virtual objects round a loop.
//!
//! The header's heap is the entry's, with a parameter for each field that is known to vary. Each
//! back edge must bring a heap of the same form: its objects matched one to one with the header's,
//! and every other field as it was. Whatever fails to match is a lesson for the next round.

use lagotto_ir::{Block, Node, Object, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::{Heap, Status, common_layout, field_or_zero, symbol};
use super::{Analysis, Origin};
use crate::passes::rewrite::Rewriter;

/// What a loop assumes at its top.
#[derive(Clone)]
pub struct Header {
    block: Block,
    heap: Heap,
    /// The virtual objects that have a live alias, and so keep their numbers.
    kept: Vec<u32>,
    /// The values of the old block's parameters.
    values: Vec<Value>,
    /// The number with which each virtual object entered.
    entrants: FxHashMap<u32, u32>,
}

impl Analysis<'_, '_> {
    /// Begins the header, sets the heap, and gives the values of the block's parameters.
    pub(super) fn begin_loop(&mut self, copy: &mut Rewriter, entering: &[Value]) -> Vec<Value> {
        let live = self.live_objects(copy.block);
        let objects = loop {
            match self.entering_objects(copy, &live, entering) {
                Ok(objects) => break objects,
                Err(escaping) => self.site(copy).materialize(escaping),
            }
        };
        let mut renamed = FxHashMap::default();
        for &(number, _) in &objects {
            let fresh = |_| self.shared.number(Origin::Loop(copy.block, number));
            renamed.insert(number, live.binary_search(&number).map_or_else(fresh, |_| number));
        }

        // The loop is begun first, and gets a parameter for each real value that may vary.
        let preheader = copy.current;
        copy.begin_cycle(Vec::new());
        let (block, mut arguments) = (copy.block, Vec::new());
        let mut carried = |analysis: &mut Self, value, varies| {
            let mut site = analysis.site(copy);
            if let Some((number, offset)) = site.virtual_address(value) {
                return symbol(site.graph, renamed[&number], offset);
            }
            let value = site.settled(value);
            if varies {
                arguments.push(value);
            }
            if varies { site.graph.add_parameter(site.block) } else { value }
        };
        let values: Vec<Value> = entering.iter().map(|&value| carried(self, value, true)).collect();
        let mut heap: Heap = live.iter().map(|&n| (n, self.heap[n].clone())).collect();
        for (number, mut object) in objects {
            for (offset, width, value) in &mut object.fields {
                let varying = self.shared.lessons.varying((block, number));
                let varies = varying.contains(&(*offset, *width));
                *value = carried(self, *value, varies);
            }
            heap.set(renamed[&number], Status::Virtual(object.into()));
        }
        copy.new[preheader].end = Terminator::Jump(copy.current, arguments);

        self.heap = heap.clone();
        let kept = live.into_iter().filter(|number| renamed.contains_key(number)).collect();
        let entrants = renamed.into_iter().map(|(entrant, inside)| (inside, entrant)).collect();
        let header = Header { block: copy.current, heap, kept, values: values.clone(), entrants };
        self.headers.insert(block, header);
        values
    }

    /// The virtual objects that the loop can reach, each with all the fields it will ever have;
    /// or one that must be materialized first.
    fn entering_objects(
        &mut self,
        copy: &mut Rewriter,
        live: &[u32],
        entering: &[Value],
    ) -> Result<Vec<(u32, Object)>, u32> {
        let mut work = entering.to_vec();
        work.extend(live.iter().map(|&number| symbol(&mut copy.new, number, 0)));
        let (mut objects, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(value) = work.pop() {
            let address = self.symbols.address(&copy.new, value);
            let Some((number, _)) = address.filter(|at| seen.insert(at.0)) else { continue };
            let Some(object) = self.heap.contents(number) else { continue };
            let (lessons, entrant) = (&self.shared.lessons, (copy.block, number));
            if lessons.is_escaping(entrant) {
                return Err(number);
            }
            let varying = lessons.varying(entrant).iter();
            let fields = varying.map(|&(offset, width)| (offset, width, value)).collect();
            let layout = common_layout(&[object.clone(), Object { fields, ..**object }.into()]);
            let field = |(at, width)| (at, width, field_or_zero(&mut copy.new, object, at));
            let fields: Vec<_> = layout.ok_or(number)?.into_iter().map(field).collect();
            work.extend(fields.iter().map(|field| field.2));
            objects.push((number, Object { fields, ..**object }));
        }
        Ok(objects)
    }

    /// The arguments for a jump back to the old block `target`, whose own are `values`.
    pub(super) fn close_loop(
        &mut self,
        copy: &mut Rewriter,
        target: Block,
        values: &[Value],
    ) -> Vec<Value> {
        let header = self.headers[&target].clone();
        let entrant = |number| (target, header.entrants[&number]);
        let kept = header.kept.iter().map(|&number| symbol(&mut copy.new, number, 0));
        // What the header expects, what this edge has, and the field if they are one's values.
        let mut work: Vec<_> = kept.map(|symbol| (symbol, symbol, None)).collect();
        work.extend(header.values.iter().zip(values).map(|(&want, &have)| (want, have, None)));
        work.reverse();
        let mut arguments = vec![copy.new.constant(0); copy.new[header.block].parameters.len()];
        let (mut partners, mut taken) = (FxHashMap::default(), FxHashSet::default());

        while let Some((want, have, field)) = work.pop() {
            if let Some((number, offset)) = self.symbols.address(&copy.new, want) {
                let partner = self.site(copy).virtual_address(have).filter(|at| at.1 == offset);
                let pair = match (partner, partners.get(&number)) {
                    (Some((partner, _)), Some(&earlier)) if partner == earlier => continue,
                    (Some((partner, _)), None) if taken.insert(partner) => {
                        partners.insert(number, partner);
                        header.heap.contents(number).zip(self.heap.contents(partner))
                    }
                    _ => None,
                };
                let layout = pair.and_then(|(a, b)| common_layout(&[a.clone(), b.clone()]));
                let Some(((wanted, had), layout)) = pair.zip(layout) else {
                    self.shared.lessons.escapes(entrant(number));
                    continue;
                };
                for (offset, width) in layout {
                    let [want, have] =
                        [wanted, had].map(|it| field_or_zero(&mut copy.new, it, offset));
                    work.push((want, have, Some((number, (offset, width)))));
                }
            } else if let Node::Parameter(block, index) = copy.new[want]
                && block == header.block
            {
                arguments[index as usize] = have;
            } else if let Some((number, field)) = field
                && self.site(copy).settled(have) != want
            {
                self.shared.lessons.varies(entrant(number), field);
            }
        }

        arguments.iter_mut().for_each(|value| *value = self.site(copy).word(*value));
        for (number, partner) in partners {
            if self.heap.contents(partner).is_none() {
                self.shared.lessons.escapes(entrant(number));
            }
        }
        arguments
    }
}
