//! A function whose body is kept as tokens, so that a half-typed one passes through.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, Lifetime, Result, Signature, Token, Visibility};

use crate::tokens::{braced, visible, words};

pub(crate) struct Function {
    visibility: Visibility,
    defaultness: Option<Token![default]>,
    pub(crate) signature: Signature,
    inner_attributes: Vec<Attribute>,
    /// The user's own braces, without the inner attributes.
    body: Group,
}

/// A body that only makes a future: `async move {…}`, alone or in `Box::pin(…)`.
pub(crate) struct FutureBody {
    /// `Box::pin` and the span of its parentheses.
    pin: Option<(Vec<TokenTree>, Span)>,
    /// `async` or `async move`.
    pub(crate) keywords: TokenStream,
    pub(crate) block: Group,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let visibility = input.parse()?;
        let defaultness = input.parse()?;
        let signature = input.parse()?;
        let no_body =
            input.error("this function has no body to time; annotate its implementations");
        let Some(TokenTree::Group(mut body)) = visible(input.parse::<TokenStream>()?).pop() else {
            return Err(no_body);
        };
        let split = |body: ParseStream| Ok((body.call(Attribute::parse_inner)?, body.parse()?));
        let (inner_attributes, statements) = split.parse2(body.stream())?;
        if !inner_attributes.is_empty() {
            body = braced(body.span(), statements);
        }
        Ok(Self { visibility, defaultness, signature, inner_attributes, body })
    }
}

impl Function {
    /// Refuses functions that cannot hold a guard.
    pub(crate) fn check(&self, attributes: &[Attribute]) -> Result<()> {
        if let Some(constness) = self.signature.constness {
            let message = "a `const fn` cannot be timed; remove `const`, or time its caller";
            return Err(Error::new(constness.span, message));
        }
        let is_naked = |attribute: &&Attribute| {
            attribute.path().is_ident("unsafe") && words(&attribute.meta).contains("naked")
        };
        match attributes.iter().find(is_naked) {
            Some(naked) => {
                Err(Error::new_spanned(naked, "a naked function cannot be timed; time its caller"))
            }
            None => Ok(()),
        }
    }

    /// Whether it is written to return `!`.
    pub(crate) fn never_returns(&self) -> bool {
        let output = visible(self.signature.output.to_token_stream());
        matches!(&output[..], [_, _, TokenTree::Punct(last)] if last.as_char() == '!')
    }

    pub(crate) fn statements(&self) -> TokenStream {
        self.body.stream()
    }

    /// The body as a block of its own, so that its items stay out of reach of the arguments.
    pub(crate) fn block(&self) -> TokenStream {
        // The label keeps `unused_braces` off a one-line body. A block takes its edition, and so its
        // rules for temporaries, from its label, which must therefore have the user's span.
        let label = Lifetime::new("'_gpu_timed_body", self.body.span_open());
        let body = &self.body;
        quote!(#label: #body)
    }

    /// The function with other statements.
    pub(crate) fn with_body(&self, statements: &TokenStream) -> TokenStream {
        let Self { visibility, defaultness, signature, inner_attributes, .. } = self;
        let body = braced(self.body.span(), quote!(#(#inner_attributes)* #statements));
        quote!(#visibility #defaultness #signature #body)
    }

    pub(crate) fn future_body(&self) -> Option<FutureBody> {
        let mut tokens = visible(self.statements());
        let mut pin = None;
        if let [path @ .., TokenTree::Group(call)] = tokens.as_slice()
            && call.delimiter() == Delimiter::Parenthesis
            && is_box_pin(path)
        {
            pin = Some((path.to_vec(), call.span()));
            tokens = visible(call.stream());
            tokens.pop_if(|last| matches!(last, TokenTree::Punct(comma) if comma.as_char() == ','));
        }
        let (TokenTree::Group(block), keywords) = tokens.split_last()? else {
            return None;
        };
        let is_async = match keywords {
            [TokenTree::Ident(first)] => first == "async",
            [TokenTree::Ident(first), TokenTree::Ident(second)] => {
                first == "async" && second == "move"
            }
            _ => false,
        };
        is_async.then(|| FutureBody {
            pin,
            keywords: keywords.iter().cloned().collect(),
            block: block.clone(),
        })
    }
}

impl FutureBody {
    /// The same form around another future.
    pub(crate) fn with_future(&self, future: TokenStream) -> TokenStream {
        let Some((path, parentheses)) = &self.pin else {
            return future;
        };
        let mut call = Group::new(Delimiter::Parenthesis, future);
        call.set_span(*parentheses);
        quote!(#(#path)* #call)
    }
}

fn is_box_pin(path: &[TokenTree]) -> bool {
    syn::parse2::<syn::Path>(path.iter().cloned().collect()).is_ok_and(|path| {
        let names = path.segments.iter().rev().map(|segment| &segment.ident);
        names.take(2).eq(["pin", "Box"].iter())
    })
}
