//! Dense vectors that start on a cache line.

use std::ops::{Deref, DerefMut};

use crfkit_core::minima::LANES;
use crfkit_core::{Result, memory, vectorized};

#[derive(Debug, Default)]
pub(crate) struct Vector {
    storage: Vec<f64>,
    start: usize,
}

impl Vector {
    pub fn zeros(len: usize) -> Result<Self> {
        let mut vector = Self::default();
        vector.reset(len, 0.0)?;
        Ok(vector)
    }

    pub fn copy_of(values: &[f64]) -> Result<Self> {
        let mut vector = Self::default();
        vector.assign(values)?;
        Ok(vector)
    }

    /// Changes the length. The values are arbitrary afterwards.
    #[inline]
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if self.storage.capacity() < len.saturating_add(LANES) {
            self.storage = memory::reserve(len.saturating_add(LANES))?;
            self.start = self.storage.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        }
        self.storage.resize(self.start + len, 0.0);
        Ok(())
    }

    #[inline]
    pub fn reset(&mut self, len: usize, value: f64) -> Result<()> {
        self.resize(len).map(|()| self.fill(value))
    }

    #[inline]
    pub fn assign(&mut self, values: &[f64]) -> Result<()> {
        self.resize(values.len()).map(|()| self.copy_from_slice(values))
    }
}

impl Clone for Vector {
    fn clone(&self) -> Self {
        Self::copy_of(self).expect("there is memory for a copy")
    }
}

impl PartialEq for Vector {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Deref for Vector {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Vector {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}

/// `Σ term(a[i], b[i])`, summed in the same order on every processor.
#[inline(always)]
pub(crate) fn sum_of<T: Copy>(a: &[T], b: &[f64], term: impl Fn(T, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    if a.is_empty() {
        return rest;
    }
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest
}

#[inline(always)]
pub(crate) fn total(values: &[f64]) -> f64 {
    sum_of(values, values, |value, _| value)
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized(
        #[inline(always)]
        || sum_of(a, b, |a, b| a * b),
    )
}

/// `sums += factor · values`.
#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    update(sums, values, |sum, value| sum + factor * value);
}

/// `own[i] = change(own[i], other[i])`. Reading a group before writing it lets a loop of known length use vector
/// instructions, although the compiler cannot tell that the slices are apart.
#[inline(always)]
pub(crate) fn update(own: &mut [f64], other: &[f64], change: impl Fn(f64, f64) -> f64) {
    let len = own.len().min(other.len());
    let ((own, own_rest), (other, other_rest)) = (own[..len].as_chunks_mut::<4>(), other[..len].as_chunks());
    for (own, &[e, f, g, h]) in own.iter_mut().zip(other) {
        let [a, b, c, d] = *own;
        *own = [change(a, e), change(b, f), change(c, g), change(d, h)];
    }
    own_rest.iter_mut().zip(other_rest).for_each(|(own, &other)| *own = change(*own, other));
}
