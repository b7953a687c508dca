//! Tests on a tiny random model.

mod embedding;
mod files;
mod folder;
mod reference;
