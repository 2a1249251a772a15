//! AMD GPU code objects, offload bundles, kernel metadata and the compiler driver.
