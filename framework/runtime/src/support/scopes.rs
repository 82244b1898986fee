//! Lexical scopes for a parser that makes one pass: which variable a name means, and what each
//! function declares and captures.
//!
//! A closure captures only from the function around it, so a variable that is used further in
//! becomes an upvalue of every function on the way.

/// An index into [`Variables::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Local(LocalId),
    /// An index into [`Variables::upvalues`].
    Upvalue(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Local<'a, A> {
    pub name: &'a [u8],
    pub attribute: Option<A>,
    pub is_captured: bool,
    /// Whether any function assigns to it after its declaration.
    pub is_assigned: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Upvalue<'a> {
    pub name: &'a [u8],
    /// A variable of the enclosing function. In the outermost function it is this upvalue itself.
    pub source: Variable,
}

/// Those of one function.
pub struct Variables<'a, A> {
    /// In the order that they come into scope.
    pub locals: Vec<Local<'a, A>>,
    pub upvalues: Vec<Upvalue<'a>>,
    first_binding: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning<C> {
    Variable(Variable),
    Constant(C),
}

/// One declaration of a name.
#[derive(Clone, Copy)]
pub struct Binding<'a, A, C> {
    pub name: &'a [u8],
    pub attribute: Option<A>,
    /// `None` until the name comes into scope.
    meaning: Option<Meaning<C>>,
    /// An index into `Resolver::functions`.
    owner: usize,
}

/// The function at fault, as the number of functions around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManyUpvalues(pub usize);

/// `A` is what the language may say of a declaration, and `C` is its constants.
pub struct Resolver<'a, A, C> {
    /// The declarations of all open blocks in all open functions, outermost first.
    bindings: Vec<Binding<'a, A, C>>,
    functions: Vec<Variables<'a, A>>,
    max_upvalues: u8,
}

impl<'a, A: Copy, C: Copy> Resolver<'a, A, C> {
    /// Starts inside the outermost function, whose upvalues are `predefined`. No function may
    /// capture more than `max_upvalues`.
    pub fn new(predefined: &[&'a [u8]], max_upvalues: u8) -> Self {
        let (mut bindings, mut upvalues) = (Vec::new(), Vec::new());
        for (index, &name) in (0..).zip(predefined) {
            let source = Variable::Upvalue(index);
            let meaning = Some(Meaning::Variable(source));
            bindings.push(Binding { name, attribute: None, meaning, owner: 0 });
            upvalues.push(Upvalue { name, source });
        }
        let outermost = Variables { locals: Vec::new(), upvalues, first_binding: bindings.len() };
        Resolver { bindings, functions: vec![outermost], max_upvalues }
    }

    pub fn enter_function(&mut self) {
        let first_binding = self.level();
        self.functions.push(Variables { locals: Vec::new(), upvalues: Vec::new(), first_binding });
    }

    pub fn leave_function(&mut self) -> Variables<'a, A> {
        let function = self.functions.pop().expect("a function is open");
        self.forget(function.first_binding);
        function
    }

    /// How many names are declared. A block ends by going back to its level with [`Self::forget`].
    pub fn level(&self) -> usize {
        self.bindings.len()
    }

    pub fn forget(&mut self, level: usize) {
        self.bindings.truncate(level);
    }

    /// The name whose declaration went beyond `level`.
    pub fn name_at(&self, level: usize) -> &'a [u8] {
        self.bindings[level].name
    }

    /// How many names the open blocks of the innermost function declare.
    pub fn declared_count(&self) -> usize {
        self.level() - self.functions.last().expect("a function is open").first_binding
    }

    /// The name stays out of scope until [`Self::activate`], so that its initializer cannot see it.
    pub fn declare(&mut self, name: &'a [u8]) {
        let owner = self.functions.len() - 1;
        self.bindings.push(Binding { name, attribute: None, meaning: None, owner });
    }

    /// The names that have just been declared, and are not yet in scope.
    pub fn pending(&mut self) -> &mut [Binding<'a, A, C>] {
        let start = self.first_pending();
        &mut self.bindings[start..]
    }

    /// Brings the pending names into scope, and gives their locals. If there is a `constant`, the
    /// last name stands for that and is no local.
    pub fn activate(&mut self, constant: Option<C>) -> impl ExactSizeIterator<Item = LocalId> {
        let start = self.first_pending();
        let mut pending = &mut self.bindings[start..];
        if let Some(constant) = constant {
            let last = pending.split_off_last_mut().expect("a name is pending");
            last.meaning = Some(Meaning::Constant(constant));
        }
        let locals = &mut self.functions.last_mut().expect("a function is open").locals;
        let first = locals.len() as u32;
        for Binding { name, attribute, meaning, .. } in pending {
            *meaning = Some(Meaning::Variable(Variable::Local(LocalId(locals.len() as u32))));
            locals.push(Local {
                name,
                attribute: *attribute,
                is_captured: false,
                is_assigned: false,
            });
        }
        (first..locals.len() as u32).map(LocalId)
    }

    /// What `name` means in the innermost function, which captures it if need be. `None` if it is
    /// not in scope.
    pub fn resolve(&mut self, name: &'a [u8]) -> Result<Option<Meaning<C>>, TooManyUpvalues> {
        let Some(&Binding { meaning, owner, .. }) = self.find(name) else { return Ok(None) };
        let Some(Meaning::Variable(mut source)) = meaning else { return Ok(meaning) };
        if let (Variable::Local(id), [function, _, ..]) = (source, &mut self.functions[owner..]) {
            function.locals[id.0 as usize].is_captured = true;
        }
        for (depth, function) in self.functions.iter_mut().enumerate().skip(owner + 1) {
            let known = function.upvalues.iter().position(|upvalue| upvalue.source == source);
            let index = known.unwrap_or(function.upvalues.len());
            if index >= self.max_upvalues.into() {
                return Err(TooManyUpvalues(depth));
            } else if known.is_none() {
                function.upvalues.push(Upvalue { name, source });
            }
            source = Variable::Upvalue(index as u8);
        }
        Ok(Some(Meaning::Variable(source)))
    }

    /// Notes an assignment to `name`, and gives the attribute that might forbid it.
    pub fn assign(&mut self, name: &[u8]) -> Option<A> {
        let Binding { attribute, meaning, owner, .. } = *self.find(name)?;
        if let Some(Meaning::Variable(Variable::Local(id))) = meaning {
            self.functions[owner].locals[id.0 as usize].is_assigned = true;
        }
        attribute
    }

    fn find(&self, name: &[u8]) -> Option<&Binding<'a, A, C>> {
        // Looking at the last byte first saves nearly every call of `memcmp`.
        let is_same = |other: &[u8]| other.last() == name.last() && other == name;
        self.bindings.iter().rfind(|binding| is_same(binding.name) && binding.meaning.is_some())
    }

    fn first_pending(&self) -> usize {
        let innermost = self.functions.len() - 1;
        let is_settled = |it: &Binding<A, C>| it.meaning.is_some() || it.owner < innermost;
        self.bindings.iter().rposition(is_settled).map_or(0, |index| index + 1)
    }
}
