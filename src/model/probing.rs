//! Questions to a pod, and their answers.
