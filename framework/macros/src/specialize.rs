//! `#[specialize]`: from a list of cases to staged Rust that picks among them.
//!
//! The node's state has two bits for each case: active, and replaced. `apply` tries the active
//! cases in order. When none applies it deoptimizes and calls `respecialize`, which activates the
//! first that does. Bits are only ever set, so compiled code that saw an older state stays right.

use proc_macro2::{Span, TokenStream as Tokens};
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Expr, FnArg, Ident, ImplItem, ImplItemFn, Pat, Result, Token, Type, parse_quote,
};

use crate::function::Role;
use crate::pattern::is_binding;
use crate::{item, refuse, support};

const MAX_CASES: usize = 16;
const DEFAULT_LIMIT: usize = 3;

struct Case {
    function: ImplItemFn,
    bit: u32,
    operands: Vec<syn::PatType>,
    cached: Vec<(syn::PatType, Expr)>,
    guards: Vec<Expr>,
    limit: Expr,
    replaces: Vec<Ident>,
    rewrites: bool,
    is_fallback: bool,
}

/// The signature of `apply`.
struct Operation {
    names: Vec<Ident>,
    types: Vec<Type>,
    result: Type,
}

fn take(attributes: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    attributes.extract_if(.., |it| it.path().is_ident(name)).collect()
}

fn result_of(function: &ImplItemFn) -> Type {
    match &function.sig.output {
        syn::ReturnType::Type(_, ty) => (**ty).clone(),
        syn::ReturnType::Default => parse_quote!(()),
    }
}

fn is_plain(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Wild(_))
        || matches!(pattern, Pat::Ident(it) if is_binding(it) && it.subpat.is_none())
}

impl Case {
    fn parse(index: usize, mut function: ImplItemFn) -> Result<Case> {
        let attributes = &mut function.attrs;
        let mut guards = Vec::new();
        for guard in take(attributes, "guard") {
            guards.push(guard.parse_args()?);
        }
        for assumption in take(attributes, "assume") {
            let assumption: Expr = assumption.parse_args()?;
            guards.push(parse_quote!((#assumption).is_valid()));
        }
        let mut replaces = Vec::new();
        for list in take(attributes, "replaces") {
            replaces
                .extend(list.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)?);
        }
        let limit = take(attributes, "limit")
            .pop()
            .map_or(Ok(parse_quote!(#DEFAULT_LIMIT)), |it| it.parse_args())?;
        let rewrites = !take(attributes, "rewrite").is_empty();
        let is_fallback = !take(attributes, "fallback").is_empty();
        let (mut operands, mut cached) = (Vec::new(), Vec::new());
        for parameter in &function.sig.inputs {
            let FnArg::Typed(mut parameter) = parameter.clone() else { continue };
            match take(&mut parameter.attrs, "cached").pop() {
                Some(value) => cached.push((parameter, value.parse_args()?)),
                None => operands.push(parameter),
            }
        }
        Ok(Case {
            function,
            bit: 1 << index,
            operands,
            cached,
            guards,
            limit,
            replaces,
            rewrites,
            is_fallback,
        })
    }

    fn name(&self) -> &Ident {
        &self.function.sig.ident
    }

    /// For each operand, the `let` that tests and binds it, and whether that can fail.
    fn bindings(&self, operation: &Operation) -> Vec<(Tokens, bool)> {
        let operands = self.operands.iter().zip(operation.names.iter().zip(&operation.types));
        let bind =
            |(syn::PatType { pat, ty, .. }, (name, general)): (&syn::PatType, (&Ident, &Type))| {
                if **ty == *general {
                    return (quote!(let #pat = #name), !is_plain(pat));
                }
                let narrow = quote!(<#ty as ::lagotto::__private::Narrow<#general>>::narrow(#name));
                (quote!(let ::core::option::Option::Some(#pat) = #narrow), true)
            };
        operands.map(bind).collect()
    }

    /// Binds the operands, running `otherwise` if one does not match.
    fn prologue(&self, operation: &Operation, otherwise: Tokens) -> Tokens {
        let each = |(binding, can_fail)| match can_fail {
            true => quote!(#binding else { #otherwise };),
            false => quote!(#binding;),
        };
        self.bindings(operation).into_iter().map(each).collect()
    }

    /// The type of a cache entry. A parameter of type `&T` refers to a cached `T`.
    fn entry_type(&self) -> Tokens {
        let stored = self.cached.iter().map(|(parameter, _)| match &*parameter.ty {
            Type::Reference(reference) if reference.lifetime.is_none() => &*reference.elem,
            ty => ty,
        });
        quote!((#(#stored,)*))
    }

    /// The arguments of the case's test and body, where `entry` is its cache entry.
    fn arguments(&self, operation: &Operation) -> Tokens {
        let cached = self.cached.iter().enumerate().map(|(index, (parameter, _))| {
            let index = syn::Index::from(index);
            let borrow = matches!(&*parameter.ty, Type::Reference(it) if it.lifetime.is_none());
            if borrow { quote!(&entry.#index) } else { quote!(entry.#index) }
        });
        let names = &operation.names;
        quote!(#(#names,)* #(#cached),*)
    }

    fn applies(&self, operation: &Operation) -> Tokens {
        let (test, arguments) =
            (format_ident!("{}_applies", self.name()), self.arguments(operation));
        quote!(self.#test(#arguments))
    }

    /// The case's test and body, as methods that take `apply`'s parameters.
    fn methods(&self, operation: &Operation) -> Tokens {
        let Operation { names, types, .. } = operation;
        let cached = self.cached.iter().map(|(parameter, _)| parameter);
        let parameters = quote!(#(#names: #types,)* #(#cached),*);
        let (name, test) = (self.name(), format_ident!("{}_applies", self.name()));
        let (matching, guards) = (self.prologue(operation, quote!(return false)), &self.guards);
        let binding = self.prologue(operation, quote!(__impossible!()));
        let ImplItemFn { attrs, sig, block, .. } = &self.function;
        let (output, statements) = (&sig.output, &block.stmts);
        let inline = (!attrs.iter().any(|it| it.path().is_ident("inline")))
            .then(|| quote!(#[inline(always)]));
        // Unless a guard may be their only user, unused bindings are still reported in the body.
        let allow = (!guards.is_empty()).then(|| quote!(#[allow(unused_variables)]));
        let receiver = sig.receiver().map_or(quote!(&self), |it| quote!(#it));
        quote! {
            #[inline(always)] #[allow(unused_variables, unused_mut)]
            fn #test(&self, #parameters) -> bool { #matching #((#guards) &&)* true }
            #(#attrs)* #inline #allow
            fn #name(#receiver, #parameters) #output { #binding #(#statements)* }
        }
    }

    /// Runs the case and returns from `apply`, unless it rewrites and gives `None`.
    fn run(&self, operation: &Operation) -> Tokens {
        let (name, arguments, general) =
            (self.name(), self.arguments(operation), &operation.result);
        let whole: Type =
            if self.rewrites { parse_quote!(Option<#general>) } else { general.clone() };
        let result = match result_of(&self.function) == whole {
            true => quote!(result),
            false => quote!(::core::result::Result::Ok(result)),
        };
        match self.rewrites {
            true => {
                quote!(if let ::core::option::Option::Some(result) = self.#name(#arguments) { return #result; })
            }
            false => quote!({ let result = self.#name(#arguments); return #result; }),
        }
    }

    /// The case's part of `apply`.
    fn attempt(&self, operation: &Operation, all: &[Case]) -> Tokens {
        let (name, bit) = (self.name(), self.bit);
        let (applies, run) = (self.applies(operation), self.run(operation));
        let mask = bit | bit << MAX_CASES;
        let body = if self.is_fallback {
            // The active cases have been tried, and a cached one is covered by its replacement.
            let untried =
                all.iter().filter(|it| !it.is_fallback && it.cached.is_empty()).map(|it| {
                    let (mask, applies) = (it.bit | it.bit << MAX_CASES, it.applies(operation));
                    quote!((state & #mask != 0 || !#applies))
                });
            quote!(if #(#untried &&)* true { #run })
        } else if self.cached.is_empty() {
            quote!(if #applies { #run })
        } else {
            quote!(for slot in self.cases.#name.slots() {
                let ::core::option::Option::Some(entry) = slot.get() else { break };
                if #applies { #run }
            })
        };
        quote!(if state & #mask == #bit { #body })
    }

    /// The case's part of `respecialize`.
    fn activation(&self, operation: &Operation, all: &[Case], node: &Ident) -> Tokens {
        let (p, name, bit) = (support(), self.name(), self.bit);
        let replaced = all.iter().filter(|it| self.replaces.contains(it.name()));
        let bits = replaced.fold(bit, |bits, it| bits | it.bit << MAX_CASES);
        let label = format!("{node}::{name}");
        let activate = quote!(self.cases.state.activate(#bits, #label););
        let (applies, run) = (self.applies(operation), self.run(operation));
        if self.cached.is_empty() {
            let mask = bit | bit << MAX_CASES;
            let untried = (!self.is_fallback).then(|| quote!(state & #mask == 0 &&));
            return quote!(if #untried #applies { #activate #run });
        }
        let prologue = self.prologue(operation, quote!(return None));
        let (patterns, values): (Vec<_>, Vec<_>) =
            self.cached.iter().map(|(it, value)| (&it.pat, value)).unzip();
        let (replaced, entry) = (bit << MAX_CASES, self.entry_type());
        quote!(if state & #replaced == 0 && #p::caches_are_enabled() {
            let make = || -> Option<#entry> { #prologue #(let #patterns = #values;)* Some((#(#patterns,)*)) };
            let applies = |entry: &#entry| #applies;
            if let Some(entry) = self.cases.#name.find_or_add(applies, make) { #activate #run }
        })
    }
}

fn check(cases: &[Case], operation: &Operation) -> Result<()> {
    for (index, case) in cases.iter().enumerate() {
        if case.operands.len() != operation.names.len() {
            return refuse(&case.function.sig, "each case takes as many operands as the last one");
        }
        if case.is_fallback && index + 1 != cases.len() {
            return refuse(case.name(), "the fallback comes last");
        }
        let is_conditional = !case.guards.is_empty()
            || !case.cached.is_empty()
            || case.operands.iter().any(|it| !is_plain(&it.pat));
        if case.is_fallback && is_conditional {
            return refuse(case.name(), "the fallback takes no pattern, guard or cached value");
        }
        if let Some(name) =
            case.replaces.iter().find(|name| !cases[..index].iter().any(|it| it.name() == *name))
        {
            return refuse(name, "no earlier case has this name");
        }
        let covers = |it: &Case| it.cached.is_empty() && it.replaces.contains(case.name());
        if !case.cached.is_empty() && !cases.iter().any(covers) {
            let advice = format!(
                "a cache can fill up; add a case without one that `#[replaces({})]`",
                case.name()
            );
            return refuse(case.name(), advice);
        }
    }
    Ok(())
}

pub fn expand(mut block: syn::ItemImpl) -> Result<Tokens> {
    let Type::Path(node) = &*block.self_ty else {
        return refuse(&block.self_ty, "expected a node's name");
    };
    let node = node.path.segments.last().expect("a path has a segment").ident.clone();
    let mut cases = Vec::new();
    for (index, item) in std::mem::take(&mut block.items).into_iter().enumerate() {
        match item {
            ImplItem::Fn(function) if index < MAX_CASES => {
                cases.push(Case::parse(index, function)?)
            }
            other => return refuse(other, format!("expected only cases, and at most {MAX_CASES}")),
        }
    }
    let Some(last) = cases.last() else { return refuse(node, "a node needs a case") };
    let operation = Operation {
        names: (0..last.operands.len())
            .map(|it| format_ident!("operand{it}", span = Span::mixed_site()))
            .collect(),
        types: last.operands.iter().map(|it| (*it.ty).clone()).collect(),
        result: result_of(&last.function),
    };
    check(&cases, &operation)?;

    let (p, Operation { names, types, result }) = (support(), &operation);
    let methods = cases.iter().map(|it| it.methods(&operation));
    let attempts: Vec<Tokens> = cases.iter().map(|it| it.attempt(&operation, &cases)).collect();
    let (first, later) = attempts.split_first().expect("there is a case");
    let activations = cases.iter().map(|it| it.activation(&operation, &cases, &node));
    let is_replaced = |case: &Case| cases.iter().any(|it| it.replaces.contains(case.name()));
    let general = cases
        .iter()
        .fold(0, |bits, it| bits | it.bit << if is_replaced(it) { MAX_CASES } else { 0 });
    let no_case = format!("no case of `{node}` applies, and it has no fallback");
    let generated: syn::ItemImpl = syn::parse2(quote!(impl Self {
        #(#methods)*

        /// Runs the first case that applies.
        #[inline(always)]
        pub fn apply(&self, #(#names: #types),*) -> #result {
            let state = self.cases.state.get();
            #first
            self.apply_later_cases(state, #(#names),*)
        }

        #[inline(never)]
        fn apply_later_cases(&self, state: u32, #(#names: #types),*) -> #result {
            #(#later)*
            #p::deoptimize();
            self.respecialize(state, #(#names),*)
        }

        #[boundary] #[cold] #[inline(never)] #[allow(unused_variables, unreachable_code, clippy::all)]
        fn respecialize(&self, state: u32, #(#names: #types),*) -> #result {
            self.cases.state.unless_specializing(#general);
            #(#activations)*
            ::core::panic!(#no_case)
        }
    }))?;
    block.items = generated.items;
    let staged = item::expand(syn::Item::Impl(block), &Role::Staged)?;

    let caches = cases.iter().filter(|it| !it.cached.is_empty()).map(|case| {
        let (name, entry, limit) = (case.name(), case.entry_type(), &case.limit);
        quote!(#name: #p::Cache<#entry, { #limit }>)
    });
    let state = format_ident!("{node}Cases", span = node.span());
    let documentation = format!("Which cases of [`{node}`] have run, and what they have cached.");
    Ok(quote! {
        #[doc = #documentation]
        #[derive(Default, #p::Stage)]
        pub struct #state { state: #p::CaseState, #(#caches),* }
        #staged
    })
}
