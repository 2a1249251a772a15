//! Expands `#[derive(ironwave::Pod)]`. bytemuck's own needs that crate among the user's dependencies.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Meta, Token};

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let item: DeriveInput = syn::parse2(item)?;
    let name = &item.ident;
    let (Data::Struct(data), true) = (&item.data, item.generics.params.is_empty()) else {
        return Err(Error::new_spanned(
            name,
            "`Pod` needs a struct with no generic parameters",
        ));
    };
    let mut has_layout = false;
    for attribute in item.attrs.iter().filter(|it| it.path().is_ident("repr")) {
        let hints = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        has_layout |= hints
            .iter()
            .any(|it| it.path().is_ident("C") || it.path().is_ident("transparent"));
    }
    if !has_layout {
        return Err(Error::new_spanned(
            name,
            "`Pod` needs `#[repr(C)]`, so that a kernel finds the fields",
        ));
    }
    let types = data.fields.iter().map(|field| &field.ty);
    let complaint = format!("`{name}` has padding; fill it with a field");
    Ok(quote! {
        const _: () = {
            const fn size_of_pod<T: ::ironwave::bytemuck::Pod>() -> usize {
                ::core::mem::size_of::<T>()
            }
            ::core::assert!(::core::mem::size_of::<#name>() == 0 #(+ size_of_pod::<#types>())*, #complaint);
            unsafe impl ::ironwave::bytemuck::Zeroable for #name {}
            unsafe impl ::ironwave::bytemuck::Pod for #name {}
        };
    })
}
