//! Decodes tokens with a model from candle-transformers that has every `forward` timed, for `whole-run`.
//! With feature `spans` the model is the crate's own, and its spans are timed.

extern crate candle_core as candle;

#[cfg_attr(feature = "spans", allow(dead_code, reason = "only the copy has places for pairs"))]
mod by_hand;

#[cfg(not(feature = "spans"))]
include!(concat!(env!("OUT_DIR"), "/transformers.rs"));

use std::num::NonZeroUsize;
use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
#[cfg(feature = "spans")]
use candle_transformers::models;
use clap::{Parser, ValueEnum};
use gpu_timed_overhead::Result;
use gpu_timed_overhead::round::quantile;

/// Tokens that are decoded before the cache is cleared, so that steps stay alike.
const SEQUENCE: usize = 64;
/// The fields that any of the models needs.
const CONFIG: &str = r#"{
    "vocab_size": 32000, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 28,
    "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128, "attention_bias": false,
    "max_position_embeddings": 4096, "use_sliding_window": false, "max_window_layers": 28,
    "tie_word_embeddings": true, "rope_theta": 1e6, "rms_norm_eps": 1e-6, "hidden_act": "silu",
    "hidden_activation": "gelu_pytorch_tanh", "query_pre_attn_scalar": 128
}"#;

/// Runs a model of 28 layers of width 2048, with weights of zero, and reads a token after each step.
#[derive(Parser)]
struct Options {
    #[arg(default_value = "qwen3")]
    architecture: Architecture,
    /// Steps after the first, in which the kernels are loaded
    #[arg(long, default_value = "500")]
    steps: NonZeroUsize,
    /// Tokens in a step. With 1 the host sets the pace, and with 2048 the GPU does
    #[arg(long, default_value = "1")]
    tokens: NonZeroUsize,
    /// Runs the steps inside one more timed call, as under a timed `main`
    #[arg(long)]
    enclosed: bool,
    /// Puts a hand-written pair of pooled events around every `forward`. Run it with `GPU_TIMED=off`
    #[arg(long)]
    pairs: bool,
    /// Prints what such a pair reads around each `forward` alone. Run it with `GPU_TIMED=off`
    #[arg(long)]
    truth: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Architecture {
    Qwen3,
    Mistral,
    Gemma2,
    Llama,
}

/// Takes tokens and their offset, and gives logits.
type Model = Box<dyn FnMut(&Tensor, usize) -> candle_core::Result<Tensor>>;

fn load(architecture: Architecture, device: &Device) -> Result<Model> {
    // Three of them have the same methods, and no trait for them.
    macro_rules! boxed {
        ($model:expr) => {{
            let mut model = $model;
            Box::new(move |tokens, offset| {
                if offset == 0 {
                    model.clear_kv_cache();
                }
                model.forward(tokens, offset)
            })
        }};
    }
    let weights = VarBuilder::zeros(DType::BF16, device);
    Ok(match architecture {
        Architecture::Qwen3 => {
            boxed!(models::qwen3::ModelForCausalLM::new(&serde_json::from_str(CONFIG)?, weights)?)
        }
        Architecture::Mistral => {
            boxed!(models::mistral::Model::new(&serde_json::from_str(CONFIG)?, weights)?)
        }
        Architecture::Gemma2 => {
            boxed!(models::gemma2::Model::new(false, &serde_json::from_str(CONFIG)?, weights)?)
        }
        Architecture::Llama => {
            use models::llama::{Cache, Llama, LlamaConfig};
            let config = serde_json::from_str::<LlamaConfig>(CONFIG)?.into_config(false);
            let empty = Cache::new(true, DType::BF16, &config, device)?;
            let (model, mut cache) = (Llama::load(weights, &config)?, empty.clone());
            Box::new(move |tokens, offset| {
                if offset == 0 {
                    cache.clone_from(&empty);
                }
                model.forward(tokens, offset, &mut cache)
            })
        }
    })
}

fn main() -> Result {
    let options = Options::parse();
    #[cfg(feature = "spans")]
    {
        use tracing_subscriber::prelude::*;
        tracing_subscriber::registry().with(gpu_timed::layer()).init();
    }
    let (device, steps, tokens) = (Device::new_cuda(0)?, options.steps.get(), options.tokens.get());
    let (stream, mut model) =
        (device.as_cuda_device()?.cuda_stream(), load(options.architecture, &device)?);
    let mut run = |steps| -> Result<Vec<f64>> {
        let step = |step| {
            let start = Instant::now();
            let input = Tensor::new(vec![1_u32; tokens], &device)?.unsqueeze(0)?;
            let logits = model(&input, if tokens == 1 { step % SEQUENCE } else { 0 })?;
            logits.flatten_all()?.argmax(0)?.to_scalar::<u32>()?;
            Ok(start.elapsed().as_secs_f64() * 1e3)
        };
        (0..steps).map(step).collect()
    };

    let _enclosing = options.enclosed.then(|| gpu_timed::scope!("main"));
    run(1)?;
    if options.truth {
        for ((site, _), _) in by_hand::with_pairs(&stream, None, || run(1)).1 {
            let (ran, medians) = by_hand::with_pairs(&stream, Some(site), || run(steps));
            ran?;
            for ((_, name), nanos) in medians {
                println!("{name}::forward: {:.1} µs", nanos / 1e3);
            }
        }
    }
    let millis = if options.pairs {
        by_hand::with_pairs(&stream, None, || run(steps)).0?
    } else {
        run(steps)?
    };
    let mean = millis.iter().sum::<f64>() / steps as f64;
    println!("A step's median is {:.4} ms, and its mean {mean:.4} ms.", quantile(millis, 0.5));
    Ok(())
}
