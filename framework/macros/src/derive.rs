//! `#[derive(Stage)]` and `#[derive(StageEq)]`.

use proc_macro2::TokenStream as Tokens;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Ident, Member, Result, Type, parse_quote};

use crate::body::near;
use crate::function::{hidden_attributes, require_stage};
use crate::{refuse, support};

/// A struct, or one variant of an enum.
struct Record<'a> {
    name: String,
    path: Tokens,
    tag: Tokens,
    members: Vec<Member>,
    types: Vec<&'a Type>,
}

impl<'a> Record<'a> {
    fn new(name: &Ident, path: Tokens, tag: Tokens, fields: &'a syn::Fields) -> Self {
        let (members, types) =
            (fields.members().collect(), fields.iter().map(|it| &it.ty).collect());
        Record { name: name.to_string(), path, tag, members, types }
    }

    /// A pattern that binds each field, and the bindings.
    fn pattern(&self, prefix: &str) -> (Tokens, Vec<Ident>) {
        let Record { path, members, .. } = self;
        let names: Vec<_> =
            (0..members.len()).map(|index| format_ident!("{prefix}{index}")).collect();
        (quote!(#path { #(#members: #names),* }), names)
    }

    fn fields(&self, offset: impl Fn(&Member) -> Tokens) -> Tokens {
        let p = support();
        let fields = self.members.iter().zip(&self.types).map(|(member, ty)| {
            let (name, offset) = (member.to_token_stream().to_string(), offset(member));
            let ty = quote_spanned!(near(ty)=> #p::type_of::<#ty>);
            quote!(#p::Field { name: #name, offset: #offset, ty: #ty })
        });
        quote!(&[#(#fields),*])
    }
}

fn records(input: &DeriveInput) -> Result<Vec<Record<'_>>> {
    match &input.data {
        Data::Struct(it) => Ok(vec![Record::new(&input.ident, quote!(Self), quote!(), &it.fields)]),
        Data::Enum(it) => {
            let (mut base, mut distance) = (quote!(0), 0i128);
            let mut records = Vec::new();
            for syn::Variant { ident, fields, discriminant, .. } in &it.variants {
                if let Some((_, value)) = discriminant {
                    let ty = integer_repr(input).unwrap_or(format_ident!("isize"));
                    (base, distance) = (quote!({ let tag: #ty = #value; tag as i128 }), 0);
                }
                records.push(Record::new(
                    ident,
                    quote!(Self::#ident),
                    quote!(((#base + #distance) as u64)),
                    fields,
                ));
                distance += 1;
            }
            Ok(records)
        }
        Data::Union(it) => refuse(it.union_token, "a union cannot be staged"),
    }
}

fn integer_repr(input: &DeriveInput) -> Option<Ident> {
    let mut reprs = input.attrs.iter().filter(|it| it.path().is_ident("repr"));
    reprs.find_map(|it| {
        it.parse_args::<Ident>().ok().filter(|name| name.to_string().starts_with(['u', 'i']))
    })
}

pub fn stage(mut input: DeriveInput) -> Result<Tokens> {
    require_stage(&mut input.generics);
    let (p, name, records) = (support(), &input.ident, records(&input)?);
    let is_enum = matches!(input.data, Data::Enum(_));
    let (mut sizes, mut writes, mut reads, mut traces, mut addresses) =
        (vec![], vec![], vec![], vec![], vec![]);
    for record in &records {
        let Record { path, tag, members, types, .. } = record;
        let (pattern, names) = record.pattern("field");
        let put_tag = is_enum.then(|| quote!(writer.put(&#tag);));
        sizes.push(quote!(0 #(+ <#types as #p::Stage>::WORDS)*));
        writes.push(quote!(#pattern => { #put_tag #(writer.put(#names);)* }));
        reads.push(quote!(#path { #(#members: reader.take()),* }));
        traces.push(quote!(#pattern => { #(#p::Stage::trace(#names, tracer);)* }));
        let indices = 0..names.len() as u64;
        addresses.push(quote!(#pattern => match field {
            #(#indices => (#names as *const _ as *const u8) as u64,)*
            _ => #tag,
        },));
    }
    let (shape, words, read) = if is_enum {
        let variants = records.iter().map(|record| {
            let (Record { name, tag, .. }, fields) = (record, record.fields(|_| quote!(0)));
            quote!(#p::Variant { name: #name, tag: #tag, fields: #fields })
        });
        let storage = match integer_repr(&input) {
            Some(ty) => quote!(#p::Storage::Tagged(#p::type_of::<#ty>)),
            None => quote!(#p::Storage::Unknown),
        };
        let tags = records.iter().map(|it| &it.tag);
        (
            quote!(#p::Shape::Enum(#p::Enum {
                variants: &[#(#variants),*],
                storage: #storage,
                locate: |words| unsafe {
                    let field = *words.add(1);
                    *words = match &*(*words as *const Self) { #(#addresses)* }
                },
            })),
            quote!(1 + #p::largest(&[#(#sizes),*])),
            quote!(match reader.take::<u64>() {
                #(tag if tag == #tags => #reads,)*
                _ => ::core::unreachable!("a register holds a tag of no variant"),
            }),
        )
    } else {
        let fields = records[0].fields(|member| quote!(::core::mem::offset_of!(Self, #member)));
        (quote!(#p::Shape::Struct(#fields)), sizes.remove(0), reads.remove(0))
    };
    let all_types: Vec<_> = records.iter().flat_map(|it| &it.types).collect();
    // rustc may reorder the fields of a struct, but not those of an enum with a `repr`.
    let in_order = match is_enum {
        true => integer_repr(&input).is_some_and(|it| it == "u64"),
        false => all_types.len() == 1,
    };
    let ((parameters, arguments, bounds), hidden) =
        (input.generics.split_for_impl(), hidden_attributes(&[]));
    Ok(quote!(#hidden unsafe impl #parameters #p::Stage for #name #arguments #bounds {
        const SHAPE: #p::Shape = #shape;
        const WORDS: usize = #words;
        const MEMORY: #p::Memory = #p::Memory::of::<Self>();
        const TRACES: bool = false #(|| <#all_types as #p::Stage>::TRACES)*;
        const IS_WORDS: bool = #in_order #(&& <#all_types as #p::Stage>::IS_WORDS)*;

        #[inline]
        unsafe fn write(&self, words: *mut u64) {
            unsafe {
                let mut writer = #p::Writer(words);
                match self { #(#writes)* }
                writer.fill_to(words.add(<Self as #p::Stage>::WORDS));
            }
        }

        #[inline]
        unsafe fn read(words: *const u64) -> Self {
            let mut reader = #p::Reader(words);
            unsafe { #read }
        }

        #[inline]
        fn trace(&mut self, tracer: &mut #p::Tracer) {
            match self { #(#traces)* }
        }
    }))
}

pub fn stage_eq(mut input: DeriveInput) -> Result<Tokens> {
    let p = support();
    let names: Vec<Ident> = input.generics.type_params().map(|it| it.ident.clone()).collect();
    for name in names {
        input.generics.make_where_clause().predicates.push(parse_quote!(#name: #p::StageEq));
    }
    let arms = records(&input)?.into_iter().map(|record| {
        let ((left, a), (right, b)) = (record.pattern("left"), record.pattern("right"));
        quote!((#left, #right) => true #(&& #p::ops::eq(#a, #b))*,)
    });
    let (name, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let hidden = hidden_attributes(&[]);
    Ok(quote! {
        #hidden impl #parameters ::core::cmp::PartialEq for #name #arguments #bounds {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                match (self, other) { #(#arms)* _ => false }
            }
        }
        #hidden unsafe impl #parameters #p::StageEq for #name #arguments #bounds {}
    })
}
