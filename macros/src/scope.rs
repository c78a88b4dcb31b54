//! `scope!`: a guard for part of a function.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Result, Token};

use crate::OFF;
use crate::arguments::{Argument, Arguments, Key};
use crate::call::{self, Start};
use crate::tokens::{hygienic, words};

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let arguments = match parse.parse2(input) {
        Ok(arguments) => arguments,
        Err(error) => {
            let error = error.into_compile_error();
            return hygienic!({ #error });
        }
    };
    if OFF {
        let runtime = arguments.runtime();
        let mentions =
            call::mention(arguments.expressions().filter(|value| !words(value).is_empty()));
        return hygienic!({ #mentions #runtime::Guard::OFF });
    }
    let guard = call::begin(&arguments, &[], Start::Guard);
    hygienic!((#guard))
}

fn parse(input: ParseStream) -> Result<Arguments> {
    let runtime: TokenTree = input.parse()?;
    input.parse::<Token![,]>()?;
    if input.is_empty() || input.peek2(Token![=]) {
        let message = "a scope starts with its name, as in `scope!(\"attention\")`";
        return Err(Error::new(input.span(), message));
    }
    let name: Expr = input.parse()?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }

    let mut arguments = Arguments::parse(input.parse()?)?;
    if let Some(skip) = arguments.get(Key::Skip) {
        return Err(skip
            .error("`skip` is for a function in an annotated `impl` or `mod`; remove the scope"));
    }
    if let Some(name) = arguments.get(Key::Name) {
        return Err(name.error("this scope already has a name; remove `name`"));
    }
    for (key, word, value) in [
        (Key::Name, quote!(name), name.into_token_stream()),
        (Key::Crate, quote!(crate), runtime.into()),
    ] {
        arguments.or_insert(Argument { key, word, value });
    }
    Ok(arguments)
}
