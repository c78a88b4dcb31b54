//! The arguments of the attribute and of `scope!`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Expr, Path, Result, Token};

use crate::tokens::{hygienic, leaves, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    Warmup,
    Stream,
    Name,
    Label,
    Bytes,
    Flops,
    Sample,
    Skip,
    Crate,
}

/// Each argument with its spelling and an example for error messages.
const KEYS: [(Key, &str, &str); 9] = [
    (Key::Warmup, "warmup", "warmup = 5"),
    (Key::Stream, "stream", "stream = self.stream"),
    (Key::Name, "name", "name = \"attention\""),
    (Key::Label, "label", "label = phase"),
    (Key::Bytes, "bytes", "bytes = 4 * n"),
    (Key::Flops, "flops", "flops = 2 * m * n * k"),
    (Key::Sample, "sample", "sample = 64"),
    (Key::Skip, "skip", "skip"),
    (Key::Crate, "crate", "crate = my_facade::gpu_timed"),
];

pub(crate) struct Argument {
    pub(crate) key: Key,
    /// The key as the user wrote it.
    pub(crate) word: TokenStream,
    /// Empty for `skip`.
    pub(crate) value: TokenStream,
}

#[derive(Default)]
pub(crate) struct Arguments(Vec<Argument>);

impl Arguments {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        if let Some(TokenTree::Literal(literal)) = tokens.clone().into_iter().next() {
            let is_text = literal.to_string().ends_with('"');
            let key = if is_text { "name" } else { "warmup" };
            let message = format!("arguments are named, as in `{key} = {literal}`");
            return Err(Error::new(literal.span(), message));
        }
        let mut arguments = Self::default();
        syn::meta::parser(|meta| arguments.parse_one(&meta)).parse2(tokens)?;

        let is_setting = |argument: &&Argument| !matches!(argument.key, Key::Skip | Key::Crate);
        match arguments.0.iter().find(is_setting) {
            Some(unused) if arguments.get(Key::Skip).is_some() => Err(unused.error(&format!(
                "`{}` has no effect with `skip`; remove one of them",
                unused.word
            ))),
            _ => Ok(arguments),
        }
    }

    fn parse_one(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let word = meta.path.to_token_stream();
        let refuse = |message: String| Err(Error::new_spanned(&word, message));
        let Some(&(key, spelling, example)) = KEYS.iter().find(|key| meta.path.is_ident(key.1))
        else {
            return refuse(unknown_argument(&word.to_string()));
        };
        if self.get(key).is_some() {
            return refuse(format!("`{spelling}` is given twice; remove one"));
        }

        let at_end = || meta.input.is_empty() || meta.input.peek(Token![,]);
        let value = match key {
            Key::Skip if at_end() => TokenStream::new(),
            Key::Skip => return refuse("`skip` takes no value; write it alone".to_owned()),
            _ if meta.value().is_err() || at_end() => {
                return refuse(format!("`{spelling}` needs a value, as in `{example}`"));
            }
            Key::Crate => {
                let message = format!("`crate` takes a path without quotes, as in `{example}`");
                Path::parse_mod_style(meta.input)
                    .map_err(|error| Error::new(error.span(), message))?
                    .into_token_stream()
            }
            _ => meta.input.parse::<Expr>()?.into_token_stream(),
        };
        if let Some(span) = find_await(&value) {
            let message = "an argument cannot `.await`; it is evaluated before the call is timed";
            return Err(Error::new(span, message));
        }
        self.0.push(Argument { key, word, value });
        Ok(())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Argument> {
        self.0.iter()
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Argument> {
        self.0.iter().find(|argument| argument.key == key)
    }

    pub(crate) fn value(&self, key: Key) -> Option<&TokenStream> {
        self.get(key).map(|argument| &argument.value)
    }

    /// Sets an argument unless it was given.
    pub(crate) fn or_insert(&mut self, argument: Argument) {
        if self.get(argument.key).is_none() {
            self.0.push(argument);
        }
    }

    /// Takes from `outer` whatever is not given here.
    pub(crate) fn inherit(&mut self, outer: Self) {
        for argument in outer.0 {
            self.or_insert(argument);
        }
    }

    /// Leaves out what a function without `self` could not evaluate.
    pub(crate) fn forget_self(&mut self) {
        self.0.retain(|argument| {
            argument.key == Key::Crate || !words(&argument.value).contains("self")
        });
    }

    /// The values that are Rust expressions.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &TokenStream> {
        self.0
            .iter()
            .filter(|argument| !matches!(argument.key, Key::Skip | Key::Crate))
            .map(|argument| &argument.value)
    }

    /// The path of the module that expansions call into.
    pub(crate) fn runtime(&self) -> TokenStream {
        match self.value(Key::Crate) {
            Some(path) => hygienic!(#path::expansion),
            None => hygienic!(::gpu_timed::expansion),
        }
    }
}

impl Argument {
    pub(crate) fn error(&self, message: &str) -> Error {
        Error::new(self.word.span(), message)
    }
}

impl ToTokens for Arguments {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for Argument { word, value, .. } in &self.0 {
            tokens.extend(quote!(#word = #value,));
        }
    }
}

fn find_await(value: &TokenStream) -> Option<Span> {
    leaves(value.clone()).iter().find_map(|token| match token {
        TokenTree::Ident(word) if word == "await" => Some(word.span()),
        _ => None,
    })
}

fn unknown_argument(word: &str) -> String {
    let spellings = KEYS.map(|(_, spelling, _)| spelling);
    // Most slips keep the start of the word: `warm_up`, `warmups`, `samples`, `flop`, `steam`.
    let start: String = word.to_lowercase().chars().take(2).collect();
    let hint = match spellings.iter().find(|known| known[..2] == start) {
        Some(known) => format!("did you mean `{known}`? "),
        None => String::new(),
    };
    let all = spellings.join(", ");
    format!("unknown argument `{word}`; {hint}expected one of: {all}")
}
