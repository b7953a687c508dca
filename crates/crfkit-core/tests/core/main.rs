//! Seeded checks of the solvers against brute force, against each other and against their certificates.

mod flow;
mod inference;
mod random;
