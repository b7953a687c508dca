//! Arithmetic on a block of samples, one to a vector lane, so that sums over neighbours need no shuffles.

pub(super) const LANES: usize = 16;

/// One number for each sample of a block.
pub(super) type Lanes = [f32; LANES];

/// `[lane(0), lane(1), ...]`, in a form that vectorises.
#[inline(always)]
pub(super) fn lanes(lane: impl Fn(usize) -> f32) -> Lanes {
    let mut all = [0.0; LANES];
    for (l, value) in all.iter_mut().enumerate() {
        *value = lane(l);
    }
    all
}

/// One sample for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Indices {
    pub index: [u32; LANES],
    pub consecutive: bool,
}

impl Indices {
    #[inline(always)]
    pub fn new(index: [u32; LANES]) -> Self {
        Self { index, consecutive: (0..LANES).fold(true, |all, l| all & (index[l] == index[0] + l as u32)) }
    }

    #[inline(always)]
    pub fn gather(&self, values: &[f32]) -> Lanes {
        if self.consecutive {
            let values = &values[self.index[0] as usize..][..LANES];
            lanes(|l| values[l])
        } else {
            lanes(|l| values[self.index[l] as usize])
        }
    }
}
