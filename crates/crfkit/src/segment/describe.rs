//! The features of both stages. They are part of the model format.

use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView3, Axis, s};

use super::cells::{colour_masses, grid, likeness, stretch};
use crate::features::resample::{blur, resize_photo, stack};
use crate::features::texture;
use crate::structured::{EdgeFeatures, Features, Graph, Input};
use crate::{Backbone, Monitor, Neighbourhood, Result};

/// The pixels of a side of a cell of textures.
const PATCH: usize = 8;
/// The coarse cells of a photo: the fewest and most with textures, and with a backbone.
const TEXTURE_CELLS: [usize; 2] = [1024, 4096];
const BACKBONE_CELLS: usize = 576;
/// The most fine cells. A smaller photo has one for each pixel.
const FINE_CELLS: usize = 1 << 15;
/// The waves along each axis that tell a cell's position.
const WAVES: usize = 5;

/// What a photo looks like in and around each coarse cell.
pub(super) fn appearance(
    photo: ArrayView3<'_, u8>,
    backbone: Option<&Backbone>,
    monitor: &dyn Monitor,
) -> Result<Array3<f32>> {
    let (height, width, _) = photo.dim();
    let cells = (height * width / (PATCH * PATCH)).clamp(TEXTURE_CELLS[0], TEXTURE_CELLS[1]);
    let (cells, patch) = backbone.map_or((cells, PATCH), |backbone| (BACKBONE_CELLS, backbone.patch_size()));
    let size = grid((height, width), cells);
    let pixels = resize_photo(photo, size.map(|cells| cells * patch))?;
    let wave = |count: usize, place: usize, axis: usize| {
        (std::f32::consts::PI * count as f32 * (place as f32 + 0.5) / size[axis] as f32).cos()
    };
    let position = Array3::from_shape_fn((size[0], size[1], WAVES * WAVES), |(y, x, k)| {
        wave(k / WAVES, y, 0) * wave(k % WAVES, x, 1)
    });
    if let Some(backbone) = backbone {
        let layers = [3, 4].map(|quarters| (backbone.num_layers() * quarters).div_ceil(4));
        return Ok(stack(
            &[backbone.embed(pixels.view(), &layers, monitor)?.patches.view(), position.view()],
            size,
        ));
    }
    let own = texture(pixels.view(), patch)?;
    // A linear model sees no more than it is given, so it also gets each cell's likeness to the photo's middle
    // and to its border, and its textures at two more scales.
    let logarithms = own.slice(s![.., .., ..own.dim().2 / 6]);
    let [near, far] = [1, 4].map(|radius| blur(logarithms, radius));
    let middle = logarithms.slice(s![size[0] / 3..=2 * size[0] / 3, size[1] / 3..=2 * size[1] / 3, ..]);
    let mean = |part: ArrayView3<'_, f32>| {
        part.sum_axis(Axis(0)).sum_axis(Axis(0)) / (part.dim().0 * part.dim().1) as f32
    };
    let [from_middle, from_all] =
        [mean(middle), mean(logarithms)].map(|mean| (&logarithms - &mean).mapv(f32::abs));
    let relative = &near - &mean(logarithms);
    let squares = [&near, &far].map(|map| map.mapv(|value| value * value));
    let maps = [&own, &position, &near, &far, &from_middle, &from_all, &relative, &squares[0], &squares[1]];
    Ok(stack(&maps.map(|map| map.view()), size))
}

/// The cells of a map as the rows of a matrix.
pub(super) fn rows(map: Array3<f32>) -> Array2<f32> {
    let (height, width, channels) = map.dim();
    map.into_shape_clone((height * width, channels)).expect("the sizes agree")
}

/// The fine grid of a photo, whose cells know the first stage's probabilities and which classes have their colour
/// elsewhere in this photo. Edges know how alike their ends' colours are.
pub(super) fn fine(
    photo: ArrayView3<'_, u8>,
    probabilities: ArrayView3<'_, f32>,
) -> Result<([usize; 2], Input)> {
    let (height, width, _) = photo.dim();
    let size = if height * width <= FINE_CELLS { [height, width] } else { grid((height, width), FINE_CELLS) };
    let (colours, shares) = (resize_photo(photo, size)?, stretch(probabilities, size));
    let masses = colour_masses(colours.view(), shares.view()) + 1e-3;
    let by_colour = &masses / &masses.sum_axis(Axis(2)).insert_axis(Axis(2));
    let [logarithms, of_colour] =
        [&shares, &by_colour].map(|shares| shares.mapv(|share| (share + 0.01).ln() / 4.0));
    let nodes = rows(stack(&[&shares, &logarithms, &by_colour, &of_colour].map(|map| map.view()), size));
    let edges: Vec<[f64; 2]> =
        likeness(colours.view()).iter().flatten().map(|&likeness| [1.0, likeness]).collect();
    let edges = EdgeFeatures::Given(Features::dense(ndarray::aview2(&edges))?);
    let graph = Arc::new(Graph::grid(&size, Neighbourhood::Axes)?);
    Ok((size, Input::new(graph, Features::dense(nodes.view())?, edges)?))
}
