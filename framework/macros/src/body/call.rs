//! Translates calls, closures, `?` and the built-in macros.

use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, Result};

use super::{Forms, Translator, is_capitalized, line, near};
use crate::function::twin_name;
use crate::{refuse, sugar, support};

impl Translator {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Forms> {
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

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Forms> {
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
            data: quote!(__E::Method(#site, &[#first, #data], #line)),
        })
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Result<Forms> {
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

    pub(super) fn question_mark(&mut self, it: &syn::ExprTry) -> Result<Forms> {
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
    pub(super) fn builtin_macro(&mut self, mac: &syn::Macro) -> Result<Forms> {
        let (p, tokens) = (support(), &mac.tokens);
        match sugar::macro_name(mac).as_str() {
            "cfg" => Ok(self.constant(mac)),
            "__impossible" => Ok(forms!([] [] { ::core::unreachable!() } quote!(__E::Unreachable))),
            "__spread" => self.spread(&mac.parse_body()?),
            "outside" => {
                let names = sugar::mentioned(tokens, self.scope.iter().map(|(name, _)| name));
                let captures: Vec<_> =
                    names.iter().map(|name| self.path(&syn::parse_quote!(#name))).collect();
                let nothing = forms!([] [] { () } quote!());
                let Forms { native, witness: list, data } = captures.iter().rfold(
                    nothing,
                    |rest, name| forms!([name, rest] [] { (#name, #rest) } quote!(#name, #rest)),
                );
                let (slot, site) = self.slot("outside_site", mac);
                let (inside, line) = (sugar::without_self(tokens.clone()), line(mac));
                // The copies are not `mut`, so rustc refuses an assignment that would be lost.
                let code = quote!(|#[allow(unused_variables)] #list| { #inside });
                Ok(Forms {
                    native: quote!(#p::outside(#native, #code)),
                    witness: quote!(#slot.outside(#list, #code)),
                    data: quote!(__E::Outside(#site, &[#data], #line)),
                })
            }
            name => {
                refuse(mac, format!("staged code cannot hold `{name}!`; wrap it in `outside!(..)`"))
            }
        }
    }

    /// Calls a function of one parameter or none with the members of a tuple.
    fn spread(&mut self, call: &syn::ExprCall) -> Result<Forms> {
        let Expr::Path(path) = &*call.func else { unreachable!("only a path is spread") };
        let (p, twin, line) = (support(), twin_path(path), line(path));
        let Forms { native, witness, data } = self.expression(&call.args[0])?;
        let (slot, site) = self.slot("callee_site", path);
        Ok(Forms {
            native: quote!(#p::Spread::spread(#native, #twin).0),
            witness: quote!(#slot.function(#p::Spread::spread(#witness, #twin))),
            // A call evaluates only as many arguments as its callee takes.
            data: quote!(__E::Call(#site, &[__E::Field(&#data, "0")], #line)),
        })
    }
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
