//! The links with which Compute Engine's resources name each other.

/// A link's parts. Its host is dropped, so that the token never goes where an answer points.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub project: String,
    pub scope: ResourceScope,
    pub collection: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ResourceScope {
    Global,
    Region(String),
    Zone(String),
}

impl Link {
    pub fn parse(link: &str) -> Option<Self> {
        let (_, rest) = link.split_once("projects/")?;
        let parts: Vec<_> = rest.split('/').collect();
        if !parts.iter().all(|part| is_name(part)) {
            return None;
        }
        let (project, scope, collection, name) = match parts[..] {
            [project, "global", collection, name] => {
                (project, ResourceScope::Global, collection, name)
            }
            [project, "regions", region, collection, name] => {
                (project, ResourceScope::Region(region.to_owned()), collection, name)
            }
            [project, "zones", zone, collection, name] => {
                (project, ResourceScope::Zone(zone.to_owned()), collection, name)
            }
            _ => return None,
        };
        Some(Self {
            project: project.to_owned(),
            scope,
            collection: collection.to_owned(),
            name: name.to_owned(),
        })
    }

    /// The resource's path under its project.
    pub fn path(&self) -> String {
        let Self { collection, name, .. } = self;
        match &self.scope {
            ResourceScope::Global => format!("global/{collection}/{name}"),
            ResourceScope::Region(region) => format!("regions/{region}/{collection}/{name}"),
            ResourceScope::Zone(zone) => format!("zones/{zone}/{collection}/{name}"),
        }
    }
}

/// Whether it can stand as one segment of a path. An old project's name has a domain and a colon.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_gives_a_path_and_never_a_host_or_a_query() {
        let link = Link::parse("https://example.com/v1/projects/a.com:p/regions/r/healthChecks/h");
        assert_eq!(link.unwrap().path(), "regions/r/healthChecks/h");
        for bad in ["projects/p/global/healthChecks/h?a", "projects/../global/a/b", "projects/p"] {
            assert_eq!(Link::parse(bad), None, "{bad}");
        }
    }
}
