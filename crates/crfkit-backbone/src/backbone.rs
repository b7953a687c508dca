//! Opening a model folder and embedding pictures.

use std::path::Path;
use std::{fmt, fs, io};

use crfkit_core::Monitor;
use ndarray::{Array1, Array3, ArrayView3};

use crate::config::{self, Config};
use crate::network::Network;
use crate::weights::{self, Weights};
use crate::{Error, Result};

/// The most patches in one picture: 128 × 128, or 1792 × 1792 pixels at the usual patch size.
/// Memory grows in proportion to the number of patches, and time with its square.
pub const MAX_PATCHES: usize = 1 << 14;

/// A DINOv2 model in memory.
pub struct Backbone {
    config: Config,
    network: Network,
    fingerprint: String,
}

/// The features of a picture: the outputs of the chosen layers side by side, in the order asked for,
/// each passed through the model's final layer norm.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    /// The patch tokens, shaped (rows, columns, layers × width).
    pub patches: Array3<f32>,
    /// The class token, of length layers × width.
    pub class: Array1<f32>,
}

impl Backbone {
    /// Reads `config.json` and `model.safetensors` from a folder.
    ///
    /// The small, base and large models are supported; those with SwiGLU layers (giant) or registers,
    /// and weights other than `f32`, are refused.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        if folder.is_file() {
            let cause =
                format!("not a folder; give the one that holds {} and {}", config::FILE, weights::FILE);
            return Err(Error::file(folder, cause));
        }
        let config = parse_file(folder, config::FILE, Config::parse)?;
        parse_file(folder, weights::FILE, |bytes| {
            let mut weights = Weights::parse(bytes)?;
            let network = Network::load(&mut weights, &config)?;
            Ok(Self { config, network, fingerprint: weights.finish()? })
        })
    }

    /// Sixteen hexadecimal digits that identify the weights, whatever the file's metadata and layout.
    /// The hash (XXH64) detects a mix-up, not tampering.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The length of a token.
    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// The number of transformer layers.
    pub fn num_layers(&self) -> usize {
        self.config.num_hidden_layers
    }

    /// The side of a patch, in pixels.
    pub fn patch_size(&self) -> usize {
        self.config.patch_size
    }

    /// The features of a picture at the given layers, which count from 1. Later layers are not run.
    ///
    /// `pixels` is (height, width, 3) RGB from 0 to 1; the overshoot of a resampling filter is accepted.
    /// Its sides must be multiples of the patch size, and it may have up to [`MAX_PATCHES`] patches.
    /// The monitor is asked before each layer whether to stop.
    pub fn embed(
        &self,
        pixels: ArrayView3<f32>,
        layers: &[usize],
        monitor: &dyn Monitor,
    ) -> Result<Embedding> {
        let (rows, columns) = self.grid(pixels)?;
        let depth = self.depth(layers)?;
        let width = self.width();
        let features = layers.len() * width;
        let mut class = vec![0.0; features];
        let mut patches = vec![0.0; rows * columns * features];
        let mut tokens = self.network.stem.tokens(pixels, (rows, columns));
        let mut workspace = Vec::new();
        for (number, layer) in (1..=depth).zip(&self.network.layers) {
            if monitor.is_cancelled() {
                return Err(Error::Cancelled);
            }
            layer.apply(&mut tokens, &mut workspace);
            for slot in (0..layers.len()).filter(|&slot| layers[slot] == number) {
                let targets = std::iter::once(&mut class[..]).chain(patches.chunks_exact_mut(features));
                for (target, token) in targets.zip(self.network.norm.apply(&tokens).chunks_exact(width)) {
                    target[slot * width..][..width].copy_from_slice(token);
                }
            }
        }
        let patches =
            Array3::from_shape_vec((rows, columns, features), patches).expect("sized to this shape");
        Ok(Embedding { patches, class: class.into() })
    }

    /// The rows and columns of patches in a valid picture.
    fn grid(&self, pixels: ArrayView3<f32>) -> Result<(usize, usize)> {
        let (height, width, channels) = pixels.dim();
        let patch = self.patch_size();
        let (rows, columns) = (height / patch, width / patch);
        let fault = if channels != 3 {
            format!("has {channels} channels, but must have 3 (RGB)")
        } else if pixels.is_empty() || (rows * patch, columns * patch) != (height, width) {
            format!("is {height} × {width} pixels, but its sides must be positive multiples of {patch}")
        } else if rows * columns > MAX_PATCHES {
            format!("has {rows} × {columns} patches, but the limit is {MAX_PATCHES}; make it smaller")
        } else if let Some(value) = pixels.iter().find(|value| !(-1.0..=2.0).contains(*value)) {
            format!("holds the value {value}, but its values must be from 0 to 1")
        } else {
            return Ok((rows, columns));
        };
        Err(Error::Invalid(format!("the picture {fault}")))
    }

    /// The last layer of a valid choice.
    fn depth(&self, layers: &[usize]) -> Result<usize> {
        match layers.iter().max() {
            Some(&last) if last <= self.num_layers() && !layers.contains(&0) => Ok(last),
            _ => Err(Error::Invalid(format!(
                "the layers are {layers:?}, but must be one or more numbers from 1 to {}",
                self.num_layers()
            ))),
        }
    }
}

impl fmt::Debug for Backbone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backbone")
            .field("config", &self.config)
            .field("fingerprint", &self.fingerprint)
            .finish_non_exhaustive()
    }
}

/// Parses a file of a model folder, naming it in any error.
fn parse_file<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T> {
    let path = folder.join(name);
    match fs::read(&path) {
        Ok(bytes) => parse(&bytes).map_err(|cause| Error::file(&path, cause)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let path = if folder.exists() { path } else { folder.to_owned() };
            Err(Error::Missing { path, folder: folder.to_owned() })
        }
        Err(error) => Err(Error::file(&path, error)),
    }
}
