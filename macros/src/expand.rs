//! The new body of a timed function.
//!
//! No expansion may hold an `#[allow]`, which is an error in a crate that forbids that lint.

use proc_macro2::TokenStream;
use syn::Attribute;

use crate::OFF;
use crate::arguments::Arguments;
use crate::call::{self, Start};
use crate::function::{Function, FutureBody};
use crate::parameters::{self, Binding};
use crate::tokens::{hygienic, words};

pub(crate) fn function(
    arguments: &Arguments,
    attributes: &[Attribute],
    mut function: Function,
) -> TokenStream {
    let attributes = hygienic!(#(#attributes)*);
    if OFF {
        let used = words(&function.statements());
        let unused = arguments.expressions().filter(|value| !words(value).is_subset(&used));
        let untimed = untimed(unused, &function);
        return hygienic!(#attributes #untimed);
    }
    // Many of clippy's lints go by the shape of a body, so it gets the one that the user wrote.
    let named = arguments.expressions().filter(|value| !words(value).is_empty());
    let untimed = untimed(named, &function);
    let body = if function.signature.asyncness.is_some() {
        async_body(arguments, &mut function)
    } else if let Some(future) = function.future_body() {
        future_body(arguments, &function, &future)
    } else {
        let guard = call::begin(arguments, &candidates(&function, false), Start::Guard);
        let block = function.block();
        hygienic!(let __gpu_timed_call = #guard; #block)
    };
    let timed = function.with_body(&body);
    let runtime = arguments.runtime();
    hygienic! {
        #[cfg(not(clippy))] #attributes #timed
        #[cfg(clippy)] #runtime::verbatim! { #attributes #untimed }
    }
}

/// The parameters that may give the stream.
fn candidates(function: &Function, outlives_parameters: bool) -> Vec<Binding<'_>> {
    // Probing an unused parameter would hide its warning, and the work cannot be on its stream.
    let used = words(&function.statements());
    let mut candidates = parameters::bindings(&function.signature);
    candidates.retain(|binding| {
        let name = binding.name.to_string();
        let never_warns = name == "self" || name.starts_with('_');
        binding.may_be_stream() && (used.contains(&name) || never_warns && !outlives_parameters)
    });
    candidates
}

fn async_body(arguments: &Arguments, function: &mut Function) -> TokenStream {
    let runtime = arguments.runtime();
    parameters::name_wildcards(&mut function.signature);
    let begin = begin_async(arguments, function);
    let block = function.block();
    // A block drops its captures in order of first use, and a function its parameters last first.
    let bindings = parameters::bindings(&function.signature);
    let captures =
        bindings.iter().rev().filter(|binding| binding.may_have_destructor()).map(|binding| {
            let Binding { conditions, name, .. } = binding;
            hygienic!(#conditions let _ = &#name;)
        });
    // Returning a `!` would be unreachable code, and nothing is coerced to that type.
    let has_output = !function.never_returns();
    let output =
        has_output.then(|| hygienic!(let __gpu_timed_output = #runtime::Output::INFERRED;));
    // Written twice, it hands the function's return type to the block, for `?` and coercions.
    let dead_return = has_output.then(|| {
        hygienic! {
            if let ::core::option::Option::Some(__gpu_timed_value) = __gpu_timed_output.none() {
                return __gpu_timed_value;
            }
        }
    });
    let polls = time_polls(&hygienic!(async move { #dead_return #(#captures)* #block }));
    hygienic!(#output #dead_return #begin #polls)
}

/// A variable that was ever borrowed keeps its room in a future until its scope ends, even after a
/// move. So owned parameters are probed in a scope of their own.
fn begin_async(arguments: &Arguments, function: &mut Function) -> TokenStream {
    let candidates = candidates(function, false);
    let call = call::begin(arguments, &candidates, Start::AsyncCall);
    let mut probed: Vec<_> = candidates.into_iter().map(|binding| binding.name).collect();
    let in_arguments: Vec<_> = arguments.expressions().flat_map(words).collect();
    probed.retain(|name| !in_arguments.contains(&name.to_string()));
    let patterns = parameters::rebind(&mut function.signature, |name| probed.contains(name));
    let names: Vec<_> = patterns.iter().map(|pattern| &pattern.ident).collect();
    hygienic! {
        let (__gpu_timed_call, #(#patterns),*) = {
            #(let #names = #names;)*
            (#call, #(#names),*)
        };
    }
}

/// Keeps the body's form, by which attributes such as `tracing::instrument` know it too.
fn future_body(arguments: &Arguments, function: &Function, future: &FutureBody) -> TokenStream {
    // A returned future keeps alive only the parameters that it uses.
    let call = call::begin(arguments, &candidates(function, true), Start::AsyncCall);
    let FutureBody { keywords, block, .. } = future;
    let polls = time_polls(&hygienic!(#keywords #block));
    let future = future.with_future(hygienic!(#keywords #polls));
    hygienic!(let __gpu_timed_call = #call; #future)
}

/// Pins the body where it is made. In a debug build, each move would leave a copy on the stack.
fn time_polls(body: &TokenStream) -> TokenStream {
    // These braces have our edition, so the wrapper is dropped before the body in 2021 too.
    hygienic!({
        let __gpu_timed_body = ::core::pin::pin!(#body);
        __gpu_timed_call.time(__gpu_timed_body).await
    })
}

/// The function as it was written, but for a mention of each of `values`.
fn untimed<'a>(values: impl Iterator<Item = &'a TokenStream>, function: &Function) -> TokenStream {
    let mentions = call::mention(values);
    let is_bare = mentions.is_empty() || function.future_body().is_some();
    let rest = if is_bare { function.statements() } else { function.block() };
    function.with_body(&hygienic!(#mentions #rest))
}
