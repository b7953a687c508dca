//! Pictures of depth maps, for people to look at.

use ndarray::{Array3, ArrayView2, ArrayView3, Zip, aview1, s};

use crate::depth::is_measured;

/// The share of the measured pixels that the default range leaves out at each end.
const OUTLIERS: f64 = 0.02;

/// The 2nd and 98th percentiles of the measured depths, or `None` if every pixel is a hole.
pub fn depth_range(depth: ArrayView2<f32>) -> Option<(f32, f32)> {
    let mut measured: Vec<f32> = depth.iter().copied().filter(|&metres| is_measured(metres)).collect();
    let last = measured.len().checked_sub(1)?;
    let outliers = (last as f64 * OUTLIERS).round() as usize;
    let mut ranked = |rank| *measured.select_nth_unstable_by(rank, f32::total_cmp).1;
    Some((ranked(outliers), ranked(last - outliers)))
}

/// Paints log depth with the plasma colour map: near is bright yellow, far is dark blue and holes are black.
///
/// `range` is the near and far depth in metres, by default [`depth_range`]. Depths outside it take the colour
/// of the closer end.
pub fn colorize(depth: ArrayView2<f32>, range: Option<(f32, f32)>) -> Array3<u8> {
    let mut picture = Array3::zeros((depth.nrows(), depth.ncols(), 3));
    let Some((near, far)) = range.or_else(|| depth_range(depth)) else { return picture };
    let log = |metres: f32| f64::from(metres.max(f32::MIN_POSITIVE)).ln();
    let (near, far) = (log(near), log(far));
    Zip::from(picture.rows_mut()).and(depth).for_each(|mut pixel, &metres| {
        if is_measured(metres) {
            // A range of one depth makes this 0/0 at that depth.
            let nearness = (far - log(metres)) / (far - near);
            let nearness = if nearness.is_nan() { 0.5 } else { nearness.clamp(0.0, 1.0) };
            pixel.assign(&aview1(&colorous::PLASMA.eval_continuous(nearness).into_array()));
        }
    });
    picture
}

/// Joins RGB pictures from left to right, with black below the shorter ones.
///
/// # Panics
/// If a picture has neither one channel nor three.
pub fn side_by_side(pictures: &[ArrayView3<u8>]) -> Array3<u8> {
    let height = pictures.iter().map(|picture| picture.dim().0).max().unwrap_or(0);
    let width = pictures.iter().map(|picture| picture.dim().1).sum();
    let mut joined = Array3::zeros((height, width, 3));
    let mut left = 0;
    for picture in pictures {
        let (height, width, _) = picture.dim();
        joined.slice_mut(s![..height, left..left + width, ..]).assign(picture);
        left += width;
    }
    joined
}
