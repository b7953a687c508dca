//! Robust summaries.

/// A few thousand of `values`, evenly spread.
pub(super) fn thinned(values: &[f32]) -> Vec<f32> {
    // A step without small factors does not fall in with the width of an image or its number of channels.
    let suits = |&step: &usize| (2..step.min(64)).all(|factor| !step.is_multiple_of(factor));
    let step = match values.len() / 8192 {
        0 | 1 => 1,
        least => (least.max(7)..).find(suits).unwrap_or(1),
    };
    values.iter().copied().step_by(step).collect()
}

/// The value below which about `share` of `values` lie. There must be some.
pub(super) fn quantile(values: &[f32], share: f32) -> f32 {
    let mut some = thinned(values);
    let rank = (share * (some.len() - 1) as f32).round() as usize;
    *some.select_nth_unstable_by(rank, f32::total_cmp).1
}

/// `1 / (1 + x²)²`: a bell with heavy tails, whose area is π/2.
#[inline(always)]
pub(super) fn bell(x: f32) -> f32 {
    (1.0 + x * x).powi(2).recip()
}
