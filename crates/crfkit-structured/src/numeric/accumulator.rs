//! Sums of sparse vectors, at a cost that does not depend on the number of weights.

use crfkit_core::minima::LANES;
use crfkit_core::{Result, memory, vectorized};

use super::{Vector, add_scaled, rows, total};

/// The entries of a vector that are not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SparseVector {
    indices: Box<[u32]>,
    values: Box<[f64]>,
}

impl SparseVector {
    /// Adds up entries `(index, value)` in any order.
    pub fn sum(mut entries: Vec<(usize, f64)>) -> Self {
        entries.sort_by_key(|entry| entry.0);
        let groups = entries.chunk_by(|a, b| a.0 == b.0);
        let sums = groups.map(|group| (group[0].0 as u32, group.iter().map(|entry| entry.1).sum::<f64>()));
        let (indices, values): (Vec<_>, Vec<_>) = sums.filter(|&(_, sum)| sum != 0.0).unzip();
        Self { indices: indices.into(), values: values.into() }
    }

    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.indices.iter().zip(&self.values).map(|(&index, &value)| (index as usize, value))
    }

    pub fn scale(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    pub fn dot(&self, dense: &[f64]) -> f64 {
        self.entries().map(|(index, value)| value * dense[index]).sum()
    }
}

/// A dense vector that lists the *lines*, of [`LANES`] entries each, that may not be zero.
pub(crate) struct Accumulator {
    values: Vector,
    /// Empty if the lines are not listed.
    is_listed: Vec<bool>,
    /// Its first `count` entries are the list. One more gives a place to write to without a branch.
    lines: Vec<u32>,
    count: usize,
}

#[inline(always)]
fn is_zero(values: &[f64]) -> bool {
    values.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 == 0
}

impl Accumulator {
    /// For sums that are read through [`Accumulator::values`] alone.
    pub fn dense(len: usize) -> Result<Self> {
        Ok(Self { values: Vector::zeros(len)?, is_listed: Vec::new(), lines: Vec::new(), count: 0 })
    }

    /// `len` is a multiple of [`LANES`].
    pub fn sparse(len: usize) -> Result<Self> {
        let (is_listed, lines) = (memory::filled(len / LANES, false)?, memory::filled(len / LANES + 1, 0)?);
        Ok(Self { is_listed, lines, ..Self::dense(len)? })
    }

    pub fn values(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// Lists the lines of these entries.
    #[inline(always)]
    fn list(&mut self, indices: impl Iterator<Item = usize>) {
        let (is_listed, lines, mut count) = (&mut self.is_listed[..], &mut self.lines[..], self.count);
        for line in indices.map(|index| index / LANES) {
            lines[count] = line as u32;
            count += usize::from(!std::mem::replace(&mut is_listed[line], true));
        }
        self.count = count;
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, value: f64) {
        if !self.is_listed.is_empty() {
            self.list([index].into_iter());
        }
        self.values[index] += value;
    }

    pub fn add_sparse(&mut self, factor: f64, vector: &SparseVector) {
        vector.entries().for_each(|(index, value)| self.add(index, factor * value));
    }

    /// Adds a vector that may be mostly zero to the entries from `start` on, which starts a line.
    #[inline(always)]
    pub fn add_dense(&mut self, start: usize, values: &[f64]) {
        if self.is_listed.is_empty() {
            return add_scaled(&mut self.values[start..], 1.0, values);
        }
        let (lines, rest) = values.as_chunks::<LANES>();
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| !is_zero(*line)) {
            add_scaled(self.span(start + index * LANES, LANES), 1.0, line);
        }
        add_scaled(self.span(start + lines.len() * LANES, rest.len()), 1.0, rest);
    }

    /// The entries from `start` on, ready for writing.
    #[inline(always)]
    pub fn span(&mut self, start: usize, len: usize) -> &mut [f64] {
        if !self.is_listed.is_empty() {
            self.list((start / LANES * LANES..start + len).step_by(LANES));
        }
        &mut self.values[start..start + len]
    }

    /// [`rows::spread`] on the matrix that begins at the entry `offset`, which starts a line.
    #[inline(always)]
    pub fn spread(
        &mut self,
        offset: usize,
        entries: impl Iterator<Item = (usize, f64)> + Clone,
        source: &[f64],
    ) {
        if self.is_listed.is_empty() {
            return rows::spread(&mut self.values[offset..], entries, source);
        }
        let stride = source.len();
        if stride < LANES && !is_zero(source) {
            self.list(entries.clone().map(|(row, _)| offset + row * stride));
            rows::spread(&mut self.values[offset..], entries.clone(), source);
        }
        for (line, _) in source.as_chunks::<LANES>().0.iter().enumerate().filter(|(_, line)| !is_zero(*line))
        {
            self.list(entries.clone().map(|(row, _)| offset + row * stride + line * LANES));
            rows::spread_part::<LANES>(line * LANES, &mut self.values[offset..], entries.clone(), source);
        }
    }

    /// How many entries may not be zero.
    pub fn extent(&self) -> usize {
        self.count * LANES
    }

    pub fn squared_norm(&self) -> f64 {
        let values = self.values.as_chunks::<LANES>().0;
        vectorized(
            #[inline(always)]
            || {
                let mut lanes = [0.0; LANES];
                for &line in &self.lines[..self.count] {
                    let line = &values[line as usize];
                    for lane in 0..LANES {
                        lanes[lane] += line[lane] * line[lane];
                    }
                }
                total(&lanes)
            },
        )
    }

    /// Calls `visit` with the index of each listed line's first entry, and with the line.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, &mut [f64; LANES])) {
        let values = self.values.as_chunks_mut::<LANES>().0;
        vectorized(
            #[inline(always)]
            || {
                for &line in &self.lines[..self.count] {
                    visit(line as usize * LANES, &mut values[line as usize]);
                }
            },
        );
    }

    /// Like [`Accumulator::for_each`], and leaves zero behind.
    #[inline(always)]
    pub fn drain(&mut self, mut visit: impl FnMut(usize, [f64; LANES])) {
        self.for_each(
            #[inline(always)]
            |start, line| visit(start, std::mem::take(line)),
        );
        self.lines[..self.count].iter().for_each(|&line| self.is_listed[line as usize] = false);
        self.count = 0;
    }

    /// Adds `factor` times the sum to `dense`, and leaves zero behind.
    pub fn drain_into(&mut self, factor: f64, dense: &mut [f64]) {
        self.drain(|start, line| add_scaled(&mut dense[start..][..LANES], factor, &line));
    }

    /// The sum, which is zero afterwards. Equal sums give equal vectors.
    pub fn take(&mut self) -> SparseVector {
        self.lines[..self.count].sort_unstable();
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        self.drain(|start, line| {
            for (index, value) in (start as u32..).zip(line).filter(|&(_, value)| value != 0.0) {
                indices.push(index);
                values.push(value);
            }
        });
        SparseVector { indices: indices.into(), values: values.into() }
    }
}
