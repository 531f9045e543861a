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
