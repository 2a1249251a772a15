//! The traits and shared logic of the Ironwave GPU runtime.
