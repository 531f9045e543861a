//! What a cloud says of a backend.
