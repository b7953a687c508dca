//! Embeds a raw picture and prints the seconds that each run took; `benchmarks/backbone.py` calls this.
//!
//! The files hold little-endian `f32`: (height, width, 3) pixels in, the class token and then the patch
//! tokens out. `RAYON_NUM_THREADS` sets the number of threads.

use std::error::Error;
use std::time::Instant;
use std::{env, fs};

use crfkit_backbone::Backbone;
use crfkit_core::Silent;
use ndarray::Array3;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, input, height, width, output, runs, layers @ ..] = &arguments[..] else {
        return Err("usage: embed FOLDER INPUT HEIGHT WIDTH OUTPUT RUNS LAYER...".into());
    };
    let layers = layers.iter().map(|layer| layer.parse()).collect::<Result<Vec<usize>, _>>()?;
    let values = fs::read(input)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let pixels = Array3::from_shape_vec((height.parse()?, width.parse()?, 3), values)?;
    let backbone = Backbone::open(folder).map_err(|error| error.to_string())?;

    // The run that is written also warms up the timed ones.
    let embedding = backbone.embed(pixels.view(), &layers, &Silent)?;
    let tokens = embedding.class.iter().chain(&embedding.patches);
    fs::write(output, tokens.flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>())?;
    for _ in 0..runs.parse::<usize>()? {
        let start = Instant::now();
        backbone.embed(pixels.view(), &layers, &Silent)?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
