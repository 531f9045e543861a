//! Works out where a redirect points.

/// A `Location` header. What it leaves out stays as it was in the request.
#[derive(Debug, PartialEq, Eq)]
pub struct RedirectTarget<'a> {
    pub is_https: Option<bool>,
    pub authority: Option<&'a [u8]>,
    /// An absolute path, and the query.
    pub target: Vec<u8>,
}

impl<'a> RedirectTarget<'a> {
    pub fn parse(location: &'a [u8], base_path: &[u8]) -> Self {
        let location = &location[..memchr::memchr(b'#', location).unwrap_or(location.len())];
        let starts = [("https://", Some(true)), ("http://", Some(false)), ("//", None)];
        for (start, is_https) in starts {
            if let Some((scheme, rest)) = location.split_at_checked(start.len())
                && scheme.eq_ignore_ascii_case(start.as_bytes())
            {
                let end = memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len());
                let (authority, target) = rest.split_at(end);
                return Self { is_https, authority: Some(authority), target: join(b"/", target) };
            }
        }
        Self { is_https: None, authority: None, target: join(base_path, location) }
    }
}

/// Resolves a relative reference, dot segments included.
fn join(base_path: &[u8], reference: &[u8]) -> Vec<u8> {
    let (path, query) =
        reference.split_at(memchr::memchr(b'?', reference).unwrap_or(reference.len()));
    let folder = &base_path[..memchr::memrchr(b'/', base_path).map_or(0, |slash| slash + 1)];
    let whole = match path.first() {
        None => base_path.to_vec(),
        Some(b'/') => path.to_vec(),
        Some(_) => [folder, path].concat(),
    };
    let mut segments = Vec::new();
    for segment in whole.split(|&byte| byte == b'/').skip(1) {
        match segment {
            b"." => {}
            b".." => {
                segments.pop();
            }
            _ => segments.push(segment),
        }
    }
    if whole.ends_with(b"/.") || whole.ends_with(b"/..") {
        segments.push(b"");
    }
    [b"/", &segments.join(&b'/')[..], query].concat()
}
