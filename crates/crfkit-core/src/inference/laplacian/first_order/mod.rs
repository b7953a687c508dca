//! Minimisation of `Σ a_i |y_i − q_i| + ‖Q y‖₁` for any sparse `Q`, by a first-order method.
//!
//! One step is that of the primal-dual hybrid gradient method under the diagonal preconditioner of Pock and
//! Chambolle (2011). Steps are reflected, anchored and restarted as in Lu and Yang, "Restarted Halpern PDHG for
//! linear programming" (2024), and each restart rebalances the steps of labels and flows.
//!
//! A [rigorous bound](super::filter_bound) needs flows that overload no node, and the iterates approach that
//! slowly. So they are *polished*: the same iteration with all targets at zero has exactly the feasible flows
//! as its optima, and soon finds some nearby.
//!
//! The run stops when the certified relative gap is within the tolerance, and returns the best labels and the
//! best dual point that it has checked. An iteration costs one product with `Q` and one with its transpose, and
//! memory is linear in the entries of `Q`. On images a gap of 1e-2 takes hundreds of iterations and 1e-4
//! thousands; wide holes take more.

mod halpern;
mod saddle;

use halpern::Halpern;
use saddle::{Point, Saddle};

use super::Certified;
use super::filter_bound::FilterBound;
use crate::monitor::Deadline;
use crate::{Error, LaplacianEnergy, Monitor, Progress, Result, Solution, Status};

const NAME: &str = "first-order";
const MAX_ITERATIONS: usize = 100_000;
/// An energy below this share of the first one is zero but for rounding, and has no relative gap.
const NEGLIGIBLE: f64 = 1e-12;

pub(super) fn solve(
    energy: &LaplacianEnergy,
    tolerance: f64,
    deadline: &Deadline<'_>,
    monitor: &dyn Monitor,
) -> Result<Certified> {
    // Entering the pool once spares a switch of threads in every iteration.
    rayon::scope(|_| {
        let filters = energy.smoothness().to_filters()?;
        let (saddle, bound) = (Saddle::new(energy, &filters), FilterBound::new(energy, &filters));
        let start = saddle.start();
        let best = certify(&saddle, &bound, &start.labels, &start.flows)?;
        let negligible = NEGLIGIBLE * best.solution.energy;
        Search { saddle: &saddle, bound, deadline, tolerance, negligible, best }.run(start, monitor)
    })
}

fn certify(saddle: &Saddle<'_>, bound: &FilterBound<'_>, labels: &[f64], flows: &[f64]) -> Result<Certified> {
    if labels.iter().chain(flows).any(|value| !value.is_finite()) {
        return Err(Error::Numerical("the solver `first-order` overflowed; scale Q down".into()));
    }
    let share = |(p, &w): (&f64, &f64)| if w > 0.0 { p / w } else { 0.0 };
    let duals = flows.iter().zip(&saddle.weights).map(share).collect();
    bound.candidate(labels.to_vec(), duals).certify(saddle.energy, NAME, Status::Converged)
}

struct Search<'a> {
    saddle: &'a Saddle<'a>,
    bound: FilterBound<'a>,
    deadline: &'a Deadline<'a>,
    tolerance: f64,
    negligible: f64,
    best: Certified,
}

impl Search<'_> {
    fn run(mut self, start: Point, monitor: &dyn Monitor) -> Result<Certified> {
        let saddle = self.saddle;
        let mut run = Halpern::new(
            saddle,
            saddle.energy.target(),
            start,
            saddle.first_balance(self.best.solution.energy),
        );
        let mut polished_at = 0;
        while self.goes_on() && run.iterations < MAX_ITERATIONS {
            let gap = Some(1.0 - self.best.solution.lower_bound / self.best.solution.energy);
            monitor.report(&Progress { stage: NAME, done: run.iterations, total: None, gap });
            // A certificate costs many iterations, so they grow rarer as the run grows longer.
            run.advance((run.iterations / 8).max(64).min(MAX_ITERATIONS - run.iterations), self.deadline);
            self.best.absorb(certify(saddle, &self.bound, &run.latest.labels, &run.latest.flows)?);
            // The gap after polishing is about twice the slack. A rare polish in between serves a run cut short.
            let slack = saddle.slack(&self.best.solution.labels, &run.latest.flows);
            let promising = 2.0 * slack <= self.tolerance * self.best.solution.energy;
            if run.iterations >= if promising { polished_at + polished_at / 4 } else { 3 * polished_at } {
                polished_at = run.iterations;
                self.polish(&run)?;
            }
        }
        let status = match (self.is_closed(), self.deadline.is_cancelled()) {
            (true, _) => Status::Converged,
            (false, true) => self.deadline.status(),
            (false, false) => Status::IterationLimit,
        };
        Ok(self.best.ended(status))
    }

    /// Seeks feasible flows near those of `run`, until the bound settles or half of its iterations are spent.
    fn polish(&mut self, run: &Halpern<'_>) -> Result<()> {
        let zeros = vec![0.0; run.latest.labels.len()];
        let start = Point { labels: zeros.clone(), flows: run.latest.flows.clone() };
        let (mut polish, mut last) = (Halpern::new(self.saddle, &zeros, start, run.balance), 0.0);
        while self.goes_on() && 2 * polish.iterations < run.iterations {
            polish.advance(run.iterations / 16, self.deadline);
            let polished =
                certify(self.saddle, &self.bound, &self.best.solution.labels, &polish.latest.flows)?;
            let Solution { energy, lower_bound, .. } = polished.solution;
            self.best.absorb(polished);
            if lower_bound > 0.0 && (lower_bound - last).abs() <= 0.01 * (energy - lower_bound) {
                break;
            }
            last = lower_bound;
        }
        Ok(())
    }

    fn is_closed(&self) -> bool {
        let Solution { energy, lower_bound, .. } = self.best.solution;
        energy - lower_bound <= self.tolerance * energy || energy <= self.negligible
    }

    fn goes_on(&self) -> bool {
        !self.is_closed() && !self.deadline.is_cancelled()
    }
}
