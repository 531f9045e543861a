//! What to do about a Service whose targetPort is a number.

use crate::inject::workload::Workload;
use crate::lb::Prediction;
use crate::lb::fixes::free_name;
use crate::yaml::Port;

/// Why the proxy cannot go in yet, and the two steps that give the port a name.
pub fn steps_to_name(number: u16, backend: &Prediction<'_>, workload: &Workload<'_>) -> String {
    let service = &backend.target.service.object;
    let pod = &workload.pod;
    let port = Port::Number(number);
    let app = pod.container_for(&port);
    let given = app.and_then(|app| app.declared(&port)).filter(|port| !port.name.is_empty());
    let name = given.map_or_else(
        || free_name("http", |name| pod.ports().any(|port| port.name == name)),
        |port| port.name.clone(),
    );
    let first = if given.is_some() {
        format!(
            "Make sure that every running pod of {} calls that port {name}, as its manifest does.",
            workload.object
        )
    } else {
        format!(
            "In {}, name that port of the container {}. Apply it, and wait for the rollout to end:\n       \
             ports: [{{name: {name}, containerPort: {number}}}]",
            workload.object,
            app.map_or("", |app| &app.name)
        )
    };
    let is_new = app.and_then(|app| app.declared(&port)).is_none();
    let caution = if is_new {
        "\nDeclaring the port can change the load balancer's check: run `probelens check` after step 1."
    } else {
        ""
    };
    let place = service.place(backend.target.port.line).map(|place| format!("{place}: "));
    format!(
        "{}{service} sends port {} to the pods' port {number} by number. The proxy needs a named \
         targetPort, since old and new pods share the Service during a rollout. Take two steps, \
         and then inject again:\n  1. {first}\n  2. In {service}, use the name, and apply it:\n       \
         targetPort: {name}{caution}\n--mode capture needs neither step.",
        place.unwrap_or_default(),
        backend.target.port.number
    )
}
