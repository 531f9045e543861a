//! Real apps on loopback.

use std::process::Command;

use tempfile::TempDir;

use super::cluster::HOST;
use crate::nginx::Nginx;
use crate::support::http::get;
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

/// It logs no requests, and has nothing at `/`.
const EXPRESS: &str = r#"
const app = require("express")();
app.get("/ready", (request, response) => response.send("ok"));
app.get("/empty", (request, response) => response.sendStatus(204));
app.get("/slow", (request, response) => setTimeout(() => response.send("ok"), 2000));
app.get("/hang", () => {});
    app.get("/unsized", (request) => request.socket.end("HTTP/1.1 200 OK\r\n\r\nok"));
app.listen(process.argv[1], "127.0.0.1");
"#;

/// With `SECURE` set, it redirects to HTTPS unless a proxy says that the client used it.
const DJANGO: &str = r#"
import os
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(
    SECRET_KEY="test",
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=os.environ["ALLOWED_HOSTS"].split(","),
    SECURE_SSL_REDIRECT="SECURE" in os.environ,
    SECURE_REDIRECT_EXEMPT=os.environ.get("EXEMPT", "").split(),
    SECURE_PROXY_SSL_HEADER=("HTTP_X_FORWARDED_PROTO", "https"),
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
)
urlpatterns = [path("ready", lambda request: HttpResponse("ok"))]
application = get_wsgi_application()
"#;

/// Both answer everything with 200.
const PYTHON: &str = r#"
def wsgi(environ, start_response):
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]

async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"ok"})
"#;

pub struct App {
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

impl App {
    /// Runs the command in a folder of its own, and waits until `path` gives an answer.
    fn start(command: &mut Command, folder: TempDir, port: u16, path: &str) -> Self {
        let process = Process::serve(command.current_dir(&folder), port);
        wait_until("the app to be up", || get(port, path).status < 500);
        Self { port, _process: process, _folder: folder }
    }

    pub fn express() -> Self {
        let port = free_port();
        let mut command = Command::new("node");
        command.env("NODE_PATH", "/usr/share/nodejs").args(["-e", EXPRESS, &port.to_string()]);
        Self::start(&mut command, tempfile::tempdir().unwrap(), port, "/ready")
    }

    /// Node's own server, which answers everything with 200. `setting` is a statement on `server`.
    pub fn node(setting: &str) -> Self {
        let port = free_port();
        let script = format!(
            r#"const server = require("http").createServer((_, response) => response.end("ok"));
            server.listen({port}, "127.0.0.1");
            {setting}"#
        );
        let folder = tempfile::tempdir().unwrap();
        Self::start(Command::new("node").args(["-e", &script]), folder, port, "/")
    }

    /// Runs a server of `app:wsgi` or `app:asgi`. In its command, `PORT` stands for a free port.
    pub fn python(command: &str) -> Self {
        let port = free_port();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("app.py"), PYTHON).unwrap();
        let command = command.replace("PORT", &port.to_string());
        let words = Vec::from_iter(command.split_whitespace());
        Self::start(Command::new(words[0]).args(&words[1..]), folder, port, "/")
    }

    /// It allows the site's name and localhost, unless `settings` say otherwise.
    pub fn django(settings: &[(&str, &str)]) -> Self {
        let port = free_port();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("shop.py"), DJANGO).unwrap();
        let mut command = Command::new("gunicorn");
        command.env("ALLOWED_HOSTS", format!("{HOST},localhost,127.0.0.1"));
        command.envs(settings.iter().copied()).args(["-b", &format!("127.0.0.1:{port}"), "shop"]);
        Self::start(&mut command, folder, port, "/")
    }
}

/// nginx with TLS only, and its port.
pub fn nginx_with_tls() -> (Nginx, u16) {
    let port = free_port();
    let made = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let pem_path = pem.path().display();
    let server = format!(
        "server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {pem_path};
           ssl_certificate_key {pem_path}; location / {{ return 200 ok; }} }}"
    );
    (Nginx::start(port, &server), port)
}
