//! Joins the heaps of the edges into a merge.
//!
//! Each thing that lives on (an object with a live alias, an argument, a field of either) is a
//! [`Row`] with one value for each edge. A row of virtual objects becomes one virtual object, and
//! its fields become further rows. That keeps identity only if no object is in two different such
//! groups. The objects of a row that cannot be grouped are materialized on their edges, and the
//! search starts again.

use std::rc::Rc;

use lagotto_ir::{Graph, Object, Value, Width};
use rustc_hash::FxHashMap;

use super::heap::{Heap, Site, Status, Symbols, common_layout, field_or_zero, symbol};
use super::{Analysis, Origin};
use crate::passes::rewrite::{Edges, Rewriter, Row};

/// Objects, one from each edge, that become one.
struct Group {
    members: Vec<u32>,
    first: Rc<Object>,
    layout: Vec<(i32, Width)>,
    /// The row of the first field; the others follow it.
    fields: usize,
}

enum Outcome {
    Real,
    Grouped { group: usize, offset: i32 },
    Conflict,
}

#[derive(Default)]
struct Plan {
    rows: Vec<Row>,
    outcomes: Vec<Outcome>,
    groups: Vec<Group>,
    /// The group of each object, by its edge and number.
    claims: FxHashMap<(usize, u32), usize>,
}

impl Analysis<'_, '_> {
    /// Begins the merge, sets the heap, and gives the values of the block's parameters.
    pub(super) fn merge(&mut self, copy: &mut Rewriter, edges: &mut Edges) -> Vec<Value> {
        let mut heaps: Vec<Heap> =
            edges.iter().map(|edge| self.exits[edge.origin.index()].clone()).collect();
        self.heap = heaps[0].clone();
        let live = self.live_objects(copy.block);
        let mut roots: Vec<Row> = Vec::new();
        roots.extend(
            live.iter().map(|&n| smallvec::from_elem(symbol(&mut copy.new, n, 0), edges.len())),
        );
        let arguments = 0..edges[0].arguments.len();
        roots.extend(arguments.map(|at| edges.iter().map(|edge| edge.arguments[at]).collect()));

        let plan = loop {
            let plan = Plan::new(roots.clone(), &mut copy.new, &self.symbols, &heaps);
            let is_settled = !plan.outcomes.iter().any(|it| matches!(it, Outcome::Conflict));
            for (index, (edge, heap)) in edges.iter_mut().zip(&mut heaps).enumerate() {
                let (graph, symbols) = (&mut copy.new, &mut self.symbols);
                let mut site = Site { graph, block: edge.from, heap, symbols };
                let ungrouped = (plan.rows.iter().zip(&plan.outcomes))
                    .filter(|(_, outcome)| !matches!(outcome, Outcome::Grouped { .. }));
                edge.arguments = ungrouped.map(|(row, _)| site.word(row[index])).collect();
            }
            if is_settled {
                break plan;
            }
        };

        let number_of = |group: &Group| match live.binary_search(&group.members[0]) {
            Ok(_) => group.members[0],
            Err(_) => self.shared.number(Origin::Merge(copy.block, group.members[0])),
        };
        let numbers: Vec<u32> = plan.groups.iter().map(number_of).collect();
        let mut real = copy.merge(edges).into_iter();
        let merged = plan.outcomes.iter().map(|outcome| match *outcome {
            Outcome::Grouped { group, offset } => symbol(&mut copy.new, numbers[group], offset),
            _ => real.next().expect("each real row was an argument"),
        });
        let values: Vec<Value> = merged.collect();

        self.heap = live.iter().zip(&values).map(|(&n, &v)| (n, Status::Materialized(v))).collect();
        for (group, number) in plan.groups.iter().zip(numbers) {
            let fields = group.layout.iter().zip(&values[group.fields..]);
            let fields = fields.map(|(&(offset, width), &value)| (offset, width, value)).collect();
            self.heap.set(number, Status::Virtual(Object { fields, ..*group.first }.into()));
        }
        values[live.len()..roots.len()].to_vec()
    }
}

impl Plan {
    fn new(rows: Vec<Row>, graph: &mut Graph, symbols: &Symbols, heaps: &[Heap]) -> Plan {
        let mut plan = Plan { rows, ..Plan::default() };
        while let Some(row) = plan.rows.get(plan.outcomes.len()) {
            let virtuals = row.iter().zip(heaps).filter_map(|(&value, heap)| {
                symbols.address(graph, value).filter(|&(number, _)| heap.contents(number).is_some())
            });
            let (members, offsets): (Vec<u32>, Vec<i32>) = virtuals.unzip();
            let outcome = match offsets.first() {
                None => Outcome::Real,
                Some(&offset) if offsets == vec![offset; heaps.len()] => plan
                    .group(members, graph, heaps)
                    .map_or(Outcome::Conflict, |group| Outcome::Grouped { group, offset }),
                Some(_) => Outcome::Conflict,
            };
            plan.outcomes.push(outcome);
        }
        plan
    }

    fn group(&mut self, members: Vec<u32>, graph: &mut Graph, heaps: &[Heap]) -> Option<usize> {
        let keys = members.iter().copied().enumerate();
        if let Some(&group) = keys.clone().find_map(|key| self.claims.get(&key)) {
            return (self.groups[group].members == members).then_some(group);
        }
        let objects = keys.clone().map(|(edge, number)| heaps[edge].contents(number).cloned());
        let objects: Vec<Rc<Object>> = objects.collect::<Option<_>>()?;
        let (layout, group, fields) =
            (common_layout(&objects)?, self.groups.len(), self.rows.len());
        for &(offset, _) in &layout {
            self.rows.push(objects.iter().map(|it| field_or_zero(graph, it, offset)).collect());
        }
        self.claims.extend(keys.map(|key| (key, group)));
        self.groups.push(Group { members, first: objects[0].clone(), layout, fields });
        Some(group)
    }
}
