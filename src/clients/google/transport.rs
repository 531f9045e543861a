//! The way to Google's API: direct, or through the proxy that `HTTPS_PROXY` names.

use bytes::Bytes;
use http::{Request, Uri};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;

use crate::clouds::gke::compute::CloudError;

type Connector = HttpsConnector<HttpConnector>;

pub enum Transport {
    Direct(Box<Client<Connector, Full<Bytes>>>),
    /// TLS runs through the tunnel to the API itself, so the proxy never sees the token.
    Proxied(Box<Client<HttpsConnector<Tunnel<Connector>>, Full<Bytes>>>),
}

impl Transport {
    /// An API on plain HTTP is never reached through a proxy, which could read the token then.
    pub fn new(api: &Uri, tls: ClientConfig, proxies: &Matcher) -> Result<Self, CloudError> {
        let with_tls = || HttpsConnectorBuilder::new().with_tls_config(tls.clone());
        let connector = with_tls().https_or_http().enable_http1().build();
        let client = Client::builder(TokioExecutor::new());
        let Some(proxy) = proxies.intercept(api).filter(|_| api.scheme_str() == Some("https"))
        else {
            return Ok(Self::Direct(Box::new(client.build(connector))));
        };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err(CloudError::Unreachable(
                "its proxy must be one for HTTP, not SOCKS".into(),
            ));
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let connector = with_tls().https_only().enable_http1().wrap_connector(tunnel);
        Ok(Self::Proxied(Box::new(client.build(connector))))
    }

    pub fn request(&self, request: Request<Full<Bytes>>) -> ResponseFuture {
        match self {
            Self::Direct(client) => client.request(request),
            Self::Proxied(client) => client.request(request),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;
    use crate::clients::unverified;

    fn transport(api: &str, proxies: &Matcher) -> Result<Transport, CloudError> {
        Transport::new(&api.parse().unwrap(), unverified::client_config().unwrap(), proxies)
    }

    #[tokio::test]
    async fn a_proxy_gets_its_credentials_and_then_only_tls() {
        const API: &str = "https://127.0.0.1:1/";
        const TLS_HANDSHAKE: u8 = 22;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = format!("http://user:word@{}", listener.local_addr().unwrap());
        let transport = transport(API, &Matcher::builder().https(proxy).build()).unwrap();
        let request = Request::get(API).header("authorization", "token").body(Full::default());
        let serving = async {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                assert!(stream.read_line(&mut head).await.unwrap() > 0);
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            (head, stream.read_u8().await.unwrap())
        };
        let (_, (head, first_byte)) = tokio::join!(transport.request(request.unwrap()), serving);
        assert!(head.starts_with("CONNECT 127.0.0.1:1 "), "{head}");
        assert!(head.contains("Basic dXNlcjp3b3Jk") && !head.contains("token"), "{head}");
        assert_eq!(first_byte, TLS_HANDSHAKE);
    }

    #[tokio::test]
    async fn plain_http_and_what_no_proxy_lists_go_direct() {
        let proxies = || Matcher::builder().all("http://127.0.0.1:2");
        let is_direct = |api, proxies| matches!(transport(api, &proxies), Ok(Transport::Direct(_)));
        assert!(is_direct("http://127.0.0.1:1/", proxies().build()));
        assert!(is_direct("https://127.0.0.1:1/", proxies().no("127.0.0.1").build()));
        assert!(!is_direct("https://127.0.0.1:1/", proxies().build()));
    }
}
