//! How the true log-depth differs between neighbouring pixels.

use ndarray::Axis;
use serde::Serialize;

use crate::depth::pairs::map_pairs;
use crate::depth::{Pairs, Protocol};
use crate::{Monitor, Result};

/// Bins on each side of the one around zero.
const SIDE: usize = 40;
const BIN_WIDTH: f64 = 0.005;

/// The density of the differences, with the two maximum-likelihood fits centred on zero.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Histogram {
    /// The centre and the density of each bin.
    pub bins: Vec<(f64, f64)>,
    pub laplace_scale: f64,
    pub gauss_deviation: f64,
}

impl Histogram {
    pub fn of(pairs: &dyn Pairs, protocol: &Protocol, monitor: &dyn Monitor) -> Result<Self> {
        let each = map_pairs(pairs, "measuring differences", monitor, |pair| {
            let logarithms = protocol.apply(&pair.depth)?.mapv(|depth| f64::from(depth).ln());
            let (mut counts, mut moments) = ([0.0; 2 * SIDE + 1], [0.0; 3]);
            for axis in [Axis(0), Axis(1)].into_iter().filter(|&axis| logarithms.len_of(axis) > 1) {
                for difference in
                    logarithms.diff(1, axis).into_iter().filter(|difference| !difference.is_nan())
                {
                    moments = [
                        moments[0] + 1.0,
                        moments[1] + difference.abs(),
                        moments[2] + difference * difference,
                    ];
                    let bin = (difference / BIN_WIDTH).round();
                    if bin.abs() <= SIDE as f64 {
                        counts[(bin + SIDE as f64) as usize] += 1.0;
                    }
                }
            }
            Ok((counts, moments))
        })?;
        let [count, absolute, square] =
            [0, 1, 2].map(|k| each.iter().map(|(_, moments)| moments[k]).sum::<f64>());
        let density =
            |bin: usize| each.iter().map(|(counts, _)| counts[bin]).sum::<f64>() / (count * BIN_WIDTH);
        let bins = (0..=2 * SIDE).map(|bin| ((bin as f64 - SIDE as f64) * BIN_WIDTH, density(bin))).collect();
        Ok(Self { bins, laplace_scale: absolute / count, gauss_deviation: (square / count).sqrt() })
    }

    pub fn laplace(&self, difference: f64) -> f64 {
        (-difference.abs() / self.laplace_scale).exp() / (2.0 * self.laplace_scale)
    }

    pub fn gauss(&self, difference: f64) -> f64 {
        (-0.5 * (difference / self.gauss_deviation).powi(2)).exp()
            / (std::f64::consts::TAU.sqrt() * self.gauss_deviation)
    }
}
