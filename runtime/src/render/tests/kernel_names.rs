//! Kernels' names keep the operation, and never read alike.

use fastrand::Rng;

use crate::render::kernel_names::shorten;
use crate::render::text;
use crate::report::example::{MS, on_gpu, report};
use crate::report::{Function, Kernel, Nanos};

fn vectorized(width: u32, functor: &str) -> String {
    let pointers = "std::array<char*, (unsigned long)2>";
    format!(
        "at::native::vectorized_elementwise_kernel<{width}, {functor}, {pointers} >(int, {functor}, {pointers})"
    )
}

fn lambda_in(function: &str, parameter: &str) -> String {
    format!(
        "at::native::(anonymous namespace)::{function}(at::TensorIteratorBase&)::{{lambda()#1}}::\
         operator()() const::{{lambda({parameter})#1}}"
    )
}

#[test]
fn wrappers_give_way_to_the_operation() {
    let blend = "at::native::BinaryFunctor<float, float, bool, at::native::BlendFunctor<float> >";
    let cases = [
        (
            vectorized(4, &lambda_in("swish_kernel", "c10::Half const&")),
            "swish_kernel<Half>",
            "vectorized_elementwise_kernel",
        ),
        (vectorized(4, blend), "BlendFunctor<float>", "vectorized_elementwise_kernel"),
        (
            format!(
                "at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<{blend} >\
                 (at::TensorIteratorBase&, {blend} const&)::{{lambda(int)#1}}>(int)"
            ),
            "BlendFunctor<float>",
            "elementwise_kernel",
        ),
        (
            "at::native::reduce_kernel<256, 1, at::native::ReduceOp<double, at::native::ModeOps<double>, \
             unsigned int, double, 4> >(int)"
                .to_owned(),
            "ModeOps<double>",
            "reduce_kernel",
        ),
        (
            "at::native::multi_tensor_apply_kernel<at::native::TensorListMetadata<2>, \
             at::native::DecayFunctor<float, 2>, float const*, bool>(int)"
                .to_owned(),
            "DecayFunctor<float>",
            "multi_tensor_apply_kernel",
        ),
        (
            "cutlass::device_kernel<cutlass::conv::kernel::ConvUniversal<cute::tuple<int, int>, \
             cutlass::Mainloop<(cutlass::Stages)3, cutlass::half_t> >::Inner>(Params)"
                .to_owned(),
            "ConvUniversal<half_t>",
            "device_kernel",
        ),
    ];
    for (name, operation, wrapper) in cases {
        assert_eq!(shorten(&[&name], 68), [format!("{operation} in {wrapper}")]);
        assert_eq!(shorten(&[&name], operation.len() + 4), [operation]);
    }
}

#[test]
fn other_kernels_lose_their_namespaces_and_parameters() {
    let cases = [
        ("void demo::tile<float, (unsigned int)64>(float const*, int)", "tile<float, 64>"),
        ("(anonymous namespace)::scan(int*)", "scan"),
        ("blas::gemvx::kernel<int>(Params)", "gemvx::kernel<int>"),
        ("kernels::saxpy::h0123456789abcdef", "saxpy"),
        ("attend<Traits<128, 64, 32, 16, float>, true, false, true>(Params)", "attend<float>"),
        ("copy host to device", "copy host to device"),
        ("(other kernels)", "(other kernels)"),
    ];
    for (name, short) in cases {
        assert_eq!(shorten(&[name], 40), [short]);
    }
}

#[test]
fn names_that_would_read_alike_show_a_difference_or_a_number() {
    let [two, four] = [2, 4].map(|width| vectorized(width, "Halve<float>"));
    assert_eq!(
        shorten(&[&four, &two, "b::fill(int)", "a::fill(int)", &four, "fill #1"], 40),
        [
            "Halve<float> [4]",
            "Halve<float> [2]",
            "fill #3",
            "fill #2",
            "Halve<float> [4]",
            "fill #1"
        ]
    );
}

#[test]
fn any_names_come_out_plain_within_the_columns_and_as_distinct_as_they_went_in() {
    let long = "elementwise".repeat(4);
    let pieces = [
        "a",
        &long,
        "::",
        "<",
        ">",
        "<float>",
        "<1>",
        "(",
        ")",
        "(int)",
        ", ",
        "{lambda",
        " #1",
        "kernel",
        "語",
        "❤\u{fe0f}",
        "\n",
        "\\n",
        "\x1b[2J",
    ];
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let columns = random.usize(40..70);
        let mut name = |_| -> String {
            (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let mut names: Vec<String> = (0..150).map(&mut name).collect();
        names.push("a<".repeat(20_000) + &">".repeat(20_000));
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let shortened = shorten(&names, columns);
        for (name, short) in names.iter().zip(&shortened) {
            assert!(text::width(short) <= columns, "seed {seed}: {short}");
            assert_eq!(short, &text::plain(short), "seed {seed}");
            for (other, other_short) in names.iter().zip(&shortened) {
                assert_eq!(name == other, short == other_short, "seed {seed}: {short}");
            }
        }
    }
}

#[test]
fn the_table_shows_the_short_names() {
    let name = vectorized(4, &lambda_in("swish_kernel", "float"));
    let kernels = vec![Kernel { name, calls: 1, total_ns: Nanos(MS) }];
    let summary = report([(None, Function { kernels, ..on_gpu("step", &[MS]) })]).to_string();
    assert!(
        summary.contains("· swish_kernel<float> in vectorized_elementwise_kernel"),
        "{summary}"
    );
}
