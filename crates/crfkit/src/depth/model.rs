//! A trained depth model: predicting, scoring, saving.

use crfkit_backbone::Backbone;
use crfkit_core::learn::{Input, Model, Report};
use ndarray::{Array2, Array3, ArrayView3};
use serde::{Deserialize, Serialize};

use super::describe::Describer;
use super::encoder::Encoder;
use super::pairs::map_pairs;
use super::upsample::upsample;
use super::{DepthSettings, Features, Pairs, Protocol, Scores};
use crate::features::network::Network;
use crate::features::resample::resize_photo;
use crate::features::standardize::Standardizer;
use crate::model_file::{ModelFile, Saved};
use crate::{Error, Monitor, Result, crf, ensure};

pub(crate) const TASK: &str = "depth";

/// What a [`DepthModel`] records beside its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// The settings, with every choice filled in.
    pub settings: DepthSettings,
    /// Which true depths counted in training.
    pub protocol: Protocol,
    /// The fingerprint of the backbone that the model needs.
    pub backbone: Option<String>,
    /// The number of the user's own features that each photo needs per pixel.
    pub extra_features: usize,
    /// The CRF's labels are natural logarithms of metres, less this.
    pub mean_log_depth: f64,
    /// The least and greatest depth seen in training. Predictions stay between them.
    pub range: [f64; 2],
    /// The images learned from.
    pub images: usize,
    /// The images left out because they had no valid depth.
    pub skipped: usize,
    /// How the learner fared.
    pub report: Report,
}

/// Predicts depth in metres from one photo.
#[derive(Clone, Debug, PartialEq)]
pub struct DepthModel {
    pub(super) about: About,
    pub(super) encoder: Encoder,
    pub(super) weights: Model,
}

/// A model together with the backbone that it needs.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    model: &'a DepthModel,
    describer: Describer<'a>,
    inference: bool,
}

impl DepthModel {
    /// The settings and the record of training.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// The weights of the CRF. `β` multiplies the smoothing in the settings.
    pub fn weights(&self) -> &Model {
        &self.weights
    }

    /// Checks that `backbone` is the one that the model was trained with, or `None` if it had none.
    pub fn predictor<'a>(&'a self, backbone: Option<&'a Backbone>) -> Result<Predictor<'a>> {
        const REMEDY: &str = "pass the folder that it was trained with as the backbone; for DINOv2-small, \
                              `hf download facebook/dinov2-small --local-dir FOLDER` fetches it";
        match (self.about.backbone.as_deref(), backbone.map(Backbone::fingerprint)) {
            (Some(wanted), None) => {
                Err(format!("the model needs the backbone with fingerprint {wanted}: {REMEDY}"))
            }
            (Some(wanted), Some(given)) if wanted != given => {
                Err(format!("the model needs the backbone with fingerprint {wanted}, not {given}: {REMEDY}"))
            }
            (None, Some(_)) => Err("the model was trained without a backbone; leave it out".into()),
            _ => Ok(()),
        }
        .map_err(Error::invalid)?;
        let About { settings, extra_features, .. } = &self.about;
        let grid = settings.grid.expect("a model's settings have a grid");
        let describer =
            Describer { features: settings.features, grid, extra_features: *extra_features, backbone };
        Ok(Predictor { model: self, describer, inference: true })
    }

    /// The weights with the smoothing folded into `β`.
    pub(super) fn smoothed_weights(&self) -> Model {
        let smoothing = self.about.settings.smoothing.unwrap_or(1.0);
        Model {
            edge_scales: self.weights.edge_scales.iter().map(|scale| scale * smoothing).collect(),
            ..self.weights.clone()
        }
    }
}

impl Predictor<'_> {
    /// The same predictor without the smoothness term, to see what inference adds.
    pub fn without_inference(self) -> Self {
        Self { inference: false, ..self }
    }

    /// The depth in metres at each pixel of an `(H, W, 3)` RGB photo. `extra` holds the user's own features,
    /// over the same view at any resolution, if the model was trained with some.
    pub fn predict(
        &self,
        photo: ArrayView3<'_, u8>,
        extra: Option<ArrayView3<'_, f32>>,
        monitor: &dyn Monitor,
    ) -> Result<Array2<f32>> {
        self.predict_at(photo, extra, [photo.dim().0, photo.dim().1], monitor)
    }

    fn predict_at(
        &self,
        photo: ArrayView3<'_, u8>,
        extra: Option<ArrayView3<'_, f32>>,
        size: [usize; 2],
        monitor: &dyn Monitor,
    ) -> Result<Array2<f32>> {
        let (input, colours) = self.input(photo, extra, monitor)?;
        Ok(self.to_metres(&self.labels(&input, monitor)?, &colours, &resize_photo(photo, size)?))
    }

    /// The scores of the predictions for `pairs`, at the size of their depth maps, under each protocol.
    pub fn evaluate<const N: usize>(
        &self,
        pairs: &dyn Pairs,
        protocols: [Protocol; N],
        monitor: &dyn Monitor,
    ) -> Result<[Scores; N]> {
        let each = map_pairs(pairs, "scoring", monitor, |pair| {
            let extra = pair.features.as_ref().map(|array| array.view());
            let prediction = self.predict_at(pair.photo.view(), extra, pair.depth.dim().into(), monitor)?;
            protocols
                .iter()
                .map(|protocol| Scores::of(&prediction, &pair.depth, protocol))
                .collect::<Result<Vec<_>>>()
        })?;
        let mut means = [Scores::default(); N];
        for (index, mean) in means.iter_mut().enumerate() {
            *mean = Scores::mean(each.iter().map(|scores| scores[index]))?;
        }
        Ok(means)
    }

    /// The input of the CRF and the colour of each cell.
    pub(super) fn input(
        &self,
        photo: ArrayView3<'_, u8>,
        extra: Option<ArrayView3<'_, f32>>,
        monitor: &dyn Monitor,
    ) -> Result<(Input, Array3<f32>)> {
        let encoded = self.model.encoder.encode(self.describer.describe(photo, extra, monitor)?)?;
        Ok((self.model.encoder.input(&encoded, None, self.model.about.settings.curvature)?, encoded.colours))
    }

    pub(super) fn labels(&self, input: &Input, monitor: &dyn Monitor) -> Result<Vec<f64>> {
        if !self.inference {
            return Ok(self.model.weights.unaries(input)?);
        }
        let inference = self.model.about.settings.learning().inference();
        Ok(self.model.smoothed_weights().predict(input, inference, monitor)?)
    }

    /// The depth at each pixel of `guide`, from the label of each cell.
    pub(super) fn to_metres(self, labels: &[f64], colours: &Array3<f32>, guide: &Array3<f32>) -> Array2<f32> {
        let (About { mean_log_depth, range: [near, far], .. }, [rows, columns]) =
            (&self.model.about, self.describer.grid);
        let logarithm = |(y, x): (usize, usize)| {
            (labels[y * columns + x] + mean_log_depth).clamp(near.ln(), far.ln()) as f32
        };
        upsample(&Array2::from_shape_fn((rows, columns), logarithm), colours, guide).mapv_into(f32::exp)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    about: About,
    standardizers: usize,
    networks: usize,
}

impl Saved for DepthModel {
    fn to_file(&self) -> ModelFile {
        let Encoder { standardizers, networks } = &self.encoder;
        let header = Header {
            about: self.about.clone(),
            standardizers: standardizers.len(),
            networks: networks.len(),
        };
        let mut file = ModelFile::new(TASK, &header);
        crf::write_weights(&mut file, &self.weights);
        standardizers
            .iter()
            .enumerate()
            .for_each(|(index, s)| file.insert(&format!("standardizer.{index}"), s.0.view()));
        for (index, network) in networks.iter().enumerate() {
            network.0.iter().enumerate().for_each(|(layer, weights)| {
                file.insert(&format!("network.{index}.{layer}"), weights.view())
            });
        }
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let Header { about, standardizers, networks } = file.header(TASK)?;
        let standardizer = |index| file.tensor(&format!("standardizer.{index}")).map(Standardizer);
        let network = |index| -> Result<Network> {
            let layer = |layer| file.tensor(&format!("network.{index}.{layer}"));
            Ok(Network([layer(0)?, layer(1)?, layer(2)?]))
        };
        let standardizers = (0..standardizers).map(standardizer).collect::<Result<Vec<_>>>()?;
        let networks = (0..networks).map(network).collect::<Result<Vec<_>>>()?;
        about.settings.check()?;
        let [near, far] = about.range;
        ensure!(
            about.settings.grid.is_some()
                && 0.0 < near
                && near <= far
                && standardizers.iter().all(|standardizer| standardizer.0.nrows() == 2)
                && networks.is_empty() == (about.settings.features == Features::Texture),
            "the model's tensors do not fit its settings"
        );
        Ok(Self { about, encoder: Encoder { standardizers, networks }, weights: crf::read_weights(file)? })
    }
}
