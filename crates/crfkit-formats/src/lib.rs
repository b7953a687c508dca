//! The file formats of crfkit.
