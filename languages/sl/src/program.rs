//! The functions that an engine knows by name.

use bumpalo::Bump;
use lagotto::{
    AllocationSite, Assumed, Field, Function, Gc, Key, Object, Source, Stage, Text, Thrown, Unit,
};
use lagotto::{context, deoptimize, staged, throw};

use crate::value::Value;
use crate::{builder, builtins, syntax};

/// The one function value of a name. Redefining the name changes its body.
#[derive(Stage)]
pub struct Binding {
    pub name: Gc<Text>,
    pub body: Assumed<Option<Gc<Function<Value>>>>,
    /// The builtin that it began as.
    pub builtin: Option<Gc<Function<Value>>>,
}

#[staged]
impl Value {
    /// What calling this value runs now.
    #[inline(always)]
    pub fn body(self) -> Result<Gc<Function<Value>>, Thrown> {
        if let Value::Function(binding) = self
            && let Some(body) = binding.body.get()
        {
            return Ok(body);
        }
        deoptimize();
        throw!("Undefined function: {}", self)
    }
}

#[derive(Stage)]
pub struct Program {
    /// Bindings by name, and shutdown hooks by number.
    table: Gc<Object<Value>>,
    hooks: Field<i64>,
}

impl Default for Program {
    fn default() -> Program {
        Program { table: AllocationSite::default().allocate(()), hooks: Field::new(0) }
    }
}

impl Program {
    pub fn current() -> Gc<Program> {
        context()
    }

    /// Every name denotes a function, defined or not.
    pub fn binding(&self, name: &str) -> Result<Gc<Binding>, Thrown> {
        let text = Text::intern(name)?;
        if let Some(Value::Function(binding)) = self.table.get(Key::Name(text)) {
            return Ok(binding);
        }
        let builtin = builtins::named(name)?;
        let binding = Gc::new(Binding { name: text, body: Assumed::new(builtin), builtin });
        self.table.set(Key::Name(text), Value::Function(binding))?;
        Ok(binding)
    }

    /// Registers the functions of `source`, and gives its `main`.
    pub fn define(&self, source: Source) -> Result<Option<Gc<Function<Value>>>, Thrown> {
        let (bump, handle) = (Bump::new(), Gc::new(source.clone()));
        lagotto::charge_memory(handle, source.text().len());
        let functions = match syntax::parse(&bump, source.text()) {
            Ok(functions) => functions,
            Err(error) => throw!("{}", error.render(&source)),
        };
        Unit::build(|arena| {
            let (mut main, is_inspected) = (None, source.text().contains("stacktrace"));
            for function in functions {
                let body = Some(builder::function(arena, handle, is_inspected, function)?);
                self.binding(function.name)?.body.set(body);
                main = if function.name == "main" { body } else { main };
            }
            Ok(main)
        })
    }

    pub fn add_shutdown_hook(&self, hook: Value) -> Result<(), Thrown> {
        self.table.set(Key::Index(self.hooks.get()), hook)?;
        self.hooks.set(self.hooks.get() + 1);
        Ok(())
    }

    pub fn run_shutdown_hooks(&self) -> Result<(), Thrown> {
        let count = self.hooks.get();
        for hook in (0..count).filter_map(|number| self.table.get(Key::Index(number))) {
            hook.body()?.call(&[])?;
        }
        self.hooks.set(0);
        Ok(())
    }
}
