//! Decodes and executes one wave of AMD GPU machine code.
