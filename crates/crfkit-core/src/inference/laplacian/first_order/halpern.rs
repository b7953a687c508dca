//! Reflected primal-dual steps, drawn towards an anchor that each restart moves.

use super::saddle::{Point, Saddle};
use crate::Monitor;

/// Iterations between two tests for a restart.
const STRIDE: usize = 32;

pub(super) struct Halpern<'a> {
    saddle: &'a Saddle<'a>,
    target: &'a [f64],
    point: Point,
    anchor: Point,
    /// A plain step from `point`. Unlike `point`, it keeps the flows within their weights.
    pub latest: Point,
    reflected: Vec<f64>,
    pub balance: f64,
    pub iterations: usize,
    since_restart: usize,
    /// The length of a plain step at the anchor, and at the last test.
    residuals: (f64, f64),
}

impl<'a> Halpern<'a> {
    pub fn new(saddle: &'a Saddle<'a>, target: &'a [f64], start: Point, balance: f64) -> Self {
        Self {
            saddle,
            target,
            reflected: start.labels.clone(),
            anchor: start.clone(),
            latest: start.clone(),
            point: start,
            balance,
            iterations: 0,
            since_restart: 0,
            residuals: (0.0, 0.0),
        }
    }

    /// Runs at least `iterations`, unless it is cancelled.
    pub fn advance(&mut self, iterations: usize, monitor: &dyn Monitor) {
        (0..iterations.div_ceil(STRIDE))
            .take_while(|_| !monitor.is_cancelled())
            .for_each(|_| self.stride(monitor));
    }

    /// Runs `STRIDE` iterations, and restarts if the steps have shrunk enough, have stalled, or are overdue.
    fn stride(&mut self, monitor: &dyn Monitor) {
        for _ in (0..STRIDE).take_while(|_| !monitor.is_cancelled()) {
            (self.iterations, self.since_restart) = (self.iterations + 1, self.since_restart + 1);
            let pull = 1.0 / (self.since_restart + 1) as f64;
            let mix = [2.0 * (1.0 - pull), pull - 1.0, pull];
            self.saddle.step(
                self.target,
                &mut self.point,
                &self.anchor,
                mix,
                self.balance,
                &mut self.reflected,
            );
        }
        let ((first, last), residual) = (self.residuals, self.plain_step());
        self.residuals.1 = residual;
        let stalled = residual <= 0.8 * first && residual > last;
        if residual <= 0.2 * first || stalled || 5 * self.since_restart >= self.iterations {
            let (labels, flows) = self.saddle.distances(&self.anchor, &self.latest);
            if (labels / flows).is_normal() {
                self.balance *= (labels / flows / self.balance).cbrt().clamp(0.25, 4.0);
            }
            self.point.copy_from(&self.latest);
            self.anchor.copy_from(&self.latest);
            let residual = self.plain_step();
            (self.residuals, self.since_restart) = ((residual, residual), 0);
        }
    }

    /// Updates `latest`, and returns its distance from `point`.
    fn plain_step(&mut self) -> f64 {
        self.latest.copy_from(&self.point);
        self.saddle.step(
            self.target,
            &mut self.latest,
            &self.anchor,
            [1.0, 0.0, 0.0],
            self.balance,
            &mut self.reflected,
        );
        let (labels, flows) = self.saddle.distances(&self.point, &self.latest);
        (labels / self.balance.sqrt()).hypot(flows * self.balance.sqrt())
    }
}
