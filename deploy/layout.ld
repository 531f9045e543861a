/* Keeps the code that a log sidecar never runs apart from the code that it does.
   Linux maps a program in blocks, so this saves each sidecar some MiB of resident memory.
   The patterns are parts of mangled names: `sources::proxy` is `7sources5proxy` in a function's
   path, and `sources..proxy` in a type's. tests/cli/layout.rs fails if one stops matching. */
SECTIONS {
  .text.proxy : {
    *(.text.*7sources5proxy* .text.*sources..proxy* .text.*6decode3tap* .text.*decode..tap*)
    *(.text.*futures_util*)
  }
  .text.capture : {
    *(.text.*7sources7capture* .text.*sources..capture* .text.*6decode7packets* .text.*decode..packets*)
    *(.text.*etherparse* .text.*pcap_file*)
  }
  .text.tls : {
    *(.text.*rustls* .text.*webpki* .text.*ring_core* .text.*_ZN4ring* .text.*$ring..*)
    *(.text.*_ZN2h2* .text.*$h2..* .text.*5proto2h2* .text.*..h2..*)
    *(.text.*hyper_util*client* .text.*hyper*client* .text.*tower* .text.*opentelemetry* .text.*otlp*)
  }
  .text.kubernetes : {
    *(.text.*7sources4node* .text.*sources..node* .text.*probelens7clients* .text.*probelens..clients*)
    *(.text.*probelens3k8s* .text.*probelens..k8s* .text.*probelens4yaml* .text.*probelens..yaml*)
    *(.text.*6export6events* .text.*export..events*)
    *(.text.*kube_c* .text.*kube_runtime* .text.*k8s_openapi* .text.*tungstenite* .text.*backon*)
    *(.text.*serde_core*de* .text.*saphyr* .text.*granit* .text.*annotate_snippets* .text.*encoding_rs*)
    *(.text.*jsonpath* .text.*pest* .text.*regex*)
  }
  .text.commands : {
    *(.text.*probelens2lb* .text.*probelens..lb* .text.*probelens5check* .text.*probelens..check*)
    *(.text.*probelens6clouds* .text.*probelens..clouds* .text.*8findings* .text.*..findings..*)
    *(.text.*6render5check* .text.*render..check* .text.*6daemon5watch* .text.*daemon..watch*)
    *(.text.*7sources8requests* .text.*sources..requests* .text.*5model8requests* .text.*model..requests*)
    *(.text.*6render8requests* .text.*render..requests* .text.*survey* .text.*8pod_logs* .text.*manifests*)
    *(.text.*inject* .text.*3cli5check* .text.*3cli5probe* .text.*4demo* .text.*4page* .text.*maud*)
    *(.text.*5saved* .text.*..saved..* .text.*indicatif* .text.*miniz* .text.*clap_complete*)
    *(.text.*6render3fix* .text.*render..fix* .text.*supplied* .text.*lb_log* .text.*similar*)
    *(.text.*sha2* .text.*flate2* .text.*tempfile*)
    *(.text.*slice4sort* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*core..fmt..Debug*)
  }
} INSERT AFTER .text;
