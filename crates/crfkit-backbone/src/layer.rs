//! One transformer layer.

use crfkit_core::vectorized;
use rayon::prelude::*;

use crate::attention::Attention;
use crate::config::Config;
use crate::kernels::gelu;
use crate::linear::{Affine, Linear, block_len};
use crate::norm::Norm;
use crate::weights::Source;

/// The layer scales are folded into `merge` and `contract`.
pub(crate) struct Layer {
    attention_norm: Norm,
    project: Linear,
    merge: Linear,
    mlp_norm: Norm,
    expand: Linear,
    contract: Linear,
    width: usize,
    heads: usize,
}

impl Layer {
    /// `index` counts from 0.
    pub fn load(source: &mut dyn Source, index: usize, config: &Config) -> Result<Self, String> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let (width, inner) = (config.hidden_size, config.mlp_width());
        let mut project = Affine::default();
        for part in ["attention.attention.query", "attention.attention.key", "attention.attention.value"] {
            project.append(Affine::load(source, &name(part), &[width, width], config.qkv_bias)?);
        }
        Ok(Self {
            attention_norm: Norm::load(source, &name("norm1"), config)?,
            project: project.into(),
            merge: Affine::load(source, &name("attention.output.dense"), &[width, width], true)?
                .scaled(&source.tensor(&name("layer_scale1.lambda1"), &[width])?)
                .into(),
            mlp_norm: Norm::load(source, &name("norm2"), config)?,
            expand: Affine::load(source, &name("mlp.fc1"), &[inner, width], true)?.into(),
            contract: Affine::load(source, &name("mlp.fc2"), &[width, inner], true)?
                .scaled(&source.tensor(&name("layer_scale2.lambda1"), &[width])?)
                .into(),
            width,
            heads: config.num_attention_heads,
        })
    }

    /// Updates all the tokens of a picture. `projected` is working space that later calls reuse.
    pub fn apply(&self, tokens: &mut [f32], projected: &mut Vec<f32>) {
        let block = block_len(tokens.len() / self.width) * self.width;
        projected.resize(3 * tokens.len(), 0.0);
        tokens.par_chunks(block).zip(projected.par_chunks_mut(3 * block)).for_each(|(tokens, projected)| {
            self.project.apply_into(&self.attention_norm.apply(tokens), projected);
        });
        let attention = Attention::new(projected, self.width, self.heads);
        tokens.par_chunks_mut(block).zip(projected.par_chunks(3 * block)).for_each(|(tokens, projected)| {
            self.merge.add_to(&attention.attend(projected), tokens);
            let mut inner = self.expand.apply(&self.mlp_norm.apply(tokens));
            vectorized(
                #[inline(always)]
                || gelu(&mut inner),
            );
            self.contract.add_to(&inner, tokens);
        });
    }
}
