use ndarray::array;

use super::*;

#[track_caller]
fn assert_says<T>(result: Result<T>, wanted: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains(wanted), "{message}");
}

#[test]
fn bad_examples_are_named() {
    let train =
        |examples: &[Example], model: &Model| Crf::fit(examples, model, &Training::default(), &Silent);
    let (good, wide) = (grids(0, 1, &[4], 2).remove(0), grids(0, 1, &[4], 3).remove(0));
    assert_says(Features::dense(array![[0.0, 1.0], [f64::NAN, 0.0]].view()), "features[1, 0] is NaN");
    assert_says(Features::dense(array![[1e39]].view()), "features[0, 0] is 1e39");
    assert_says(Features::sparse(2, vec![0, 1], vec![2], vec![1.0]), "row 0 has feature 2");
    assert_says(Graph::new(2, vec![[0, 1], [1, 2]]), "edge 1 joins nodes 1 and 2");
    assert_says(Graph::complete(1 << 20), "past the limit");
    assert_says(Example::new(good.input().clone(), vec![0]), "1 labels for 4 nodes");
    assert_says(train(&[], &labelled(2)), "no examples");
    assert_says(train(&[good.clone(), wide], &labelled(3)), "example 1: there are 3 node features");
    let relabel = |label| Example::new(good.input().clone(), vec![label; 4]).unwrap();
    assert_says(train(&[good.clone(), relabel(2)], &labelled(2)), "example 1: node 0 has label 2");
    assert_says(train(&[relabel(UNLABELLED)], &labelled(2)), "nothing to learn from");
    assert_says(train(std::slice::from_ref(&good), &labelled(5000)), "past the limit");

    let matrix = |rows: Array2<f64>| Features::dense(rows.view()).unwrap();
    let edges = EdgeFeatures::Given(matrix(array![[1.0], [-0.5]]));
    let input = Input::new(Arc::new(Graph::chain(3).unwrap()), matrix(Array2::ones((3, 1))), edges).unwrap();
    let submodular = Model { coupling: Coupling::Submodular, ..labelled(2) };
    assert_says(
        train(&[Example::new(input, vec![0; 3]).unwrap()], &submodular),
        "example 0: feature 0 of edge 1 is -0.5",
    );
}

#[test]
fn learners_refuse_what_they_cannot_train() {
    let examples = [grids(0, 1, &[4], 2), grids(0, 1, &[6, 6], 2)].concat();
    let train = |loss: LossSettings, training| {
        Crf::fit(&examples, &Model { loss, ..labelled(2) }, &training, &Silent)
    };
    let of = |kind| LossSettings { kind, ..LossSettings::default() };
    assert_says(train(of(Loss::Hamming), Training { c: -1.0, ..Training::default() }), "C is -1");
    assert_says(train(of(Loss::Hamming), Training { l1_ratio: 0.5, ..Training::default() }), "no ℓ1 term");
    assert_says(
        train(of(Loss::Hamming), by(Learner::Likelihood)),
        "example 1: the learner likelihood needs a graph",
    );
    assert_says(train(of(Loss::F1), by(Learner::Lpqp)), "cannot train for the loss f1");
    assert_says(train(of(Loss::Auc), by(Learner::Bcfw)), "example 0: the loss auc ranks single nodes");
    let count_points = vec![[-1.0, 0.5], [-0.5, 0.5], [0.0, 0.0], [1.0, 1.0]];
    assert_says(
        train(LossSettings { count_points, ..of(Loss::LabelCount) }, by(Learner::Bcfw)),
        "must be convex",
    );
    let by_tree = Model { solver: "tree".parse().unwrap(), ..labelled(2) };
    assert_says(Crf::fit(&examples, &by_tree, &Training::default(), &Silent), "example 1: the solver tree");
}

#[test]
fn missing_labels_one_label_and_empty_examples_train() {
    let empty = Input::chain(Features::dense(Array2::<f32>::zeros((0, 2)).view()).unwrap()).unwrap();
    let mut examples =
        [vec![Example::new(empty, Vec::new()).unwrap()], grids(0, 1, &[1], 2), grids(1, 9, &[5], 2)].concat();
    for name in Learner::NAMES {
        let crf =
            fit(&examples, &labelled(36), &Training { max_passes: Some(20), ..by(name.parse().unwrap()) });
        assert!(crf.weights().nodes.ncols() == 36 && accuracy(&crf, &examples) > 0.7, "{name}");
    }
    examples
        .iter_mut()
        .for_each(|each| *each = Example::new(each.input().clone(), vec![0; each.truth().len()]).unwrap());
    for name in Learner::NAMES {
        assert_eq!(
            accuracy(&fit(&examples, &labelled(1), &by(name.parse().unwrap())), &examples),
            1.0,
            "{name}"
        );
    }
}
