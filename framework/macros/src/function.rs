//! What one function becomes: its native body, its *twin*, and the code that describes it.
//!
//! The twin takes the same arguments, calls the function, and returns the result beside a marker
//! type that leads to the description. Staged code calls only twins, so rustc itself resolves
//! each call and refuses a callee that has none.

use proc_macro2::{Span, TokenStream as Tokens};
use quote::{format_ident, quote, quote_spanned};
use syn::visit::Visit;
use syn::{Attribute, Block, FnArg, GenericParam, Ident, Result, Signature, Type, parse_quote};

use crate::body::{Translator, near, slot_name, witness_self};
use crate::{refuse, support};

#[derive(Clone)]
pub enum Role {
    Staged,
    /// With the name of its effects.
    Boundary(Ident),
    /// Understood by the partial evaluator itself; for the framework's own use.
    Intrinsic(Tokens),
}

impl Role {
    pub fn boundary(arguments: Tokens) -> Result<Role> {
        let effects = match arguments.to_string().as_str() {
            "" => "Any",
            "leaf" => "Leaf",
            "pure" => "Pure",
            _ => return refuse(arguments, "expected `pure` or `leaf`"),
        };
        Ok(Role::Boundary(format_ident!("{effects}")))
    }

    /// Removes the attribute that gives a function a role of its own, and returns that role.
    pub fn take(attributes: &mut Vec<Attribute>, default: &Role) -> Result<Role> {
        let is =
            |it: &Attribute, name| it.path().segments.last().is_some_and(|it| it.ident == name);
        let has_role =
            |it: &Attribute| is(it, "staged") || is(it, "boundary") || is(it, "intrinsic");
        let Some(index) = attributes.iter().position(has_role) else { return Ok(default.clone()) };
        let attribute = attributes.remove(index);
        let arguments =
            attribute.meta.require_list().map(|it| it.tokens.clone()).unwrap_or_default();
        match () {
            () if is(&attribute, "staged") => Ok(Role::Staged),
            () if is(&attribute, "boundary") => Role::boundary(arguments),
            () => Ok(Role::Intrinsic(arguments)),
        }
    }
}

/// The name says what is wrong when rustc reports it missing.
pub fn twin_name(name: &Ident) -> Ident {
    format_ident!("{name}__staged_or_boundary", span = name.span())
}

/// A number for the name, to stand in a type.
pub fn name_hash(name: &Ident) -> u64 {
    use std::hash::{Hash, Hasher};
    let mut hasher = std::hash::DefaultHasher::new();
    name.to_string().hash(&mut hasher);
    hasher.finish()
}

/// Staged code can only handle types that are described.
pub fn require_stage(generics: &mut syn::Generics) {
    // Beside the author's own bounds, or Clippy would blame them for having bounds in two places.
    let mut names = Vec::new();
    for parameter in generics.type_params_mut() {
        match parameter.bounds.is_empty() {
            true => names.push(parameter.ident.clone()),
            false => parameter.bounds.push(parse_quote!(::lagotto::__private::Stage)),
        }
    }
    for name in names {
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(#name: ::lagotto::__private::Stage));
    }
}

/// The type and const parameters, as arguments.
pub fn generic_arguments(generics: &syn::Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(it) => Some(&it.ident),
        GenericParam::Const(it) => Some(&it.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// One type that holds all the type and const parameters.
pub fn generics_as_type(generics: &syn::Generics) -> Tokens {
    let p = support();
    let types = generics.type_params().map(|it| &it.ident);
    let consts = generics.const_params().map(|it| &it.ident);
    quote!((#(::core::marker::PhantomData<#types>,)* #(#p::Number<#consts>,)*))
}

pub fn hidden_attributes(attributes: &[Attribute]) -> Tokens {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    quote!(#(#conditions)* #[doc(hidden)] #[allow(warnings, unused, clippy::all, clippy::undocumented_unsafe_blocks)])
}

fn result_type(signature: &Signature) -> Type {
    match &signature.output {
        syn::ReturnType::Default => parse_quote!(()),
        syn::ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

/// For `impl Fn(A) -> R`, the type `fn(A) -> R` that stands for it in the witness.
fn closure_type(ty: &Type) -> Option<Tokens> {
    let Type::ImplTrait(ty) = ty else { return None };
    let syn::TypeParamBound::Trait(bound) = ty.bounds.first()? else { return None };
    match &bound.path.segments.last()?.arguments {
        syn::PathArguments::Parenthesized(arguments) => Some(quote!(fn #arguments)),
        _ => None,
    }
}

fn parameter_type(parameter: &FnArg) -> Type {
    match parameter {
        FnArg::Receiver(it) => match &it.kind {
            syn::ReceiverKind::Reference(and, lifetime, mutability) => {
                parse_quote!(#and #lifetime #mutability Self)
            }
            syn::ReceiverKind::Typed(_, ty) => (**ty).clone(),
            _ => syn::parse_quote_spanned!(it.self_token.span => Self),
        },
        FnArg::Typed(it) => (*it.ty).clone(),
    }
}

/// The signature with each parameter a plain name, and those names.
pub fn with_plain_parameters(signature: &Signature) -> (Signature, Vec<Tokens>) {
    let mut plain = signature.clone();
    let rename = |(index, parameter): (usize, &mut FnArg)| match parameter {
        FnArg::Receiver(receiver) => {
            receiver.mutability = None;
            let name = receiver.self_token;
            quote!(#name)
        }
        FnArg::Typed(typed) => {
            let name = format_ident!("argument{index}", span = Span::mixed_site());
            *typed.pat = parse_quote!(#name);
            quote!(#name)
        }
    };
    let names = plain.inputs.iter_mut().enumerate().map(rename).collect();
    (plain, names)
}

/// The twin of the function at `path`, without its visibility.
pub fn twin(signature: &Signature, name: &Ident, path: &Tokens, marker: &Tokens) -> Tokens {
    let (p, result) = (support(), result_type(signature));
    let (mut twin, arguments) = with_plain_parameters(signature);
    twin.ident = twin_name(name);
    twin.constness = None;
    twin.output = parse_quote!(-> #p::Call<#result, #marker>);
    let generics = generic_arguments(&signature.generics);
    quote!(#twin {
        #p::Call(unsafe { #path::<#(#generics),*>(#(#arguments),*) }, ::core::marker::PhantomData)
    })
}

/// A `Function` for the function at `path`, with the given `Body`.
pub fn description(
    signature: &Signature,
    name: &Ident,
    owner: &Tokens,
    path: &Tokens,
    body: &Tokens,
) -> Tokens {
    let (p, result) = (support(), result_type(signature));
    let types: Vec<Type> = signature.inputs.iter().map(parameter_type).collect();
    let parameters = types.iter().map(|ty| match closure_type(ty) {
        Some(_) => quote!(None),
        None => quote_spanned!(near(ty)=> Some(#p::value_type::<#ty>())),
    });
    let generics = generic_arguments(&signature.generics);
    let native = match types.iter().any(|ty| closure_type(ty).is_some()) {
        true => quote!(None),
        false => quote!(Some(|words| unsafe {
            let mut reader = #p::Reader(words);
            #p::Stage::write(&#path::<#(#generics),*>(#(reader.take::<#types>()),*), words)
        })),
    };
    let (text, line) = (name.to_string(), name.span().unwrap().line() as u32);
    let result = quote_spanned!(near(&result)=> #p::value_type::<#result>());
    quote!(#p::Function {
        owner: #owner,
        name: #text,
        file: ::core::file!(),
        line: #line,
        parameters: ::std::vec![#(#parameters),*],
        result: #result,
        native: #native,
        body: #body,
    })
}

/// A macro cannot tell whether a `#[cfg]` holds, and so what the data should say.
fn refuse_cfg(signature: &Signature, block: &Block) -> Result<()> {
    struct Search<'a>(Option<&'a Attribute>);
    impl<'a> Visit<'a> for Search<'a> {
        fn visit_attribute(&mut self, attribute: &'a Attribute) {
            if attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr") {
                self.0.get_or_insert(attribute);
            }
        }
    }
    let mut search = Search(None);
    search.visit_signature(signature);
    search.visit_block(block);
    match search.0 {
        Some(cfg) => refuse(cfg, "staged code cannot hold `#[cfg]`; write `if cfg!(..)`"),
        None => Ok(()),
    }
}

/// Compiled code takes what a reference leads to as constant. Lowering finds the `&mut` that a
/// type's name hides.
fn refuse_mutable_result(signature: &Signature) -> Result<()> {
    struct Search<'a>(Option<&'a syn::TypeReference>);
    impl<'a> Visit<'a> for Search<'a> {
        fn visit_type_reference(&mut self, reference: &'a syn::TypeReference) {
            self.0 = self.0.or(reference.mutability.and(Some(reference)));
        }
    }
    let mut search = Search(None);
    search.visit_return_type(&signature.output);
    search.0.map_or(Ok(()), |it| {
        refuse(it, "a boundary cannot return a `&mut`; use a `Cell` or a `Field`")
    })
}

/// Makes `block` the function's native body, and returns its `Body`.
pub fn stage(role: &Role, signature: &Signature, block: &mut Block) -> Result<Tokens> {
    let p = support();
    if let Some(keyword) = signature.asyncness {
        return refuse(keyword, "staged code cannot call an async function");
    }
    match role {
        Role::Boundary(effects) => {
            refuse_mutable_result(signature)?;
            return Ok(quote!(#p::Body::Boundary(#p::Effects::#effects)));
        }
        Role::Intrinsic(kind) => return Ok(quote!(#p::Body::Intrinsic(#p::Intrinsic::#kind))),
        Role::Staged => {}
    }
    refuse_cfg(signature, block)?;
    let mut translator = Translator::default();
    let (mut declarations, mut patterns) = (Vec::new(), Vec::new());
    for parameter in &signature.inputs {
        let ty = &parameter_type(parameter);
        let ty = closure_type(ty).unwrap_or_else(|| quote!(#ty));
        let (witness, data) = match parameter {
            FnArg::Receiver(receiver) => {
                let local = translator.bind(&receiver.self_token.into(), 0, false);
                let mutable = receiver.mutability.is_some();
                let name = witness_self();
                (
                    quote!(#name),
                    quote!(__P::Bind { local: #local, by_reference: false, mutable: #mutable, inner: None }),
                )
            }
            FnArg::Typed(typed) => {
                translator.pattern(&typed.pat).map(|it| (it.witness, it.data))?
            }
        };
        declarations.push(quote!(let #witness: #ty = #p::never();));
        patterns.push(data);
    }
    let body = translator.block(block)?;
    let (native, witness, data) = (body.native, body.witness, body.data);
    block.stmts = vec![syn::Stmt::Expr(
        syn::Expr::Verbatim(quote!(#[allow(unused_imports)] use #p::models::*; #native)),
        None,
    )];
    let slots: Vec<Ident> = (0..translator.sites.len()).map(slot_name).collect();
    let (sites, locals, result) = (translator.sites, translator.locals, result_type(signature));
    Ok(quote!({
        use #p::models::*;
        use #p::syntax::{
            Arm as __Arm, Expr as __E, Literal as __Literal, Operator as __Operator, Pattern as __P,
        };
        #(let #slots = #p::Slot::new();)*
        // Code after an endless loop is type-checked but not borrow-checked.
        let _ = || -> #result { loop {}; #(#declarations)* #witness };
        #p::Body::Staged(#p::syntax::Source {
            parameters: const { &[#(#patterns),*] },
            body: const { &#data },
            locals: #locals,
            sites: ::std::vec![#(#slots.#sites()),*],
        })
    }))
}
