# The format is described in cases.rs.
- name: no delay is only a hint
  class: azure-application-gateway
  says: ["info[no-drain-delay]", no preStop delay]
- name: a grace period shorter than the delay
  class: azure-application-gateway
  container: {lifecycle: {preStop: {sleep: {seconds: 45}}}}
  says: ["waits 45 s, but its grace period is 30 s"]
- name: a hook that needs a shell
  class: azure-application-gateway
  container: {lifecycle: {preStop: {exec: {command: [sh, -c, sleep 20]}}}}
  also: [&failed {apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, reason: FailedPreStopHook, involvedObject: {kind: Pod, name: web-6c9d7f5b48-x2lqp}}]
  faults: [no-drain-delay/hook-failed]
  says: ['sleep: seconds: 90']
- name: no delay, with a sign of failure
  class: ""
  on_service: {cloud.google.com/neg: '{"ingress":true}'}
  also: [*failed]
  faults: [no-drain-delay]
- name: a delay that is cut short, with a sign of failure
  class: azure-application-gateway
  container: {lifecycle: {preStop: {sleep: {seconds: 45}}}}
  also: [*failed]
  faults: [no-drain-delay/grace-period]
