//! Depth refinement on generated scenes.

use std::sync::atomic::AtomicBool;

use crfkit::refine::{RefineSettings, refine_depth};
use crfkit_core::{Error, Silent};
use ndarray::{Array2, Array3, Axis, Zip, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize) = (120, 160);

/// A plane in space: its inverse depth is linear in the image.
fn floor() -> Array2<f32> {
    Array2::from_shape_fn(SHAPE, |(y, x)| 1.0 / (0.25 + 0.002 * y as f32 + 0.0005 * x as f32))
}

/// A disc in front of the floor, and a picture of it with a stripe that is only paint.
fn scene() -> (Array2<f32>, Array3<f32>) {
    let on_disc = |y: usize, x: usize| (y as f32 - 55.0).hypot(x as f32 - 70.0) < 30.0;
    let floor = floor();
    let depth = Array2::from_shape_fn(SHAPE, |(y, x)| if on_disc(y, x) { 1.2 } else { floor[[y, x]] });
    let colour = |(y, x, channel): (usize, usize, usize)| match (on_disc(y, x), x / 10 == 13) {
        (true, _) => [200.0, 40.0, 30.0][channel],
        (false, true) => 230.0,
        (false, false) => [60.0, 90.0, 140.0][channel],
    };
    (depth, Array3::from_shape_fn((SHAPE.0, SHAPE.1, 3), colour))
}

/// Keeps a share of the pixels, with relative noise of up to `noise` and a share of outliers.
fn spoil(truth: &Array2<f32>, kept: f64, noise: f32, outliers: f64) -> Array2<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    truth.map(|z| match (random.random_bool(kept), random.random_bool(outliers)) {
        (false, _) => 0.0,
        (true, true) => random.random_range(0.5..10.0),
        (true, false) => z * (1.0 + noise * random.random_range(-1.0..1.0)),
    })
}

#[track_caller]
fn refine_with(
    depth: &Array2<f32>,
    guide: Option<&Array3<f32>>,
    confidence: Option<&Array2<f32>>,
    settings: RefineSettings,
) -> Array2<f32> {
    let (guide, confidence) =
        (guide.map(|guide| guide.view()), confidence.map(|confidence| confidence.view()));
    let refined = refine_depth(depth.view(), guide, confidence, &settings, &Silent).unwrap();
    assert!(refined.iter().all(|z| *z > 0.0 && z.is_finite()));
    refined
}

#[track_caller]
fn refine(depth: &Array2<f32>, guide: Option<&Array3<f32>>) -> Array2<f32> {
    refine_with(depth, guide, None, RefineSettings::default())
}

/// The mean and the largest relative error.
fn errors(found: &Array2<f32>, truth: &Array2<f32>) -> (f32, f32) {
    let errors = Zip::from(found).and(truth).map_collect(|found, truth| (found / truth - 1.0).abs());
    (errors.mean().unwrap(), errors.fold(0.0, |most, &error| error.max(most)))
}

#[track_caller]
fn assert_near(found: &Array2<f32>, truth: &Array2<f32>, mean: f32, largest: f32) {
    let errors = errors(found, truth);
    assert!(errors.0 <= mean && errors.1 <= largest, "mean and largest error {errors:?}");
}

#[test]
fn clean_dense_depth_keeps_its_edges_and_thin_parts() {
    let (mut truth, guide) = scene();
    truth.slice_mut(s![10..100, 115]).fill(1.5);
    for guide in [Some(&guide), None] {
        assert_near(&refine(&truth, guide), &truth, 1e-4, 5e-3);
    }
}

#[test]
fn noise_outliers_and_holes_go() {
    let (truth, guide) = scene();
    let mut depth = spoil(&truth, 1.0, 0.04, 0.05);
    for (i, missing) in [0.0, -1.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY].into_iter().enumerate() {
        depth.slice_mut(s![30..45, 10 + 25 * i..25 + 25 * i]).fill(missing);
    }
    assert_near(&refine(&depth, Some(&guide)), &truth, 0.005, 0.06);
}

#[test]
fn sparse_samples_are_completed_up_to_the_edges_of_the_guide() {
    let (truth, guide) = scene();
    assert_near(&refine(&spoil(&truth, 0.03, 0.0, 0.0), Some(&guide)), &truth, 0.002, 0.05);
    assert_near(&refine(&spoil(&truth, 0.03, 0.0, 0.1), Some(&guide)), &truth, 0.004, 0.15);
}

#[test]
fn slanted_planes_do_not_turn_into_stairs() {
    let truth = floor();
    let mut holed = truth.clone();
    holed.slice_mut(s![40..80, 50..110]).fill(0.0);
    for depth in [spoil(&truth, 0.02, 0.0, 0.0), spoil(&truth, 1.0, 0.003, 0.02), holed] {
        let refined = refine(&depth, None);
        let steps = |z: &Array2<f32>| z.slice(s![4..SHAPE.0 - 4, 4..SHAPE.1 - 4]).diff(1, Axis(0));
        let (mean, largest) = errors(&steps(&refined), &steps(&truth));
        assert!(mean < 0.1 && largest < 0.9, "steps between rows are off by {mean}, and {largest} at most");
    }
}

#[test]
fn a_larger_guide_upsamples_with_sharp_edges() {
    let (truth, guide) = scene();
    let coarse = truth.slice(s![2..;5, 2..;5]).to_owned();
    assert_near(&refine(&coarse, Some(&guide)), &truth, 0.002, 0.05);
    assert_eq!(refine(&coarse.slice(s![..17, ..23]).to_owned(), Some(&guide)).dim(), SHAPE);
}

#[test]
fn a_steep_level_floor_is_upsampled_without_stairs() {
    let truth = Array2::from_shape_fn(SHAPE, |(y, _)| 1.0 / (0.2 + 0.004 * y as f32));
    let tiles = Array3::from_shape_fn((SHAPE.0, SHAPE.1, 1), |(y, x, _)| ((y / 7 + x / 9) % 2) as f32);
    assert_near(&refine(&truth.slice(s![2..;5, 2..;5]).to_owned(), Some(&tiles)), &truth, 0.003, 0.03);
}

#[test]
fn units_layout_and_threads_do_not_matter() {
    let (truth, guide) = scene();
    for depth in [spoil(&truth, 0.03, 0.0, 0.1), spoil(&truth, 0.95, 0.04, 0.05)] {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| refine(&depth, Some(&guide)))
        };
        let plain = on(1);
        assert!(plain == on(3));
        for unit in [1e-20, 1000.0] {
            assert_near(&(refine(&(&depth * unit), Some(&(&guide / 255.0))) / unit), &plain, 1e-5, 1e-3);
        }
        let turned_depth = depth.t().as_standard_layout().into_owned().reversed_axes();
        let turned_guide = guide.t().as_standard_layout().into_owned().reversed_axes();
        assert!(plain == refine(&turned_depth, Some(&turned_guide)));
    }
}

#[test]
fn guides_may_have_any_number_of_channels() {
    let (truth, guide) = scene();
    let depth = spoil(&truth, 0.03, 0.0, 0.0);
    for channels in [&[0][..], &[0, 1], &[0, 1, 2, 1, 0]] {
        assert_near(&refine(&depth, Some(&guide.select(Axis(2), channels))), &truth, 0.002, 0.05);
    }
    assert!(refine(&depth, Some(&(guide * 0.0))) == refine(&depth, None));
}

#[test]
fn doubtful_measurements_give_way() {
    let truth = floor();
    let (mut depth, mut confidence) = (truth.clone(), Array2::from_elem(SHAPE, 255.0));
    depth.slice_mut(s![50..54, 60..64]).fill(6.0);
    assert!(refine(&depth, None)[[51, 61]] > 5.9);
    for low in [0.0, f32::NAN, 0.1] {
        confidence.slice_mut(s![50..54, 60..64]).fill(low);
        assert_near(
            &refine_with(&depth, None, Some(&confidence), RefineSettings::default()),
            &truth,
            1e-4,
            0.02,
        );
    }
}

#[test]
fn the_settings_turn_each_step_off_or_up() {
    let truth = floor();
    let depth = spoil(&truth, 1.0, 0.04, 0.02);
    let with = |smoothing, remove_outliers| {
        refine_with(&depth, None, None, RefineSettings { smoothing, remove_outliers })
    };
    assert_near(&with(0.0, false), &depth, 1e-6, 1e-5);
    let error = [0.0, 1.0, 4.0].map(|smoothing| errors(&with(smoothing, true), &truth).0);
    assert!(error[1] < 0.3 * error[0] && error[2] < 0.8 * error[1], "{error:?}");
}

#[test]
fn tiny_and_extreme_inputs_give_valid_depths() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let extremes = [0.0, 1e-45, 1e-20, 1.0, 2.0, 1e20, f32::MAX];
    for (height, width) in [(1, 1), (1, 70), (70, 1), (2, 3), (5, 21), (33, 47)] {
        for (kept, zoom) in [(0.0, 1), (0.05, 1), (0.5, 3), (1.0, 1)] {
            let mut pick =
                |kept| if random.random_bool(kept) { extremes[random.random_range(0..7)] } else { 0.0 };
            let mut depth = Array2::from_shape_simple_fn((height, width), || pick(kept));
            let mut confidence = Array2::from_shape_simple_fn((height, width), || pick(1.0));
            let guide =
                Array3::from_shape_simple_fn((zoom * height, zoom * width, 2), || pick(1.0) - pick(0.5));
            (depth[[0, 0]], confidence[[0, 0]]) = (3.0, 1.0);
            let refined = refine_with(&depth, Some(&guide), Some(&confidence), RefineSettings::default());
            assert!(kept > 0.0 || refined.iter().all(|z| (z - 3.0).abs() < 1e-3), "{refined}");
        }
    }
}

#[test]
fn bad_input_is_refused_with_what_was_received_and_wanted() {
    let depth = Array2::from_elem((30, 40), 1.0);
    let refusal = |depth: &Array2<f32>, guide: Array3<f32>, confidence: Array2<f32>, smoothing| {
        let settings = RefineSettings { smoothing, ..RefineSettings::default() };
        refine_depth(depth.view(), Some(guide.view()), Some(confidence.view()), &settings, &Silent)
            .unwrap_err()
            .to_string()
    };
    let (guide, confidence) = (|| Array3::ones((30, 40, 3)), || depth.clone());
    for shape in [(15, 20, 3), (30, 41, 3), (60, 40, 3), (30, 40, 0), (0, 0, 3)] {
        let message = refusal(&depth, Array3::ones(shape), confidence(), 1.0);
        assert!(
            message.contains(&format!("{shape:?}")) && message.contains("(30, 40, channels)"),
            "{message}"
        );
    }
    assert!(refusal(&depth, Array3::ones((80, 60, 3)), confidence(), 1.0).contains("orientation"));
    assert!(refusal(&depth, guide() * f32::NAN, confidence(), 1.0).contains("guide[0, 0, 0] is NaN"));
    assert!(
        refusal(&depth, guide(), Array2::ones((40, 30)), 1.0)
            .contains("(40, 30), but it needs that of depth, (30, 40)")
    );
    assert!(refusal(&depth, guide(), -confidence(), 1.0).contains("confidence[0, 0] is -1"));
    assert!(refusal(&depth, guide(), confidence(), f64::NAN).contains("smoothing is NaN"));
    assert!(refusal(&(&depth * 0.0), guide(), confidence(), 1.0).contains("no measurement"));
    assert!(refusal(&Array2::ones((0, 4)), guide(), Array2::ones((0, 4)), 1.0).contains("no measurement"));
    let stopped = refine_depth(depth.view(), None, None, &RefineSettings::default(), &AtomicBool::new(true));
    assert!(matches!(stopped, Err(Error::Cancelled)));
}
