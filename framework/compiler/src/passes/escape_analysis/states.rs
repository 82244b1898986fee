//! Turns a state that mentions symbols into one that an exit can use.
//!
//! Only the parts that mention something materialized are rebuilt, and each once for each meaning
//! of its symbols, so exits go on sharing their parts.

use std::rc::Rc;

use lagotto_ir::{Object, State, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::Site;
use crate::passes::rewrite::bottom_up;

#[derive(Default)]
pub struct States {
    /// The symbolic values in each state of the new graph and in its parts, sorted.
    mentions: Vec<Rc<[Value]>>,
    /// By a part, and what its mentions stand for.
    rebuilt: FxHashMap<(State, Vec<Value>), State>,
    completed: FxHashMap<(State, Vec<(u32, Object)>), State>,
}

impl States {
    pub fn described(&mut self, site: &mut Site, root: State) -> State {
        self.find_mentions(site, root);
        let mentions = self.mentions[root.index()].clone();
        if mentions.is_empty() {
            return root;
        }
        // Operations on symbols come first, as they may materialize what the others name.
        let storable: Vec<Value> = mentions.iter().map(|&value| site.storable(value)).collect();
        let meanings: Vec<Value> = storable.into_iter().map(|value| site.settled(value)).collect();
        let meaning = |value| mentions.binary_search(&value).map_or(value, |at| meanings[at]);
        let root = self.rebuild(site, root, meaning);

        let (mut objects, mut seen, mut work) = (Vec::new(), FxHashSet::default(), meanings);
        while let Some(value) = work.pop() {
            if let Some((number, _)) = site.virtual_address(value).filter(|at| seen.insert(at.0)) {
                let object = site.settled_object(number);
                work.extend(object.fields.iter().map(|field| field.2));
                objects.push((number, object));
            }
        }
        if objects.is_empty() {
            return root;
        }
        *self.completed.entry((root, objects)).or_insert_with_key(|(_, objects)| {
            let mut data = site.graph[root].clone();
            data.objects.extend_from_slice(objects);
            site.graph.add_state(data)
        })
    }

    fn find_mentions(&mut self, site: &mut Site, last: State) {
        for state in (self.mentions.len()..=last.index()).map(State::new) {
            let (graph, data) = (&*site.graph, &site.graph[state]);
            let mut own: Vec<_> =
                data.held().filter(|&value| site.symbols.is_symbolic(graph, value)).collect();
            let parts = data.parts.iter().map(|part| &self.mentions[part.index()]);
            parts.clone().for_each(|part| own.extend_from_slice(part));
            own.sort_unstable();
            own.dedup();
            let same = parts.chain(self.mentions.last()).find(|other| ***other == *own);
            self.mentions.push(same.cloned().unwrap_or_else(|| own.into()));
        }
    }

    fn rebuild(&mut self, site: &mut Site, root: State, meaning: impl Fn(Value) -> Value) -> State {
        let key = |state: State| -> (State, Vec<Value>) {
            (state, self.mentions[state.index()].iter().map(|&value| meaning(value)).collect())
        };
        let find = |rebuilt: &FxHashMap<_, State>, state: State| {
            let is_unchanged = self.mentions[state.index()].iter().all(|&v| meaning(v) == v);
            if is_unchanged { Some(state) } else { rebuilt.get(&key(state)).copied() }
        };
        bottom_up(root, |state, missing| {
            if find(&self.rebuilt, state).is_some() {
                return;
            }
            let (mut data, depth) = (site.graph[state].clone(), missing.len());
            for part in &mut data.parts {
                match find(&self.rebuilt, *part) {
                    Some(new) => *part = new,
                    None => missing.push(*part),
                }
            }
            if missing.len() == depth {
                data.held_mut().for_each(|value| *value = meaning(*value));
                self.rebuilt.insert(key(state), site.graph.add_state(data));
            }
        });
        find(&self.rebuilt, root).expect("the state has just been rebuilt")
    }
}
