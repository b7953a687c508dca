//! MATLAB files of either version: which variable is the depth map.

use ndarray::{Array2, Array3, Axis, s};

use super::{Numbers, mat5, mat73};
use crate::error::{Fault, list};

const MAKE3D_VARIABLE: &str = "Position3DGrid";

/// A real numeric variable, whose values are decoded on demand.
pub(crate) struct Variable {
    pub name: String,
    /// In MATLAB's order: rows first.
    pub shape: Vec<usize>,
    pub read: Box<dyn FnOnce() -> Result<Numbers, Fault>>,
}

/// The real numeric variables of a file. Cells, structs, text and logical arrays are left out.
pub(crate) fn variables(bytes: &[u8]) -> Result<Vec<Variable>, Fault> {
    // The 128-byte header ends with the version and a byte order mark.
    match bytes.split_first_chunk::<128>() {
        Some(([.., 0, 1, b'I', b'M'], body)) => mat5::variables(body, false),
        Some(([.., 1, 0, b'M', b'I'], body)) => mat5::variables(body, true),
        Some(([.., 0, 2, b'I', b'M'] | [.., 2, 0, b'M', b'I'], _)) => mat73::variables(bytes),
        _ => Err(Fault::unsuitable(
            "there is no complete MATLAB v5 or v7.3 header; save the file again with the option -v7",
        )),
    }
}

/// Make3D's grid, or else the variable called `depth`, or else the only matrix.
pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    let mut variables = variables(bytes)?;
    let named = |name: &str| variables.iter().position(|variable| variable.name == name);
    if let Some(index) = named(MAKE3D_VARIABLE) {
        let Numbers { values, kind } = (variables.swap_remove(index).read)()?;
        if !matches!(values.shape(), [_, _, 4]) {
            return Err(Fault::unsuitable(format!(
                "{MAKE3D_VARIABLE} has shape {:?}; use Make3D's own file, where it is [55, 305, 4]",
                values.shape()
            )));
        }
        return Ok(Numbers { values: make3d_distances(values.into_dimensionality()?).into_dyn(), kind });
    }

    // MATLAB gives scalars and vectors two axes as well.
    let mut matrices =
        (0..variables.len()).filter(|&index| matches!(variables[index].shape[..], [(2..), (2..)]));
    let only_matrix = matrices.next().filter(|_| matrices.next().is_none());
    match named("depth").or(only_matrix).or((variables.len() == 1).then_some(0)) {
        Some(index) => (variables.swap_remove(index).read)(),
        None => Err(Fault::unsuitable(format!(
            "cannot tell which variable to read (real numeric arrays: {}); save it alone or call it `depth`",
            list(variables.iter().map(|variable| format!("{} {:?}", variable.name, variable.shape)))
        ))),
    }
}

/// The last of Make3D's four planes: Y (up), X (right), Z (forward) and the distance along the ray.
fn make3d_distances(mut grid: Array3<f32>) -> Array2<f32> {
    if grid.dim() == (305, 55, 4) {
        // A grid on its side may have been transposed or rotated. Its rays tell which.
        grid.swap_axes(0, 1);
        for (axis, upright_sign) in [(0, -1.0), (1, 1.0)] {
            let direction = &grid.slice(s![.., .., axis]) / &grid.slice(s![.., .., 3]);
            let steps = direction.diff(1, Axis(axis));
            let trend: f32 = steps.iter().filter(|step| step.is_normal()).map(|step| step.signum()).sum();
            if trend * upright_sign < 0.0 {
                grid.invert_axis(Axis(axis));
            }
        }
    }
    grid.slice(s![.., .., 3]).to_owned()
}
