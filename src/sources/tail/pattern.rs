//! One value of `--log`: a file's name, or a glob.

use std::path::{Path, PathBuf};

use super::rotated::is_plain;

#[derive(Debug, Clone)]
pub struct LogPattern {
    text: String,
    /// `None` for a plain name.
    glob: Option<glob::Pattern>,
}

impl std::str::FromStr for LogPattern {
    type Err = glob::PatternError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_glob = text.contains(['*', '?', '[']) && !Path::new(text).exists();
        let glob = is_glob.then(|| text.trim_start_matches("./").parse()).transpose()?;
        Ok(Self { text: text.to_owned(), glob })
    }
}

impl LogPattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// A plain name is listed even while it is missing, so that its follower can say why.
    pub fn list(&self) -> Result<Vec<PathBuf>, String> {
        let Some(pattern) = &self.glob else { return Ok(vec![PathBuf::from(&self.text)]) };
        let entries = glob::glob(pattern.as_str()).map_err(|error| error.to_string())?;
        let (found, errors): (Vec<_>, Vec<_>) = entries.partition(Result::is_ok);
        let files = found.into_iter().flatten().filter(|path| is_plain(path) && !path.is_dir());
        let files: Vec<_> = files.collect();
        if !files.is_empty() {
            return Ok(files);
        }
        Err(match errors.into_iter().find_map(Result::err) {
            Some(error) => format!("cannot read {}: {}", error.path().display(), error.error()),
            None => format!("no file matches {}", self.text),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.glob.as_ref().map_or(path == Path::new(&self.text), |glob| glob.matches_path(path))
    }
}
