//! The attribute behind gpu-timed. Depend on `gpu-timed` instead.

#![allow(clippy::single_match_else, reason = "one-line arms read better than `if let` here")]

mod arguments;
mod attribute;
mod call;
mod container;
mod expand;
mod function;
mod parameters;
mod scope;
mod tokens;

use proc_macro::TokenStream;

use crate::attribute::Origin;

/// Whether the macros leave the user's code as it is.
const OFF: bool = cfg!(feature = "off");

#[allow(missing_docs, reason = "documented where gpu-timed re-exports it")]
#[proc_macro_attribute]
pub fn gpu_timed(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(arguments.into(), item.into(), Origin::Written).into()
}

/// What an annotated `impl`, `trait` or `mod` puts on the items inside it.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn gpu_timed_inherited(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(arguments.into(), item.into(), Origin::Inherited).into()
}

/// `gpu_timed::scope!`, with the path of the crate before the name.
#[doc(hidden)]
#[proc_macro]
pub fn scope(input: TokenStream) -> TokenStream {
    scope::expand(input.into()).into()
}

/// Keeps code that is configured out from being parsed, which would repeat its syntax errors.
#[doc(hidden)]
#[proc_macro]
pub fn verbatim(input: TokenStream) -> TokenStream {
    input
}
