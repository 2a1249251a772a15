//! What Linux says of this process's threads, signal handlers and mappings, and a way to start a
//! child that inherits no blocked signal. It is not a stable API.

#[cfg(target_os = "linux")]
pub mod child;
pub mod maps;
pub mod outside;
pub mod threads;
