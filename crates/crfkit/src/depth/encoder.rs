//! The learned step from a description of a photo to the input of the CRF.
//!
//! With learned features, each of several networks is trained without one fold of the images. The CRF then
//! learns from predictions for images that the network never saw, whose errors are those it will meet later.
//! A new photo gets the mean of all networks, on the photo and on its mirror image.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crfkit_core::learn::Input;
use ndarray::{Array2, Array3, ArrayD, Axis};
use rand::RngExt;
use rayon::prelude::*;

use super::describe::Description;
use crate::features::contrast_weights;
use crate::features::network::{BATCH, Network};
use crate::features::resample::{cell_means, mirrored, stack};
use crate::features::standardize::Standardizer;
use crate::features::surroundings::{Layer, Surroundings};
use crate::{GridWeights, Monitor, Progress, Result, Smoothness, ensure};

pub(super) const FOLDS: usize = 4;
/// How fast the two kinds of edge weight fall with colour contrast.
const DECAYS: [f64; 2] = [2.0, 12.0];

/// The fold of image `index` of `count`. Neighbours, which often show one scene, mostly stay together.
pub(super) fn fold_of(index: usize, count: usize) -> usize {
    index * count.min(4 * FOLDS) / count % FOLDS
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Encoder {
    /// One per layer of a description.
    pub standardizers: Vec<Standardizer>,
    /// Empty for texture features.
    pub networks: Vec<Network>,
}

/// A standardised description, compact enough to keep for every training image.
pub(super) struct Encoded {
    pub colours: Array3<f32>,
    /// The features that go to the CRF as they are.
    plain: Array3<f32>,
    /// Of the photo and its mirror image, or empty for texture features.
    views: Vec<Surroundings>,
}

impl Encoder {
    /// An encoder with no networks yet, which standardises like these descriptions.
    pub fn new(descriptions: &[Description]) -> Self {
        let layer = |layer: usize| {
            Standardizer::fit(descriptions.iter().flat_map(|d| &d.views).map(move |view| &view[layer].map))
        };
        Self {
            standardizers: (0..descriptions[0].views[0].len()).into_par_iter().map(layer).collect(),
            networks: Vec::new(),
        }
    }

    pub fn encode(&self, Description { colours, mut views }: Description) -> Result<Encoded> {
        let width = views[0].iter().map(Layer::width).sum();
        let channels = views[0].iter().map(|layer| layer.map.dim().2);
        ensure!(
            channels.eq(self.standardizers.iter().map(Standardizer::channels))
                && self.networks.iter().all(|network| network.accepts(width)),
            "the model's tensors do not fit its settings"
        );
        for view in &mut views {
            view.iter_mut()
                .zip(&self.standardizers)
                .for_each(|(layer, standardizer)| standardizer.apply(&mut layer.map));
        }
        let is_learned = views.len() > 1;
        let plain = views[0]
            .iter()
            .skip(if is_learned { views[0].len() - 1 } else { 0 })
            .map(|layer| layer.map.view());
        let plain = stack(&plain.collect::<Vec<_>>(), [colours.dim().0, colours.dim().1]);
        Ok(Encoded {
            colours,
            plain,
            views: views.into_iter().filter(|_| is_learned).map(Surroundings::new).collect(),
        })
    }

    /// Trains one network per fold, if the features are learned. Every truth must have a cell that is not NaN.
    pub fn train(
        &mut self,
        images: &[(Encoded, Array2<f32>)],
        passes: usize,
        seed: u64,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let Some(width) = images[0].0.views.first().map(Surroundings::width) else { return Ok(()) };
        let known = |truth: &Array2<f32>| {
            truth
                .indexed_iter()
                .filter(|(_, y)| !y.is_nan())
                .map(|((y, x), _)| [y as u32, x as u32])
                .collect()
        };
        let cells: Vec<Vec<[u32; 2]>> = images.iter().map(|(_, truth)| known(truth)).collect();
        let samples = passes * cells.iter().map(Vec::len).sum::<usize>();
        let (steps, folds) = ((samples / BATCH).clamp(400, 50_000), FOLDS.min(images.len()));
        let done = AtomicUsize::new(0);
        let train = |fold: usize| {
            let members: Vec<usize> =
                (0..images.len()).filter(|&i| folds == 1 || fold_of(i, images.len()) != fold).collect();
            let draw = |random: &mut rand_chacha::ChaCha8Rng| {
                let image = members[random.random_range(0..members.len())];
                let ((encoded, truth), view) = (&images[image], random.random_range(0..2));
                let [y, x] =
                    cells[image][random.random_range(0..cells[image].len())].map(|index| index as usize);
                (&encoded.views[view], (y, if view == 0 { x } else { truth.ncols() - 1 - x }), truth[[y, x]])
            };
            let proceed = || {
                let done = done.fetch_add(1, Relaxed);
                monitor.report(&Progress {
                    stage: "learning features",
                    done,
                    total: Some(folds * steps),
                    gap: None,
                });
                Ok(monitor.check()?)
            };
            Network::train(
                width,
                steps,
                seed.wrapping_mul(FOLDS as u64).wrapping_add(fold as u64),
                draw,
                proceed,
            )
        };
        self.networks = (0..folds).into_par_iter().with_max_len(1).map(train).collect::<Result<_>>()?;
        Ok(())
    }

    /// The input of the CRF. `fold` is that of a training image.
    pub fn input(&self, encoded: &Encoded, fold: Option<usize>, curvature: f64) -> Result<Input> {
        let grid @ [height, width] = [encoded.colours.dim().0, encoded.colours.dim().1];
        let mut maps = vec![Array3::from_shape_fn((height, 1, 2), |(y, _, k)| {
            if k == 0 { 3.0 } else { 2.0 * (y as f32 + 0.5) / height as f32 - 1.0 }
        })];
        if let [photo, mirror] = &encoded.views[..] {
            let networks = fold.map_or(&self.networks[..], |fold| &self.networks[fold..=fold]);
            let predict = |view| Network::predict(networks, view, grid).insert_axis(Axis(2));
            let (photo, mirror) = rayon::join(|| predict(photo), || predict(mirror));
            let guess = (&photo + &mirrored(mirror.view())) * 0.5;
            let means = [[height, 1], [1, width], [1, 1]].map(|shape| cell_means(guess.view(), shape));
            maps.extend([&guess * &guess, guess].into_iter().chain(means));
        }
        let maps: Vec<_> = maps.iter().map(|array| array.view()).chain([encoded.plain.view()]).collect();
        let features = stack(&maps, grid);
        let channels = features.dim().2;
        let features =
            features.into_shape_with_order((height * width, channels)).expect("the layout is standard");
        Ok(Input::new(features, smoothness_terms(&encoded.colours, curvature)?)?)
    }
}

/// Down and across for each of the [`DECAYS`], so that learning can tell them apart.
fn smoothness_terms(colours: &Array3<f32>, curvature: f64) -> Result<Vec<Smoothness>> {
    let (shape, mut terms) = (&colours.shape()[..2], Vec::new());
    for decay in DECAYS {
        for (axis, weights) in contrast_weights(colours.view(), decay).into_iter().enumerate() {
            let along = |factor: f64| {
                let mut arrays = [(); 2].map(|()| ArrayD::zeros(Vec::new()));
                arrays[axis] = (&weights * (factor / DECAYS.len() as f64)).into_dyn();
                arrays
            };
            let (first, second) = (along(1.0), along(curvature));
            let [first, second] = [&first, &second]
                .map(|arrays| GridWeights::PerAxis(arrays.iter().map(|array| array.view()).collect()));
            terms.push(if curvature > 0.0 {
                Smoothness::second_differences(shape, first, second)?
            } else {
                Smoothness::grid(shape, first)?
            });
        }
    }
    Ok(terms)
}
