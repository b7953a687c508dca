//! Learning, predicting and scoring depth, on rendered rooms.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use crfkit::depth::{
    DepthModel, DepthSettings, Experiments, Features, Pair, Preset, Protocol, Scores, render_scene,
};
use crfkit::learn::Learner;
use crfkit::{Backbone, Result, Reweighting, Silent, thread_pool};
use ndarray::{Array2, Array3, Axis, array, s};

use crate::assert_refused;

pub fn rooms(seeds: Range<u64>) -> Vec<Pair> {
    seeds.map(|seed| render_scene(seed, [48, 64])).collect()
}

pub fn quick(features: Features, learner: Learner) -> DepthSettings {
    DepthSettings { features, learner, grid: Some([12, 16]), epochs: 1, ..DepthSettings::default() }
}

fn train(pairs: &Vec<Pair>, settings: &DepthSettings) -> Result<DepthModel> {
    DepthModel::train(pairs, &Protocol::default(), settings, None, &Silent)
}

fn score(model: &DepthModel, pairs: &Vec<Pair>) -> Scores {
    model.predictor(None).unwrap().evaluate(pairs, [Protocol::default()], &Silent).unwrap()[0]
}

#[test]
fn every_learner_beats_the_mean_depth_map_on_unseen_rooms() {
    let settings = quick(Features::Texture, Learner::Direct);
    let results =
        Experiments::run(&rooms(0..32), &rooms(100..108), &Protocol::default(), &settings, None, &Silent)
            .unwrap();
    let methods: Vec<&str> = results.table.iter().map(|trial| trial.method.as_str()).collect();
    assert_eq!(
        methods[2..],
        ["Gaussian CRF", "least-squares", "least-absolute", "max-margin", "hinge", "direct"]
    );
    for trial in &results.table[1..] {
        assert!(trial.scores.log10 < 0.8 * results.table[0].scores.log10, "{:#?}", results.table);
    }
    let sizes: Vec<usize> = results.sizes.iter().map(|trial| trial.training_images).collect();
    assert_eq!(sizes, [2, 2, 2, 8, 8, 8, 32, 32, 32]);
    let page = results.to_html();
    assert_eq!((page.matches("<svg").count(), page.matches("<img").count()), (2, 6));
}

#[test]
fn learned_features_predict_well_and_do_not_depend_on_threads() {
    let (pairs, settings) = (rooms(0..24), quick(Features::Learned, Learner::Direct));
    let [one, three] = [1, 3]
        .map(|threads| thread_pool(Some(threads)).unwrap().install(|| train(&pairs, &settings).unwrap()));
    assert!(one == three);
    let scores = score(&one, &rooms(100..108));
    assert!(scores.rel < 0.15 && scores.delta1 > 0.8, "{scores:?}");
}

#[test]
fn training_works_with_second_differences_and_with_reweighting() {
    let plain =
        DepthSettings { smoothing: Some(0.5), c: Some(0.01), ..quick(Features::Texture, Learner::MaxMargin) };
    let (pairs, unseen) = (rooms(0..12), rooms(100..104));
    let reference = score(&train(&pairs, &plain).unwrap(), &unseen).rel;
    let reweighting = Some(Reweighting { rounds: 2, epsilon: 0.1 });
    for settings in
        [DepthSettings { curvature: 1.0, ..plain.clone() }, DepthSettings { reweighting, ..plain }]
    {
        let rel = score(&train(&pairs, &settings).unwrap(), &unseen).rel;
        assert!(rel != reference && rel < 1.3 * reference, "{rel} against {reference}");
    }
}

#[test]
fn holes_never_leak_into_their_neighbours() {
    let mut pairs = rooms(0..4);
    for pair in &mut pairs {
        let hole = [0.0, -1.0, f32::NAN, f32::INFINITY];
        pair.depth =
            Array2::from_shape_fn((48, 64), |(y, x)| if y < 10 || x % 3 == 0 { hole[y % 4] } else { 2.5 });
    }
    pairs[3].depth.fill(0.0);
    let model = train(&pairs, &quick(Features::Texture, Learner::MaxMargin)).unwrap();
    assert_eq!((model.about().images, model.about().skipped), (3, 1));
    assert!(model.about().range.iter().all(|depth| (depth - 2.5).abs() < 1e-5));
    let scores = score(&model, &pairs);
    assert!(scores.rel < 1e-5);
    assert_eq!((scores.images, scores.skipped, scores.pixels), (3, 1, 3 * 38 * 42));
}

#[test]
fn scores_are_means_per_image_inside_the_crop() {
    let (truth, prediction) = (array![[2.0, 4.0, 0.0, 90.0]], array![[2.0, 6.0, 1.0, 100.0]]);
    let of = |protocol| Scores::of(&prediction, &truth, &protocol).unwrap();
    let cropped = of(Protocol { crop: Some([0, 1, 0, 3]), ..Protocol::default() });
    assert_eq!((cropped.rel, cropped.rms, cropped.delta1, cropped.delta2), (0.25, 2f64.sqrt(), 0.5, 1.0));
    assert!((cropped.log10 - 1.5f64.log10() / 2.0).abs() < 1e-12);

    let [c1, c2] = Protocol::default().make3d_criteria().map(of);
    assert_eq!((c1.pixels, c1.rel, c2.pixels, c2.rel), (2, 0.25, 3, 0.5 / 3.0));
    assert_eq!(Scores::mean([c1, c2].into_iter()).unwrap().rel, (0.25 + 0.5 / 3.0) / 2.0);

    let nyu = Protocol { preset: Preset::Nyu, ..Protocol::default() };
    assert_eq!([nyu.crop_of((240, 320)), nyu.crop_of((480, 640))], [[22, 236, 20, 301], [44, 471, 40, 601]]);
}

#[test]
fn the_users_own_features_are_used_and_then_required() {
    let with_hint = |pair: Pair| Pair { features: Some(pair.depth.ln().insert_axis(Axis(2))), ..pair };
    let [pairs, unseen] =
        [0..12, 100..104].map(|seeds| rooms(seeds).into_iter().map(with_hint).collect::<Vec<_>>());
    for features in [Features::Texture, Features::Learned] {
        let model = train(&pairs, &quick(features, Learner::LeastSquares)).unwrap();
        assert!(score(&model, &unseen).rel < 0.05);
        assert_refused(
            model.predictor(None).unwrap().predict(unseen[0].photo.view(), None, &Silent),
            &["0 extra features"],
        );
    }
}

#[test]
fn predictions_have_the_photos_size_and_its_sharp_edges() {
    // The edge lies inside a cell of the grid.
    let pair = |edge: usize| Pair {
        photo: Array3::from_shape_fn((96, 128, 3), |(_, x, _)| if x < edge { 220 } else { 30 }),
        depth: Array2::from_shape_fn((96, 128), |(_, x)| if x < edge { 1.0 } else { 4.0 }),
        features: None,
    };
    let model =
        train(&(20..110).step_by(5).map(pair).collect(), &quick(Features::Texture, Learner::LeastSquares))
            .unwrap();
    let predictor = model.predictor(None).unwrap();
    let depth = predictor.predict(pair(67).photo.view(), None, &Silent).unwrap();
    assert!(depth[[48, 66]] < 1.2 && depth[[48, 67]] > 3.4, "{}", depth.slice(s![48, 60..74]));
    for (height, width) in [(1, 1), (1, 300), (257, 3)] {
        let depth =
            predictor.predict(Array3::from_elem((height, width, 3), 99).view(), None, &Silent).unwrap();
        assert_eq!(depth.dim(), (height, width));
        assert!(depth.iter().all(|depth| (0.99..4.01).contains(depth)));
    }
}

#[test]
fn a_model_needs_the_backbone_that_it_was_trained_with() {
    let folder = tempfile::tempdir().unwrap();
    let [right, wrong] = [0, 1].map(|seed| {
        let path = folder.path().join(seed.to_string());
        crfkit_backbone::write_random(&path, seed).unwrap();
        Backbone::open(path).unwrap()
    });
    let settings = DepthSettings { grid: Some([6, 8]), ..quick(Features::Learned, Learner::Direct) };
    let model =
        DepthModel::train(&rooms(0..16), &Protocol::default(), &settings, Some(&right), &Silent).unwrap();
    let [scores] = model
        .predictor(Some(&right))
        .unwrap()
        .evaluate(&rooms(100..104), [Protocol::default()], &Silent)
        .unwrap();
    assert!(scores.rel < 0.3, "{scores:?}");
    assert_refused(model.predictor(None), &[right.fingerprint(), "hf download"]);
    assert_refused(model.predictor(Some(&wrong)), &[right.fingerprint(), wrong.fingerprint()]);
}

#[test]
fn one_tiny_image_is_enough_to_train() {
    let pair = Pair { photo: Array3::from_elem((1, 1, 3), 7), depth: array![[3.0]], features: None };
    let pairs = vec![pair];
    assert!(score(&train(&pairs, &DepthSettings::default()).unwrap(), &pairs).rel < 1e-6);
}

#[test]
fn bad_training_input_is_refused_with_place_and_cause() {
    let (settings, mut pairs) = (quick(Features::Texture, Learner::LeastSquares), rooms(0..3));
    assert_refused(train(&Vec::new(), &settings), &["no pairs"]);
    assert_refused(
        train(&pairs, &DepthSettings { grid: Some([1 << 20, 1 << 20]), ..settings.clone() }),
        &["grid"],
    );
    assert_refused(
        train(&pairs, &DepthSettings { smoothing: Some(f64::NAN), ..settings.clone() }),
        &["smoothing is NaN"],
    );
    let protocol = Protocol { crop: Some([0, 49, 0, 64]), ..Protocol::default() };
    assert_refused(
        DepthModel::train(&pairs, &protocol, &settings, None, &Silent),
        &["pair ", "0,49,0,64", "48 high"],
    );
    let stopped = DepthModel::train(&pairs, &Protocol::default(), &settings, None, &AtomicBool::new(true));
    assert!(stopped.unwrap_err().is_cancelled());

    pairs[2].depth = pairs[2].depth.t().to_owned();
    assert_refused(train(&pairs, &settings), &["pair 2", "orientation"]);
    pairs[2].photo = Array3::zeros((48, 64, 2));
    assert_refused(train(&pairs, &settings), &["pair 2", "[48, 64, 2]"]);
    pairs.truncate(2);
    pairs.iter_mut().for_each(|pair| pair.depth.fill(f32::NAN));
    assert_refused(train(&pairs, &settings), &["none of the 2 images"]);
}
