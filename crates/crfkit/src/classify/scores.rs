//! How well rows were classified.

use serde::Serialize;

use super::Objective;

/// How well rows were classified.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// The share of the rows that are right; with several labels to a row, of the pairs of a row and a label.
    pub accuracy: f64,
    /// Of the positive class if there are two, the mean over the classes if there are more, and the mean over the
    /// rows if they have several labels.
    pub f1: f64,
    /// The area under the ROC curve, if there are two classes and both occur. A tie counts half.
    pub auc: Option<f64>,
    /// The number of rows.
    pub rows: usize,
}

/// The F1 of pairs of a truth and a guess, which is 1 if neither is ever true.
fn f1(pairs: impl Iterator<Item = (bool, bool)>) -> f64 {
    let (both, each) = pairs.fold((0, 0), |(both, each), (a, b)| {
        (both + usize::from(a && b), each + usize::from(a) + usize::from(b))
    });
    if each == 0 { 1.0 } else { 2.0 * both as f64 / each as f64 }
}

fn auc(truths: &[u32], scores: &[f64]) -> Option<f64> {
    let of = |wanted: bool| {
        scores.iter().zip(truths).filter(move |&(_, &truth)| (truth == 1) == wanted).map(|(&score, _)| score)
    };
    let mut zeros: Vec<f64> = of(false).collect();
    zeros.sort_unstable_by(f64::total_cmp);
    let halves: usize = of(true)
        .map(|one| zeros.partition_point(|&zero| zero < one) + zeros.partition_point(|&zero| zero <= one))
        .sum();
    Some(halves as f64 / (2 * zeros.len() * of(true).count()) as f64).filter(|auc| auc.is_finite())
}

impl ClassScores {
    /// Each row has `width` labels. `margins` are the scores of class 1, if there are two classes.
    pub(super) fn new(
        truths: &[u32],
        guesses: &[u32],
        width: Option<usize>,
        margins: Option<&[f64]>,
    ) -> Self {
        let pairs = || truths.iter().copied().zip(guesses.iter().copied());
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let of_class = |class: u32| f1(pairs().map(|(a, b)| (a == class, b == class)));
        let f1 = match (width, margins) {
            (Some(width), _) => {
                let rows = truths.chunks(width).zip(guesses.chunks(width));
                mean(rows.map(|(a, b)| f1(a.iter().zip(b).map(|(&a, &b)| (a == 1, b == 1)))).collect())
            }
            (None, Some(_)) => of_class(1),
            (None, None) => mean(
                truths
                    .iter()
                    .chain(guesses)
                    .copied()
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .map(of_class)
                    .collect(),
            ),
        };
        let accuracy = pairs().filter(|(a, b)| a == b).count() as f64 / truths.len() as f64;
        Self {
            accuracy,
            f1,
            auc: margins.and_then(|margins| auc(truths, margins)),
            rows: truths.len() / width.unwrap_or(1),
        }
    }

    pub(super) fn of(&self, objective: Objective) -> f64 {
        match objective {
            Objective::Accuracy => self.accuracy,
            Objective::F1 => self.f1,
            Objective::Auc => self.auc.unwrap_or(0.5),
        }
    }
}
