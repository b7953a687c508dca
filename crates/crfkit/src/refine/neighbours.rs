//! The graph that links each sample to its nearest others.

use crfkit_core::{Monitor, Result, vectorized};
use rayon::prelude::*;

use super::guide::Guide;
use super::lanes::{Indices, LANES, Lanes, lanes};
use super::samples::Samples;
use super::statistics::quantile;

/// Neighbours per sample: on a full grid, a 5×5 window without its corners.
pub(super) const DEGREE: usize = 20;
/// Neighbours are sought at most this many pixels away.
const MAX_RADIUS: f32 = 400.0;
/// The squared distance in colour that halves an affinity, between sparse samples.
const COLOUR_SCALE: f32 = 1.0 / 400.0;
/// Blocks that a thread takes at once.
const GRAIN: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub to: Indices,
    /// Falls with distance and with difference in colour. Zero where a sample has too few neighbours.
    pub affinity: Lanes,
}

impl Link {
    /// The affinity times the neighbour's entry in `weights`.
    #[inline(always)]
    pub fn weigh(&self, weights: &[f32]) -> Lanes {
        let weight = self.to.gather(weights);
        lanes(|l| weight[l] * self.affinity[l])
    }
}

/// Consecutive samples. The last block is padded with copies of the last sample.
pub(super) struct Block {
    pub own: Indices,
    /// The nearest neighbour is first.
    pub links: [Link; DEGREE],
    /// The distance between samples hereabouts, in pixels: 1 on a full grid.
    pub spacing: Lanes,
}

pub(super) struct Neighbours {
    blocks: Vec<Block>,
    len: usize,
    /// The median of the samples' spacings.
    pub spacing: f32,
}

impl Neighbours {
    pub fn new(samples: &Samples, guide: &Guide, monitor: &dyn Monitor) -> Result<Self> {
        let (search, len) = (Search::new(samples), samples.len());
        let colours: Vec<Vec<f32>> = (guide.channels.iter())
            .map(|channel| samples.pixel.iter().map(|&pixel| channel[pixel as usize]).collect())
            .collect();
        let block = |block: usize| {
            let own = Indices::new(std::array::from_fn(|l| (block * LANES + l).min(len - 1) as u32));
            let mut found = [own.index; DEGREE];
            let spacing = if monitor.is_cancelled() { [1.0; LANES] } else { search.run(&own, &mut found) };
            vectorized(
                #[inline(always)]
                || {
                    let mut links = [Link::default(); DEGREE];
                    let (x, y) = (own.gather(&samples.x), own.gather(&samples.y));
                    for (link, found) in links.iter_mut().zip(found) {
                        let to = Indices::new(found);
                        let mut contrast = [0.0; LANES];
                        for channel in &colours {
                            let (here, there) = (own.gather(channel), to.gather(channel));
                            contrast = lanes(|l| contrast[l] + (here[l] - there[l]).powi(2));
                        }
                        let (to_x, to_y) = (to.gather(&samples.x), to.gather(&samples.y));
                        let affinity = lanes(|l| {
                            let square = (to_x[l] - x[l]).powi(2) + (to_y[l] - y[l]).powi(2);
                            // Adjacent pixels vouch for each other more evenly, whatever their colours.
                            let per = spacing[l].recip();
                            let distance = 1.0 + square * per * per * (1.0 - 0.8 * per);
                            let colour = 1.0 + contrast[l] * (1.0 - 0.75 * per) * COLOUR_SCALE.recip();
                            square.min(1.0) / (distance * distance * colour)
                        });
                        *link = Link { to, affinity };
                    }
                    Block { own, links, spacing }
                },
            )
        };
        let blocks: Vec<Block> =
            (0..len.div_ceil(LANES)).into_par_iter().with_min_len(GRAIN).map(block).collect();
        monitor.check()?;
        let spacings: Vec<f32> = blocks.iter().flat_map(|block| block.spacing).take(len).collect();
        Ok(Self { blocks, len, spacing: quantile(&spacings, 0.5) })
    }

    /// The neighbours of one sample and their affinities, nearest first.
    pub fn of(&self, sample: usize) -> impl Iterator<Item = (u32, f32)> {
        let lane = sample % LANES;
        self.blocks[sample / LANES].links.iter().map(move |link| (link.to.index[lane], link.affinity[lane]))
    }

    /// `N` numbers for each sample, computed block by block. Mark `work` as `#[inline(always)]`.
    pub fn map<const N: usize>(
        &self,
        monitor: &dyn Monitor,
        work: impl Fn(&Block) -> [Lanes; N] + Sync,
    ) -> Result<[Vec<f32>; N]> {
        monitor.check()?;
        let run = |block| {
            vectorized(
                #[inline(always)]
                || work(block),
            )
        };
        let results: Vec<[Lanes; N]> = self.blocks.par_iter().with_min_len(GRAIN).map(run).collect();
        Ok(std::array::from_fn(|n| {
            let mut values = results.iter().map(|result| result[n]).collect::<Vec<_>>().into_flattened();
            values.truncate(self.len);
            values
        }))
    }
}

/// Finds neighbours by walking outwards over the pixels, which costs about the same at every density.
struct Search<'a> {
    samples: &'a Samples,
    /// The sample at each pixel, or `u32::MAX`.
    sample_at: Vec<u32>,
    /// Steps down and across, shortest first.
    steps: Vec<(i32, i32)>,
    /// The length of the longest step.
    radius: f32,
}

impl<'a> Search<'a> {
    fn new(samples: &'a Samples) -> Self {
        let (height, width) = samples.shape;
        let mut sample_at = vec![u32::MAX; height * width];
        samples.pixel.iter().zip(0..).for_each(|(&pixel, sample)| sample_at[pixel as usize] = sample);
        let radius = (5.0 * (sample_at.len() as f32 / samples.len() as f32).sqrt()).clamp(12.0, MAX_RADIUS);
        let [down, across] = [height, width].map(|side| (radius as i32).min(side as i32 - 1));
        let square = |&(dy, dx): &(i32, i32)| dy * dy + dx * dx;
        let mut steps: Vec<_> =
            (-down..=down).flat_map(|dy| (-across..=across).map(move |dx| (dy, dx))).collect();
        steps.retain(|step| (1..=(radius * radius) as i32).contains(&square(step)));
        steps.sort_by_key(square);
        Self { samples, sample_at, steps, radius }
    }

    /// Writes the neighbours that it finds, and returns the spacings.
    fn run(&self, own: &Indices, found: &mut [[u32; LANES]; DEGREE]) -> Lanes {
        let (height, width) = self.samples.shape;
        if self.run_on_full_grid(own, found) {
            return [1.0; LANES];
        }
        *found = [own.index; DEGREE];
        std::array::from_fn(|l| {
            let pixel = self.samples.pixel[own.index[l] as usize] as usize;
            let (y, x, mut count) = (pixel / width, pixel % width, 0);
            for &(dy, dx) in &self.steps {
                let (y, x) = (y.wrapping_add_signed(dy as isize), x.wrapping_add_signed(dx as isize));
                if y < height && x < width && self.sample_at[y * width + x] != u32::MAX {
                    found[count][l] = self.sample_at[y * width + x];
                    count += 1;
                    if count == DEGREE {
                        return ((dy * dy + dx * dx) as f32 / 5.0).sqrt();
                    }
                }
            }
            self.radius.min(height.max(width) as f32).max(3.0) / 5f32.sqrt()
        })
    }

    /// Copies whole rows of neighbours at once. Fails unless the block and all around it is free of gaps.
    fn run_on_full_grid(&self, own: &Indices, found: &mut [[u32; LANES]; DEGREE]) -> bool {
        let (height, width) = self.samples.shape;
        let [first, last] = [0, LANES - 1].map(|l| self.samples.pixel[own.index[l] as usize] as usize);
        let (y, x) = (first / width, first % width);
        let inside = y >= 2 && y + 2 < height && x >= 2 && x + LANES + 2 <= width;
        let copy = |(found, &(dy, dx)): (&mut [u32; LANES], &(i32, i32))| {
            let start = first.wrapping_add_signed(dy as isize * width as isize + dx as isize);
            found.copy_from_slice(&self.sample_at[start..][..LANES]);
            !found.contains(&u32::MAX)
        };
        inside && own.consecutive && last == first + LANES - 1 && found.iter_mut().zip(&self.steps).all(copy)
    }
}
