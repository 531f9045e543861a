//! Finds the cluster, by kubectl's rules where they differ from kube's.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::ConnectError;

/// Which cluster to use. The default is kubectl's: `KUBECONFIG`, `~/.kube/config`, then the pod's
/// own.
#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Access {
    /// Gives the context's name too, unless the configuration is a pod's own.
    pub(super) async fn load(&self) -> Result<(Config, Option<String>), ConnectError> {
        let chosen = self.chosen_files();
        let default = std::env::home_dir().unwrap_or_default().join(".kube/config");
        let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|v| !v.is_empty());
        // A kubeconfig that was asked for must never fall back to some other cluster.
        if chosen.is_empty() && self.context.is_none() && is_in_pod && !default.exists() {
            return Ok((Config::incluster().map_err(ConnectError::ServiceAccount)?, None));
        }
        let kubeconfig = merge(if chosen.is_empty() { vec![default] } else { chosen })?;
        let context = self.context.clone().or_else(|| kubeconfig.current_context.clone());
        let context = context.ok_or(ConnectError::NoContext)?;
        let own_proxy = proxy_of_cluster(&kubeconfig, &context);

        let options =
            KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let mut config = config.map_err(ConnectError::Kubeconfig)?;
        config.proxy_url = choose_proxy(&config, own_proxy)?;
        Ok((config, Some(context)))
    }

    fn chosen_files(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
        std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
    }
}

/// The first file to set a value wins. A file that does not exist is skipped.
fn merge(paths: Vec<PathBuf>) -> Result<Kubeconfig, ConnectError> {
    let is_missing = |path: &Path| path.try_exists().is_ok_and(|exists| !exists);
    if paths.iter().all(|path| is_missing(path)) {
        return Err(ConnectError::NoKubeconfig(paths));
    }
    let mut merged = Kubeconfig::default();
    for path in paths.into_iter().filter(|path| !is_missing(path)) {
        let mut next = Kubeconfig::read_from(&path).map_err(|error| match error {
            KubeconfigError::Parse(_) => ConnectError::InvalidKubeconfig(path),
            other => ConnectError::Kubeconfig(other),
        })?;
        // kubectl itself writes empty values, and means by them that nothing is set.
        for value in [&mut next.current_context, &mut next.kind, &mut next.api_version] {
            value.take_if(|value| value.is_empty());
        }
        merged = merged.merge(next).map_err(ConnectError::Kubeconfig)?;
    }
    Ok(merged)
}

fn proxy_of_cluster(kubeconfig: &Kubeconfig, context: &str) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == *name)?;
    cluster.cluster.as_ref()?.proxy_url.clone().filter(|url| !url.is_empty())
}

/// The cluster's own `proxy-url` always applies. `HTTPS_PROXY`, which kube has put in `config`,
/// applies only to HTTPS, never to loopback, and may lack its scheme.
fn choose_proxy(config: &Config, own_proxy: Option<String>) -> Result<Option<Uri>, ConnectError> {
    let server = &config.cluster_url;
    let takes_variable = server.scheme_str() == Some("https") && !is_loopback(server);
    let url = match (own_proxy, &config.proxy_url) {
        (Some(url), _) => url,
        (None, Some(url)) if takes_variable && url.scheme().is_none() => format!("http://{url}"),
        (None, Some(url)) if takes_variable => url.to_string(),
        (None, _) => return Ok(None),
    };
    url.parse().map(Some).map_err(|_| ConnectError::Proxy)
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_chosen_as_kubectl_does() {
        let chosen = |server: &str, own: Option<&str>| {
            let mut config = Config::new(server.parse().unwrap());
            config.proxy_url = Some("variable.test:3128".parse().unwrap());
            choose_proxy(&config, own.map(str::to_owned)).unwrap().map(|url| url.to_string())
        };
        assert_eq!(chosen("https://api.test", None).unwrap(), "http://variable.test:3128/");
        for server in ["https://127.0.0.2:1", "https://[::1]", "https://localhost", "http://a.test"]
        {
            assert_eq!(chosen(server, None), None, "{server}");
            assert_eq!(
                chosen(server, Some("socks5://own.test:1")).unwrap(),
                "socks5://own.test:1/"
            );
        }
    }
}
