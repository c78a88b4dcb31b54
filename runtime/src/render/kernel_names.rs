//! Short names for kernels, which keep the operation and tell the kernels apart.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::cpp_name::CppName;
use super::text;

/// Parts of the names of libtorch's and CUTLASS's templates that only run one of their arguments.
const WRAPPER_PARTS: [&str; 10] = [
    "elementwise",
    "gpu_kernel",
    "multi_tensor_apply",
    "PointwiseApply",
    "naryFunctor",
    "OpFunctor",
    "OpList",
    "OpScalar",
    "func_wrapper",
    "_kernel_for_sm",
];
const WRAPPERS: [&str; 5] = ["reduce_kernel", "ReduceOp", "device_kernel", "Kernel", "Kernel2"];
/// Parts of the names of arguments that say how data is laid out or reached.
const PLUMBING_PARTS: [&str; 7] =
    ["array", "Array", "tuple", "OffsetCalculator", "LoadWith", "StoreWith", "Metadata"];
const DATA_TYPES: [&str; 14] = [
    "bool",
    "char",
    "short",
    "int",
    "long",
    "long long",
    "float",
    "double",
    "complex",
    "Half",
    "BFloat16",
    "half_t",
    "bfloat16_t",
    "tfloat32_t",
];
const DATA_TYPE_PREFIXES: [&str; 8] =
    ["unsigned ", "signed ", "Float8_", "Float4_", "float_e", "__half", "__nv_bfloat", "__nv_fp"];
/// Such as ` #12`.
const COLUMNS_FOR_NUMBER: usize = 4;

/// Each of the demangled `names` as plain text within `columns`. Only equal names read the same.
pub(crate) fn shorten(names: &[&str], columns: usize) -> Vec<String> {
    let mut alike: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for name in names.iter().copied().collect::<BTreeSet<_>>() {
        alike.entry(describe(name, columns)).or_default().push(name);
    }
    let mut wishes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (description, names) in alike {
        if let [name] = names[..] {
            wishes.entry(description).or_default().push(name);
            continue;
        }
        for (name, difference) in names.iter().zip(differences(&names)) {
            let room = columns.saturating_sub(COLUMNS_FOR_NUMBER);
            let wish = difference.and_then(|word| with_difference(name, word, room));
            wishes.entry(wish.unwrap_or_else(|| describe(name, room))).or_default().push(name);
        }
    }
    let short = numbered(&wishes, columns);
    names.iter().map(|name| short[name].clone()).collect()
}

/// The fullest form that fits, such as `CUDAFunctor_add<float> in vectorized_elementwise_kernel`.
fn describe(name: &str, columns: usize) -> String {
    let Some(kernel) = CppName::parse(name) else {
        return text::clip(&text::plain(name), columns);
    };
    let operation = operation(&kernel);
    let typed = match data_type(operation).or_else(|| data_type(&kernel)) {
        Some(data_type) => format!("{}<{data_type}>", operation.word),
        None => operation.word.to_owned(),
    };
    let fullest = if std::ptr::eq(operation, &raw const kernel) {
        kernel.to_string()
    } else {
        format!("{typed} in {}", kernel.word)
    };
    let mut forms = [fullest, typed].into_iter().map(|form| text::plain(&form));
    let fitting = forms.find(|form| text::width(form) <= columns);
    fitting.unwrap_or_else(|| text::clip(&text::plain(operation.word), columns))
}

/// What is left inside all the wrappers.
fn operation<'a>(name: &'a CppName<'a>) -> &'a CppName<'a> {
    let is_wrapper = WRAPPERS.contains(&name.word) || has_part(name, &WRAPPER_PARTS);
    let is_code = |argument: &&CppName<'_>| {
        argument.word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !matches!(argument.word, "true" | "false" | "void")
            && !is_data_type(argument)
            && !has_part(argument, &PLUMBING_PARTS)
    };
    let lambda = name.arguments.iter().find(|argument| argument.is_lambda);
    let inner = lambda.or_else(|| name.arguments.iter().rfind(is_code).filter(|_| is_wrapper));
    inner.map_or(name, operation)
}

/// The first among its arguments, at any depth.
fn data_type<'a>(name: &'a CppName<'a>) -> Option<&'a CppName<'a>> {
    let mut arguments = name.arguments.iter().filter(|it| !has_part(it, &PLUMBING_PARTS));
    arguments.find_map(|it| if is_data_type(it) { Some(it) } else { data_type(it) })
}

fn is_data_type(name: &CppName<'_>) -> bool {
    DATA_TYPES.contains(&name.word) || DATA_TYPE_PREFIXES.iter().any(|it| name.word.starts_with(it))
}

fn has_part(name: &CppName<'_>, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.word.contains(part))
}

/// Each name's word at the first place where they do not all agree.
fn differences<'a>(names: &[&'a str]) -> Vec<Option<&'a str>> {
    let words = |name| CppName::parse(name).map(|name| name.words()).unwrap_or_default();
    let words: Vec<Vec<&str>> = names.iter().copied().map(words).collect();
    let longest = words.iter().map(Vec::len).max().unwrap_or(0);
    let place = (0..longest).find(|&at| words.iter().any(|it| it.get(at) != words[0].get(at)));
    words.iter().map(|words| words.get(place?).copied()).collect()
}

/// Such as `CUDAFunctor_add<float> [4]`, if nothing has to be cut for it.
fn with_difference(name: &str, word: &str, columns: usize) -> Option<String> {
    let mark = format!(" [{}]", text::plain(word));
    let marked = describe(name, columns.checked_sub(text::width(&mark))?) + &mark;
    (!marked.contains('…') && text::width(&marked) <= columns).then_some(marked)
}

/// Gives each name its wish, with a number if another has the same.
fn numbered<'a>(
    wishes: &BTreeMap<String, Vec<&'a str>>,
    columns: usize,
) -> HashMap<&'a str, String> {
    let mut taken: HashSet<String> = wishes.keys().cloned().collect();
    let mut short = HashMap::new();
    for (wish, names) in wishes {
        if let [name] = names[..] {
            short.insert(name, wish.clone());
            continue;
        }
        let forms = (1..u64::MAX).map(|number| {
            let mark = format!(" #{number}");
            text::clip(wish, columns.saturating_sub(mark.len())) + &mark
        });
        short.extend(names.iter().copied().zip(forms.filter(|form| taken.insert(form.clone()))));
    }
    short
}
