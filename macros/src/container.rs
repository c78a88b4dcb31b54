//! The attribute on an `impl`, a `trait` or an inline `mod`.
//!
//! Each item inside gets a hidden attribute after all of its own. A `#[gpu_timed]` on the item
//! therefore expands first and takes the hidden one away, even from behind `cfg_attr` or an alias.
//! Items are only told apart, never parsed, so a half-typed one does not affect its neighbours.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::arguments::{Arguments, Key};
use crate::tokens::{braced, hygienic, visible, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    ImplOrTrait,
    Module,
}

/// The kind of an item that has no attributes in front, if it can be timed.
pub(crate) fn classify(item: &[TokenTree]) -> Option<Kind> {
    for token in visible(item.iter().cloned()) {
        match token {
            TokenTree::Ident(word) => match word.to_string().as_str() {
                "fn" => return Some(Kind::Function),
                "impl" | "trait" => return Some(Kind::ImplOrTrait),
                "mod" => return Some(Kind::Module),
                "pub" | "default" | "const" | "async" | "unsafe" | "extern" => {}
                _ => return None,
            },
            // The rest of `pub(crate)` or `extern "C"`.
            TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => {}
            TokenTree::Literal(_) => {}
            _ => return None,
        }
    }
    None
}

pub(crate) fn expand(
    arguments: &Arguments,
    kind: Kind,
    mut tokens: Vec<TokenTree>,
) -> Result<TokenStream> {
    if let Some(name) = arguments.get(Key::Name) {
        return Err(name.error("`name` would merge all these functions; put it on one of them"));
    }
    let Some(TokenTree::Group(body)) = visible(tokens.pop()).pop() else {
        let message = "`#[gpu_timed]` needs the items between braces; annotate them in their file";
        return Err(Error::new(Span::call_site(), message));
    };

    let runtime = arguments.runtime();
    let mut items = body.stream();
    let needs_import = kind == Kind::Module && words(&items).contains("gpu_timed");
    if arguments.get(Key::Skip).is_none() {
        items = mark_items(items, &hygienic!(#[#runtime::gpu_timed_inherited(#arguments)]));
    }
    if needs_import {
        // A glob gives way to the module's own import, if it has one.
        items.extend(hygienic!(use #runtime::attribute::*;));
    }
    let body = braced(body.span(), items);
    Ok(quote!(#(#tokens)* #body))
}

fn mark_items(items: TokenStream, mark: &TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = items.into_iter().collect();
    let mut marked = TokenStream::new();
    // A brace group in mid-item splits it early. That is harmless: what follows is never a keyword
    // that starts an item.
    for piece in tokens.split_inclusive(ends_item) {
        let (attributes, item) = piece.split_at(attribute_tokens(piece));
        marked.extend(attributes.iter().cloned());
        if let [TokenTree::Group(fragment)] = item
            && fragment.delimiter() == Delimiter::None
        {
            let inside = mark_items(fragment.stream(), mark);
            marked.extend([TokenTree::from(Group::new(Delimiter::None, inside))]);
            continue;
        }
        let has_body = matches!(item.last(), Some(TokenTree::Group(_)));
        if has_body && classify(item).is_some() {
            marked.extend(mark.clone());
        }
        marked.extend(item.iter().cloned());
    }
    marked
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => punct.as_char() == ';',
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            group.stream().into_iter().last().is_some_and(|last| ends_item(&last))
        }
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    }
}

/// How many tokens at the start are inner or outer attributes.
fn attribute_tokens(piece: &[TokenTree]) -> usize {
    let is_attribute_part = |token: &&TokenTree| match token {
        TokenTree::Punct(punct) => matches!(punct.as_char(), '#' | '!'),
        TokenTree::Group(group) => group.delimiter() == Delimiter::Bracket,
        _ => false,
    };
    piece.iter().take_while(is_attribute_part).count()
}
