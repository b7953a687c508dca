//! The texture bank and the edge weights, against values worked out by hand.

use crfkit::features::{TEXTURE_FEATURES, contrast_weights, texture};
use ndarray::{Array3, array, s};

use crate::assert_refused;

#[test]
fn a_flat_photo_excites_only_the_three_mean_filters_at_every_scale() {
    let features = texture(Array3::from_elem((16, 24, 3), 0.25).view(), 8).unwrap();
    assert_eq!(features.dim(), (2, 3, TEXTURE_FEATURES));
    for ((_, _, index), &value) in features.indexed_iter() {
        let response: f32 = match index % 17 {
            0 => 0.25,
            9 | 10 => 0.5,
            _ => 0.0,
        };
        let expected = if index % 34 < 17 { (response + 1e-3).ln() } else { response };
        assert!((value - expected).abs() < 1e-3, "feature {index} is {value}, not {expected}");
    }
}

#[test]
fn a_ramp_excites_the_edge_filters_along_it_and_not_across() {
    let ramp = Array3::from_shape_fn((24, 24, 3), |(_, x, _)| x as f32 / 32.0);
    let features = texture(ramp.view(), 8).unwrap();
    let roots = features.slice(s![1, 1, 17..34]).to_vec();
    // Laws' edge mask gives the slope, and the oriented mask 5 · 6 / 20 times it.
    for (filter, expected) in [(1, 1.0 / 32.0), (3, 0.0), (2, 0.0), (11, 1.5 / 32.0), (14, 0.0)] {
        assert!((roots[filter] - expected).abs() < 1e-6, "filter {filter} gives {}", roots[filter]);
    }
}

#[test]
fn a_patch_that_does_not_fit_is_refused() {
    for patch in [0, 6, 16] {
        assert_refused(texture(Array3::zeros((24, 24, 3)).view(), patch), &["[24, 24, 3]", "patch"]);
    }
}

#[test]
fn edge_weights_fall_with_contrast() {
    let [down, across] =
        contrast_weights(array![[[0.0, 0.0], [0.5, 0.25]], [[0.0, 0.0], [0.0, 0.0]]].view(), 2.0);
    assert_eq!(down, array![[1.0, (-1.5f64).exp()]]);
    assert_eq!(across, array![[(-1.5f64).exp()], [1.0]]);
}
