//! The test suite that every Ironwave backend passes.
