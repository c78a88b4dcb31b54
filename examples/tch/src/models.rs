//! The networks. `busy.py` builds the same ones.

use clap::ValueEnum;
use tch::nn::{self, Module, RNN};
use tch::{Kind, Tensor};

#[derive(Clone, Copy, ValueEnum)]
pub enum Architecture {
    /// Six linear layers of width 4096
    Mlp,
    /// Five 3 × 3 convolutions of 128 channels
    Conv,
    /// Two LSTM layers of width 1024
    Lstm,
    /// Six linear layers of width 128, for which the host sets the pace
    SmallMlp,
}

/// A network that learns to map one random batch to another.
pub struct Model {
    network: Box<dyn Module>,
    input: Tensor,
    target: Tensor,
}

impl Model {
    pub fn new(architecture: Architecture, root: &nn::Path) -> Self {
        let (network, shape): (Box<dyn Module>, &[i64]) = match architecture {
            Architecture::Mlp => (Box::new(mlp(root, 4096)), &[2048, 4096]),
            Architecture::Conv => (Box::new(conv(root, 128)), &[96, 128, 64, 64]),
            Architecture::Lstm => (Box::new(lstm(root, 1024)), &[512, 48, 1024]),
            Architecture::SmallMlp => (Box::new(mlp(root, 128)), &[32, 128]),
        };
        let random = || Tensor::randn(shape, (Kind::Float, root.device()));
        Self { network, input: random(), target: random() }
    }

    pub fn loss(&self) -> Tensor {
        self.network.forward(&self.input).mse_loss(&self.target, tch::Reduction::Mean)
    }
}

/// Puts a `relu` after each layer.
fn stack(layers: impl Iterator<Item = impl Module + 'static>) -> nn::Sequential {
    layers.fold(nn::seq(), |stack, layer| stack.add(layer).add_fn(Tensor::relu))
}

fn mlp(root: &nn::Path, width: i64) -> impl Module + use<> {
    stack((0..6).map(|layer| nn::linear(root / layer, width, width, nn::LinearConfig::default())))
}

fn conv(root: &nn::Path, channels: i64) -> impl Module + use<> {
    let same_size = nn::ConvConfig { padding: 1, ..Default::default() };
    stack((0..5).map(|layer| nn::conv2d(root / layer, channels, channels, 3, same_size)))
}

fn lstm(root: &nn::Path, width: i64) -> impl Module + use<> {
    let config = nn::RNNConfig { num_layers: 2, batch_first: true, ..Default::default() };
    let layers = nn::lstm(root, width, width, config);
    nn::func(move |input| layers.seq(input).0)
}
