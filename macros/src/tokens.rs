//! Small questions about raw tokens.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;

/// Every token that is not a group, at any depth.
pub(crate) fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    fn collect(tokens: TokenStream, into: &mut Vec<TokenTree>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => collect(group.stream(), into),
                leaf => into.push(leaf),
            }
        }
    }
    let mut all = Vec::new();
    collect(tokens, &mut all);
    all
}

/// Every identifier and keyword, at any depth.
pub(crate) fn words(tokens: &impl ToTokens) -> HashSet<String> {
    leaves(tokens.to_token_stream())
        .iter()
        .filter_map(|token| match token {
            TokenTree::Ident(word) => Some(word.to_string()),
            _ => None,
        })
        .collect()
}

/// The tokens without the invisible groups that `macro_rules!` puts around its fragments.
pub(crate) fn visible(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<TokenTree> {
    tokens
        .into_iter()
        .flat_map(|token| match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                visible(group.stream())
            }
            other => vec![other],
        })
        .collect()
}

pub(crate) fn braced(span: Span, content: TokenStream) -> Group {
    let mut group = Group::new(Delimiter::Brace, content);
    group.set_span(span);
    group
}

/// A span whose errors point at `tokens`, but which lints know to be a macro's.
pub(crate) fn generated_at(tokens: &impl Spanned) -> Span {
    tokens.span().resolved_at(Span::mixed_site())
}

/// `quote!` whose variables are hidden from the user's code. They still need odd names, because a
/// variable cannot shadow one of the user's statics or constants.
macro_rules! hygienic {
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use hygienic;
