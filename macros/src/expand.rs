//! The new body of a timed function.

use proc_macro2::TokenStream;

use crate::OFF;
use crate::arguments::Arguments;
use crate::call::{self, Start};
use crate::function::{Function, FutureBody};
use crate::parameters;
use crate::tokens::{hygienic, words};

pub(crate) fn function(arguments: &Arguments, mut function: Function) -> TokenStream {
    let body = if OFF {
        untimed_body(arguments, &function)
    } else if function.signature.asyncness.is_some() {
        parameters::name_wildcards(&mut function.signature);
        async_body(arguments, &function)
    } else if let Some(future) = function.future_body() {
        future_body(arguments, &function, &future)
    } else {
        let (guard, block) = (begin(arguments, &function, Start::Guard), function.block());
        hygienic!(#guard #block)
    };
    function.with_body(&body)
}

/// The statement that begins the call and binds it to `__gpu_timed_call`.
fn begin(arguments: &Arguments, function: &Function, start: Start) -> TokenStream {
    // Probing an unused parameter would hide its warning, and the work cannot be on its stream.
    let used = words(&function.statements());
    // A returned future keeps alive only the parameters that it uses.
    let outlives_parameters =
        function.signature.asyncness.is_none() && matches!(start, Start::AsyncCall);
    let mut candidates = parameters::bindings(&function.signature);
    candidates.retain(|binding| {
        let name = binding.name.to_string();
        let never_warns = name == "self" || name.starts_with('_');
        binding.may_be_stream() && (used.contains(&name) || never_warns && !outlives_parameters)
    });
    let call = call::begin(arguments, &candidates, start);
    hygienic!(let __gpu_timed_call = #call;)
}

fn async_body(arguments: &Arguments, function: &Function) -> TokenStream {
    let runtime = arguments.runtime();
    let call = begin(arguments, function, Start::AsyncCall);
    let block = function.block();
    // A block drops its captures in order of first use, and a function its parameters last first.
    let bindings = parameters::bindings(&function.signature);
    let captures =
        bindings.iter().rev().filter(|binding| binding.may_have_destructor()).map(|binding| {
            let (attributes, name) = (binding.attributes(), &binding.name);
            hygienic!(#attributes let _ = &#name;)
        });
    // Written twice, it hands the function's return type to the block, for `?` and coercions.
    let dead_return = hygienic! {
        #[allow(unreachable_code, clippy::diverging_sub_expression)]
        if false {
            return __gpu_timed_output.value();
        }
    };
    hygienic! {
        let __gpu_timed_output = #runtime::Output::INFERRED;
        #dead_return
        #call
        __gpu_timed_call.time(async move {
            #dead_return
            #(#captures)*
            #block
        })
        .await
    }
}

/// Keeps the body's form, by which attributes such as `tracing::instrument` know it too.
fn future_body(arguments: &Arguments, function: &Function, future: &FutureBody) -> TokenStream {
    let call = begin(arguments, function, Start::AsyncCall);
    let FutureBody { keywords, block, .. } = future;
    let future =
        future.with_future(hygienic!(#keywords { __gpu_timed_call.time(#keywords #block).await }));
    hygienic!(#call #future)
}

fn untimed_body(arguments: &Arguments, function: &Function) -> TokenStream {
    let statements = &function.statements();
    let used = words(statements);
    let mentions =
        call::mention(arguments.expressions().filter(|value| !words(value).is_subset(&used)));
    if mentions.is_empty() || function.future_body().is_some() {
        return hygienic!(#mentions #statements);
    }
    let block = function.block();
    hygienic!(#mentions #block)
}
