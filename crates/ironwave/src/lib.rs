//! A GPU compute runtime that runs real kernels with or without a GPU.
