//! The expression that begins a timed call.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};
use syn::Lit;

use crate::arguments::{Argument, Arguments, Key};
use crate::parameters::Binding;
use crate::tokens::{generated_at, hygienic, leaves};

/// What the expression gives.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Guard,
    AsyncCall,
}

/// Evaluates the arguments and begins the call. Their temporaries end with the expression, so a
/// lock that an argument takes is free again in the body.
pub(crate) fn begin(arguments: &Arguments, candidates: &[Binding], start: Start) -> TokenStream {
    let runtime = arguments.runtime();
    let name = match arguments.value(Key::Name) {
        Some(name) => hygienic!(::core::option::Option::Some(#name)),
        None => hygienic!(::core::option::Option::None),
    };
    let (number_fields, numbers): (Vec<_>, Vec<_>) =
        arguments.iter().filter_map(|argument| number(argument, &runtime)).unzip();
    // The second reference makes an unsized label, such as a `str`, fit `&dyn Display`.
    let label = arguments.value(Key::Label).map(|value| {
        quote_spanned!(generated_at(value)=> label: ::core::option::Option::Some(&&(#value)),)
    });
    let named = arguments.value(Key::Stream);
    let stream = stream_choice(named, candidates, &runtime);
    let method = match start {
        Start::Guard => hygienic!(enter),
        Start::AsyncCall => hygienic!(detach),
    };

    let mut call = hygienic! {
        #runtime::Call {
            #(#number_fields,)*
            #label
            stream: #stream,
            ..#runtime::plain_call(
                {
                    enum __GpuTimedSite {}
                    static __GPU_TIMED_SITE: #runtime::Site =
                        #runtime::Site::new(#name, ::core::any::type_name::<__GpuTimedSite>);
                    #runtime::list_site!(__GPU_TIMED_SITE);
                    &__GPU_TIMED_SITE
                },
                || {},
            )
        }
        .#method()
    };
    if let Some(value) = named {
        let stream = quote_spanned!(generated_at(value)=> &(#value));
        call = hygienic! {
            match #stream {
                __gpu_timed_stream => #runtime::Probe(__gpu_timed_stream).gpu_timed_tie(#call),
            }
        };
    }
    hygienic! {
        if let ::core::option::Option::Some(__gpu_timed_evaluating) = #runtime::Evaluating::begin() {
            #(#numbers)*
            #call
        } else {
            #runtime::Untimed::UNTIMED
        }
    }
}

/// Where nothing is timed: dead code that keeps what only the arguments use from looking unused.
pub(crate) fn mention<'a>(values: impl Iterator<Item = &'a TokenStream>) -> TokenStream {
    values.map(|value| hygienic!(if false { let _ = &(#value); })).collect()
}

/// A numeric argument as a field of `Call`, and the statement that works out its value.
fn number(argument: &Argument, runtime: &TokenStream) -> Option<(TokenStream, TokenStream)> {
    let name = argument.word.to_string();
    let field = Ident::new(&name, Span::mixed_site());
    let variable = format_ident!("__gpu_timed_{name}", span = Span::mixed_site());
    match argument.key {
        Key::Warmup | Key::Sample => {
            let count = count(&argument.value, runtime);
            Some((hygienic!(#field: #count), TokenStream::new()))
        }
        Key::Bytes | Key::Flops => {
            let amount = amount(&argument.value, runtime);
            let field = hygienic!(#field: ::core::option::Option::Some(#variable));
            Some((field, hygienic!(let #variable = #amount;)))
        }
        Key::Stream | Key::Name | Key::Label | Key::Skip | Key::Crate => None,
    }
}

fn stream_choice(
    named: Option<&TokenStream>,
    candidates: &[Binding],
    runtime: &TokenStream,
) -> TokenStream {
    let probes = candidates.iter().map(|binding| {
        let (attributes, name) = (&binding.conditions, &binding.name);
        hygienic!(#attributes #runtime::Probe(&#name).gpu_timed_stream())
    });
    let by_type = if candidates.is_empty() {
        hygienic!(#runtime::StreamChoice::Unknown)
    } else {
        hygienic!(#runtime::sole_stream(&[#(#probes),*]))
    };
    let Some(value) = named else {
        return by_type;
    };
    let stream = quote_spanned!(generated_at(value)=> __gpu_timed_stream);
    hygienic! {
        match #runtime::named_stream(#stream) {
            ::core::option::Option::Some(__gpu_timed_named) => {
                #runtime::Probe(#stream).gpu_timed_name(__gpu_timed_named)
            }
            ::core::option::Option::None => #by_type,
        }
    }
}

fn count(value: &TokenStream, runtime: &TokenStream) -> TokenStream {
    if is_untyped_integer(value) {
        return value.clone();
    }
    quote_spanned!(generated_at(value)=> #runtime::count(const { #value }))
}

fn amount(value: &TokenStream, runtime: &TokenStream) -> TokenStream {
    let width = is_untyped_integer(value).then(|| hygienic!(::<::core::primitive::u64>));
    hygienic!(#runtime::amount #width(#value))
}

/// Whether it is arithmetic on plain literals, such as `4 << 30`, which would overflow the `i32`
/// that Rust falls back to.
fn is_untyped_integer(value: &TokenStream) -> bool {
    leaves(value.clone()).into_iter().all(|token| match token {
        TokenTree::Literal(literal) => {
            matches!(Lit::new(literal), Lit::Int(integer) if integer.suffix().is_empty())
        }
        other => matches!(other, TokenTree::Punct(_)),
    })
}
