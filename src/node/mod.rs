//! The pods of one node.
