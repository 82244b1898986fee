//! Rewrites conveniences into plainer staged Rust, which all three forms are then made from.

use proc_macro2::{Group, Literal, Span, TokenStream as Tokens, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Result, Token, Type, parse_quote};

use crate::body::{is_capitalized, witness_self};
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
    ("or_else", 1),
    ("then", 0),
    ("unwrap_or_else", 1),
];

fn hidden<const N: usize>(names: [&str; N]) -> [Ident; N] {
    names.map(|name| Ident::new(name, Span::mixed_site()))
}

pub fn macro_name(mac: &syn::Macro) -> String {
    mac.path.segments.last().expect("a path has a segment").ident.to_string()
}

/// `is_item` tells a path to an item from a variable.
pub fn rewrite(expr: &Expr, is_item: &dyn Fn(&Expr) -> bool) -> Result<Option<Expr>> {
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
        Expr::MethodCall(call) => return Ok(method(call, is_item)),
        Expr::Assign(syn::ExprAssign { left, right, .. }) => match &**left {
            Expr::Infer(_) => parse_quote!(({ let _ = #right; })),
            Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                let name = |index| format_ident!("__part{index}", span = Span::mixed_site());
                let (places, parts) = (elems.iter(), (0..elems.len()).map(name));
                let names = parts.clone();
                parse_quote!(({ let (#(#names,)*) = #right; #(#places = #parts;)* }))
            }
            _ => return Ok(None),
        },
        Expr::Macro(it) => return standard_macro(&it.mac),
        _ => return Ok(None),
    }))
}

fn method(call: &syn::ExprMethodCall, is_item: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
    let [value] = hidden(["__value"]);
    let (name, receiver) = (call.method.to_string(), &call.receiver);
    if name == "unwrap" || name == "expect" {
        let reason = call
            .args
            .first()
            .map_or(quote!("called `unwrap` on `None` or `Err`"), |it| quote!(#it));
        let panic = quote_spanned!(call.method.span()=> ::core::panic!("{}", #reason));
        return Some(parse_quote!((match #receiver.unwrap_or_none() {
            ::core::option::Option::Some(#value) => #value,
            ::core::option::Option::None => #panic,
        })));
    }
    let &(_, arity) = COMBINATORS.iter().find(|(it, _)| *it == name)?;
    let function = |expr: &Expr| match expr {
        Expr::Path(it) if is_item(expr) => Some(it.path.segments.last()?.ident.clone())
            .filter(|name| name.to_string().contains(char::is_lowercase)),
        _ => None,
    };
    let (path, mut new) = (call.args.last()?, call.clone());
    if name == "map_or_else" && function(&call.args[0]).is_some() {
        let default = &call.args[0];
        new.args[0] = parse_quote!(|| #default());
    } else if !is_capitalized(&function(path)?) && matches!(&*name, "or_else" | "unwrap_or_else") {
        // The function takes the error of a `Result` and nothing of an `Option`.
        new.method = format_ident!("{name}_by_path", span = call.method.span());
        *new.args.last_mut()? = parse_quote!(|#value| __spread!(#path(#value)));
    } else {
        let parameters = &[value][..arity];
        *new.args.last_mut()? = parse_quote!(|#(#parameters)*| #path(#(#parameters)*));
    }
    Some(Expr::MethodCall(new))
}

pub fn is_object_reference(ty: &Type) -> bool {
    fn bare(ty: &Type) -> &Type {
        match ty {
            Type::Paren(syn::TypeParen { elem, .. }) | Type::Group(syn::TypeGroup { elem, .. }) => {
                bare(elem)
            }
            _ => ty,
        }
    }
    matches!(bare(ty), Type::Reference(it) if matches!(bare(&it.elem), Type::TraitObject(_)))
}

/// The initializer of a variable of type `&dyn Trait`, with its coercion spelled out.
pub fn unsizing(value: &Expr, ty: &Type) -> Option<Expr> {
    // Each branch of the others may have a type of its own.
    let has_one_type = matches!(value, Expr::Reference(_) | Expr::Field(_) | Expr::Path(_));
    (has_one_type && is_object_reference(ty)).then(|| parse_quote!(#value as #ty))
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
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let is_dot = |at: Option<usize>| {
            at.is_some_and(|at| matches!(&tokens[at], TokenTree::Punct(it) if it.as_char() == '.'))
        };
        tokens.iter().enumerate().any(|(at, token)| match token {
            // After one dot it is a member; after two, the end of a range.
            TokenTree::Ident(it) => {
                it == name && (!is_dot(at.checked_sub(1)) || is_dot(at.checked_sub(2)))
            }
            TokenTree::Group(group) => mentions(group.stream(), name),
            TokenTree::Literal(text) => {
                let uses = [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")];
                uses.iter().any(|it| text.to_string().contains(it))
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

/// The code of an `outside!`, for a closure that has `self` under another name.
pub fn without_self(tokens: Tokens) -> Tokens {
    fn replace(tokens: Tokens, aliases: &mut Vec<Ident>) -> Tokens {
        let each = |token| match token {
            TokenTree::Ident(name) if name == "self" => witness_self().into(),
            TokenTree::Group(group) => {
                let mut new = Group::new(group.delimiter(), replace(group.stream(), aliases));
                new.set_span(group.span());
                new.into()
            }
            // A format string sees only the names of its own hygiene.
            TokenTree::Literal(text) if let Some(new) = format_without_self(&text) => {
                aliases.push(Ident::new("__this", text.span()));
                new.into()
            }
            other => other,
        };
        tokens.into_iter().map(each).collect()
    }
    let (mut aliases, this) = (Vec::new(), witness_self());
    let code = replace(tokens, &mut aliases);
    quote!(#(let #aliases = &#this;)* #code)
}

fn format_without_self(literal: &Literal) -> Option<Literal> {
    let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) else { return None };
    let rename = |part: &str| part.replace("{self}", "{__this}").replace("{self:", "{__this:");
    let renamed = text.value().split("{{").map(rename).collect::<Vec<_>>().join("{{");
    (renamed != text.value()).then(|| syn::LitStr::new(&renamed, text.span()).token())
}
