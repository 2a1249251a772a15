//! Ironwave's deterministic simulated AMD GPU.
