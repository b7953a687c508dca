//! Cutting an object out with no training, after Rother, Kolmogorov and Blake, "GrabCut" (2004): histograms of the
//! object's and the background's colours alternate with a minimum cut.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};

use super::cells::{colour_masses, likeness};
use crate::discrete::graph_cut;
use crate::features::resample::check_photo;
use crate::structured::Rectangle;
use crate::{DiscreteEnergy, GridWeights, Monitor, Neighbourhood, Pairwise, Result, ensure};

const SMOOTHNESS: f64 = 30.0;
const MAX_ROUNDS: usize = 8;

/// Whether each pixel belongs to the object.
///
/// All outside `bounds` is background. In `scribbles`, 1 marks the background, 2 or more the object, and 0 says
/// nothing. Without bounds both kinds of mark are needed.
pub fn cut_out(
    photo: ArrayView3<'_, u8>,
    bounds: Option<Rectangle>,
    scribbles: Option<ArrayView2<'_, u8>>,
    monitor: &dyn Monitor,
) -> Result<Array2<bool>> {
    check_photo(photo)?;
    let (height, width, _) = photo.dim();
    let [top, left, bottom, right] =
        bounds.map_or([0, 0, height, width], |sides| sides.map(|side| side as usize));
    ensure!(
        top < bottom && bottom <= height && left < right && right <= width,
        "the box of rows {top}..{bottom} and columns {left}..{right} is empty, or outside the photo of {height} rows and {width} columns"
    );
    let shape = scribbles.map_or((height, width), |marks| marks.dim());
    ensure!(
        shape == (height, width),
        "the scribbles have shape {shape:?}, but the photo ({height}, {width})"
    );
    let known = Array2::from_shape_fn(shape, |(y, x)| match scribbles.map_or(0, |marks| marks[[y, x]]) {
        0 if (top..bottom).contains(&y) && (left..right).contains(&x) => None,
        mark => Some(mark > 1),
    });
    // With a box all that is not known starts as the object.
    let mut guess = known.mapv(|known| known.or(bounds.map(|_| true)));
    let has = |guess: &Array2<Option<bool>>, wanted| guess.iter().any(|&each| each == Some(wanted));
    ensure!(
        has(&guess, false),
        "nothing is known to be background; give a box smaller than the photo, or mark some with 1"
    );
    ensure!(has(&guess, true), "nothing is known to be the object; give a box, or mark some with 2");

    let colours = photo.mapv(|value| f32::from(value) / 255.0);
    let (weights, mut flows) = (likeness(colours.view()).map(|part| (part * SMOOTHNESS).into_dyn()), None);
    for _ in 0..MAX_ROUNDS {
        let shares = Array3::from_shape_fn((height, width, 2), |(y, x, class)| {
            f32::from(guess[[y, x]] == Some(class == 1))
        });
        let (masses, totals) =
            (colour_masses(colours.view(), shares.view()), shares.sum_axis(Axis(1)).sum_axis(Axis(0)));
        let unary = Array3::from_shape_fn(shares.dim(), |(y, x, class)| match known[[y, x]] {
            Some(is_object) => {
                if is_object == (class == 1) {
                    0.0
                } else {
                    f64::INFINITY
                }
            }
            None => -f64::from(masses[[y, x, class]] / totals[class] + 1e-6).ln(),
        });
        let weights = GridWeights::PerAxis(weights.iter().map(|part| part.view()).collect());
        let energy =
            DiscreteEnergy::grid(unary.view().into_dyn(), Pairwise::Potts, weights, Neighbourhood::Axes)?;
        let cut = graph_cut(&energy, flows.as_deref(), monitor)?;
        let next = Array2::from_shape_fn(shape, |(y, x)| Some(cut.solution.labels[y * width + x] == 1));
        let is_done = next == guess || !has(&next, true);
        (guess, flows) = (next, Some(cut.flows));
        if is_done {
            break;
        }
    }
    Ok(guess.mapv(|each| each == Some(true)))
}
