//! The tiny model's forward pass, written plainly in `f64`.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, Array3, Axis, s};

use crate::folder::Tensors;

const WIDTH: usize = 16;
const HEAD_WIDTH: usize = 8;
const LAYERS: usize = 3;
const GRID: usize = 5;
pub const PATCH: usize = 14;

pub struct Reference(pub Tensors);

impl Reference {
    /// The normalised output of each layer, with a row for each token, the class token first.
    pub fn forward(&self, pixels: &Array3<f32>) -> Vec<Array2<f64>> {
        let mut x = self.tokens(pixels);
        let layer = |index| {
            let name = |part: &str| format!("encoder.layer.{index}.{part}");
            let mixed = self.attention(&name("attention.attention"), &self.norm(&name("norm1"), &x));
            x += &(self.linear(&name("attention.output.dense"), &mixed)
                * self.vector(&name("layer_scale1.lambda1")));
            let inner = self.linear(&name("mlp.fc1"), &self.norm(&name("norm2"), &x)).mapv(gelu);
            x += &(self.linear(&name("mlp.fc2"), &inner) * self.vector(&name("layer_scale2.lambda1")));
            self.norm("layernorm", &x)
        };
        (0..LAYERS).map(layer).collect()
    }

    fn tokens(&self, pixels: &Array3<f32>) -> Array2<f64> {
        let (rows, columns) = (pixels.dim().0 / PATCH, pixels.dim().1 / PATCH);
        let patches = Array2::from_shape_fn((rows * columns, 3 * PATCH * PATCH), |(token, i)| {
            let (channel, y, x) = (i / (PATCH * PATCH), i / PATCH % PATCH, i % PATCH);
            let value = pixels[[token / columns * PATCH + y, token % columns * PATCH + x, channel]];
            (f64::from(value) - [0.485, 0.456, 0.406][channel]) / [0.229, 0.224, 0.225][channel]
        });
        let positions = self.matrix("embeddings.position_embeddings", WIDTH);
        let (down, across) = (resize(rows), resize(columns));
        let resizing = Array2::from_shape_fn((rows * columns, GRID * GRID), |(to, from)| {
            down[[to / columns, from / GRID]] * across[[to % columns, from % GRID]]
        });
        let class = self.matrix("embeddings.cls_token", WIDTH) + positions.row(0);
        let patches = self.linear("embeddings.patch_embeddings.projection", &patches)
            + resizing.dot(&positions.slice(s![1.., ..]));
        ndarray::concatenate![Axis(0), class, patches]
    }

    fn attention(&self, name: &str, x: &Array2<f64>) -> Array2<f64> {
        let [q, k, v] = ["query", "key", "value"].map(|part| self.linear(&format!("{name}.{part}"), x));
        let mut mixed = Array2::zeros(x.dim());
        for first in (0..WIDTH).step_by(HEAD_WIDTH) {
            let head = s![.., first..first + HEAD_WIDTH];
            let mut scores = q.slice(head).dot(&k.slice(head).t()) / (HEAD_WIDTH as f64).sqrt();
            for mut row in scores.rows_mut() {
                row.mapv_inplace(f64::exp);
                row /= row.sum();
            }
            mixed.slice_mut(head).assign(&scores.dot(&v.slice(head)));
        }
        mixed
    }

    fn norm(&self, name: &str, x: &Array2<f64>) -> Array2<f64> {
        let centred = x - x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let deviation = (x.var_axis(Axis(1), 0.0) + 1e-6).sqrt().insert_axis(Axis(1));
        centred / deviation * self.vector(&format!("{name}.weight")) + self.vector(&format!("{name}.bias"))
    }

    fn linear(&self, name: &str, x: &Array2<f64>) -> Array2<f64> {
        let product = x.dot(&self.matrix(&format!("{name}.weight"), x.ncols()).t());
        let bias = format!("{name}.bias");
        if self.0.contains_key(&bias) { product + self.vector(&bias) } else { product }
    }

    fn vector(&self, name: &str) -> Array1<f64> {
        self.0[name].iter().map(|&x| f64::from(x)).collect()
    }

    fn matrix(&self, name: &str, columns: usize) -> Array2<f64> {
        self.vector(name).into_shape_with_order((self.0[name].len() / columns, columns)).unwrap()
    }
}

/// The matrix of cubic convolution (a = -3/4, edges repeated) from the learned grid to `len` samples.
fn resize(len: usize) -> Array2<f64> {
    let mut matrix = Array2::zeros((len, GRID));
    for to in 0..len {
        for from in -3..GRID as i32 + 3 {
            let d = ((to as f64 + 0.5) * GRID as f64 / len as f64 - 0.5 - f64::from(from)).abs();
            matrix[[to, from.clamp(0, GRID as i32 - 1) as usize]] += match d {
                ..1.0 => 1.25 * d.powi(3) - 2.25 * d.powi(2) + 1.0,
                1.0..2.0 => -0.75 * (d - 1.0) * (d - 2.0).powi(2),
                _ => 0.0,
            };
        }
    }
    matrix
}

/// `x Φ(x)`, from the series `Φ(x) = 1/2 + φ(x) (x + x³/3 + x⁵/15 + ...)`.
fn gelu(x: f64) -> f64 {
    let t = x.clamp(-8.0, 8.0);
    let (mut term, mut series) = (t, t);
    for n in 1..120 {
        term *= t * t / f64::from(2 * n + 1);
        series += term;
    }
    x * (0.5 + series * (-t * t / 2.0).exp() / (2.0 * PI).sqrt())
}
