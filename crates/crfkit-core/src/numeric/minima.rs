//! Minima and soft minima of costs, in forms that compile to vector instructions.
//!
//! The soft minimum at temperature `T` is `−T ln Σ exp(−cost / T)`; at `T = 0` it is the minimum.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// The numbers in the widest vector register.
pub const LANES: usize = 8;

/// The smaller of two costs in one instruction; `least` if `candidate` is NaN.
#[inline(always)]
pub fn lesser(least: f64, candidate: f64) -> f64 {
    if candidate < least { candidate } else { least }
}

/// The least `combine(a[i], b[i])`.
#[inline(always)]
pub fn least_of(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> f64 {
    let b = &b[..a.len()];
    let Some(last) = a.len().checked_sub(LANES) else {
        return a.iter().zip(b).fold(f64::INFINITY, |least, (&a, &b)| lesser(least, combine(a, b)));
    };
    let mut lanes = [f64::INFINITY; LANES];
    for start in (0..a.len()).step_by(LANES) {
        // The last group overlaps the one before it.
        let (a, b) = (&a[start.min(last)..][..LANES], &b[start.min(last)..][..LANES]);
        for lane in 0..LANES {
            lanes[lane] = lesser(lanes[lane], combine(a[lane], b[lane]));
        }
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    let half = [lesser(a, e), lesser(b, f), lesser(c, g), lesser(d, h)];
    lesser(lesser(half[0], half[2]), lesser(half[1], half[3]))
}

/// The least cost; infinite if there is none.
#[inline(always)]
pub fn least(costs: &[f64]) -> f64 {
    least_of(costs, costs, |cost, _| cost)
}

/// The first position of the least cost.
#[inline(always)]
pub fn cheapest(costs: &[f64]) -> u32 {
    let least = least(costs);
    costs.iter().position(|&cost| cost == least).unwrap_or(0) as u32
}

/// Subtracts the least cost from all, unless it is infinite, and returns it.
#[inline(always)]
pub fn normalize(costs: &mut [f64]) -> f64 {
    let least = least(costs);
    if least < f64::INFINITY {
        costs.iter_mut().for_each(|cost| *cost -= least);
    }
    least
}

/// Replaces costs by `exp((least − cost) / temperature)`, and returns the least cost and the sum. If all are
/// infinite, all become 1.
#[inline(always)]
pub fn exponentiate(costs: &mut [f64], temperature: f64) -> (f64, f64) {
    let (least, coldness) = (least(costs), temperature.recip());
    if least == f64::INFINITY {
        costs.fill(1.0);
    } else if costs.len() < LANES {
        for cost in costs.iter_mut() {
            *cost = if *cost == least { 1.0 } else { ((least - *cost) * coldness).exp() };
        }
    } else {
        costs.iter_mut().for_each(|cost| *cost = exp((least - *cost) * coldness));
    }
    (least, costs.iter().sum())
}

/// The soft minimum, for a positive temperature. It overwrites `costs`.
#[inline(always)]
pub fn soft_least(costs: &mut [f64], temperature: f64) -> f64 {
    let (least, sum) = exponentiate(costs, temperature);
    least - temperature * sum.ln()
}

/// Turns costs into probabilities proportional to `exp(−cost / temperature)`.
#[inline(always)]
pub fn to_probabilities(costs: &mut [f64], temperature: f64) {
    let (_, sum) = exponentiate(costs, temperature);
    costs.iter_mut().for_each(|weight| *weight /= sum);
}

/// `−Σ p ln p`.
pub fn entropy(probabilities: &[f64]) -> f64 {
    probabilities.iter().filter(|&&p| p > 0.0).map(|p| -p * p.ln()).sum()
}

/// The median of those values that are positive and finite.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|&value| value > 0.0 && value.is_finite()).collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Adding this rounds a small number to an integer, which lands in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `eˣ` for `x ≤ 0`, without a branch, to a relative error of `(2 + |x|) · 2e-16`. NaN gives 0.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let mut factorial = 479_001_600.0;
    let mut series = 1.0 / factorial;
    for degree in (1..13).rev() {
        factorial /= f64::from(degree);
        series = series * rest + 1.0 / factorial;
    }
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x > -708.0 { series * power } else { 0.0 }
}

/// The natural logarithm of a finite `x ≥ 1`, without a branch.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(exponent << 52));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for term in (0..10).rev() {
        series = series * (ratio * ratio) + 2.0 / f64::from(2 * term + 1);
    }
    (f64::from_bits(ROUNDER.to_bits() + exponent) - ROUNDER) * LN_2 + series * ratio
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for step in 0..70_000 {
            let x = f64::from(step) * 0.01;
            assert!((super::exp(-x) / (-x).exp() - 1.0).abs() <= (2.0 + x) * 2e-16, "exp(-{x})");
            assert!((super::ln(1.0 + x) - (1.0 + x).ln()).abs() <= 2e-15, "ln(1 + {x})");
        }
        assert_eq!([f64::NEG_INFINITY, f64::NAN, 0.0].map(super::exp), [0.0, 0.0, 1.0]);
    }
}
