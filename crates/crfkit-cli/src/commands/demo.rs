use std::path::PathBuf;

use clap::Args;
use crfkit::depth::{DepthModel, DepthSettings, MILLIMETRES, Pair, Protocol, Scores, render_scene, triplet};
use crfkit::formats::{write_depth, write_file, write_photo};
use crfkit::ndarray::Array2;
use crfkit::refine::{RefineSettings, refine_depth};
use crfkit::{Monitor, Result, Saved};
use rayon::prelude::*;
use serde_json::json;

use super::Report;
use super::output::{create_folder, scores_line};

const SIZE: [usize; 2] = [192, 256];
const TRAINING_SCENES: u64 = 96;
const TEST_SCENES: u64 = 6;

/// Render small rooms, learn their depth, and draw the predictions for new ones
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit demo -o demo")]
pub struct Demo {
    /// The folder to write into
    #[arg(short, long, value_name = "DIR", default_value = "demo")]
    output: PathBuf,
}

/// Depth as a poor sensor gives it: noisy, with outliers and with holes.
fn spoil(depth: &Array2<f32>) -> Array2<f32> {
    Array2::from_shape_fn(depth.dim(), |(y, x)| {
        let hash =
            |salt: f64| (((y * 977 + x) as f64 * 12.9898 + salt).sin() * 43758.5453).fract().abs() as f32;
        if (x as f32 / 9.0).sin() * (y as f32 / 7.0 + x as f32 / 31.0).sin() > 0.7 || hash(0.0) < 0.2 {
            f32::NAN
        } else if hash(1.0) < 0.05 {
            1.0 + 8.0 * hash(2.0)
        } else {
            depth[[y, x]] * (0.97 + 0.06 * hash(3.0))
        }
    })
}

impl Demo {
    /// Renders scenes, and saves them for trying the other commands.
    fn scenes(&self, name: &str, seeds: std::ops::Range<u64>, monitor: &dyn Monitor) -> Result<Vec<Pair>> {
        let folder = self.output.join(name);
        create_folder(&folder)?;
        let scene = |seed| {
            monitor.check()?;
            let pair = render_scene(seed, SIZE);
            write_photo(folder.join(format!("{seed:03}.jpg")), pair.photo.view())?;
            write_depth(folder.join(format!("{seed:03}.png")), pair.depth.view(), Some(MILLIMETRES))?;
            Ok(pair)
        };
        seeds.into_par_iter().map(scene).collect()
    }

    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        let (protocol, test) = (Protocol::default(), self.scenes("test", 0..TEST_SCENES, monitor)?);
        let train = self.scenes("train", TEST_SCENES..TEST_SCENES + TRAINING_SCENES, monitor)?;
        let model = DepthModel::train(&train, &protocol, &DepthSettings::default(), None, monitor)?;
        model.save(self.output.join("model.crf"))?;

        let (mut text, mut each) = (String::new(), Vec::new());
        for (index, Pair { photo, depth, .. }) in test.iter().enumerate() {
            let prediction = model.predictor(None)?.predict(photo.view(), None, monitor)?;
            let path = self.output.join(format!("prediction-{index}.png"));
            write_photo(&path, triplet(photo, depth, &prediction)?.view())?;
            each.push(Scores::of(&prediction, depth, &protocol)?);
            text += &format!("{}  {}\n", path.display(), scores_line(&each[index]));
        }
        let mean = Scores::mean(each.iter().copied())?;
        text += &format!(
            "mean over {TEST_SCENES} unseen rooms: {}\neach picture shows photo, truth and prediction\n",
            scores_line(&mean)
        );

        let (Pair { photo, depth, .. }, path) = (&test[0], self.output.join("refine.png"));
        let measured = spoil(depth);
        let refined = refine_depth(
            measured.view(),
            Some(photo.mapv(f32::from).view()),
            None,
            &RefineSettings::default(),
            monitor,
        )?;
        write_photo(&path, triplet(photo, &measured, &refined)?.view())?;
        let refine = Scores::of(&refined, depth, &protocol)?;
        text += &format!(
            "{}  {}\nit shows photo, spoiled depth and refined depth",
            path.display(),
            scores_line(&refine)
        );

        let mut json = json!(mean);
        (json["scenes"], json["refine"]) = (json!(each), json!(refine));
        write_file(self.output.join("scores.json"), format!("{json:#}\n").as_bytes())?;
        Ok(Report { text, json })
    }
}
