//! Finds HTTP requests in log lines.
