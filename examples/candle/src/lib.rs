//! A small transformer with random weights. No stream is named anywhere: gpu-timed sees which one
//! candle uses.

use candle_core::{Device, Result, Tensor};
use candle_nn::ops;
use gpu_timed::gpu_timed;

pub const LAYERS: usize = 16;
const WIDTH: usize = 2048;
const HEADS: usize = 16;
const HEAD_WIDTH: usize = WIDTH / HEADS;

pub struct Model {
    pub layers: Vec<Layer>,
}

impl Model {
    pub fn random(device: &Device) -> Result<Self> {
        let layers = (0..LAYERS).map(|_| Layer::random(device)).collect::<Result<_>>()?;
        Ok(Self { layers })
    }

    #[gpu_timed(warmup = 5)]
    pub fn forward(&self, tokens: &Tensor) -> Result<Tensor> {
        self.layers.iter().try_fold(tokens.clone(), |x, layer| layer.forward(&x))
    }
}

pub struct Layer {
    gain: Tensor,
    query_key_value: Tensor,
    output: Tensor,
    up: Tensor,
    down: Tensor,
}

#[gpu_timed]
impl Layer {
    #[gpu_timed(skip)]
    fn random(device: &Device) -> Result<Self> {
        Ok(Self {
            gain: Tensor::ones(WIDTH, device.bf16_default_to_f32(), device)?,
            query_key_value: random_matrix(WIDTH, 3 * WIDTH, device)?,
            output: random_matrix(WIDTH, WIDTH, device)?,
            up: random_matrix(WIDTH, 4 * WIDTH, device)?,
            down: random_matrix(4 * WIDTH, WIDTH, device)?,
        })
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let heads = self.project(&self.normalise(x)?)?;
        let x = self.mix(&Self::attend(&heads)?, x)?;
        let hidden = self.expand(&self.normalise(&x)?)?;
        self.contract(&Self::activate(&hidden)?, &x)
    }

    pub fn normalise(&self, x: &Tensor) -> Result<Tensor> {
        ops::rms_norm(x, &self.gain, 1e-5)
    }

    /// Gives queries, keys and values, as `[3, head, token, feature]`.
    pub fn project(&self, x: &Tensor) -> Result<Tensor> {
        let all = x.matmul(&self.query_key_value)?;
        all.reshape(((), 3, HEADS, HEAD_WIDTH))?.permute((1, 2, 0, 3))?.contiguous()
    }

    pub fn attend(heads: &Tensor) -> Result<Tensor> {
        let queries = (heads.get(0)? / (HEAD_WIDTH as f64).sqrt())?;
        let weights = ops::softmax_last_dim(&queries.matmul(&heads.get(1)?.t()?)?)?;
        weights.matmul(&heads.get(2)?)?.transpose(0, 1)?.reshape(((), WIDTH))
    }

    pub fn mix(&self, attended: &Tensor, residual: &Tensor) -> Result<Tensor> {
        attended.matmul(&self.output)? + residual
    }

    pub fn expand(&self, x: &Tensor) -> Result<Tensor> {
        x.matmul(&self.up)
    }

    pub fn activate(hidden: &Tensor) -> Result<Tensor> {
        hidden.gelu()
    }

    pub fn contract(&self, hidden: &Tensor, residual: &Tensor) -> Result<Tensor> {
        hidden.matmul(&self.down)? + residual
    }
}

/// Stands in for `count` embedded tokens.
pub fn random_tokens(count: usize, device: &Device) -> Result<Tensor> {
    random_matrix(count, WIDTH, device)
}

fn random_matrix(rows: usize, columns: usize, device: &Device) -> Result<Tensor> {
    Tensor::randn(0f32, 0.02, (rows, columns), device)?.to_dtype(device.bf16_default_to_f32())
}
