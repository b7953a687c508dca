//! Finding an object's box, trained for overlap (Blaschko and Lampert, "Learning to Localize Objects with
//! Structured Output Regression", 2008).
//!
//! Best-first branch and bound searches all boxes exactly. A set of boxes is an interval for each side. None of
//! them scores more than the positive scores in the largest plus the negative ones in the smallest.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crfkit_core::{Monitor, Result, ensure};
use ndarray::{Array2, Array3, ArrayView1, Axis, s};

use crate::{Entries, StructuredModel};

/// The most sets that wait to be searched: 1 GiB of them.
const MAX_SETS: usize = (1 << 30) / size_of::<Set>();

/// The rows `top..bottom` and columns `left..right`, as `[top, left, bottom, right]`.
pub type Rectangle = [u32; 4];

/// A box scores the sum of its cells' features times the weights, plus one more weight. No box scores zero.
/// The loss is 1 less the intersection over union, and 1 if only one side has a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct BoxModel {
    /// The features of a cell.
    pub features: usize,
    /// Whether an image may have no object.
    pub may_be_absent: bool,
}

fn area([top, left, bottom, right]: Rectangle) -> f64 {
    f64::from(bottom.saturating_sub(top)) * f64::from(right.saturating_sub(left))
}

fn intersection(a: Rectangle, b: Rectangle) -> f64 {
    area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])])
}

/// The greatest loss of a box between `inner` and `outer`.
fn worst_loss(truth: Option<Rectangle>, inner: Rectangle, outer: Rectangle) -> f64 {
    truth.map_or(1.0, |truth| {
        1.0 - intersection(inner, truth) / (area(outer) + area(truth) - intersection(outer, truth))
    })
}

/// The boxes whose sides are from `low` to `high`.
struct Set {
    bound: f64,
    /// Of sets with equal bounds, the most split is taken first, so that ties are not all explored.
    depth: u32,
    low: Rectangle,
    high: Rectangle,
}

impl Ord for Set {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bound.total_cmp(&other.bound).then(self.depth.cmp(&other.depth))
    }
}

impl PartialOrd for Set {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Set {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Set {}

impl BoxModel {
    fn check(&self, image: &Array3<f32>) -> Result<[u32; 2]> {
        let (height, width, features) = image.dim();
        ensure!(
            features == self.features,
            "there are {features} features, but the model has {}",
            self.features
        );
        ensure!(
            (1..=1 << 26).contains(&(height * width)),
            "the image has {height}×{width} cells; it must have 1 to 2²⁶"
        );
        ensure!(image.iter().all(|value| value.is_finite()), "a feature is NaN or infinite");
        Ok([height as u32, width as u32])
    }

    /// The output of greatest score, with the loss added if there is a truth.
    fn search(
        &self,
        image: &Array3<f32>,
        weights: &[f64],
        truth: Option<Option<Rectangle>>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Rectangle>> {
        let [height, width] = self.check(image)?;
        let score =
            |cell: ArrayView1<'_, f32>| cell.iter().zip(weights).map(|(&x, w)| f64::from(x) * w).sum::<f64>();
        let scores = image.map_axis(Axis(2), score);
        let [gains, costs] = [f64::max, f64::min].map(|part| {
            let mut sums = Array2::zeros((height as usize + 1, width as usize + 1));
            sums.slice_mut(s![1.., 1..]).assign(&scores.mapv(|score| part(score, 0.0)));
            (0..2).for_each(|axis| {
                sums.accumulate_axis_inplace(Axis(axis), |before, sum: &mut f64| *sum += before)
            });
            sums
        });
        let sum = |sums: &Array2<f64>, sides: Rectangle| {
            let [top, left, bottom, right] = sides.map(|side| side as usize);
            if area(sides) == 0.0 {
                0.0
            } else {
                (sums[[bottom, right]] - sums[[top, right]]) - (sums[[bottom, left]] - sums[[top, left]])
            }
        };
        let set = |low: Rectangle, high: Rectangle, depth: u32| {
            let (outer, inner) = ([low[0], low[1], high[2], high[3]], [high[0], high[1], low[2], low[3]]);
            let bound = || {
                sum(&gains, outer)
                    + sum(&costs, inner)
                    + truth.map_or(0.0, |truth| worst_loss(truth, inner, outer))
            };
            (area(outer) > 0.0).then(|| Set { bound: bound(), depth, low, high })
        };
        let absent = truth.map_or(0.0, |truth| f64::from(truth.is_some())) - weights[self.features];
        let mut sets = BinaryHeap::from_iter(set([0, 0, 1, 1], [height - 1, width - 1, height, width], 0));
        while let Some(Set { bound, depth, low, high }) = sets.pop() {
            monitor.check()?;
            ensure!(sets.len() < MAX_SETS, "the search for a box takes more than 1 GiB; use coarser cells");
            if self.may_be_absent && bound <= absent {
                break;
            }
            let side = (0..4).max_by_key(|&side| high[side] - low[side]).unwrap_or(0);
            if low[side] == high[side] {
                return Ok(Some(low));
            }
            let (mut end, mut start) = (high, low);
            end[side] = low[side].midpoint(high[side]);
            start[side] = end[side] + 1;
            sets.extend(set(low, end, depth + 1).into_iter().chain(set(start, high, depth + 1)));
        }
        Ok(None)
    }
}

impl StructuredModel for BoxModel {
    /// The features of each cell, as `(height, width, features)`.
    type Input = Array3<f32>;
    type Output = Option<Rectangle>;

    fn is_exact(&self) -> bool {
        true
    }

    fn num_weights(&self) -> usize {
        self.features + 1
    }

    fn joint_feature(&self, image: &Array3<f32>, output: &Option<Rectangle>) -> Result<Entries> {
        let [height, width] = self.check(image)?;
        ensure!(output.is_some() || self.may_be_absent, "there is no box, but the model needs one");
        let Some(sides) = *output else { return Ok(Vec::new()) };
        ensure!(
            area(sides) > 0.0 && sides[2] <= height && sides[3] <= width,
            "the box {sides:?}, as top, left, bottom and right, is empty or outside the image of {height}×{width}"
        );
        let ([top, left, bottom, right], mut sums) =
            (sides.map(|side| side as usize), vec![0.0; self.features]);
        for cell in image.slice(s![top..bottom, left..right, ..]).lanes(Axis(2)) {
            sums.iter_mut().zip(cell).for_each(|(sum, &x)| *sum += f64::from(x));
        }
        Ok(sums.into_iter().chain([1.0]).enumerate().collect())
    }

    fn loss(&self, truth: &Option<Rectangle>, output: &Option<Rectangle>) -> Result<f64> {
        Ok(output.map_or(f64::from(truth.is_some()), |sides| worst_loss(*truth, sides, sides)))
    }

    fn predict(
        &self,
        image: &Array3<f32>,
        weights: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<Option<Rectangle>> {
        self.search(image, weights, None, monitor)
    }

    fn most_violated(
        &self,
        image: &Array3<f32>,
        truth: &Option<Rectangle>,
        weights: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<Option<Rectangle>> {
        self.search(image, weights, Some(*truth), monitor)
    }
}
