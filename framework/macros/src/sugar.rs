//! Rewrites conveniences into plainer staged Rust, which all three forms are then made from.

use proc_macro2::{Group, Span, TokenStream as Tokens, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Result, Token, parse_quote};

use crate::body::witness_self;
use crate::{refuse, support};

/// Methods whose last argument may be a path in place of a closure, and the closure's arity.
const COMBINATORS: &[(&str, usize)] = &[
    ("and_then", 1),
    ("filter", 1),
    ("is_err_and", 1),
    ("is_none_or", 1),
    ("is_ok_and", 1),
    ("is_some_and", 1),
    ("map", 1),
    ("map_err", 1),
    ("map_or", 1),
    ("map_or_else", 1),
    ("ok_or_else", 0),
    ("or_else", 0),
    ("then", 0),
    ("unwrap_or_else", 0),
];

fn hidden<const N: usize>(names: [&str; N]) -> [Ident; N] {
    names.map(|name| Ident::new(name, Span::mixed_site()))
}

pub fn macro_name(mac: &syn::Macro) -> String {
    mac.path.segments.last().expect("a path has a segment").ident.to_string()
}

pub fn rewrite(expr: &Expr) -> Result<Option<Expr>> {
    let p = support();
    Ok(Some(match expr {
        Expr::While(syn::ExprWhile { label, cond, body, .. }) => {
            parse_quote!(#label loop { if #cond #body else { break } })
        }
        Expr::ForLoop(syn::ExprForLoop { label, pat, expr, body, .. }) => {
            let [items, count, index] = hidden(["__items", "__count", "__index"]);
            parse_quote!(match (#expr).sequence() {
                #items => {
                    let #count = #items.steps();
                    let mut #index = 0usize;
                    #[__trips(#count)]
                    #label loop {
                        if #index >= #count { break }
                        let #pat = #items.step(#index);
                        #index += 1;
                        #body
                    }
                }
            })
        }
        Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
            let inclusive = matches!(limits, syn::RangeLimits::Closed(_));
            parse_quote!((#p::Range { start: #start, end: #end, inclusive: #inclusive }))
        }
        Expr::MethodCall(call) => return Ok(method(call)),
        Expr::Macro(it) => return standard_macro(&it.mac),
        _ => return Ok(None),
    }))
}

fn method(call: &syn::ExprMethodCall) -> Option<Expr> {
    let [value] = hidden(["__value"]);
    let (name, receiver) = (call.method.to_string(), &call.receiver);
    if name == "unwrap" || name == "expect" {
        let reason = call
            .args
            .first()
            .map_or(quote!("called `unwrap` on `None` or `Err`"), |it| quote!(#it));
        let panic = quote_spanned!(call.method.span()=> ::core::panic!("{}", #reason));
        return Some(parse_quote!((match #receiver.success() {
            ::core::option::Option::Some(#value) => #value,
            ::core::option::Option::None => #panic,
        })));
    }
    let &(_, arity) = COMBINATORS.iter().find(|(it, _)| *it == name)?;
    let Expr::Path(path) = call.args.last()? else { return None };
    let (mut call, parameters) = (call.clone(), &[value][..arity]);
    *call.args.last_mut()? = parse_quote!(|#(#parameters)*| #path(#(#parameters)*));
    Some(call.into())
}

fn standard_macro(mac: &syn::Macro) -> Result<Option<Expr>> {
    let (p, name, span) = (support(), macro_name(mac), mac.path.span());
    let first_and_rest = |input: ParseStream| {
        let first: Expr = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        Ok((first, input.parse::<Tokens>()?))
    };
    let assertion = |condition: Tokens, message: Tokens| {
        let text = format!("assertion failed: {condition}");
        let message = if message.is_empty() { quote!("{}", #text) } else { message };
        let panic = quote_spanned!(span=> ::core::panic!(#message));
        parse_quote!(if !(#condition) { #panic })
    };
    Ok(Some(match name.as_str() {
        "panic" | "unreachable" => parse_quote!(({
            #p::deoptimize();
            outside!(if true { #mac });
            __impossible!()
        })),
        "matches" => {
            let (subject, rest) = mac.parse_body_with(first_and_rest)?;
            let mut arm: Vec<TokenTree> = rest.into_iter().collect();
            arm.pop_if(|last| matches!(last, TokenTree::Punct(it) if it.as_char() == ','));
            syn::parse2(quote!((match (#subject) { #(#arm)* => true, _ => false })))?
        }
        "assert" => {
            let (condition, message) = mac.parse_body_with(first_and_rest)?;
            assertion(quote!(#condition), message)
        }
        "assert_eq" | "assert_ne" => {
            let (left, rest) = mac.parse_body_with(first_and_rest)?;
            let (right, message) = syn::parse::Parser::parse2(first_and_rest, rest)?;
            let operator = if name == "assert_eq" { quote!(==) } else { quote!(!=) };
            assertion(quote!((#left) #operator (#right)), message)
        }
        "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
            let (always, tokens) = (Ident::new(&name["debug_".len()..], span), &mac.tokens);
            parse_quote!(if cfg!(debug_assertions) { #always!(#tokens); })
        }
        "throw" => {
            let (path, tokens) = (&mac.path, &mac.tokens);
            parse_quote!(return ::core::result::Result::Err(outside!(#path!(@thrown #tokens))))
        }
        "todo" | "unimplemented" => return refuse(mac, "write `panic!` in staged code"),
        _ => return Ok(None),
    }))
}

/// The variables that `tokens` may use, also inside format strings.
pub fn mentioned<'s>(tokens: &Tokens, scope: impl Iterator<Item = &'s Ident>) -> Vec<Ident> {
    fn mentions(tokens: Tokens, name: &Ident) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(it) => it == *name,
            TokenTree::Group(group) => mentions(group.stream(), name),
            TokenTree::Literal(text) => {
                let text = text.to_string();
                ["}", ":"].iter().any(|end| text.contains(&format!("{{{name}{end}")))
            }
            TokenTree::Punct(_) => false,
        })
    }
    let mut names: Vec<Ident> = Vec::new();
    for name in scope.filter(|name| mentions(tokens.clone(), name)) {
        names.retain(|it| it != name);
        names.push(name.clone());
    }
    names
}

pub fn without_self(tokens: Tokens) -> Tokens {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "self" => witness_self().into(),
        TokenTree::Group(group) => {
            let mut new = Group::new(group.delimiter(), without_self(group.stream()));
            new.set_span(group.span());
            new.into()
        }
        other => other,
    };
    tokens.into_iter().map(replace).collect()
}
