//! Places twins and descriptions for free functions, `impl` blocks, traits and models.

use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote};
use syn::ReceiverKind::Reference;
use syn::{Generics, Ident, ImplItem, Item, Result, Signature, TraitItem, parse_quote};

use crate::function::{
    Role, description, generic_arguments, generics_as_type, hidden_attributes, name_hash,
    require_stage, stage, twin, with_plain_parameters,
};
use crate::{refuse, support};

/// Hides a model's methods from plain Rust, where they would compete with the real ones.
const MODEL_PREFIX: &str = "__model_";

pub fn expand(item: Item, role: &Role) -> Result<Tokens> {
    match item {
        Item::Fn(function) => free_function(function, role),
        Item::Impl(block) => match &block.trait_ {
            None => inherent_impl(block, role),
            Some((path, _)) if path.segments.last().is_some_and(|it| it.ident == "From") => {
                conversion(block, role)
            }
            Some(_) => trait_impl(block, role),
        },
        Item::Trait(definition) => trait_definition(definition, role),
        other => refuse(other, "expected a function, an `impl` block or a trait"),
    }
}

/// The name that staged code calls the function by.
fn public_name(signature: &Signature) -> Ident {
    let name = signature.ident.to_string();
    name.strip_prefix(MODEL_PREFIX)
        .map_or(signature.ident.clone(), |plain| Ident::new(plain, signature.ident.span()))
}

fn describer_name(signature: &Signature) -> Ident {
    format_ident!("__describe_{}", public_name(signature))
}

fn self_name() -> Tokens {
    quote!(::core::any::type_name::<Self>())
}

fn joined(outer: &Generics, inner: &Generics) -> Generics {
    let mut all = outer.clone();
    all.params.extend(inner.params.iter().cloned());
    all.make_where_clause()
        .predicates
        .extend(inner.where_clause.iter().flat_map(|it| it.predicates.clone()));
    all
}

/// The marker of a function that belongs to `owner`, and the `impl` that it leads to.
fn definition(
    outer: &Generics,
    owner: &Tokens,
    signature: &Signature,
    function: Tokens,
) -> (Tokens, Tokens) {
    let (p, hash) = (support(), name_hash(&signature.ident));
    let (all, own) = (joined(outer, &signature.generics), generics_as_type(&signature.generics));
    let (parameters, _, bounds) = all.split_for_impl();
    let defines = quote!(impl #parameters #p::Defines<#hash, #own> for #owner #bounds {
        fn describe() -> #p::Function { #function }
    });
    (quote!(#p::Defined<Self, #hash, #own>), defines)
}

fn free_function(mut function: syn::ItemFn, role: &Role) -> Result<Tokens> {
    if function.sig.receiver().is_some() {
        return refuse(function.sig, "put `#[staged]` or `#[boundary]` on the whole `impl` block");
    }
    let role = Role::take(&mut function.attrs, role)?;
    require_stage(&mut function.sig.generics);
    let body = stage(&role, &function.sig, &mut function.block)?;
    let (signature, visibility, hidden) =
        (&function.sig, &function.vis, hidden_attributes(&function.attrs));
    let name = &signature.ident;
    let path = quote!(#name);
    let described = description(signature, name, &quote!(""), &path, &body);
    let (marker, defines) = definition(&Generics::default(), &path, signature, described);
    let twin = twin(signature, &format_ident!("call"), &path, &marker);
    Ok(quote! {
        #function
        #hidden #[allow(non_camel_case_types)] #visibility struct #name {}
        #hidden impl #name { #[inline(always)] #visibility #twin }
        #hidden #defines
    })
}

fn methods(block: &mut syn::ItemImpl) -> impl Iterator<Item = &mut syn::ImplItemFn> {
    block.items.iter_mut().filter_map(|item| match item {
        ImplItem::Fn(method) => Some(method),
        _ => None,
    })
}

fn inherent_impl(mut block: syn::ItemImpl, role: &Role) -> Result<Tokens> {
    require_stage(&mut block.generics);
    let (generics, owner) = (block.generics.clone(), block.self_ty.clone());
    let (mut twins, mut definitions) = (Vec::new(), Vec::new());
    for method in methods(&mut block) {
        let role = Role::take(&mut method.attrs, role)?;
        require_stage(&mut method.sig.generics);
        let body = stage(&role, &method.sig, &mut method.block)?;
        let (signature, visibility, hidden) =
            (&method.sig, &method.vis, hidden_attributes(&method.attrs));
        let name = &signature.ident;
        let path = quote!(Self::#name);
        let described = description(signature, name, &self_name(), &path, &body);
        let (marker, defines) = definition(&generics, &quote!(#owner), signature, described);
        let twin = twin(signature, name, &path, &marker);
        twins.push(ImplItem::Verbatim(quote!(#hidden #[inline(always)] #visibility #twin)));
        definitions.push(quote!(#hidden #defines));
    }
    block.items.extend(twins);
    Ok(quote!(#block #(#definitions)*))
}

/// `From` is not ours to add twins to, so a second trait describes the conversion.
fn conversion(mut block: syn::ItemImpl, role: &Role) -> Result<Tokens> {
    require_stage(&mut block.generics);
    let (p, header) = (support(), block.clone());
    let Some(method) = methods(&mut block).next() else {
        return refuse(header, "expected `fn from`");
    };
    let role = Role::take(&mut method.attrs, role)?;
    let body = stage(&role, &method.sig, &mut method.block)?;
    let path = header.trait_.as_ref().map(|(path, _)| path).expect("this is a trait's impl");
    let described = description(
        &method.sig,
        &method.sig.ident,
        &self_name(),
        &quote!(<Self as #path>::from),
        &body,
    );
    let (source, owner) = (path.segments.last().map(|it| &it.arguments), &header.self_ty);
    let ((parameters, _, bounds), hidden) =
        (header.generics.split_for_impl(), hidden_attributes(&header.attrs));
    Ok(quote!(#block #hidden impl #parameters #p::StagedFrom #source for #owner #bounds {
        fn conversion() -> Option<#p::Callee> { Some(|| #described) }
    }))
}

fn trait_impl(mut block: syn::ItemImpl, role: &Role) -> Result<Tokens> {
    require_stage(&mut block.generics);
    let p = support();
    let trait_path = block.trait_.as_ref().map(|(path, _)| path.clone());
    let hidden = hidden_attributes(&[]);
    let mut added =
        vec![quote!(#hidden fn __impl_needs_staged_attribute(&self, method: u64) -> #p::Callee {
            <Self as #trait_path>::__method(method)
        })];
    added.push(quote!(#hidden fn __trace(&mut self, tracer: &mut #p::Tracer) { #p::Stage::trace(self, tracer) }));
    for method in methods(&mut block) {
        let role = Role::take(&mut method.attrs, role)?;
        require_stage(&mut method.sig.generics);
        let body = stage(&role, &method.sig, &mut method.block)?;
        if !method.attrs.iter().any(|it| it.path().is_ident("inline"))
            && matches!(role, Role::Staged)
        {
            // A trait object's table holds the twin, which should not cost a second jump.
            let is_shared =
                method.sig.receiver().is_some_and(|it| matches!(it.kind, Reference(..)));
            method.attrs.push(if is_shared {
                parse_quote!(#[inline(always)])
            } else {
                parse_quote!(#[inline])
            });
        }
        let (signature, hidden) = (&method.sig, hidden_attributes(&method.attrs));
        let (name, describer) = (&signature.ident, describer_name(signature));
        let path = quote!(<Self as #trait_path>::#name);
        let described = description(signature, &public_name(signature), &self_name(), &path, &body);
        let (parameters, _, bounds) = signature.generics.split_for_impl();
        added.push(
            quote!(#hidden fn #describer #parameters() -> #p::Function #bounds { #described }),
        );
    }
    block.items.extend(added.into_iter().map(ImplItem::Verbatim));
    Ok(quote!(#block))
}

fn mentions(tokens: Tokens, names: &[&str]) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(name) => names.iter().any(|it| name == it),
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// Whether `dyn Trait` is a type, and each method can be called through it.
fn has_objects(definition: &syn::ItemTrait) -> bool {
    let is_virtual = |item: &TraitItem| {
        let TraitItem::Fn(syn::TraitItemFn { sig, .. }) = item else { return false };
        let (rest, output) = (sig.inputs.iter().skip(1), &sig.output);
        sig.receiver().is_some_and(|it| matches!(it.kind, Reference(_, _, None)))
            && generic_arguments(&sig.generics).is_empty()
            && !mentions(quote!(#(#rest)* #output), &["Self", "impl"])
    };
    let supertraits = &definition.supertraits;
    definition.items.iter().all(is_virtual)
        && !mentions(quote!(#supertraits), &["Sized", "Copy", "Clone", "Default", "Stage"])
}

/// Replaces `Self`, for use of a trait's signature outside the trait.
fn with_self_as<T: syn::parse::Parse>(item: &impl quote::ToTokens, name: &Ident) -> Result<T> {
    fn replace(tokens: Tokens, name: &Ident) -> Tokens {
        let each = |token| match token {
            proc_macro2::TokenTree::Ident(it) if it == "Self" => name.clone().into(),
            proc_macro2::TokenTree::Group(it) => {
                proc_macro2::Group::new(it.delimiter(), replace(it.stream(), name)).into()
            }
            other => other,
        };
        tokens.into_iter().map(each).collect()
    }
    syn::parse2(replace(item.to_token_stream(), name))
}

fn trait_definition(mut definition: syn::ItemTrait, role: &Role) -> Result<Tokens> {
    let (p, hidden, objects) = (support(), hidden_attributes(&[]), has_objects(&definition));
    require_stage(&mut definition.generics);
    if !objects {
        definition
            .supertraits
            .extend::<[syn::TypeParamBound; 2]>([parse_quote!(Sized), parse_quote!(#p::Stage)]);
    }
    let (name, visibility, generics) =
        (definition.ident.clone(), definition.vis.clone(), definition.generics.clone());
    let trait_arguments = generics.split_for_impl().1;
    let the_trait = quote!(#name #trait_arguments);
    let marker = format_ident!("__{name}Method");
    let this = format_ident!("__Self");
    let sized = quote!(Self: Sized + #p::Stage);
    let (mut added, mut outside, mut table) = (Vec::new(), Vec::new(), Vec::new());
    for item in &mut definition.items {
        let TraitItem::Fn(method) = item else { continue };
        let role = Role::take(&mut method.attrs, role)?;
        require_stage(&mut method.sig.generics);
        let (signature, hidden) = (&method.sig, hidden_attributes(&method.attrs));
        let (real, public, describer) =
            (&signature.ident, public_name(signature), describer_name(signature));
        let (hash, path) = (name_hash(&public), quote!(<Self as #the_trait>::#real));
        let provided = match &mut method.default {
            Some(block) => {
                let described = description(
                    signature,
                    &public,
                    &self_name(),
                    &path,
                    &stage(&role, signature, block)?,
                );
                quote!({ #described })
            }
            None => quote!(;),
        };
        let parameters = signature.generics.split_for_impl().0;
        let bounds = signature.generics.where_clause.iter().flat_map(|it| &it.predicates);
        added.push(quote!(#hidden fn #describer #parameters() -> #p::Function where #sized, #(#bounds),* #provided));

        let mut all = joined(&generics, &signature.generics);
        let lifetimes = generics.lifetimes().map(|it| &it.lifetime);
        let key = generics_as_type(&all);
        let key = quote!((#key, #(&#lifetimes (),)*));
        let own = generic_arguments(&signature.generics);
        let describe =
            quote!(fn callee() -> #p::Callee { <#this as #the_trait>::#describer::<#(#own),*> });
        let mut object_generics = all.clone();
        object_generics.params.push(parse_quote!(#this: #the_trait + #p::Stage + ?Sized));
        all.params.push(parse_quote!(#this: #the_trait + #p::Stage));
        all.where_clause =
            Some(with_self_as(&all.where_clause, &this).unwrap_or(parse_quote!(where)));
        let (parameters, _, bounds) = all.split_for_impl();
        if objects {
            // The twin must not name `Self`, so the call's receiver says which `impl` is meant.
            let marker = quote!(#marker<#hash, #key>);
            let twin = twin(signature, &public, &path, &quote!(#p::ByReceiver<#marker>));
            added.push(quote!(#hidden #[inline(always)] #twin));
            table.push(quote!(#hash => <Self as #the_trait>::#describer,));
            outside.push(quote!(#hidden impl #parameters #p::MethodOf<#this> for #marker #bounds { #describe }));
            let (parameters, _, bounds) = object_generics.split_for_impl();
            let body = quote!(#p::Body::Virtual(|words| unsafe {
                <Self as #the_trait>::__impl_needs_staged_attribute(<&Self as #p::Stage>::read(words), #hash)
            }));
            let described = description(signature, &public, &self_name(), &path, &body);
            let described: Tokens = with_self_as(&described, &this)?;
            outside.push(
                quote!(#hidden impl #parameters #p::VirtualOn<#this> for #marker #bounds {
                    fn describe() -> #p::Function { #described }
                }),
            );
        } else {
            let twin =
                twin(signature, &public, &path, &quote!(#p::OnType<#marker<#hash, #key>, Self>));
            added.push(quote!(#hidden #[inline(always)] #twin));
            outside.push(quote!(#hidden impl #parameters #p::MethodOf<#this> for #marker<#hash, #key> #bounds { #describe }));
        }
    }
    added.push(quote!(#hidden fn __impl_needs_staged_attribute(&self, method: u64) -> #p::Callee;));
    added.push(quote!(#hidden fn __method(method: u64) -> #p::Callee where #sized {
        match method { #(#table)* _ => ::core::unreachable!() }
    }));
    definition.items.extend(added.into_iter().map(TraitItem::Verbatim));
    if objects {
        let (parameters, _, bounds) = generics.split_for_impl();
        outside
            .push(quote!(#hidden impl #parameters #p::Object for dyn #the_trait + '_ #bounds {}));
        outside.push(quote!(#hidden unsafe impl #parameters #p::Stage for dyn #the_trait + '_ #bounds {
            const SHAPE: #p::Shape = #p::Shape::Opaque;
            const WORDS: usize = 0;
            const MEMORY: #p::Memory = #p::Memory::UNSIZED;
            const TRACES: bool = true;
            unsafe fn write(&self, _: *mut u64) {}
            fn trace(&mut self, tracer: &mut #p::Tracer) { <Self as #the_trait>::__trace(self, tracer) }
        }));
    }
    definition
        .items
        .push(TraitItem::Verbatim(quote!(#hidden fn __trace(&mut self, tracer: &mut #p::Tracer);)));
    Ok(quote! {
        #definition
        #hidden #visibility struct #marker<const NAME: u64, Key>(::core::marker::PhantomData<Key>);
        #(#outside)*
    })
}

pub fn model(mut block: syn::ItemImpl) -> Result<Tokens> {
    let Some(name) = block.trait_.as_ref().and_then(|(path, _)| path.get_ident().cloned()) else {
        return refuse(&block.self_ty, "expected `impl NewTraitName for Type`");
    };
    let mut signatures = Vec::new();
    for method in methods(&mut block) {
        method.sig.ident =
            format_ident!("{MODEL_PREFIX}{}", method.sig.ident, span = method.sig.ident.span());
        signatures.push(with_plain_parameters(&method.sig).0);
    }
    let (attributes, generics) = (std::mem::take(&mut block.attrs), block.generics.clone());
    let (_, arguments, bounds) = generics.split_for_impl();
    block.trait_ = Some((parse_quote!(#name #arguments), Default::default()));
    let definition = parse_quote!(#(#attributes)* pub trait #name #generics: Sized #bounds {
        #(#[doc(hidden)] #signatures;)*
    });
    let (definition, block) =
        (trait_definition(definition, &Role::Staged)?, trait_impl(block, &Role::Staged)?);
    Ok(quote!(#definition #block))
}
