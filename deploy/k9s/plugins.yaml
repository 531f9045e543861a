# Shift-H runs `probelens check` on the selected object. Merge this into the plugins file that
# `k9s info` names.
plugins:
  probelens-check:
    shortCut: Shift-H
    description: Load balancer health
    scopes: [ingresses, httproutes, grpcroutes, services, deployments, statefulsets, daemonsets, pods]
    command: sh
    background: false
    args:
      - -c
      # The names go in as arguments, so that the shell never reads them as code.
      - CLICOLOR_FORCE=1 probelens check "$@" 2>&1 | less -R
      - sh
      - --context=$CONTEXT
      - --namespace=$NAMESPACE
      - $RESOURCE_NAME/$NAME
