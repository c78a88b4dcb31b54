//! The expression that begins a timed call.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote_spanned;
use syn::Lit;

use crate::arguments::{Arguments, Key};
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
    let name = optional(arguments.value(Key::Name).cloned());
    let [warmup, sample] = [Key::Warmup, Key::Sample].map(|key| match arguments.value(key) {
        Some(value) => count(value, &runtime),
        None => hygienic!(0),
    });
    let [bytes, flops] = [Key::Bytes, Key::Flops]
        .map(|key| optional(arguments.value(key).map(|value| amount(value, &runtime))));
    // The second reference makes an unsized label, such as a `str`, fit `&dyn Display`.
    let label = arguments.value(Key::Label);
    let label = optional(label.map(|value| quote_spanned!(generated_at(value)=> &&(#value))));
    let named = arguments.value(Key::Stream);
    let stream = stream_choice(named, candidates, &runtime);
    let method = match start {
        Start::Guard => hygienic!(enter),
        Start::AsyncCall => hygienic!(detach),
    };

    let mut call = hygienic! {
        #runtime::Call {
            site: {
                static __GPU_TIMED_SITE: #runtime::Site = #runtime::Site::new(
                    #name,
                    || ::core::any::type_name_of_val(&|| ()),
                );
                #runtime::inventory::submit!(&__GPU_TIMED_SITE);
                &__GPU_TIMED_SITE
            },
            instance: ::core::any::type_name_of_val(&|| ()),
            warmup: #warmup,
            sample: #sample,
            bytes: #bytes,
            flops: #flops,
            label: #label,
            stream: #stream,
        }
        .#method()
    };
    if let Some(value) = named {
        let stream = quote_spanned!(generated_at(value)=> &(#value));
        call = hygienic! {
            match #stream {
                stream => #runtime::Probe(stream).gpu_timed_tie(#call),
            }
        };
    }
    hygienic! {
        if let ::core::option::Option::Some(_evaluating) = #runtime::Evaluating::begin() {
            #call
        } else {
            #runtime::Untimed::UNTIMED
        }
    }
}

/// With feature `off`: dead code that keeps what only the arguments use from looking unused.
pub(crate) fn mention<'a>(values: impl Iterator<Item = &'a TokenStream>) -> TokenStream {
    values
        .map(|value| hygienic!(if false { let _ = &(#value); }))
        .collect()
}

fn stream_choice(
    named: Option<&TokenStream>,
    candidates: &[Binding],
    runtime: &TokenStream,
) -> TokenStream {
    let probes = candidates.iter().map(|binding| {
        let (attributes, name) = (binding.attributes(), &binding.name);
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
    let stream = quote_spanned!(generated_at(value)=> stream);
    hygienic! {
        match #runtime::named_stream(#stream) {
            ::core::option::Option::Some(named) => named,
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

fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => hygienic!(::core::option::Option::Some(#value)),
        None => hygienic!(::core::option::Option::None),
    }
}
