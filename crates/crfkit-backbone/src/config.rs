//! The sizes of a model, from `config.json`.

use serde::Deserialize;

/// The name of the file in a model folder.
pub(crate) const FILE: &str = "config.json";

/// The settings that affect inference. Absent ones take the defaults of transformers' `Dinov2Config`.
#[derive(Debug, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub patch_size: usize,
    pub layer_norm_eps: f32,
    pub qkv_bias: bool,
    image_size: usize,
    mlp_ratio: f64,
    num_channels: usize,
    hidden_act: String,
    use_swiglu_ffn: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            hidden_size: 768,
            num_hidden_layers: 12,
            num_attention_heads: 12,
            patch_size: 14,
            layer_norm_eps: 1e-6,
            qkv_bias: true,
            image_size: 224,
            mlp_ratio: 4.0,
            num_channels: 3,
            hidden_act: "gelu".into(),
            use_swiglu_ffn: false,
        }
    }
}

const SUPPORTED: &str = "use facebook/dinov2-small, dinov2-base or dinov2-large";

impl Config {
    /// The checked settings in the contents of a file, or what is wrong with them.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let malformed = |error| format!("not a model configuration: {error}");
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(malformed)?;
        // The type comes first, since other models give the same keys other meanings.
        let model_type = &json["model_type"];
        if model_type == "dinov2_with_registers" || json["num_register_tokens"].as_u64() > Some(0) {
            return Err(format!("DINOv2 with registers is not supported; {SUPPORTED}"));
        }
        if model_type != "dinov2" {
            return Err(format!("model_type is {model_type}, not \"dinov2\"; {SUPPORTED}"));
        }
        let config: Self = serde_json::from_slice(bytes).map_err(malformed)?;
        config.check()?;
        Ok(config)
    }

    /// The width inside a layer's perceptron.
    pub fn mlp_width(&self) -> usize {
        (self.hidden_size as f64 * self.mlp_ratio) as usize
    }

    /// The side of the square grid of learned position embeddings.
    pub fn grid_side(&self) -> usize {
        self.image_size / self.patch_size
    }

    fn check(&self) -> Result<(), String> {
        if self.use_swiglu_ffn {
            return Err(format!("SwiGLU layers (use_swiglu_ffn) are not supported; {SUPPORTED}"));
        }
        if self.hidden_act != "gelu" {
            return Err(format!("hidden_act is {:?}, but only \"gelu\" is supported", self.hidden_act));
        }
        if self.num_channels != 3 {
            return Err(format!("num_channels is {}, but only RGB models are supported", self.num_channels));
        }
        for (name, value, least, most) in [
            ("hidden_size", self.hidden_size, 1, 8192),
            ("num_hidden_layers", self.num_hidden_layers, 1, 256),
            ("num_attention_heads", self.num_attention_heads, 1, 256),
            ("patch_size", self.patch_size, 1, 64),
            ("image_size", self.image_size, self.patch_size, 8192),
            ("hidden_size times mlp_ratio", self.mlp_width(), 1, 65536),
        ] {
            if !(least..=most).contains(&value) {
                return Err(format!("{name} is {value}, but must be from {least} to {most}"));
            }
        }
        if !self.hidden_size.is_multiple_of(self.num_attention_heads) {
            return Err(format!(
                "hidden_size {} is not a multiple of num_attention_heads {}",
                self.hidden_size, self.num_attention_heads
            ));
        }
        if !(self.layer_norm_eps > 0.0 && self.layer_norm_eps < 1.0) {
            return Err(format!("layer_norm_eps is {}, but must be between 0 and 1", self.layer_norm_eps));
        }
        Ok(())
    }
}
