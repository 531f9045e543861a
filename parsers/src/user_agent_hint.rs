//! How to make a server log user agents, by what its lines look like.

const TRAEFIK: &str = "Traefik drops headers from its log. Start it with \
    --accesslog.fields.headers.names.User-Agent=keep.";
const RAILS: &str = "Rails logs no user agent. Use lograge, and add request.user_agent to its \
    custom_payload as user_agent.";
const ASP_NET: &str = "ASP.NET Core logs no user agent by default. Call AddHttpLogging and \
    UseHttpLogging, and set Microsoft.AspNetCore.HttpLogging to Information.";

/// The first entry whose every mark is in the line applies.
const WAYS_OUT: &[(&[&str], &str)] = &[
    (&["\"DownstreamStatus\""], TRAEFIK),
    (&["\"-\" \"-\" ", "\" ", "ms"], TRAEFIK),
    (
        &["/0 ", " - - ", "-- "],
        "HAProxy logs no user agent by default. Add `capture request header User-Agent len 64` \
         to the frontend.",
    ),
    (
        &["INFO: ", " - \""],
        "uvicorn's access log cannot hold a user agent. Log it from a middleware.",
    ),
    (
        &["vars in", "generated"],
        "uWSGI logs no user agent by default. Set log-format to \
         %(addr) - %(user) [%(ltime)] \"%(method) %(uri) %(proto)\" %(status) %(size) \
         \"%(referer)\" \"%(uagent)\".",
    ),
    (
        &["[GIN]"],
        "Gin logs no user agent by default. Use gin.LoggerWithFormatter, and print \
         param.Request.UserAgent() in quotes.",
    ),
    (
        &["\"reqId\""],
        "Fastify logs no user agent by default. Add req.headers['user-agent'] to the logger's req \
         serializer as userAgent.",
    ),
    (&["Started ", " for "], RAILS),
    (&["controller=", "action="], RAILS),
    (&["Request starting"], ASP_NET),
    (&["Request finished"], ASP_NET),
    (
        &[" responded "],
        "Serilog logs no user agent by default. Set UserAgent in EnrichDiagnosticContext, and add \
         \"{UserAgent}\" to the MessageTemplate.",
    ),
    (
        &["DispatcherServlet"],
        "Spring Boot logs no user agent by default. Set server.tomcat.accesslog.enabled=true and \
         server.tomcat.accesslog.pattern=combined.",
    ),
    (&[" ms - "], "morgan's dev format has no user agent. Use morgan('combined')."),
    (
        &[" - ", " ms"],
        "If this is morgan, its short formats have no user agent. Use morgan('combined').",
    ),
    (
        &[" - - [", "] \""],
        "This is the common log format, which has no user agent. Switch the server to the combined \
         format.",
    ),
];

const OTHERWISE: &str = "Add the User-Agent header to the access log: in quotes, or under the key \
    user_agent.";

/// `line` holds a request with no user agent.
pub fn user_agent_hint(line: &str) -> &'static str {
    let applies = |marks: &[&str]| marks.iter().all(|mark| line.contains(mark));
    WAYS_OUT.iter().find(|(marks, _)| applies(marks)).map_or(OTHERWISE, |&(_, advice)| advice)
}
