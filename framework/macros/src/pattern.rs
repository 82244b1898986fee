//! Translates patterns.
//!
//! A macro cannot tell a binding from a constant, so it goes by the first letter and makes rustc
//! check the guess: a binding is written `name @ _`, which a constant cannot be, and a constant is
//! evaluated, which a binding cannot be.

use proc_macro2::TokenStream as Tokens;
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, Lit, Pat, Result};

use crate::body::{Forms, Translator, optional};
use crate::refuse;

pub fn is_binding(name: &syn::PatIdent) -> bool {
    !name.ident.to_string().starts_with(char::is_uppercase)
}

struct MarkBindings;

impl VisitMut for MarkBindings {
    fn visit_pat_ident_mut(&mut self, name: &mut syn::PatIdent) {
        syn::visit_mut::visit_pat_ident_mut(self, name);
        if is_binding(name) && name.subpat.is_none() {
            name.subpat = Some((Default::default(), Box::new(syn::parse_quote!(_))));
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token = Some(Default::default());
        syn::visit_mut::visit_field_pat_mut(self, field);
    }
}

fn binds(pattern: &Pat) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
            self.0 |= is_binding(name);
        }
    }
    let mut search = Search(false);
    search.visit_pat(pattern);
    search.0
}

/// The pattern with each choice of the alternatives that bind variables, in the order of trial.
fn ways_to_bind(pattern: Pat) -> Vec<Pat> {
    /// Replaces the first such or-pattern by one of its cases, and counts them.
    struct Choose {
        case: usize,
        cases: usize,
    }
    impl VisitMut for Choose {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            match &*pattern {
                _ if self.cases > 0 => {}
                Pat::Or(or) if binds(pattern) => {
                    self.cases = or.cases.len();
                    *pattern = or.cases[self.case].clone();
                }
                _ => syn::visit_mut::visit_pat_mut(self, pattern),
            }
        }
    }
    let choose = |case| {
        let (mut chosen, mut choice) = (pattern.clone(), Choose { case, cases: 0 });
        choice.visit_pat_mut(&mut chosen);
        (chosen, choice.cases)
    };
    match choose(0).1 {
        0 => vec![pattern],
        cases => (0..cases).flat_map(|case| ways_to_bind(choose(case).0)).collect(),
    }
}

impl Translator {
    /// Also brings the pattern's variables into scope.
    pub fn pattern(&mut self, pattern: &Pat) -> Result<Forms> {
        self.pattern_as(pattern, pattern)
    }

    /// A guard is tried for each way in which the variables can be bound, so in the data those
    /// ways are the alternatives of one or-pattern.
    pub fn guarded_pattern(&mut self, pattern: &Pat) -> Result<Forms> {
        match &ways_to_bind(pattern.clone())[..] {
            [_] => self.pattern(pattern),
            ways => {
                let cases = ways.iter().cloned().collect();
                let spread = syn::PatOr { attrs: Vec::new(), leading_vert: None, cases };
                self.pattern_as(pattern, &Pat::Or(spread))
            }
        }
    }

    fn pattern_as(&mut self, pattern: &Pat, for_data: &Pat) -> Result<Forms> {
        let data = self.pattern_data(for_data, self.scope.len(), false)?;
        let mut marked = pattern.clone();
        MarkBindings.visit_pat_mut(&mut marked);
        Ok(Forms { native: quote!(#pattern), witness: quote!(#marked), data })
    }

    /// `first` is where the pattern's variables start in the scope. A later alternative of an
    /// or-pattern binds them `again`.
    fn pattern_data(&mut self, pattern: &Pat, first: usize, again: bool) -> Result<Tokens> {
        let mut inner = |pattern: &Pat| self.pattern_data(pattern, first, again);
        Ok(match pattern {
            Pat::Wild(_) => quote!(__P::Any),
            Pat::Rest(_) => quote!(__P::Rest),
            Pat::Paren(it) => inner(&it.pat)?,
            Pat::Type(it) => inner(&it.pat)?,
            Pat::Reference(it) => {
                let target = inner(&it.pat)?;
                quote!(__P::Deref(&#target))
            }
            Pat::Ident(name) if is_binding(name) => {
                let sub = name.subpat.as_ref().map(|(_, sub)| inner(sub)).transpose()?;
                let (sub, local) = (optional(sub.as_ref()), self.bind(&name.ident, first, again));
                let by_reference = name.by_ref.is_some();
                let mutable = name.mutability.is_some() && !by_reference;
                quote!(__P::Bind { local: #local, by_reference: #by_reference, mutable: #mutable, inner: #sub })
            }
            Pat::Ident(name) => self.named(&name.ident, &name.ident),
            Pat::Path(it) => {
                self.named(it, &it.path.segments.last().expect("a path has a segment").ident)
            }
            Pat::Lit(it) => {
                let word = word(&Expr::Lit(it.clone()))?;
                quote!(__P::Range(Some(#word), Some(#word), true))
            }
            Pat::Range(range) => {
                let bound = |end: &Option<Box<Expr>>| match end {
                    Some(end) => word(end).map(|word| quote!(Some(#word))),
                    None => Ok(quote!(None)),
                };
                let (low, high) = (bound(&range.start)?, bound(&range.end)?);
                let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
                quote!(__P::Range(#low, #high, #inclusive))
            }
            Pat::Or(it) => {
                let cases = it.cases.iter().enumerate();
                let cases =
                    cases.map(|(index, case)| self.pattern_data(case, first, again || index > 0));
                let cases = cases.collect::<Result<Vec<_>>>()?;
                quote!(__P::Or(&[#(#cases),*]))
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let items = elems.iter().map(inner).collect::<Result<Vec<_>>>()?;
                quote!(__P::Positional("", &[#(#items),*]))
            }
            Pat::TupleStruct(it) => {
                let items = it.elems.iter().map(inner).collect::<Result<Vec<_>>>()?;
                let name = last_name(&it.path);
                quote!(__P::Positional(#name, &[#(#items),*]))
            }
            Pat::Struct(it) => {
                let mut fields = Vec::new();
                for field in &it.fields {
                    let (name, data) =
                        (field.member.to_token_stream().to_string(), inner(&field.pat)?);
                    fields.push(quote!((#name, #data)));
                }
                let name = last_name(&it.path);
                quote!(__P::Named(#name, &[#(#fields),*]))
            }
            _ => return refuse(pattern, "staged code cannot hold this pattern"),
        })
    }

    pub fn bind(&mut self, name: &Ident, first: usize, again: bool) -> usize {
        if again && let Some(&(_, number)) = self.scope[first..].iter().find(|(it, _)| it == name) {
            return number;
        }
        self.scope.push((name.clone(), self.locals));
        self.locals += 1;
        self.locals - 1
    }

    /// A unit variant or a constant. A generic variant cannot be evaluated without its type, so
    /// one in the usual spelling goes by name.
    fn named(&mut self, path: &impl ToTokens, last: &Ident) -> Tokens {
        let name = last.to_string();
        if name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) {
            return quote!(__P::Positional(#name, &[]));
        }
        quote!(__P::Constant(|| ::lagotto::__private::Constant::of(&#path)))
    }
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().expect("a path has a segment").ident.to_string()
}

/// An integer, character or boolean as the word that a register would hold.
fn word(value: &Expr) -> Result<Tokens> {
    let Expr::Lit(literal) = value else { return Ok(quote!((#value) as u64)) };
    match &literal.lit {
        Lit::Int(number) => {
            let word = number.base10_parse::<i128>()? as u64;
            Ok(quote!(#word))
        }
        Lit::Bool(_) | Lit::Byte(_) | Lit::Char(_) => Ok(quote!(#value as u64)),
        _ => refuse(value, "staged code cannot match on this literal; compare in a guard"),
    }
}
