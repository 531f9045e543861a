//! The words for one backend of a cluster that is watched.
