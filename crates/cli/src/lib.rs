//! The ironwave program.
