//! The features, and the checks on what is asked for.

use std::sync::atomic::{AtomicUsize, Ordering};

use crfkit_backbone::{Backbone, Error, MAX_PATCHES};
use crfkit_core::{Monitor, Silent};
use ndarray::{Array3, ArrayView3, arr0, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::folder::Folder;
use crate::reference::{PATCH, Reference};

fn picture(rows: usize, columns: usize) -> Array3<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    Array3::from_shape_simple_fn((rows * PATCH, columns * PATCH, 3), || rng.random())
}

fn backbone() -> Backbone {
    Folder::new(0).open().unwrap()
}

fn assert_matches_reference(
    folder: &Folder,
    (rows, columns): (usize, usize),
    layers: &[usize],
    tolerance: f64,
) {
    let pixels = picture(rows, columns);
    let outputs = Reference(folder.tensors()).forward(&pixels);
    let found = folder.open().unwrap().embed(pixels.view(), layers, &Silent).unwrap();
    assert_eq!(found.patches.dim(), (rows, columns, 16 * layers.len()));
    assert_eq!(found.class.len(), 16 * layers.len());
    for (t, token) in std::iter::once(found.class.view()).chain(found.patches.rows()).enumerate() {
        for (i, &value) in token.iter().enumerate() {
            let expected = outputs[layers[i / 16] - 1][[t, i % 16]];
            assert!((f64::from(value) - expected).abs() < tolerance, "token {t}[{i}]: {value} != {expected}");
        }
    }
}

#[test]
fn matches_a_plain_forward_pass() {
    for (seed, grid) in (0..).zip([(1, 1), (2, 2), (5, 5), (3, 8), (8, 12), (17, 13)]) {
        assert_matches_reference(&Folder::new(seed), grid, &[1, 2, 3], 2e-5);
    }
}

#[test]
fn layers_come_in_the_order_asked_for() {
    assert_matches_reference(&Folder::new(0), (2, 3), &[2, 1, 2], 2e-5);
}

#[test]
fn large_scores_and_activations_do_not_overflow() {
    let folder = Folder::new(0);
    folder.edit(|tensors| {
        for part in ["attention.attention.query", "mlp.fc1"] {
            *tensors.get_mut(&format!("encoder.layer.0.{part}.weight")).unwrap() *= 40.0;
        }
    });
    assert_matches_reference(&folder, (6, 7), &[1], 2e-4);
}

#[test]
fn attention_may_have_no_biases() {
    let folder = Folder::new(0);
    folder.set("qkv_bias", false.into());
    folder.edit(|tensors| {
        tensors.retain(|name, _| !(name.contains("attention.attention") && name.ends_with("bias")))
    });
    assert_matches_reference(&folder, (2, 3), &[3], 2e-5);
}

#[test]
fn threads_do_not_change_the_result() {
    let (backbone, pixels) = (backbone(), picture(19, 23));
    let embed = || backbone.embed(pixels.view(), &[1, 3], &Silent).unwrap();
    let expected = embed();
    for threads in [1, 2, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(embed), expected);
        assert!(pool.install(|| (0..4).into_par_iter().all(|_| embed() == expected)));
    }
}

#[test]
fn memory_layout_does_not_change_the_result() {
    let (backbone, pixels) = (backbone(), picture(4, 3));
    let view = pixels.slice(s![..;2, ..;-1, ..]).permuted_axes([1, 0, 2]);
    let embed = |pixels: ArrayView3<f32>| backbone.embed(pixels, &[3], &Silent).unwrap();
    assert_eq!(embed(view), embed(view.as_standard_layout().view()));
}

#[test]
fn stops_between_layers() {
    struct SecondTime(AtomicUsize);
    impl Monitor for SecondTime {
        fn is_cancelled(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) > 0
        }
    }
    let result = backbone().embed(picture(1, 1).view(), &[3], &SecondTime(0.into()));
    assert!(matches!(result, Err(Error::Cancelled)));
}

#[test]
fn refuses_bad_pictures_and_layers() {
    let backbone = backbone();
    let refuses = |shape: (usize, usize, usize), value: f32, layers: &[usize], cause: &str| {
        let error = backbone.embed(arr0(value).broadcast(shape).unwrap(), layers, &Silent).unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(cause)), "{error}");
    };
    refuses((14, 14, 4), 0.5, &[1], "4 channels");
    for shape in [(0, 14, 3), (15, 14, 3), (14, 13, 3)] {
        refuses(shape, 0.5, &[1], "multiples of 14");
    }
    refuses((14, 14 * (MAX_PATCHES + 1), 3), 0.5, &[1], "limit is 16384");
    for value in [f32::NAN, f32::INFINITY, 255.0] {
        refuses((14, 14, 3), value, &[1], "from 0 to 1");
    }
    for layers in [&[][..], &[0, 1], &[4]] {
        refuses((14, 14, 3), 0.5, layers, "from 1 to 3");
    }
}
