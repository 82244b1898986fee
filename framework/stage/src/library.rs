//! The descriptions and templates that one engine has needed so far.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::loan::Loans;
use crate::{Body, Callee, Function, Intrinsic, Template, lower};

/// Staged code that passed rustc but has no template.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot stage `{function}` ({file}:{line}): {problem}")]
pub struct StageError {
    pub function: String,
    pub file: &'static str,
    pub line: u32,
    pub problem: String,
}

#[derive(Default)]
pub struct Library {
    functions: FxHashMap<usize, Arc<Function>>,
    /// `None` while it is being lowered.
    templates: FxHashMap<usize, Option<Result<Arc<Template>, StageError>>>,
    /// Templates hold their addresses.
    pub(crate) loans: Vec<Arc<Loans>>,
}

impl Library {
    pub fn function(&mut self, callee: Callee) -> Arc<Function> {
        self.functions.entry(callee as usize).or_insert_with(|| Arc::new(callee())).clone()
    }

    /// The template of a staged function. Those of the functions it names are built too, so a
    /// mistake on a path that has not run is still reported.
    pub fn template(&mut self, callee: Callee) -> Result<Arc<Template>, StageError> {
        if let Some(Some(known)) = self.templates.get(&(callee as usize)) {
            return known.clone();
        }
        self.templates.insert(callee as usize, None);
        let template = lower::template(self.function(callee), self).map(Arc::new);
        self.templates.insert(callee as usize, Some(template.clone()));
        template
    }

    /// See [`crate::Instruction::Call`]. Recursion expands.
    pub(crate) fn expands(&mut self, callee: Callee) -> Result<bool, StageError> {
        Ok(match self.function(callee).body {
            Body::Staged(_) => {
                matches!(self.templates.get(&(callee as usize)), Some(None))
                    || self.template(callee)?.expands()
            }
            Body::Virtual(_) | Body::Intrinsic(Intrinsic::CallGuest) => true,
            Body::Boundary(_) | Body::Intrinsic(_) => false,
        })
    }
}
