use crfkit_core::{Monitor, Status};
use ndarray::{Array3, s};

use super::*;

/// Three classes of two features, written out by hand.
struct Classes {
    is_exact: bool,
}

impl Classes {
    fn scores(input: &[f64; 2], weights: &[f64]) -> [f64; 3] {
        [0, 1, 2].map(|class| input[0] * weights[class] + input[1] * weights[3 + class])
    }
}

fn best(scores: [f64; 3]) -> usize {
    (0..3).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()
}

impl StructuredModel for Classes {
    type Input = [f64; 2];
    type Output = usize;

    fn num_weights(&self) -> usize {
        6
    }

    fn is_exact(&self) -> bool {
        self.is_exact
    }

    fn joint_feature(&self, input: &[f64; 2], &class: &usize) -> Result<Entries> {
        Ok(vec![(3 + class, input[1]), (class, input[0])])
    }

    fn loss(&self, truth: &usize, class: &usize) -> Result<f64> {
        Ok(f64::from(truth != class))
    }

    fn predict(&self, input: &[f64; 2], weights: &[f64], _: &dyn Monitor) -> Result<usize> {
        Ok(best(Self::scores(input, weights)))
    }

    fn most_violated(
        &self,
        input: &[f64; 2],
        &truth: &usize,
        weights: &[f64],
        _: &dyn Monitor,
    ) -> Result<usize> {
        let mut scores = Self::scores(input, weights);
        scores[truth] -= 1.0;
        Ok(best(scores))
    }

    fn log_partition(&self, input: &[f64; 2], weights: &[f64]) -> Result<(f64, Entries)> {
        let shares = Self::scores(input, weights).map(f64::exp);
        let sum: f64 = shares.iter().sum();
        Ok((sum.ln(), (0..6).map(|index| (index, input[index / 3] * shares[index % 3] / sum)).collect()))
    }
}

#[test]
fn a_model_of_ones_own_reaches_the_optimum_of_the_same_model_built_in() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut near = |centre: usize| f64::from(random.random_range(-1.0f32..1.0) + centre as f32);
    let pairs: Vec<([f64; 2], usize)> =
        (0..60).map(|n| ([near(n % 3 / 2), near(n % 3 % 2)], n % 3)).collect();
    let example = |(input, class): &([f64; 2], usize)| {
        let features = Features::dense(ndarray::aview2(&[*input])).unwrap();
        Example::new(Input::chain(features).unwrap(), vec![*class as u32]).unwrap()
    };
    let (examples, model) =
        (pairs.iter().map(example).collect::<Vec<_>>(), Model { intercept: false, ..labelled(3) });
    for learner in
        [Learner::Bcfw, Learner::CuttingPlane, Learner::Subgradient, Learner::Likelihood, Learner::Sgd]
    {
        let training = Training { c: 0.2, tolerance: Some(1e-4), ..by(learner) };
        let own = Learned::fit(&Classes { is_exact: true }, &pairs, &training, None, &Silent).unwrap();
        let built_in = fit(&examples, &model, &training);
        assert!((own.report.objective / built_in.report().objective - 1.0).abs() < 1e-3, "{learner}");
    }
    let unsure =
        Learned::fit(&Classes { is_exact: false }, &pairs, &Training::default(), None, &Silent).unwrap();
    assert_eq!((unsure.report.status, unsure.report.gap()), (Status::Converged, None));
}

#[test]
fn the_search_for_a_box_matches_enumeration() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for case in 0..60 {
        let model = BoxModel { features: 2, may_be_absent: case % 2 == 0 };
        let image = Array3::from_shape_simple_fn((5, 6, 2), || random.random_range(-1.0..0.8));
        let weights = [0.0, 0.05, 1.0].map(|scale| scale * random.random::<f64>());
        let weights = [weights[case % 3], weights[case / 3 % 3], random.random_range(-2.0..0.5)];
        let truth = (case % 6 > 0).then_some([1, 2, 4, 5]);
        let sides = (0..6 * 7 * 6 * 7).map(|n: u32| [n % 6, n / 6 % 7, n / 42 % 6, n / 252]);
        let boxes = sides.filter(|[top, left, bottom, right]| top < bottom && left < right).map(Some);
        let outputs: Vec<_> = boxes.chain(model.may_be_absent.then_some(None)).collect();
        let score = |output: &Option<Rectangle>| {
            model
                .joint_feature(&image, output)
                .unwrap()
                .iter()
                .map(|&(index, x)| weights[index] * x)
                .sum::<f64>()
        };
        let violation = |output: &Option<Rectangle>| score(output) + model.loss(&truth, output).unwrap();
        let (worst, best) = (
            model.most_violated(&image, &truth, &weights, &Silent),
            model.predict(&image, &weights, &Silent),
        );
        assert!(
            outputs.iter().map(violation).fold(f64::MIN, f64::max) <= violation(&worst.unwrap()) + 1e-9,
            "{case}"
        );
        assert!(outputs.iter().map(score).fold(f64::MIN, f64::max) <= score(&best.unwrap()) + 1e-9, "{case}");
    }
    let model = BoxModel { features: 1, may_be_absent: true };
    assert_eq!(model.loss(&Some([0, 0, 2, 2]), &Some([1, 0, 3, 2])).unwrap(), 1.0 - 2.0 / 6.0);
}

#[test]
fn boxes_are_learned() {
    let (mut random, model) = (ChaCha8Rng::seed_from_u64(2), BoxModel { features: 2, may_be_absent: true });
    let example = |index: usize| {
        let mut image =
            Array3::from_shape_fn(
                (12, 12, 2),
                |(_, _, k)| if k == 0 { random.random_range(-0.3..0.3) } else { 1.0 },
            );
        let [top, left]: [usize; 2] = [0; 2].map(|_| random.random_range(0..7));
        let is_present = !index.is_multiple_of(5);
        image.slice_mut(s![top..top + 4, left..left + 5, 0]).mapv_inplace(|x| x + f32::from(is_present));
        (image, is_present.then(|| [top, left, top + 4, left + 5].map(|side| side as u32)))
    };
    let examples: Vec<_> = (0..40).map(example).collect();
    let learned = Learned::fit(&model, &examples[..20], &Training::default(), None, &Silent).unwrap();
    let (images, truths): (Vec<_>, Vec<_>) = examples[20..].iter().cloned().unzip();
    assert_eq!(
        (learned.report.status, learned.predict(&model, &images, &Silent).unwrap()),
        (Status::Optimal, truths)
    );
}
