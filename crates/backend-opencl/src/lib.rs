//! Ironwave's backend for real OpenCL drivers.
