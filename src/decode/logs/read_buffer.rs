//! The memory that log files are read into.

/// Small enough to stay in the processor's cache between the copy and the search.
const READ_BYTES: usize = 128 * 1024;
const PAGE_BYTES: usize = 4096;

#[derive(Debug)]
pub struct ReadBuffer(Vec<u8>);

impl Default for ReadBuffer {
    fn default() -> Self {
        Self(vec![0; READ_BYTES + PAGE_BYTES])
    }
}

impl ReadBuffer {
    /// They start on a page. malloc's start 16 bytes into one, and there the kernel's copy is
    /// several times slower on some AMD processors.
    pub fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        &mut self.0[start..start + READ_BYTES]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_on_a_page() {
        assert_eq!(ReadBuffer::default().bytes().as_ptr().addr() % PAGE_BYTES, 0);
    }
}
