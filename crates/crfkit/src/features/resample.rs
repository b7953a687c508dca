//! Changing the resolution of photos and of maps of cells. All arrays are `(height, width, channels)`.

use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ndarray::{Array3, ArrayView3, Axis, s};

use crate::{Error, Result, ensure};

/// Refuses anything but a non-empty RGB photo.
pub(crate) fn check_photo(photo: ArrayView3<'_, u8>) -> Result<()> {
    ensure!(
        photo.dim().2 == 3 && !photo.is_empty(),
        "the photo has shape {:?}, but (height, width, 3) is needed",
        photo.shape()
    );
    Ok(())
}

/// An RGB photo stretched to `[height, width]`, with values from 0 to 1.
pub(crate) fn resize_photo(photo: ArrayView3<'_, u8>, [height, width]: [usize; 2]) -> Result<Array3<f32>> {
    check_photo(photo)?;
    let photo = photo.as_standard_layout();
    let (bytes, mut resized) =
        (photo.as_slice().expect("the layout is standard"), vec![0u8; height * width * 3]);
    let source = TypedImageRef::<U8x3>::from_buffer(photo.dim().1 as u32, photo.dim().0 as u32, bytes)
        .map_err(Error::invalid)?;
    let mut target =
        TypedImage::<U8x3>::from_buffer(width as u32, height as u32, &mut resized).map_err(Error::invalid)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&source, &mut target, &options).map_err(Error::invalid)?;
    let values = resized.iter().map(|&value| f32::from(value) / 255.0).collect();
    Ok(Array3::from_shape_vec((height, width, 3), values).expect("the buffer has this shape"))
}

/// The pixels, out of `pixels`, that make up cell `cell` of `cells`. There is always at least one.
fn span(cell: usize, cells: usize, pixels: usize) -> Range<usize> {
    let start = (cell * pixels + cells / 2) / cells;
    let end = ((cell + 1) * pixels + cells / 2) / cells;
    if start < end {
        start..end
    } else {
        (2 * cell + 1) * pixels / (2 * cells)..(2 * cell + 1) * pixels / (2 * cells) + 1
    }
}

/// The mean of each cell's values that are not NaN; NaN where there are none. A hole never leaks into a mean.
pub(crate) fn cell_means(values: ArrayView3<'_, f32>, [height, width]: [usize; 2]) -> Array3<f32> {
    let (rows, columns, channels) = values.dim();
    let values = values.as_standard_layout();
    let mut means = Array3::zeros((height, width, channels));
    let (mut sums, mut counts) = (vec![0f32; columns * channels], vec![0f32; columns * channels]);
    for y in 0..height {
        sums.fill(0.0);
        counts.fill(0.0);
        for row in span(y, height, rows) {
            let row = &values.as_slice().expect("the layout is standard")[row * sums.len()..][..sums.len()];
            for ((sum, count), &value) in sums.iter_mut().zip(&mut counts).zip(row) {
                *sum += if value.is_nan() { 0.0 } else { value };
                *count += f32::from(u8::from(!value.is_nan()));
            }
        }
        for x in 0..width {
            let cell = span(x, width, columns);
            for channel in 0..channels {
                let total = |values: &[f32]| {
                    cell.clone().map(|column| values[column * channels + channel]).sum::<f32>()
                };
                means[[y, x, channel]] = total(&sums) / total(&counts);
            }
        }
    }
    means
}

/// The mean over the square of cells within `radius`, clipped at the borders.
pub(crate) fn blur(map: ArrayView3<'_, f32>, radius: usize) -> Array3<f32> {
    let along = |map: ArrayView3<'_, f32>, axis: usize| {
        let (len, mut blurred) = (map.len_of(Axis(axis)), Array3::zeros(map.dim()));
        for (index, mut lane) in blurred.axis_iter_mut(Axis(axis)).enumerate() {
            let window = index.saturating_sub(radius)..len.min(index + radius + 1);
            window.clone().for_each(|other| {
                lane.scaled_add(1.0 / window.len() as f32, &map.index_axis(Axis(axis), other))
            });
        }
        blurred
    };
    along(along(map, 0).view(), 1)
}

/// The view with left and right exchanged.
pub(crate) fn mirrored<T>(map: ArrayView3<'_, T>) -> ArrayView3<'_, T> {
    map.slice_move(s![.., ..;-1, ..])
}

/// Maps side by side along the channels, in standard layout. A map of height or width 1 is repeated.
pub(crate) fn stack(maps: &[ArrayView3<'_, f32>], [height, width]: [usize; 2]) -> Array3<f32> {
    let mut stacked = Array3::zeros((height, width, maps.iter().map(|map| map.dim().2).sum()));
    let mut start = 0;
    for map in maps {
        stacked.slice_mut(s![.., .., start..start + map.dim().2]).assign(map);
        start += map.dim().2;
    }
    stacked
}
