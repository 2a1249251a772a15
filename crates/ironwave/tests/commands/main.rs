//! The checks between commands, through each surface. A bug is a pair: broken, and fixed.

#[path = "../testing/alone.rs"]
mod alone;
mod annotations;
mod deadlocks;
mod handoffs;
mod launches;
mod leaks;
mod lifetimes;
mod mappings;
mod opencl;
mod oracle;
mod overruns;
mod races;
mod rig;
mod safe_api;
mod scale;
