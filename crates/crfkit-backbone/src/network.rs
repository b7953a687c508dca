//! All the parts of a model.

use crate::config::Config;
use crate::layer::Layer;
use crate::norm::Norm;
use crate::stem::Stem;
use crate::weights::Source;

pub(crate) struct Network {
    pub stem: Stem,
    pub layers: Vec<Layer>,
    pub norm: Norm,
}

impl Network {
    /// The order in which the parts take their tensors defines the fingerprint, which model files record.
    pub fn load(source: &mut dyn Source, config: &Config) -> Result<Self, String> {
        Ok(Self {
            stem: Stem::load(source, config)?,
            layers: (0..config.num_hidden_layers)
                .map(|i| Layer::load(source, i, config))
                .collect::<Result<_, _>>()?,
            norm: Norm::load(source, "layernorm", config)?,
        })
    }
}
