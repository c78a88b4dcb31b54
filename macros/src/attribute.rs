//! Works out which arguments apply to an item, and what kind of item it is.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result};

use crate::arguments::{Arguments, Key};
use crate::container::{self, Kind};
use crate::expand;
use crate::function::Function;

/// How the attribute came to be on an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Written,
    /// From an enclosing item, so what cannot be timed is left alone without an error.
    Inherited,
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream, origin: Origin) -> TokenStream {
    let split = |input: ParseStream| Ok((input.call(Attribute::parse_outer)?, input.parse()?));
    let Ok((mut attributes, item)): Result<(_, TokenStream)> = split.parse2(item.clone()) else {
        return item;
    };
    let inherited = take(&mut attributes, "gpu_timed_inherited");
    let repeated = take(&mut attributes, "gpu_timed");

    let timed = || {
        if let Some(repeated) = repeated {
            let message = "`#[gpu_timed]` is given twice; put all the arguments in one";
            return Err(Error::new_spanned(repeated, message));
        }
        let (own, outer) = match (origin, inherited) {
            (Origin::Inherited, _) => (TokenStream::new(), arguments),
            (Origin::Written, Some(outer)) => (arguments, outer.parse_args()?),
            (Origin::Written, None) => (arguments, TokenStream::new()),
        };
        let (own, outer) = (Arguments::parse(own)?, Arguments::parse(outer)?);
        expand_item(own, outer, &attributes, &item)
    };
    // The item is emitted after an error too, so that its users raise no errors of their own.
    match timed() {
        Ok(timed) => timed,
        Err(_) if origin == Origin::Inherited => quote!(#(#attributes)* #item),
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#error #(#attributes)* #item)
        }
    }
}

fn expand_item(
    mut arguments: Arguments,
    mut outer: Arguments,
    attributes: &[Attribute],
    item: &TokenStream,
) -> Result<TokenStream> {
    let tokens: Vec<TokenTree> = item.clone().into_iter().collect();
    let skip = arguments.get(Key::Skip).is_some();
    match container::classify(&tokens) {
        Some(Kind::Function) | None if skip => Ok(quote!(#(#attributes)* #item)),
        Some(Kind::Function) => {
            let function: Function = syn::parse2(item.clone())?;
            function.check(attributes)?;
            if function.signature.receiver().is_none() {
                outer.forget_self();
            }
            arguments.inherit(outer);
            Ok(expand::function(&arguments, attributes, function))
        }
        Some(kind) => {
            arguments.inherit(outer);
            let container = container::expand(&arguments, kind, tokens)?;
            Ok(quote!(#(#attributes)* #container))
        }
        None => Err(Error::new(
            proc_macro2::Span::call_site(),
            "`#[gpu_timed]` goes on a function, an `impl`, a `trait` or an inline `mod`; \
             to time part of a function, use `gpu_timed::scope!`",
        )),
    }
}

/// Removes the attributes called `name` and gives the first.
fn take(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let is_named = |attribute: &mut Attribute| {
        let last = attribute.path().segments.last();
        last.is_some_and(|segment| segment.ident == name)
    };
    let taken: Vec<Attribute> = attributes.extract_if(.., is_named).collect();
    taken.into_iter().next()
}
