//! Times the max-margin program beside Clarabel on the program as printed, each on one thread.
//!
//! The examples are rendered rooms with the texture bank on a 24×32 grid, and each has three cuts. Their number
//! doubles until Clarabel needs more than a minute. Run `cargo bench -p crfkit --bench margin`.

use std::time::{Duration, Instant};

use crfkit::depth::render_scene;
use crfkit::features::{TEXTURE_FEATURES, texture};
use crfkit::learn::{self, Cut, Example, Input, LearnSettings, Learner, MarginProgram, Sharing};
use crfkit::{GridWeights, Monitor, Result, Silent, Smoothness};
use ndarray::{Array2, s};

const GRID: [usize; 2] = [24, 32];

struct Until(Instant);

impl Monitor for Until {
    fn is_cancelled(&self) -> bool {
        Instant::now() > self.0
    }
}

fn example(seed: u64) -> Result<Example> {
    let pair = render_scene(seed, GRID.map(|cells| 4 * cells));
    let bank = texture(pair.photo.mapv(|value| f32::from(value) / 255.0).view(), 4)?;
    let feature = |(node, k)| *bank.get([node / GRID[1], node % GRID[1], k]).unwrap_or(&1.0);
    let features = Array2::from_shape_fn((GRID[0] * GRID[1], TEXTURE_FEATURES + 1), feature);
    let input = Input::new(features, vec![Smoothness::grid(&GRID, GridWeights::Uniform(1.0))?])?;
    Ok(Example::new(
        input,
        pair.depth.slice(s![2..;4, 2..;4]).iter().map(|&depth| f64::from(depth).ln()).collect(),
    )?)
}

/// The most probable labellings under three different models.
fn cuts(examples: &[Example], settings: &LearnSettings) -> Result<Vec<Vec<Cut>>> {
    let mut cuts = vec![Vec::new(); examples.len()];
    for c in [1e-3, 1e-2, 1e-1] {
        let (model, _) = learn::fit(
            examples,
            &LearnSettings { learner: Learner::LeastSquares, c, ..settings.clone() },
            &Silent,
        )?;
        for (example, cuts) in examples.iter().zip(&mut cuts) {
            let labels = model.predict(example.input(), settings.inference(), &Silent)?;
            cuts.push(Cut { labels, risk: 1.0 });
        }
    }
    Ok(cuts)
}

/// Prints one row, and says whether Clarabel finished.
fn compare(count: u64, sharing: Sharing) -> Result<bool> {
    let settings = LearnSettings { sharing, c: 0.01, ..LearnSettings::default() };
    let examples = (0..count).map(example).collect::<Result<Vec<_>>>()?;
    let cuts = cuts(&examples, &settings)?;

    let start = Instant::now();
    let mut program = MarginProgram::new(&examples, &settings, &Silent)?;
    for (index, cuts) in cuts.iter().enumerate() {
        cuts.iter().try_for_each(|cut| program.add_cut(index, cut))?;
    }
    let (objective, ours) = (program.solve(&Silent)?.1.objective, start.elapsed().as_secs_f64());

    // At 1e-4 Clarabel stops at an infeasible point, whose objective lies below the optimum by more than that.
    let settings = LearnSettings { tolerance: 1e-6, ..settings };
    let start = Instant::now();
    print!("{:8}{count:7}{ours:10.3}", sharing.name());
    match learn::solve_as_printed(&examples, &cuts, &settings, &Until(start + Duration::from_secs(60))) {
        Ok(printed) => {
            let theirs = start.elapsed().as_secs_f64();
            println!("{theirs:10.3}{:10.0}{:12.1e}", theirs / ours, objective / printed.objective - 1.0);
            Ok(true)
        }
        Err(crfkit_core::Error::Cancelled) => {
            println!("  over a minute");
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

fn main() -> Result<()> {
    println!("sharing  images  crfkit s  Clarabel  speed-up  difference");
    for sharing in [Sharing::Rows, Sharing::Shared] {
        let mut count = 2;
        while crfkit::thread_pool(Some(1))?.install(|| compare(count, sharing))? {
            count *= 2;
        }
    }
    Ok(())
}
