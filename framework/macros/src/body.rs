//! Translates the expressions of a staged function into their three forms.
//!
//! The *native* form is what the interpreter runs. The *data* form is the same code as a constant.
//! The *witness* is a copy that is type-checked and never run: it passes values through slots
//! whose types rustc infers, and the slots become the data's *sites*. Native code and witness both
//! call through twins and do arithmetic through the same functions, so they cannot resolve apart.

use proc_macro2::{Span, TokenStream as Tokens};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Lifetime, Result, Stmt, UnOp};

use crate::function::twin_name;
use crate::{refuse, sugar, support};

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

pub fn refuse_cfg(attributes: &[syn::Attribute]) -> Result<()> {
    match attributes.iter().find(|it| it.path().is_ident("cfg") || it.path().is_ident("cfg_attr")) {
        Some(cfg) => refuse(cfg, "staged code cannot hold `#[cfg]`; write `if cfg!(..)`"),
        None => Ok(()),
    }
}

fn is_capitalized(name: &Ident) -> bool {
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
        if let Some(plain) = sugar::rewrite(expr)? {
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
            Expr::Cast(syn::ExprCast { expr, ty, .. }) => {
                let value = self.expression(expr)?;
                self.typed(ty, forms!([value] [] { #value as #ty } quote!(#value)), "Cast")
            }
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
        refuse_cfg(&arm.attrs)?;
        let pattern = self.pattern(&arm.pat)?;
        let keyword = arm.guard.as_ref().map(|(keyword, _)| keyword);
        let guard = self.maybe(arm.guard.as_ref().map(|(_, guard)| &**guard))?;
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
            Stmt::Expr(expr, end) => {
                // Any kind of expression may have attributes, and they come first.
                let attributes = |input: syn::parse::ParseStream| {
                    let attributes = input.call(syn::Attribute::parse_outer)?;
                    input.parse::<Tokens>().map(|_| attributes)
                };
                refuse_cfg(&syn::parse::Parser::parse2(attributes, expr.to_token_stream())?)?;
                (self.expression(expr)?, end)
            }
            Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                refuse_cfg(attrs)?;
                (self.expression(&syn::parse_quote!(#mac))?, semi_token)
            }
        };
        Ok(forms!([value] [] { #value #end } quote!(#value)))
    }

    fn declaration(&mut self, local: &syn::Local) -> Result<Forms> {
        refuse_cfg(&local.attrs)?;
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
        let mut value = self.expression(&init.expr)?;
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
            None => self.constant(path),
        }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Forms> {
        if let (UnOp::Neg(_), Expr::Lit(_)) = (unary.op, &*unary.expr) {
            return Ok(self.constant(unary));
        }
        let (p, value) = (support(), self.expression(&unary.expr)?);
        Ok(match unary.op {
            UnOp::Neg(_) => {
                forms!([value] [] { #p::ops::neg(#value) } quote!(__E::Negate(&#value)))
            }
            UnOp::Not(_) => forms!([value] [] { #p::ops::not(#value) } quote!(__E::Not(&#value))),
            _ => forms!([value] [] { *#value } quote!(__E::Deref(&#value))),
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Forms> {
        let (left, right) = (self.expression(&binary.left)?, self.expression(&binary.right)?);
        let (name, assigns) = match binary.op {
            BinOp::And(_) => {
                return Ok(
                    forms!([left, right] [] { #left && #right } quote!(__E::And(&#left, &#right))),
                );
            }
            BinOp::Or(_) => {
                return Ok(
                    forms!([left, right] [] { #left || #right } quote!(__E::Or(&#left, &#right))),
                );
            }
            op => operator_name(op),
        };
        // The author's own span, so that a panic names the author's line.
        let span = binary.op.span();
        let (operator, fail) = (format_ident!("{name}"), failure(span));
        let function = Ident::new(&name.to_lowercase(), span);
        let operand = Ident::new("operand", Span::mixed_site());
        let apply = |left: &Tokens, right: &Tokens| {
            let (path, in_parentheses) =
                (quote_spanned!(span=> ::lagotto::__private::ops), quote!((#left)));
            if assigns {
                let value = quote!(#path::Operand::value(#operand));
                let result = quote_spanned!(span=> #path::#function(*__place, #value));
                let place = Ident::new("__place", span);
                quote!(({ let #operand = #right; let #place = &mut #in_parentheses; *#place = #result; }))
            } else if matches!(name, "Eq" | "Ne") {
                let (left, right) = (quote!(&(#left)), quote!(&(#right)));
                quote_spanned!(span=> #path::#function(#left, #right))
            } else {
                quote_spanned!(span=> #path::#function(#left, #right))
            }
        };
        let kind = if assigns { quote!(Update) } else { quote!(Binary) };
        let (a, b) = (&left.data, &right.data);
        Ok(Forms {
            native: apply(&left.native, &right.native),
            witness: apply(&left.witness, &right.witness),
            data: quote!(__E::#kind(__Operator::#operator, &#a, &#b, #fail)),
        })
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Forms> {
        let mut fields = Vec::new();
        for syn::FieldValue { attrs, member, expr, .. } in &literal.fields {
            refuse_cfg(attrs)?;
            let (value, name) = (self.expression(expr)?, member.to_token_stream().to_string());
            fields.push(forms!([value] [] { #member: #value } quote!((#name, #value))));
        }
        let (path, dots) = (&literal.path, literal.dot2_token);
        let name = path.segments.last().map(|it| it.ident.to_string());
        let rest = self.maybe(literal.rest.as_deref())?;
        let value = forms!([rest] [fields] { #path { #(#fields,)* #dots #rest } }
            quote!(__Literal { name: #name, fields: &[#(#fields),*], rest: #rest }));
        Ok(self.typed(path, value, "Struct"))
    }

    fn call(&mut self, call: &syn::ExprCall) -> Result<Forms> {
        let mut callee = &*call.func;
        while let Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let Expr::Path(path) = callee else {
            return refuse(callee, "staged code can only call a function by its name");
        };
        let (span, line) = (near(call), line(call));
        let arguments = self.list(&call.args)?;
        if let Some(local) = path.path.get_ident().and_then(|name| self.local(name)) {
            return Ok(forms!([] [arguments] { #path(#(#arguments),*) }
                quote!(__E::CallClosure(#local, &[#(#arguments),*]))));
        }
        let Forms { native, witness, data } =
            forms!([] [arguments] { #(#arguments),* } quote!(&[#(#arguments),*]));
        if path.path.segments.last().is_some_and(|it| is_capitalized(&it.ident)) {
            let (slot, site) = self.slot("constructor_site", path);
            return Ok(Forms {
                native: quote_spanned!(span=> #path(#native)),
                witness: quote_spanned!(span=> #slot.constructed(#slot.constructor(#path)(#witness))),
                data: quote!(__E::Construct(#site, #data)),
            });
        }
        let twin = twin_path(path);
        let (slot, site) = self.slot("callee_site", path);
        Ok(Forms {
            native: quote_spanned!(span=> #twin(#native).0),
            witness: quote_spanned!(span=> #slot.function(#twin(#witness))),
            data: quote!(__E::Call(#site, #data, #line)),
        })
    }

    fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Forms> {
        let receiver = self.expression(&call.receiver)?;
        let arguments = self.list(&call.args)?;
        let (twin, turbofish) = (twin_name(&call.method), &call.turbofish);
        let (span, line) = (near(&call.method), line(&call.method));
        let (slot, site) = self.slot("callee_site", span);
        let Forms { native, witness, data } =
            forms!([] [arguments] { #(#arguments),* } quote!(#(#arguments),*));
        let Forms { native: this, witness: seen, data: first } = receiver;
        Ok(Forms {
            native: quote_spanned!(span=> #this.#twin #turbofish(#native).0),
            witness: quote_spanned!(span=>
                #slot.method((*#slot.receiver(&#seen)).#twin #turbofish(#witness))),
            data: quote!(__E::Call(#site, &[#first, #data], #line)),
        })
    }

    fn closure(&mut self, closure: &syn::ExprClosure) -> Result<Forms> {
        if let Some(keyword) = closure.capture {
            return refuse(keyword, "a staged closure is inlined where it is written; drop `move`");
        }
        let outer_exits = std::mem::take(&mut self.exits);
        let (parameters, body) = self.scoped(|this| {
            let parameters = closure.inputs.iter().map(|it| this.pattern(it));
            Ok::<_, syn::Error>((
                parameters.collect::<Result<Vec<_>>>()?,
                this.expression(&closure.body)?,
            ))
        })?;
        self.exits = outer_exits;
        let (output, witness) = (&closure.output, &body.witness);
        // Code after an endless loop is type-checked but not borrow-checked.
        let body = Forms { witness: quote!(loop {}; #witness), ..body };
        Ok(forms!([body] [parameters] { |#(#parameters),*| #output { #body } }
            quote!(__E::Closure(&[#(#parameters),*], &#body))))
    }

    fn question_mark(&mut self, it: &syn::ExprTry) -> Result<Forms> {
        let Forms { native, witness, data } = self.expression(&it.expr)?;
        let (mark, span) = (it.question_token, near(it.question_token));
        let (slot, site) = self.slot("residual_site", span);
        Ok(Forms {
            native: quote!(#native #mark),
            witness: quote_spanned!(span=> (match ::lagotto::__private::Try::branch(#witness) {
                ::core::result::Result::Ok(value) => value,
                ::core::result::Result::Err(residual) => return #slot.residual(residual),
            })),
            data: quote!(__E::Try(#site, &#data)),
        })
    }

    /// The macros that are left when [`sugar`] has rewritten the rest.
    fn builtin_macro(&mut self, mac: &syn::Macro) -> Result<Forms> {
        let (p, tokens) = (support(), &mac.tokens);
        match sugar::macro_name(mac).as_str() {
            "cfg" => Ok(self.constant(mac)),
            "__impossible" => Ok(forms!([] [] { ::core::unreachable!() } quote!(__E::Unreachable))),
            "outside" => {
                let names = sugar::mentioned(tokens, self.scope.iter().map(|(name, _)| name));
                let captures = names.iter().map(|name| self.path(&syn::parse_quote!(#name)));
                let (seen, data): (Vec<_>, Vec<_>) =
                    captures.map(|it| (it.witness, it.data)).unzip();
                let list = seen.iter().rfold(quote!(()), |rest, name| quote!((#name, #rest)));
                let (slot, site) = self.slot("outside_site", mac);
                let (inside, line) = (sugar::without_self(tokens.clone()), line(mac));
                Ok(Forms {
                    native: quote!(#p::outside(move || { #tokens })),
                    witness: quote!(#slot.outside(#list, |#list| { #inside })),
                    data: quote!(__E::Outside(#site, &[#(#data),*], #line)),
                })
            }
            name => {
                refuse(mac, format!("staged code cannot hold `{name}!`; wrap it in `outside!(..)`"))
            }
        }
    }
}

/// The operator's name in the data, and whether it assigns.
fn operator_name(op: BinOp) -> (&'static str, bool) {
    let text = op.to_token_stream().to_string();
    let is_comparison = matches!(text.as_str(), "==" | "!=" | "<=" | ">=");
    let plain = if is_comparison { &text } else { text.trim_end_matches('=') };
    let name = match plain {
        "+" => "Add",
        "-" => "Sub",
        "*" => "Mul",
        "/" => "Div",
        "%" => "Rem",
        "&" => "And",
        "|" => "Or",
        "^" => "Xor",
        "<<" => "Shl",
        ">>" => "Shr",
        "==" => "Eq",
        "!=" => "Ne",
        "<" => "Lt",
        "<=" => "Le",
        ">" => "Gt",
        _ => "Ge",
    };
    (name, plain != text)
}

/// A method's twin stands beside it. A free function's is in a type of the function's name, so
/// that one `use` imports both.
fn twin_path(path: &syn::ExprPath) -> Tokens {
    const PRIMITIVES: &str = "bool char f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize";
    let mut twin = path.clone();
    let mut segments = twin.path.segments.iter_mut().rev();
    let (last, owner) = (segments.next().expect("a path has a segment"), segments.next());
    let owner = owner.map(|it| &it.ident);
    if owner.is_some_and(|it| it == "ptr") && last.ident == "eq" {
        let name = twin_name(&format_ident!("call"));
        return quote!(::lagotto::__private::ptr::eq::#name);
    }
    let is_type = |name| is_capitalized(name) || PRIMITIVES.split(' ').any(|it| name == it);
    if path.qself.is_some() || owner.is_some_and(is_type) {
        last.ident = twin_name(&last.ident);
        return quote!(#twin);
    }
    let (name, turbofish) =
        (twin_name(&format_ident!("call")), std::mem::take(&mut last.arguments));
    quote!(#twin::#name #turbofish)
}
