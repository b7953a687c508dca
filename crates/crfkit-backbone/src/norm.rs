//! Layer normalisation.

use crfkit_core::vectorized;

use crate::config::Config;
use crate::kernels::sum;
use crate::weights::Source;

pub(crate) struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(source: &mut dyn Source, name: &str, config: &Config) -> Result<Self, String> {
        Ok(Self {
            gain: source.tensor(&format!("{name}.weight"), &[config.hidden_size])?,
            bias: source.tensor(&format!("{name}.bias"), &[config.hidden_size])?,
            epsilon: config.layer_norm_eps,
        })
    }

    /// Each of the tokens, normalised.
    pub fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        let width = self.gain.len();
        let mut output = tokens.to_vec();
        vectorized(
            #[inline(always)]
            || {
                for token in output.chunks_exact_mut(width) {
                    let mean = sum(token, |x| x) / width as f32;
                    let variance = sum(token, |x| (x - mean) * (x - mean)) / width as f32;
                    let scale = (variance + self.epsilon).sqrt().recip();
                    for ((x, gain), bias) in token.iter_mut().zip(&self.gain).zip(&self.bias) {
                        *x = (*x - mean) * scale * gain + bias;
                    }
                }
            },
        );
        output
    }
}
