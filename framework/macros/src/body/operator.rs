//! Translates operators and casts.

use proc_macro2::{Span, TokenStream as Tokens};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Result, UnOp};

use super::{Forms, Translator, failure, near};
use crate::{sugar, support};

impl Translator {
    pub(super) fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Forms> {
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

    pub(super) fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Forms> {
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

    pub(super) fn cast(&mut self, cast: &syn::ExprCast) -> Result<Forms> {
        let syn::ExprCast { expr, ty, .. } = cast;
        // A literal takes its type from the cast, which it cannot do through a slot.
        if is_literal(expr) && !sugar::is_object_reference(ty) {
            return Ok(self.constant(cast));
        }
        let value = self.expression(expr)?;
        if !sugar::is_object_reference(ty) {
            return Ok(self.typed(ty, forms!([value] [] { #value as #ty } quote!(#value)), "Cast"));
        }
        // Only rustc can find the object's table, so the cast stays behind as a function.
        let (slot, site) = self.slot("outside_site", ty);
        let Forms { native, witness, data } = value;
        Ok(Forms {
            native: quote!(#native as #ty),
            witness: quote_spanned!(near(ty)=> #slot.outside(#witness, |it| it as #ty)),
            data: quote!(__E::Unsize(#site, &#data)),
        })
    }
}

fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) => is_literal(expr),
        _ => matches!(expr, Expr::Lit(_)),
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
