//! Expands `#[ironwave::test]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, ItemFn, Meta, Token};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let options = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(options)?;
    let options: Vec<_> = options.iter().map(option).collect::<Result<_, _>>()?;
    let mut body: ItemFn = syn::parse2(item)?;
    let attributes = std::mem::take(&mut body.attrs);
    let (name, inputs) = (&body.sig.ident, &body.sig.inputs);
    let run = match inputs.len() {
        0 => quote!(),
        1 => quote!(_run),
        _ => {
            let text = "a test takes nothing, or one `ironwave::testing::Run`";
            return Err(Error::new_spanned(inputs, text));
        }
    };
    let call = match body.sig.asyncness {
        Some(_) => quote!(run_async(async |_run| #name(#run).await)),
        None => quote!(run(|_run| #name(#run))),
    };
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #body
            ::ironwave::testing::Check::new()
                .named(::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)))
                #(#options)*
                .#call
        }
    })
}

fn option(option: &Meta) -> syn::Result<TokenStream> {
    let name = option.path().require_ident()?;
    let method = format_ident!("with_{name}", span = name.span());
    match option {
        Meta::Path(_) => Ok(quote!(.#method())),
        Meta::NameValue(pair) => {
            let value = &pair.value;
            Ok(quote!(.#method(#value)))
        }
        Meta::List(list) => Err(Error::new_spanned(list, "write `name` or `name = value`")),
    }
}
