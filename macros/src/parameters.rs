//! The variables that a function's parameters bind.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Attribute, FnArg, Pat, PatIdent, PatType, ReceiverKind, Signature, Type, parse_quote};

/// `self`, a parameter, or a variable in a parameter's pattern.
pub(crate) struct Binding<'a> {
    pub(crate) name: Ident,
    /// The parameter's `#[cfg]` attributes, which go on each generated use of the variable.
    pub(crate) conditions: TokenStream,
    /// Unknown for `self` and inside a pattern.
    written_type: Option<&'a Type>,
    is_reference: bool,
}

const PRIMITIVES: [&str; 17] = [
    "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
    "u32", "u64", "u128", "usize",
];

impl Binding<'_> {
    /// False for types that no crate can make a stream. Leaving them unprobed saves compile time
    /// and keeps lints such as `ptr_arg` working.
    pub(crate) fn may_be_stream(&self) -> bool {
        self.written_type.is_none_or(may_be_stream)
    }

    pub(crate) fn may_have_destructor(&self) -> bool {
        !self.is_reference && !self.written_type.is_some_and(is_primitive)
    }
}

/// In order of declaration.
pub(crate) fn bindings(signature: &Signature) -> Vec<Binding<'_>> {
    let mut all = Vec::new();
    for parameter in &signature.inputs {
        match parameter {
            FnArg::Receiver(receiver) => all.push(Binding {
                name: Ident::new("self", receiver.self_token.span),
                conditions: conditions(&receiver.attrs),
                written_type: None,
                is_reference: matches!(receiver.kind, ReceiverKind::Reference(..)),
            }),
            FnArg::Typed(typed) => {
                let written_type = matches!(*typed.pat, Pat::Ident(_)).then_some(&*typed.ty);
                all.extend(variables(&typed.pat).into_iter().map(|name| Binding {
                    name: name.clone(),
                    conditions: conditions(&typed.attrs),
                    written_type,
                    is_reference: matches!(*typed.ty, Type::Reference(_)),
                }));
            }
        }
    }
    all
}

/// Gives each `_` parameter a hidden name, so that an async block can take it.
pub(crate) fn name_wildcards(signature: &mut Signature) {
    for (place, parameter) in signature.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(typed) = parameter
            && matches!(*typed.pat, Pat::Wild(_))
        {
            let name = format_ident!("_unnamed{place}", span = Span::mixed_site());
            typed.pat = parse_quote!(#name);
        }
    }
}

/// Takes the `mut` off each plain by-value parameter that `wanted` accepts, and gives their patterns
/// as they were, for binding them again.
pub(crate) fn rebind(signature: &mut Signature, wanted: impl Fn(&Ident) -> bool) -> Vec<PatIdent> {
    let patterns = signature.inputs.iter_mut().filter_map(|parameter| match parameter {
        FnArg::Typed(PatType { attrs, pat, ty, .. })
            if attrs.is_empty() && !matches!(**ty, Type::Reference(_)) =>
        {
            match &mut **pat {
                Pat::Ident(plain @ PatIdent { by_ref: None, subpat: None, .. })
                    if wanted(&plain.ident) =>
                {
                    Some(PatIdent { mutability: plain.mutability.take(), ..plain.clone() })
                }
                _ => None,
            }
        }
        _ => None,
    });
    patterns.collect()
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

fn variables(pattern: &Pat) -> Vec<&Ident> {
    match pattern {
        Pat::Ident(binding) => vec![&binding.ident],
        Pat::Paren(inner) => variables(&inner.pat),
        Pat::Reference(inner) => variables(&inner.pat),
        Pat::Or(choice) => choice.cases.iter().take(1).flat_map(variables).collect(),
        Pat::Slice(slice) => slice.elems.iter().flat_map(variables).collect(),
        Pat::Tuple(tuple) => tuple.elems.iter().flat_map(variables).collect(),
        Pat::TupleStruct(tuple) => tuple.elems.iter().flat_map(variables).collect(),
        Pat::Struct(record) => {
            let unconditional = record.fields.iter().filter(|field| field.attrs.is_empty());
            unconditional.flat_map(|field| variables(&field.pat)).collect()
        }
        _ => Vec::new(),
    }
}

fn may_be_stream(written: &Type) -> bool {
    match written {
        Type::Reference(reference) => may_be_stream(&reference.elem),
        Type::Array(_) | Type::Slice(_) | Type::Tuple(_) | Type::Ptr(_) => false,
        _ => !is_primitive(written) && !is_named(written, &["String", "Vec"]),
    }
}

fn is_primitive(written: &Type) -> bool {
    is_named(written, &PRIMITIVES)
}

fn is_named(written: &Type, names: &[&str]) -> bool {
    let Type::Path(written) = written else {
        return false;
    };
    let segments = &written.path.segments;
    segments.len() == 1 && names.contains(&segments[0].ident.to_string().as_str())
}
