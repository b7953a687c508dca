//! The mathematics of crfkit.
