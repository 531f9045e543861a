//! An app whose home page is behind a login, with or without an access log.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use http::{Request, Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

#[derive(Debug)]
pub struct DemoApp {
    pub address: SocketAddr,
    log: Option<Arc<NamedTempFile>>,
}

impl DemoApp {
    pub async fn start_with_log() -> io::Result<Self> {
        // A container made from scratch has no /tmp.
        let log = NamedTempFile::new().or_else(|_| NamedTempFile::new_in("/dev/shm"));
        let log = Arc::new(log.map_err(|error| {
            io::Error::other(format!("no folder to write the demo's log in: set TMPDIR: {error}"))
        })?);
        Self::start(Some(log)).await
    }

    pub async fn start_silent() -> io::Result<Self> {
        Self::start(None).await
    }

    async fn start(log: Option<Arc<NamedTempFile>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let app = Self { address: listener.local_addr()?, log: log.clone() };
        tokio::spawn(async move {
            while let Ok((stream, client)) = listener.accept().await {
                let log = log.clone();
                let service = service_fn(move |request| {
                    std::future::ready(answer(&request, client, log.as_deref()))
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(app)
    }

    pub fn log(&self) -> Option<&Path> {
        self.log.as_deref().map(NamedTempFile::path)
    }
}

fn answer<B>(
    request: &Request<B>,
    client: SocketAddr,
    log: Option<&NamedTempFile>,
) -> io::Result<Response<String>> {
    let path = request.uri().path();
    let response = match path {
        "/healthz" | "/login" => Response::builder().status(StatusCode::OK),
        _ => Response::builder().status(StatusCode::FOUND).header(header::LOCATION, "/login"),
    };
    let response = response.body(String::new()).map_err(io::Error::other)?;
    let Some(mut log) = log else { return Ok(response) };
    let agent = request.headers().get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
    let line = format!(
        "{} - - [{}] \"{} {path} HTTP/1.1\" {} 0 \"-\" \"{}\"\n",
        client.ip(),
        jiff::Timestamp::now().strftime("%d/%b/%Y:%H:%M:%S %z"),
        request.method(),
        response.status().as_u16(),
        agent.unwrap_or("-"),
    );
    log.write_all(line.as_bytes())?;
    Ok(response)
}
