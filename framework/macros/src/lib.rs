//! Lagotto's attributes and derives. Use them through the `lagotto` crate; `docs/staged-rust.md`
//! describes the staged subset.

mod body;
mod derive;
mod function;
mod item;
mod pattern;
#[cfg(doctest)]
mod refusals;
mod specialize;
mod sugar;

/// The reference's examples run as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/staged-rust.md")]
mod reference {}

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;

use crate::function::Role;

/// Makes a function, an `impl` block or a trait available to the partial evaluator.
///
/// The code runs natively as the interpreter, and is inlined into compiled code. It may call only
/// staged functions, `#[boundary]` functions and modelled methods.
#[proc_macro_attribute]
pub fn staged(arguments: TokenStream, item: TokenStream) -> TokenStream {
    finish(
        syn::parse::<syn::parse::Nothing>(arguments)
            .and_then(|_| item::expand(syn::parse(item)?, &Role::Staged)),
    )
}

/// Lets staged code call a plain Rust function, or each function of an `impl` block. Compiled
/// code makes a real call.
///
/// - `#[boundary]` may do anything.
/// - `#[boundary(leaf)]` runs no guest code, looks at no frames and invalidates no assumption.
/// - `#[boundary(pure)]` also throws nothing, changes nothing and reads only immutable data, so a
///   call may be repeated, shared or dropped. It may allocate objects whose identity does not
///   matter.
#[proc_macro_attribute]
pub fn boundary(arguments: TokenStream, item: TokenStream) -> TokenStream {
    finish(Role::boundary(arguments.into()).and_then(|role| item::expand(syn::parse(item)?, &role)))
}

/// Gives staged code methods on a type from another crate: `#[model] impl Name for Type { .. }`.
///
/// It declares the trait `Name`, which must be in scope where the methods are called. Staged code
/// runs the model's body in every mode, and other code does not see it.
#[proc_macro_attribute]
pub fn model(_: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(item::model))
}

/// Turns an `impl Node` block of cases, fastest first, into a self-specializing `Node::apply`.
///
/// The node keeps its state in a field `cases: NodeCases`, a type that this attribute declares.
/// `apply` has the signature of the last function. A case applies when its parameter patterns
/// match, each parameter of another type than `apply`'s converts through `Narrow`, and its guards
/// hold. Its result is wrapped in `Ok` if `apply` needs that.
///
/// | Attribute | Meaning |
/// | --- | --- |
/// | `#[guard(condition)]` | A further test, over `self`, the bindings and the cached values |
/// | `#[assume(assumption)]` | The case holds while the assumption does |
/// | `#[cached(value)]` on a parameter | Computed once for each cache entry; `?` on an `Option` gives the case up |
/// | `#[limit(n)]` | The number of cache entries, 3 unless given |
/// | `#[rewrite]` | The case returns an `Option`, and `None` goes on to the later cases |
/// | `#[replaces(case, ..)]` | Once this case runs, those never do; it must cover all that they do |
/// | `#[fallback]` | Runs when no case applies |
#[proc_macro_attribute]
pub fn specialize(_: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(specialize::expand))
}

/// Describes a struct or an enum to the partial evaluator and to the collector.
#[proc_macro_derive(Stage)]
pub fn derive_stage(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(derive::stage))
}

/// Derives `PartialEq` in a form that staged code can use for `==`.
#[proc_macro_derive(StageEq)]
pub fn derive_stage_eq(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(derive::stage_eq))
}

fn finish(result: syn::Result<Tokens>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The path to what generated code uses.
fn support() -> Tokens {
    quote!(::lagotto::__private)
}

fn refuse<T>(at: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(at, message))
}
