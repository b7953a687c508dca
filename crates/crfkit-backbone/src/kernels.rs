//! Branch-free arithmetic on slices. It is all inlined, to be called inside [`crfkit_core::vectorized`].

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Independent partial results in a reduction: enough to keep the widest vector units busy.
const LANES: usize = 32;

/// Combines `term` of every value, in an order that vectorises. `identity` must be neutral for `combine`.
#[inline(always)]
fn reduce(
    values: &[f32],
    identity: f32,
    term: impl Fn(f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, term(value));
        }
    }
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = combine(*lane, term(value));
    }
    lanes.into_iter().fold(identity, combine)
}

/// The sum of `term` of every value.
#[inline(always)]
pub(crate) fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |a, b| a + b)
}

/// `target += factor * values`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], factor: f32, values: &[f32]) {
    for (target, value) in target.iter_mut().zip(values) {
        *target += factor * value;
    }
}

/// One instruction, unlike `f32::max`, which treats NaN specially.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The polynomial with these coefficients, highest power first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |total, coefficient| total * x + coefficient)
}

/// `e^x` for `x <= 0`, within 3e-7. It never falls below 2^-64, which keeps slow subnormal numbers out
/// of the products that follow.
#[inline(always)]
fn exp_negative(x: f32) -> f32 {
    // Adding this rounds to an integer and leaves it, with the exponent's bias, in the lowest bits.
    const ROUND: f32 = (3 << 22) as f32 + 127.0;
    // Interpolates 2^f on [-1/2, 1/2] at the Chebyshev nodes.
    const EXP2: [f32; 6] = [0.0013390863, 0.009676032, 0.05550357, 0.24022107, LN_2, 1.0000001];
    let power = larger(-64.0, x * LOG2_E);
    let rounded = power + ROUND;
    polynomial(power - (rounded - ROUND), EXP2) * f32::from_bits(rounded.to_bits() << 23)
}

/// Replaces scores by numbers proportional to their softmax, and returns the sum of those.
#[inline(always)]
pub(crate) fn softmax_numerators(scores: &mut [f32]) -> f32 {
    let top = reduce(scores, f32::NEG_INFINITY, |score| score, larger);
    for score in scores.iter_mut() {
        *score = exp_negative(*score - top);
    }
    sum(scores, |numerator| numerator)
}

/// Replaces each `x` by `x (1 + erf(x / √2)) / 2`, with formula 7.1.26 of Abramowitz and Stegun for erf.
#[inline(always)]
pub(crate) fn gelu(values: &mut [f32]) {
    const ERFC: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    for x in values {
        let z = x.abs() * FRAC_1_SQRT_2;
        let t = 1.0 / (1.0 + 0.327_591_1 * z);
        let erfc = t * polynomial(t, ERFC) * exp_negative(-z * z);
        *x = larger(*x, 0.0) - 0.5 * x.abs() * erfc;
    }
}
