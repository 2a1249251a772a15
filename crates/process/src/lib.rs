//! What Linux says of this process's threads, signal handlers and mappings. It is not a stable API.

pub mod maps;
pub mod outside;
pub mod threads;
