//! Carries HTTP through hyper, to add the client to `X-Forwarded-For`.
//!
//! This is the only way in which the proxy changes a request. It is still one connection to one.

use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::service::service_fn;
use hyper::{client, server};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::backpressure::Stalls;
use super::socket::Socket;
use super::stream_body::StreamBody;

const FORWARDED_FOR: &str = "x-forwarded-for";
/// hyper's defaults are lower than what Google's load balancer lets through.
const MAX_HEAD_BYTES: u32 = 128 * 1024;
const MAX_HEADERS: usize = 500;
/// hyper doubles its 8 KiB buffer whenever a read fills it, and keeps it while the connection is open.
const READ_BYTES: usize = 8 * 1024 - 1;
/// Together, these bound what a stalled HTTP/2 stream holds. hyper's defaults allow over 2 MiB.
const STREAM_WINDOW_BYTES: u32 = 128 * 1024;
const STREAM_SEND_BUFFER_BYTES: usize = 32 * 1024;

/// Runs a connection's extra tasks, and ends them if it is reset.
#[derive(Clone)]
struct UntilReset(CancellationToken);

impl<F: Future<Output: Send> + Send + 'static> Executor<F> for UntilReset {
    fn execute(&self, task: F) {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task));
    }
}

/// A fault on either side closes the other. The proxy makes up no error page of its own.
pub async fn carry(
    client: impl Socket,
    app: impl Socket,
    version: Version,
    peer: IpAddr,
    stalls: &Stalls,
    draining: &CancellationToken,
) {
    let (client, app) = stalls.couple(client, app, READ_BYTES);
    if version == Version::HTTP_2 {
        carry_http2(client, app, peer, stalls, draining).await.ok();
    } else {
        carry_http1(client, app, peer, &stalls.reset, draining).await.ok();
    }
}

async fn carry_http1(
    client: impl Socket,
    app: impl Socket,
    peer: IpAddr,
    reset: &CancellationToken,
    draining: &CancellationToken,
) -> hyper::Result<()> {
    let (sender, to_app) = client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .title_case_headers(true)
        .max_headers(MAX_HEADERS)
        .handshake(TokioIo::new(app))
        .await?;
    let sender = Arc::new(Mutex::new(sender));
    let tunnels = TaskTracker::new();
    let service = service_fn(|mut request: Request<Incoming>| {
        let sender = sender.clone();
        let tunnels = tunnels.clone();
        let reset = reset.clone();
        async move {
            add_peer(request.headers_mut(), peer);
            let client = hyper::upgrade::on(&mut request);
            let mut sender = sender.lock().await;
            sender.ready().await?;
            let mut response: Response<Incoming> = sender.send_request(request).await?;
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                let app = hyper::upgrade::on(&mut response);
                tunnels.spawn(reset.run_until_cancelled_owned(async move {
                    let mut client = TokioIo::new(client.await.ok()?);
                    let mut app = TokioIo::new(app.await.ok()?);
                    tokio::io::copy_bidirectional(&mut client, &mut app).await.ok()
                }));
            }
            hyper::Result::Ok(response)
        }
    });
    let to_client = server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .header_read_timeout(None)
        .max_headers(MAX_HEADERS)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades();
    let result =
        drive_both(to_client, to_app.with_upgrades(), draining, |it| it.graceful_shutdown()).await;
    tunnels.close();
    tunnels.wait().await;
    result
}

async fn carry_http2(
    client: impl Socket,
    app: impl Socket,
    peer: IpAddr,
    stalls: &Stalls,
    draining: &CancellationToken,
) -> hyper::Result<()> {
    let executor = UntilReset(stalls.reset.clone());
    let (sender, to_app) = client::conn::http2::Builder::new(executor.clone())
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .max_send_buf_size(STREAM_SEND_BUFFER_BYTES)
        .max_header_list_size(MAX_HEAD_BYTES)
        .handshake(TokioIo::new(app))
        .await?;
    let stalls = stalls.clone();
    let service = service_fn(move |mut request: Request<Incoming>| {
        add_peer(request.headers_mut(), peer);
        let request = request.map(|body| StreamBody::of_request(body, stalls.clone()));
        let response = sender.clone().send_request(request);
        let stalls = stalls.clone();
        async move {
            let response = response.await?;
            hyper::Result::Ok(response.map(|body| StreamBody::of_response(body, stalls)))
        }
    });
    let to_client = server::conn::http2::Builder::new(executor)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .max_send_buf_size(STREAM_SEND_BUFFER_BYTES)
        .auto_date_header(false)
        .max_header_list_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(client), service);
    drive_both(to_client, to_app, draining, |it| it.graceful_shutdown()).await
}

/// Runs both connections. When the app's ends, or the proxy drains, the client's is shut down gracefully.
async fn drive_both<C: Future<Output = hyper::Result<()>>>(
    to_client: C,
    to_app: impl Future,
    draining: &CancellationToken,
    shut_down: impl Fn(Pin<&mut C>),
) -> hyper::Result<()> {
    // Dropped as soon as it ends, which is what fails a request that still waits for it.
    let mut to_app = pin!(async { drop(to_app.await) });
    let mut to_client = pin!(to_client);
    let mut app_is_open = true;
    let mut is_shutting_down = false;
    loop {
        tokio::select! {
            biased;
            result = &mut to_client => return result,
            () = &mut to_app, if app_is_open => app_is_open = false,
            () = draining.cancelled(), if !is_shutting_down => {}
        }
        shut_down(to_client.as_mut());
        is_shutting_down = true;
    }
}

fn add_peer(headers: &mut HeaderMap, peer: IpAddr) {
    let peer = peer.to_string();
    let earlier = headers.get_all(FORWARDED_FOR).iter().map(HeaderValue::as_bytes);
    let list = earlier.chain([peer.as_bytes()]).collect::<Vec<_>>().join(&b", "[..]);
    if let Ok(value) = HeaderValue::from_bytes(&list) {
        headers.insert(FORWARDED_FOR, value);
    }
}
