//! What the symbols mean on one path, and how values that mention them become real words.

use std::collections::BTreeMap;
use std::ops::Index;
use std::rc::Rc;

use lagotto_ir::{
    Alias, BinaryOp, Block, Graph, Node, Object, Place, Table, UnaryOp, Value, Width,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::passes::rewrite::bottom_up;

#[derive(Clone)]
pub enum Status {
    /// Each field is a symbol, or mentions none.
    Virtual(Rc<Object>),
    Materialized(Value),
}

/// The status of each object, by number. Paths share a heap until one changes it.
#[derive(Clone, Default)]
pub struct Heap(Rc<BTreeMap<u32, Status>>);

impl Heap {
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.keys().copied()
    }

    pub fn contains(&self, number: u32) -> bool {
        self.0.contains_key(&number)
    }

    pub fn set(&mut self, number: u32, status: Status) {
        Rc::make_mut(&mut self.0).insert(number, status);
    }

    /// The object, if it is still virtual.
    pub fn contents(&self, number: u32) -> Option<&Rc<Object>> {
        match &self[number] {
            Status::Virtual(object) => Some(object),
            Status::Materialized(_) => None,
        }
    }

    pub fn contents_mut(&mut self, number: u32) -> &mut Object {
        match Rc::make_mut(&mut self.0).get_mut(&number) {
            Some(Status::Virtual(object)) => Rc::make_mut(object),
            _ => panic!("object {number} is not virtual"),
        }
    }
}

impl Index<u32> for Heap {
    type Output = Status;

    fn index(&self, number: u32) -> &Status {
        self.0.get(&number).expect("an object that is mentioned is live")
    }
}

impl FromIterator<(u32, Status)> for Heap {
    fn from_iter<I: IntoIterator<Item = (u32, Status)>>(objects: I) -> Self {
        Heap(Rc::new(objects.into_iter().collect()))
    }
}

pub fn symbol(graph: &mut Graph, object: u32, offset: i32) -> Value {
    graph.intern(Node::Virtual { object, offset })
}

/// The fields that any of the objects has, if they can all be described by that one list.
pub fn common_layout(objects: &[Rc<Object>]) -> Option<Vec<(i32, Width)>> {
    let kind = |object: &Object| (object.header, object.bytes, object.table);
    let fields = objects.iter().flat_map(|object| &object.fields);
    let mut layout: Vec<_> = fields.map(|&(offset, width, _)| (offset, width)).collect();
    layout.sort_by_key(|&(offset, _)| offset);
    layout.dedup();
    let is_apart = layout.is_sorted_by(|a, b| a.0 + a.1.bytes() as i32 <= b.0);
    (is_apart && objects.iter().all(|object| kind(object) == kind(&objects[0]))).then_some(layout)
}

pub fn field_or_zero(graph: &mut Graph, object: &Object, offset: i32) -> Value {
    object.field(offset).unwrap_or_else(|| graph.constant(0))
}

/// Tells which values of the new graph are, or are computed from, this pass's symbols.
pub struct Symbols {
    first_number: u32,
    is_symbolic: Vec<bool>,
    /// The objects materialized since this was last cleared.
    pub materialized: Vec<u32>,
}

impl Symbols {
    pub fn new(first_number: u32) -> Self {
        Symbols { first_number, is_symbolic: Vec::new(), materialized: Vec::new() }
    }

    /// The object and the offset into it, if `value` is a symbol.
    pub fn address(&self, graph: &Graph, value: Value) -> Option<(u32, i32)> {
        match graph[value] {
            Node::Virtual { object, offset } if object >= self.first_number => {
                Some((object, offset))
            }
            _ => None,
        }
    }

    pub fn is_symbolic(&mut self, graph: &Graph, value: Value) -> bool {
        for next in (self.is_symbolic.len()..=value.index()).map(Value::new) {
            let mut any = self.address(graph, next).is_some();
            graph[next].for_each_input(|input| any |= self.is_symbolic[input.index()]);
            self.is_symbolic.push(any);
        }
        self.is_symbolic[value.index()]
    }
}

/// The end of a new block, with the heap as it is there.
pub struct Site<'a> {
    pub graph: &'a mut Graph,
    pub block: Block,
    pub heap: &'a mut Heap,
    pub symbols: &'a mut Symbols,
}

impl Site<'_> {
    /// The object and the offset into it, if `value` points into one that is still virtual.
    pub fn virtual_address(&self, value: Value) -> Option<(u32, i32)> {
        let address = self.symbols.address(self.graph, value);
        address.filter(|&(number, _)| self.heap.contents(number).is_some())
    }

    /// `value` as a virtual object's field or a jump's argument can hold it.
    pub fn storable(&mut self, value: Value) -> Value {
        if self.symbols.address(self.graph, value).is_some() { value } else { self.word(value) }
    }

    /// The real address for the symbol of a materialized object, and any other value as it is.
    pub fn settled(&mut self, value: Value) -> Value {
        if let Some((number, offset)) = self.symbols.address(self.graph, value)
            && let Status::Materialized(address) = self.heap[number]
        {
            return self.graph.binary_constant(BinaryOp::Add, address, offset as u64);
        }
        value
    }

    /// `value` without symbols, materializing the objects that it needs.
    pub fn word(&mut self, root: Value) -> Value {
        if !self.symbols.is_symbolic(self.graph, root) {
            return root;
        }
        let mut words = FxHashMap::default();
        bottom_up(root, |value, missing| {
            if words.contains_key(&value) {
                return;
            }
            if let Some((number, _)) = self.symbols.address(self.graph, value) {
                self.materialize(number);
                words.insert(value, self.settled(value));
            } else if let Some(outcome) = self.identity_test(value) {
                words.insert(value, outcome);
            } else {
                let (mut node, depth) = (self.graph[value].clone(), missing.len());
                node.for_each_input_mut(|input| match words.get(input) {
                    Some(&word) => *input = word,
                    None if self.symbols.is_symbolic(self.graph, *input) => missing.push(*input),
                    None => {}
                });
                if missing.len() == depth {
                    words.insert(value, self.graph.simplified(node));
                }
            }
        });
        words[&root]
    }

    /// A virtual object differs from every other object and from every real word, unless it is
    /// one of a table's.
    fn identity_test(&mut self, value: Value) -> Option<Value> {
        let Node::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) = self.graph[value]
        else {
            return None;
        };
        let is_same = [(left, right), (right, left)].into_iter().find_map(|(one, other)| {
            let (number, offset) = self.virtual_address(one)?;
            let object = self.heap.contents(number)?.clone();
            match (object.table, self.symbols.address(self.graph, other)) {
                (None, Some((other, _))) => (other != number).then(|| self.graph.constant(0)),
                _ if self.symbols.is_symbolic(self.graph, other) => None,
                (Some(table), _) if self.graph[other] != Node::Const(0) => {
                    (offset == 0).then(|| self.is_listed_as(&object, table, other))
                }
                _ => Some(self.graph.constant(0)),
            }
        })?;
        Some(if op == BinaryOp::Eq { is_same } else { self.graph.not(is_same) })
    }

    /// Whether the table has `address` for the object's key.
    fn is_listed_as(&mut self, object: &Object, table: Table, address: Value) -> Value {
        let (graph, (offset, width)) = (&mut *self.graph, table.key);
        let key = field_or_zero(graph, object, offset);
        let key = graph.unary(UnaryOp::Extend(width), key);
        let index = graph.binary_constant(BinaryOp::Sub, key, table.least as u64);
        let is_listed = graph.binary_constant(BinaryOp::LtUnsigned, index, table.count.into());
        let (list, first) = (graph.intern(Node::Pointer(table.address)), graph.constant(0));
        let index =
            graph.simplified(Node::Select { condition: is_listed, then: index, otherwise: first });
        let distance = graph.binary_constant(BinaryOp::Shl, index, 3);
        let base = graph.binary(BinaryOp::Add, list, distance);
        let place = Place { base, offset: 0, width: Width::Word, alias: Alias::Immutable };
        let listed = graph.append(self.block, Node::Load(place));
        let is_same = graph.binary(BinaryOp::Eq, listed, address);
        graph.binary(BinaryOp::And, is_listed, is_same)
    }

    /// Allocates the object and those that it refers to, the latter first. A field that closes a
    /// cycle is stored afterwards.
    pub fn materialize(&mut self, root: u32) {
        let (mut begun, mut late) = (FxHashSet::default(), Vec::new());
        bottom_up(root, |number, missing| {
            let Some(object) = self.heap.contents(number) else { return };
            begun.insert(number);
            let mut inner = object.fields.iter().filter_map(|field| self.virtual_address(field.2));
            if let Some((first, _)) = inner.find(|(inner, _)| !begun.contains(inner)) {
                return missing.push(first);
            }
            let mut object = self.settled_object(number);
            let is_open = |field: &mut (_, _, Value)| self.virtual_address(field.2).is_some();
            let open: Vec<_> = object.fields.extract_if(.., is_open).collect();
            let address = self.graph.append(self.block, Node::Allocate(Box::new(object)));
            self.heap.set(number, Status::Materialized(address));
            self.symbols.materialized.push(number);
            for (offset, _, value) in open {
                // The next allocation may collect, and must find some object in the field.
                if number != root {
                    self.store(address, offset, address);
                }
                late.push((address, offset, value));
            }
        });
        for (base, offset, value) in late {
            let value = self.settled(value);
            self.store(base, offset, value);
        }
    }

    fn store(&mut self, base: Value, offset: i32, value: Value) {
        let place = Place { base, offset, width: Width::Word, alias: Alias::Any };
        self.graph.append(self.block, Node::Store { place, value, barrier: true });
    }

    /// A virtual object's contents, [settled](Self::settled) and without its zeros.
    pub fn settled_object(&mut self, number: u32) -> Object {
        let mut object = Object::clone(self.heap.contents(number).expect("the object is virtual"));
        object.fields.retain_mut(|(_, _, value)| {
            *value = self.settled(*value);
            self.graph[*value] != Node::Const(0)
        });
        object
    }
}
