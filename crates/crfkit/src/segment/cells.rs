//! Grids of cells over a photo, and the colours that each class has in it.

use ndarray::{Array3, ArrayView3, Axis};

use crate::features::contrast_weights;

const BINS: usize = 16;

/// A grid of about this many square cells.
pub(super) fn grid((height, width): (usize, usize), cells: usize) -> [usize; 2] {
    let side = ((height * width) as f64 / cells as f64).sqrt();
    [height, width].map(|length| ((length as f64 / side).round() as usize).clamp(1, cells))
}

/// Bilinear interpolation to another size.
pub(super) fn stretch(map: ArrayView3<'_, f32>, size: [usize; 2]) -> Array3<f32> {
    let along = |map: ArrayView3<'_, f32>, axis: usize| {
        let (len, mut shape) = (map.len_of(Axis(axis)), map.raw_dim());
        shape[axis] = size[axis];
        let mut result = Array3::zeros(shape);
        for (index, mut lane) in result.axis_iter_mut(Axis(axis)).enumerate() {
            let place =
                ((index as f32 + 0.5) * len as f32 / size[axis] as f32 - 0.5).clamp(0.0, len as f32 - 1.0);
            lane.scaled_add(1.0 - place.fract(), &map.index_axis(Axis(axis), place as usize));
            lane.scaled_add(place.fract(), &map.index_axis(Axis(axis), place.ceil() as usize));
        }
        result
    };
    along(along(map, 1).view(), 0)
}

/// How alike neighbouring colours are, from 0 to 1, beside the photo's usual differences: down and then across.
pub(super) fn likeness(colours: ArrayView3<'_, f32>) -> [ndarray::Array2<f64>; 2] {
    let distances = contrast_weights(colours, 1.0).map(|weights| weights.mapv(|weight| -weight.ln()));
    let mean = distances.iter().map(|part| part.sum()).sum::<f64>()
        / (distances[0].len() + distances[1].len()).max(1) as f64;
    distances.map(|part| part.mapv(|distance| (-distance / (mean + 1e-3)).exp()))
}

/// For each pixel and class, how much of that class has about the pixel's colour. `shares` says how much each pixel
/// belongs to each class.
pub(super) fn colour_masses(colours: ArrayView3<'_, f32>, shares: ArrayView3<'_, f32>) -> Array3<f32> {
    let (classes, bin) = (shares.dim().2, |value: &f32| ((value * BINS as f32) as usize).min(BINS - 1));
    let bins =
        colours.map_axis(Axis(2), |colour| colour.iter().fold(0, |index, value| index * BINS + bin(value)));
    let mut counts = vec![0.0; BINS.pow(3) * classes];
    for (bin, shares) in bins.iter().zip(shares.lanes(Axis(2))) {
        counts[bin * classes..].iter_mut().zip(shares).for_each(|(count, share)| *count += share);
    }
    for step in [1, BINS, BINS * BINS].map(|step| step * classes) {
        let before = counts.clone();
        for (index, count) in counts.iter_mut().enumerate() {
            let place = index / step % BINS;
            let [below, above] =
                [index - step * usize::from(place > 0), index + step * usize::from(place < BINS - 1)];
            *count = 0.7 * *count + 0.15 * (before[below] + before[above]);
        }
    }
    Array3::from_shape_fn(shares.dim(), |(y, x, class)| counts[bins[[y, x]] * classes + class])
}
