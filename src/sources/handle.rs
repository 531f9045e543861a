//! What a source is given.
