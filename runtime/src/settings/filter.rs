//! `GPU_TIMED_FILTER`: which functions are timed.

use super::values;

/// Patterns that may match anywhere in a name, in any case, with `*` for any text.
pub(crate) struct Filter {
    wanted: Vec<String>,
    /// The patterns that began with `-` or `!`.
    unwanted: Vec<String>,
}

impl Filter {
    pub(super) fn new(list: &str) -> Self {
        let mut filter = Self { wanted: Vec::new(), unwanted: Vec::new() };
        for pattern in values::list(&list.to_lowercase()) {
            match pattern.strip_prefix(['-', '!']) {
                Some(pattern) => filter.unwanted.push(pattern.trim().to_owned()),
                None => filter.wanted.push(pattern.to_owned()),
            }
        }
        filter
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.wanted.is_empty() || !self.unwanted.is_empty()
    }

    pub(crate) fn admits(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let matches = |pattern: &String| {
            let rest =
                pattern.split('*').try_fold(&*name, |rest, part| Some(rest.split_once(part)?.1));
            rest.is_some()
        };
        (self.wanted.is_empty() || self.wanted.iter().any(matches))
            && !self.unwanted.iter().any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_pick_and_exclude() {
        let names = ["app::Mlp::run", "app::Attention::run", "app::Attention::load"];
        let admitted = |list| names.map(|name| Filter::new(list).admits(name));
        assert_eq!(admitted(""), [true, true, true]);
        assert_eq!(admitted(" mlp , load"), [true, false, true]);
        assert_eq!(admitted("Attention::*,-load"), [false, true, false]);
        assert_eq!(admitted("!app*run"), [false, false, true]);
    }
}
