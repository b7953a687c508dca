//! A tiny random model for tests.

use std::fs;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::config::{self, Config};
use crate::network::Network;
use crate::weights::{self, Source};
use crate::{Error, Result};

const CONFIG: &str = r#"{
  "model_type": "dinov2",
  "hidden_size": 16,
  "num_hidden_layers": 3,
  "num_attention_heads": 2,
  "patch_size": 14,
  "image_size": 70
}
"#;

/// Makes up whatever tensor is asked for, and keeps its name, shape and bytes.
struct Random {
    rng: ChaCha8Rng,
    tensors: Vec<(String, Vec<usize>, Vec<u8>)>,
}

impl Source for Random {
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        // These ranges keep activations near 1, so that every part of the network affects the result.
        let (centre, spread) = match (name.ends_with(".weight"), &shape[1..]) {
            (true, []) => (1.0, 0.5),
            (true, inputs) => (0.0, (3.0 / inputs.iter().product::<usize>() as f32).sqrt()),
            (false, _) => (0.0, 0.5),
        };
        let len = shape.iter().product();
        let values: Vec<f32> = (0..len).map(|_| centre + spread * self.rng.random_range(-1.0..1.0)).collect();
        self.tensors.push((name.into(), shape.into(), values.iter().flat_map(|x| x.to_le_bytes()).collect()));
        Ok(values)
    }
}

/// Writes a model of width 16 with 3 layers, patches of 14 pixels and random weights into a folder,
/// which is created if need be.
pub fn write_random(folder: impl AsRef<Path>, seed: u64) -> Result<()> {
    let folder = folder.as_ref();
    let tensors = random_weights(seed).map_err(|cause| Error::file(folder, cause))?;
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(config::FILE), CONFIG))
        .and_then(|()| fs::write(folder.join(weights::FILE), tensors))
        .map_err(|cause| Error::file(folder, cause))
}

fn random_weights(seed: u64) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut source = Random { rng: ChaCha8Rng::seed_from_u64(seed), tensors: Vec::new() };
    Network::load(&mut source, &Config::parse(CONFIG.as_bytes())?)?;
    let mut views = Vec::new();
    for (name, shape, bytes) in &source.tensors {
        views.push((name, TensorView::new(Dtype::F32, shape.clone(), bytes)?));
    }
    Ok(safetensors::serialize(views, None)?)
}
