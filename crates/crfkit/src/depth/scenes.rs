//! Small rendered rooms with exact depth, for the demonstration and for tests.

use ndarray::{Array2, Array3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Pair;

type Vector = [f32; 3];

/// A box along the axes: x to the right, y up from the floor, z away from the camera.
struct Block {
    low: Vector,
    high: Vector,
    colour: Vector,
}

impl Block {
    /// Where a ray enters the box and where it leaves, each as a distance and the axis of the face.
    fn crossings(&self, origin: Vector, ray: Vector) -> [(f32, usize); 2] {
        let (mut entry, mut exit) = ((f32::NEG_INFINITY, 0), (f32::INFINITY, 0));
        for axis in 0..3 {
            let [a, b] = [self.low, self.high].map(|corner| (corner[axis] - origin[axis]) / ray[axis]);
            entry = if a.min(b) > entry.0 { (a.min(b), axis) } else { entry };
            exit = if a.max(b) < exit.0 { (a.max(b), axis) } else { exit };
        }
        [entry, exit]
    }
}

/// A room with tiled surfaces and a few boxes, lit from the camera. The same seed gives the same room.
pub fn render_scene(seed: u64, [height, width]: [usize; 2]) -> Pair {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut between = |low: f32, high: f32| random.random_range(low..high);
    let (length, colour) = (between(4.5, 9.0), [between(0.75, 1.0), between(0.75, 1.0), between(0.75, 1.0)]);
    let room = Block {
        low: [-between(1.5, 3.0), 0.0, -1.0],
        high: [between(1.5, 3.0), between(2.4, 3.2), length],
        colour,
    };
    let block = |_| {
        let (x, z, size) = (between(-1.6, 1.0), between(2.0, length - 0.8), between(0.4, 0.9));
        let colour = [between(0.3, 1.0), between(0.3, 1.0), between(0.3, 1.0)];
        Block { low: [x, 0.0, z], high: [x + size, between(0.5, 1.7), z + size], colour }
    };
    let blocks: Vec<Block> = (0..3).map(block).collect();
    let (origin, (sin, cos), tilt) =
        ([0.0, between(1.1, 1.6), 0.0], between(-0.35, 0.35).sin_cos(), between(0.0, 0.2));

    let trace = |y: f32, x: f32| {
        let (right, up) = (
            (x - width as f32 / 2.0) / width as f32 * 1.2,
            (height as f32 / 2.0 - y) / width as f32 * 1.2 - tilt,
        );
        let ray = [right * cos + sin, up, cos - right * sin];
        let hits = blocks.iter().map(|block| (block.crossings(origin, ray), block));
        let hits = hits
            .filter(|([entry, exit], _)| 0.0 < entry.0 && entry.0 < exit.0)
            .map(|([entry, _], block)| (entry, block));
        let wall = (room.crossings(origin, ray)[1], &room);
        let ((depth, face), block) =
            hits.fold(wall, |nearest, hit| if hit.0.0 < nearest.0.0 { hit } else { nearest });
        let tile = |axis: usize| ((origin[axis] + depth * ray[axis]) / 0.25).floor() as i32;
        let pattern = if (tile((face + 1) % 3) + tile((face + 2) % 3)) % 2 == 0 { 1.0 } else { 0.8 };
        let light = pattern * [0.88, 0.95, 1.0][face] / (0.8 + 0.2 * depth);
        (depth, block.colour.map(|channel| channel * light))
    };
    let depth = Array2::from_shape_fn((height, width), |(y, x)| trace(y as f32 + 0.5, x as f32 + 0.5).0);
    let mut photo = Array3::zeros((height, width, 3));
    for (y, x) in ndarray::indices((height, width)) {
        let samples = [(0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)]
            .map(|(dy, dx)| trace(y as f32 + dy, x as f32 + dx).1);
        for channel in 0..3 {
            photo[[y, x, channel]] = (samples.iter().map(|colour| colour[channel]).sum::<f32>() * 63.75
                + between(-3.0, 3.0)) as u8;
        }
    }
    Pair { photo, depth, features: None }
}
