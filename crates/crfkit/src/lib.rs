//! Learn and solve conditional random fields.

pub mod refine;
