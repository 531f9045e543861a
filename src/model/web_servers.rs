//! The web servers whose keep-alive is known: how to tell them, their default, and their setting.

#[derive(Debug, PartialEq, Eq)]
pub struct WebServer {
    pub name: &'static str,
    /// How its `Server` header starts, in lower case.
    header: Option<&'static str>,
    /// The names under which a container runs it.
    pub programs: &'static [&'static str],
    /// How long it keeps an idle connection, unless it is told otherwise.
    pub default_seconds: i64,
    /// A sentence in which `{}` stands for the seconds.
    setting: &'static str,
}

pub static GUNICORN: WebServer = WebServer {
    name: "gunicorn",
    header: Some("gunicorn"),
    programs: &["gunicorn"],
    default_seconds: 2,
    setting: "Start gunicorn with `--keep-alive {}`.",
};

pub static UVICORN: WebServer = WebServer {
    name: "uvicorn",
    header: Some("uvicorn"),
    programs: &["uvicorn"],
    default_seconds: 5,
    setting: "Start uvicorn with `--timeout-keep-alive {}`. If gunicorn runs it, give gunicorn \
        `--keep-alive {}` instead.",
};

pub static NODE: WebServer = WebServer {
    name: "Node.js",
    header: None,
    programs: &["node"],
    default_seconds: 5,
    setting: "Set `server.keepAliveTimeout = {}000` on the server that `listen` returns.",
};

pub static PUMA: WebServer = WebServer {
    name: "Puma",
    header: None,
    programs: &["puma"],
    default_seconds: 65,
    setting: "Set `persistent_timeout {}` in Puma's configuration.",
};

pub static TOMCAT: WebServer = WebServer {
    name: "Tomcat",
    header: None,
    programs: &["catalina.sh"],
    default_seconds: 20,
    setting: "Set `keepAliveTimeout=\"{}000\"` on Tomcat's Connector, or in Spring Boot \
        `server.tomcat.keep-alive-timeout={}s`.",
};

static NGINX: WebServer = WebServer {
    name: "nginx",
    header: Some("nginx"),
    programs: &["nginx"],
    default_seconds: 75,
    // With the second value nginx announces it, so that the next run can see the change.
    setting: "Set `keepalive_timeout {}s {}s;` in nginx's configuration.",
};

static APACHE: WebServer = WebServer {
    name: "Apache",
    header: Some("apache"),
    programs: &["httpd", "httpd-foreground", "apache2", "apache2-foreground"],
    default_seconds: 5,
    setting: "Set `KeepAliveTimeout {}` in Apache's configuration.",
};

static KESTREL: WebServer = WebServer {
    name: "Kestrel",
    header: Some("kestrel"),
    programs: &[],
    default_seconds: 130,
    setting: "Set Kestrel's `Limits.KeepAliveTimeout = TimeSpan.FromSeconds({})`.",
};

static CADDY: WebServer = WebServer {
    name: "Caddy",
    header: Some("caddy"),
    programs: &["caddy"],
    default_seconds: 300,
    setting: "Set `idle {}s` under `servers` and `timeouts` in Caddy's global options.",
};

static TRAEFIK: WebServer = WebServer {
    name: "Traefik",
    header: None,
    programs: &["traefik"],
    default_seconds: 180,
    setting: "Set `transport.respondingTimeouts.idleTimeout` to `{}s` on Traefik's entry point.",
};

pub static ALL: [&WebServer; 10] =
    [&GUNICORN, &UVICORN, &NODE, &PUMA, &TOMCAT, &NGINX, &APACHE, &KESTREL, &CADDY, &TRAEFIK];

impl WebServer {
    /// The one that a `Server` header names.
    pub fn of_header(value: &[u8]) -> Option<&'static Self> {
        let value = value.to_ascii_lowercase();
        // Older versions of Tomcat go by the name of their connector.
        if value.starts_with(b"apache-coyote") {
            return Some(&TOMCAT);
        }
        ALL.into_iter()
            .find(|server| server.header.is_some_and(|start| value.starts_with(start.as_bytes())))
    }

    /// How to make it keep an idle connection for that long.
    pub fn setting(&self, seconds: i64) -> String {
        self.setting.replace("{}", &seconds.to_string())
    }
}

/// The same for a server that does not name itself. These three are the usual ones.
pub fn setting_of_unknown(seconds: i64) -> String {
    format!(
        "Make the app keep an idle connection for {seconds} s. In Node.js that is \
        `server.keepAliveTimeout = {seconds}000`, in Go `IdleTimeout` of `http.Server`, and in \
        Spring Boot `server.tomcat.keep-alive-timeout={seconds}s`."
    )
}
