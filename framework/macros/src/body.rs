//! Translates the expressions of a staged function into their three forms.
//!
//! The *native* form is what the interpreter runs. The *data* form is the same code as a constant.
//! The *witness* is a copy that is type-checked and never run: it passes values through slots
//! whose types rustc infers, and the slots become the data's *sites*. Native code and witness both
//! call through twins and do arithmetic through the same functions, so they cannot resolve apart.

use proc_macro2::{Span, TokenStream as Tokens};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lifetime, Result, Stmt};

use crate::{refuse, sugar};

pub struct Forms {
    pub native: Tokens,
    pub witness: Tokens,
    pub data: Tokens,
}

/// Writes the native form and the witness from one pattern, where they differ only in its parts.
macro_rules! forms {
    ([$($part:ident),*] [$($list:ident),*] { $($code:tt)* } $data:expr) => {{
        let data = { $(let $part = &$part.data;)* $(let $list = $list.iter().map(|it| &it.data);)* $data };
        let native = { $(let $part = &$part.native;)* $(let $list = $list.iter().map(|it| &it.native);)* quote!($($code)*) };
        let witness = { $(let $part = &$part.witness;)* $(let $list = $list.iter().map(|it| &it.witness);)* quote!($($code)*) };
        Forms { native, witness, data }
    }};
}

mod call;
mod operator;

/// A loop or a labelled block.
struct Exit {
    label: Option<Lifetime>,
    is_loop: bool,
    number: usize,
}

#[derive(Default)]
pub struct Translator {
    /// The variables in scope, oldest first, with their numbers.
    pub scope: Vec<(Ident, usize)>,
    pub locals: usize,
    /// For each slot, the method that turns it into a site.
    pub sites: Vec<Ident>,
    exits: Vec<Exit>,
    exit_count: usize,
}

pub fn slot_name(index: usize) -> Ident {
    format_ident!("__slot{index}", span = Span::mixed_site())
}

/// What the witness calls `self`, as it stands in a function without one.
pub fn witness_self() -> Ident {
    Ident::new("__self", Span::mixed_site())
}

/// Puts generated tokens at the author's line, while lints still see them as generated.
pub fn near(at: impl Spanned) -> Span {
    Span::call_site().located_at(at.span())
}

fn line(at: impl Spanned) -> u32 {
    at.span().unwrap().line() as u32
}

/// A function that panics at the author's line.
fn failure(span: Span) -> Tokens {
    quote_spanned!(span=> |message| ::lagotto::__private::fail(message))
}

pub fn optional(data: Option<&Tokens>) -> Tokens {
    data.map_or(quote!(None), |data| quote!(Some(&#data)))
}

pub fn is_capitalized(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

impl Translator {
    pub fn slot(&mut self, finish: &str, at: impl Spanned) -> (Ident, usize) {
        self.sites.push(Ident::new(finish, near(at)));
        (slot_name(self.sites.len() - 1), self.sites.len() - 1)
    }

    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        let result = inside(self);
        self.scope.truncate(depth);
        result
    }

    /// The number of the variable that `name` refers to, as an expression.
    fn local(&self, name: &Ident) -> Option<Tokens> {
        let (names, numbers): (Vec<_>, Vec<_>) =
            self.scope.iter().filter(|(it, _)| it == name).cloned().unzip();
        match numbers[..] {
            [] => None,
            [number] => Some(quote!(#number)),
            // Only rustc knows which of several equal names a macro's hygiene lets this one see.
            _ => Some(quote!({ #(let #names = #numbers;)* #name })),
        }
    }

    fn is_item(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Path(it) if it.path.get_ident().and_then(|name| self.local(name)).is_none())
    }

    fn list<'e>(&mut self, items: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Forms>> {
        items.into_iter().map(|item| self.expression(item)).collect()
    }

    fn maybe(&mut self, expr: Option<&Expr>) -> Result<Forms> {
        let Some(expr) = expr else {
            return Ok(Forms { native: quote!(), witness: quote!(), data: quote!(None) });
        };
        let value = self.expression(expr)?;
        Ok(forms!([value] [] { #value } quote!(Some(&#value))))
    }

    pub fn expression(&mut self, expr: &Expr) -> Result<Forms> {
        if let Some(plain) = sugar::rewrite(expr, &|it| self.is_item(it))? {
            return self.expression(&plain);
        }
        Ok(match expr {
            Expr::Lit(_) | Expr::Const(_) => self.constant(expr),
            Expr::Path(path) => self.path(path),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                let inner = self.expression(expr)?;
                forms!([inner] [] { (#inner) } quote!(#inner))
            }
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let (base, name) = (self.expression(base)?, member.to_token_stream().to_string());
                forms!([base] [] { #base.#member } quote!(__E::Field(&#base, #name)))
            }
            Expr::Index(it) => {
                let (base, index) = (self.expression(&it.expr)?, self.expression(&it.index)?);
                let span = it.bracket_token.span.join();
                let fail = failure(span);
                let at = |base, index| quote_spanned!(span=> #base[#index]);
                let (data, position) = (&base.data, &index.data);
                Forms {
                    data: quote!(__E::Index(&#data, &#position, #fail)),
                    native: at(base.native, index.native),
                    witness: at(base.witness, index.witness),
                }
            }
            // A static's address is the constant, not that of a copy of it.
            Expr::Reference(it) if it.mutability.is_none() && self.is_item(&it.expr) => {
                self.constant(it)
            }
            Expr::Reference(syn::ExprReference { mutability, expr, .. }) => {
                let place = self.expression(expr)?;
                forms!([place] [] { &#mutability #place } quote!(__E::Borrow(&#place)))
            }
            Expr::Unary(it) => self.unary(it)?,
            Expr::Binary(it) => self.binary(it)?,
            Expr::Cast(it) => self.cast(it)?,
            Expr::Assign(it) => {
                let (place, value) = (self.expression(&it.left)?, self.expression(&it.right)?);
                forms!([place, value] [] { #place = #value } quote!(__E::Assign(&#place, &#value)))
            }
            Expr::Tuple(it) if it.elems.is_empty() => forms!([] [] { () } quote!(__E::Unit)),
            Expr::Tuple(it) => {
                let items = self.list(&it.elems)?;
                let tuple = forms!([] [items] { (#(#items,)*) } quote!([#(#items),*]));
                self.typed(expr, tuple, "Aggregate")
            }
            Expr::Array(it) => {
                let items = self.list(&it.elems)?;
                let array = forms!([] [items] { [#(#items),*] } quote!([#(#items),*]));
                self.typed(expr, array, "Aggregate")
            }
            Expr::Repeat(syn::ExprRepeat { expr: item, len, .. }) => {
                let item = self.expression(item)?;
                self.typed(expr, forms!([item] [] { [#item; #len] } quote!(#item)), "Repeat")
            }
            Expr::Struct(it) => self.struct_literal(it)?,
            Expr::Call(it) => self.call(it)?,
            Expr::MethodCall(it) => self.method_call(it)?,
            Expr::Closure(it) => self.closure(it)?,
            Expr::Try(it) => self.question_mark(it)?,
            Expr::Macro(it) => self.builtin_macro(&it.mac)?,
            _ => self.control(expr)?,
        })
    }

    fn control(&mut self, expr: &Expr) -> Result<Forms> {
        Ok(match expr {
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => self.block(block)?,
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let (body, exit) = self.exit(label.as_ref(), false, block)?;
                forms!([body] [] { #label #body } quote!(__E::Labelled(#exit, &#body)))
            }
            Expr::Unsafe(it) => {
                let (keyword, body) = (it.unsafe_token, self.block(&it.block)?);
                forms!([body] [] { #keyword #body } quote!(#body))
            }
            Expr::Loop(syn::ExprLoop { attrs, label, body, .. }) => {
                let trips = attrs.iter().find(|it| it.path().is_ident("__trips"));
                let trips = trips.map(|it| it.parse_args::<Expr>()).transpose()?;
                let trips = self.maybe(trips.as_ref())?.data;
                let (body, exit) = self.exit(label.as_ref(), true, body)?;
                forms!([body] [] { #label loop #body } quote!(__E::Loop(#exit, #trips, &#body)))
            }
            Expr::If(it) => {
                let (test, then) = self.scoped(|this| {
                    Ok::<_, syn::Error>((this.expression(&it.cond)?, this.block(&it.then_branch)?))
                })?;
                let keyword = it.else_branch.as_ref().map(|(keyword, _)| keyword);
                let other = self.maybe(it.else_branch.as_ref().map(|(_, other)| &**other))?;
                forms!([test, then, other] [] { if #test #then #keyword #other }
                    quote!(__E::If(&#test, &#then, #other)))
            }
            Expr::Let(it) => {
                let value = self.expression(&it.expr)?;
                let pattern = self.pattern(&it.pat)?;
                forms!([pattern, value] [] { let #pattern = #value }
                    quote!(__E::Let(&#pattern, &#value)))
            }
            Expr::Match(it) => {
                let subject = self.expression(&it.expr)?;
                let arms = it.arms.iter().map(|arm| self.scoped(|this| this.arm(arm)));
                let arms = arms.collect::<Result<Vec<_>>>()?;
                forms!([subject] [arms] { match #subject { #(#arms)* } }
                    quote!(__E::Match(&#subject, &[#(#arms),*])))
            }
            Expr::Break(syn::ExprBreak { label, expr: value, .. }) => {
                let exit = self.find_exit(label.as_ref(), expr)?;
                let value = self.maybe(value.as_deref())?;
                forms!([value] [] { break #label #value } quote!(__E::Break(#exit, #value)))
            }
            Expr::Continue(syn::ExprContinue { label, .. }) => {
                let exit = self.find_exit(label.as_ref(), expr)?;
                forms!([] [] { continue #label } quote!(__E::Continue(#exit)))
            }
            Expr::Return(it) => {
                let value = self.maybe(it.expr.as_deref())?;
                forms!([value] [] { return #value } quote!(__E::Return(#value)))
            }
            _ => refuse(expr, "staged code cannot hold this; move it to a `#[boundary]` function")?,
        })
    }

    fn arm(&mut self, arm: &syn::Arm) -> Result<Forms> {
        let (pattern, keyword, guard) = match &arm.pat {
            syn::Pat::Guard(it) => {
                (self.guarded_pattern(&it.pat)?, Some(it.if_token), Some(&*it.guard))
            }
            plain => (self.pattern(plain)?, None, None),
        };
        let guard = self.maybe(guard)?;
        let body = self.expression(&arm.body)?;
        Ok(forms!([pattern, guard, body] [] { #pattern #keyword #guard => #body, }
            quote!(__Arm { pattern: #pattern, guard: #guard, body: #body })))
    }

    fn exit(
        &mut self,
        label: Option<&syn::Label>,
        is_loop: bool,
        body: &syn::Block,
    ) -> Result<(Forms, usize)> {
        let label = label.map(|it| it.name.clone());
        if label.is_some() && self.exits.iter().any(|it| it.label == label) {
            return refuse(label, "an enclosing label has this name; choose another");
        }
        let number = self.exit_count;
        self.exit_count += 1;
        self.exits.push(Exit { label, is_loop, number });
        let body = self.block(body)?;
        self.exits.pop();
        Ok((body, number))
    }

    fn find_exit(&self, label: Option<&Lifetime>, at: &Expr) -> Result<usize> {
        let fits =
            |it: &&Exit| if label.is_some() { it.label.as_ref() == label } else { it.is_loop };
        self.exits.iter().rfind(fits).map_or_else(|| refuse(at, "no such loop"), |it| Ok(it.number))
    }

    pub fn block(&mut self, block: &syn::Block) -> Result<Forms> {
        let steps = self.scoped(|this| {
            block.stmts.iter().map(|it| this.statement(it)).collect::<Result<Vec<_>>>()
        })?;
        let has_value = match block.stmts.last() {
            Some(Stmt::Expr(_, semicolon)) => semicolon.is_none(),
            Some(Stmt::Macro(it)) => it.semi_token.is_none(),
            _ => false,
        };
        let lines = block.stmts.iter().map(line);
        Ok(forms!([] [steps] { { #(#steps)* } }
            quote!(__E::Block(&[#((#lines, #steps)),*], #has_value))))
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Forms> {
        let (value, end) = match statement {
            Stmt::Local(local) => return self.declaration(local),
            Stmt::Item(item @ (syn::Item::Use(_) | syn::Item::Const(_))) => {
                return Ok(forms!([] [] { #item } quote!(__E::Unit)));
            }
            Stmt::Item(item) => return refuse(item, "move this item out of the staged function"),
            Stmt::Expr(expr, end) => (self.expression(expr)?, end),
            Stmt::Macro(syn::StmtMacro { mac, semi_token, .. }) => {
                (self.expression(&syn::parse_quote!(#mac))?, semi_token)
            }
        };
        Ok(forms!([value] [] { #value #end } quote!(#value)))
    }

    fn declaration(&mut self, local: &syn::Local) -> Result<Forms> {
        let (pattern, ty) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some(&typed.ty)),
            pattern => (pattern, None),
        };
        let annotation = ty.map(|ty| quote!(: #ty));
        let Some(init) = &local.init else {
            let pattern = self.pattern(pattern)?;
            return Ok(forms!([pattern] [] { let #pattern #annotation; }
                quote!(__E::Declare(&#pattern))));
        };
        let unsizing = ty.and_then(|ty| sugar::unsizing(&init.expr, ty));
        let mut value = self.expression(unsizing.as_ref().unwrap_or(&init.expr))?;
        if let Some(ty) = ty {
            let (slot, site) = self.slot("type_site", ty);
            let Forms { witness, data, .. } = value;
            value.witness = quote!(::lagotto::__private::Slot::<#ty>::see(#slot, #witness));
            value.data = quote!(__E::Coerce(#site, &#data));
        }
        let keyword = init.diverge.as_ref().map(|(keyword, _)| keyword);
        let other = self.maybe(init.diverge.as_ref().map(|(_, other)| &**other))?;
        let pattern = self.pattern(pattern)?;
        Ok(forms!([pattern, value, other] [] { let #pattern #annotation = #value #keyword #other; }
            quote!(__E::Define(&#pattern, &#value, #other))))
    }

    /// Wraps `value` in the data's `constructor`, together with a site for its type.
    fn typed(&mut self, at: impl Spanned, value: Forms, constructor: &str) -> Forms {
        let (span, constructor) = (near(at), format_ident!("{constructor}"));
        let (slot, site) = self.slot("type_site", span);
        let Forms { native, witness, data } = value;
        let witness = quote_spanned!(span=> #slot.see(#witness));
        Forms { native, witness, data: quote!(__E::#constructor(#site, &#data)) }
    }

    pub fn constant(&mut self, value: &impl ToTokens) -> Forms {
        let (slot, site) = self.slot("constant_site", value);
        Forms {
            native: quote!(#value),
            witness: quote_spanned!(near(value)=> #slot.constant(|| #value)),
            data: quote!(__E::Constant(#site)),
        }
    }

    fn path(&mut self, path: &syn::ExprPath) -> Forms {
        let name = path.path.get_ident().filter(|_| path.qself.is_none());
        match name.and_then(|name| Some((name, self.local(name)?))) {
            Some((name, number)) => {
                let witness = if name == "self" { witness_self() } else { name.clone() };
                Forms {
                    native: quote!(#name),
                    witness: quote!(#witness),
                    data: quote!(__E::Local(#number)),
                }
            }
            None => {
                // A template reads the item once, so rustc is to refuse a `static mut`.
                let once = self.constant(&quote_spanned!(near(path)=> const { #path }));
                Forms { native: quote!(#path), ..once }
            }
        }
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Forms> {
        let mut fields = Vec::new();
        for syn::FieldValue { member, expr, colon_token, .. } in &literal.fields {
            let (value, name) = (self.expression(expr)?, member.to_token_stream().to_string());
            let field = forms!([value] [] { #member: #value } quote!((#name, #value)));
            // The shorthand stays, or the author would be told to use it.
            fields.push(match colon_token {
                Some(_) => field,
                None => Forms { native: quote!(#member), ..field },
            });
        }
        let (path, dots) = (&literal.path, literal.dot2_token);
        let name = path.segments.last().map(|it| it.ident.to_string());
        let rest = self.maybe(literal.rest.as_deref())?;
        let value = forms!([rest] [fields] { #path { #(#fields,)* #dots #rest } }
            quote!(__Literal { name: #name, fields: &[#(#fields),*], rest: #rest }));
        Ok(self.typed(path, value, "Struct"))
    }
}
