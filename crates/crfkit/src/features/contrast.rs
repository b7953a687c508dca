//! Edge weights that fall where the colour changes.

use ndarray::{Array2, ArrayView3, Axis, Zip};

/// `exp(−decay · ‖Δcolour‖₁)` between neighbours in an `(H, W, channels)` image: the `(H−1, W)` weights down,
/// then the `(H, W−1)` weights across.
pub fn contrast_weights(colours: ArrayView3<'_, f32>, decay: f64) -> [Array2<f64>; 2] {
    [0, 1].map(|axis| {
        let edges = colours.len_of(Axis(axis)).saturating_sub(1);
        let skip = colours.len_of(Axis(axis)) - edges;
        let (first, second) = (
            colours.slice_axis(Axis(axis), (..edges).into()),
            colours.slice_axis(Axis(axis), (skip..).into()),
        );
        Zip::from(first.lanes(Axis(2))).and(second.lanes(Axis(2))).map_collect(|a, b| {
            (-decay * f64::from(a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>())).exp()
        })
    })
}
