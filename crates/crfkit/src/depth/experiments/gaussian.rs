//! The baseline Gaussian CRF: `Σ (y_i − q_i)² + s Σ w_ij (y_i − y_j)²` on the same grid, targets and weights.

use crfkit_core::learn::{Example, Model};
use ndarray::{ArrayD, Axis, Slice};
use rayon::prelude::*;

use crate::{LaplacianEnergy, Monitor, Result, tune};

/// The minimiser for stiffness `s`, by conjugate gradients. `None` unless the energy is on a grid.
pub(super) fn minimize(energy: &LaplacianEnergy, stiffness: f64) -> Option<Vec<f64>> {
    let weights = energy.smoothness().grid_weights()?;
    let times = |labels: &ArrayD<f64>| {
        let mut product = labels.clone();
        for (axis, weights) in weights.iter().enumerate() {
            let (first, second) = (Slice::from(..-1), Slice::from(1..));
            let force =
                (&labels.slice_axis(Axis(axis), first) - &labels.slice_axis(Axis(axis), second)) * weights;
            product.slice_axis_mut(Axis(axis), first).scaled_add(stiffness, &force);
            product.slice_axis_mut(Axis(axis), second).scaled_add(-stiffness, &force);
        }
        product
    };
    let mut labels = ArrayD::from_shape_vec(energy.shape(), energy.target().to_vec()).ok()?;
    let mut residual = &labels - &times(&labels);
    let (mut direction, mut size) = (residual.clone(), residual.pow2().sum());
    // The matrix is at least the identity, so the residual bounds the error of the labels.
    while size > 1e-8 * labels.len() as f64 {
        let product = times(&direction);
        let length = size / (&direction * &product).sum();
        labels.scaled_add(length, &direction);
        residual.scaled_add(-length, &product);
        let next = residual.pow2().sum();
        (direction, size) = (&residual + direction * (next / size), next);
    }
    Some(labels.into_iter().collect())
}

/// The stiffness with the least absolute error on some of the examples. `None` unless they are grids.
pub(super) fn choose_stiffness(
    model: &Model,
    examples: &[Example],
    monitor: &dyn Monitor,
) -> Result<Option<f64>> {
    if model.energy(examples[0].input())?.smoothness().grid_weights().is_none() {
        return Ok(None);
    }
    let error = |stiffness: f64| {
        let of = |example: &Example| {
            monitor.check()?;
            Ok(minimize(&model.energy(example.input())?, stiffness)
                .map_or(0.0, |labels| tune::absolute_error(&labels, example)))
        };
        let errors =
            examples.par_iter().step_by(examples.len().div_ceil(64)).map(of).collect::<Result<Vec<f64>>>()?;
        Ok((errors.iter().sum(), ()))
    };
    Ok(Some(tune::descend(&[0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0], error)?.0))
}

#[cfg(test)]
mod tests {
    use crate::{GridWeights, LaplacianEnergy, Smoothness};

    #[test]
    fn two_nodes_meet_the_closed_form() {
        let smoothness = Smoothness::grid(&[1, 2], GridWeights::Uniform(0.5)).unwrap();
        let labels =
            super::minimize(&LaplacianEnergy::new(vec![0.0, 3.0], None, smoothness).unwrap(), 2.0).unwrap();
        assert!((labels[0] - 1.0).abs() < 1e-6 && (labels[1] - 2.0).abs() < 1e-6);
    }
}
