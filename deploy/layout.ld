/* Keeps the code that a log sidecar never runs apart from the code that it does.
   Linux maps a program in blocks, so this saves each sidecar some MiB of resident memory.
   The patterns are parts of mangled names. One that stops matching costs only memory. */
SECTIONS {
  .text.proxy : { *(.text.*4wire* .text.*..wire..* .text.*futures_util*) }
  .text.tls : {
    *(.text.*rustls* .text.*webpki* .text.*ring_core* .text.*_ZN4ring* .text.*$ring..*)
    *(.text.*_ZN2h2* .text.*$h2..* .text.*5proto2h2* .text.*..h2..*)
    *(.text.*hyper_util*client* .text.*hyper*client* .text.*tower* .text.*opentelemetry* .text.*otlp*)
  }
  .text.kubernetes : {
    *(.text.*probelens4node* .text.*probelens..node* .text.*cluster* .text.*kube_c* .text.*serde_core*de*)
    *(.text.*saphyr* .text.*granit* .text.*annotate_snippets* .text.*encoding_rs*)
    *(.text.*jsonpath* .text.*pest* .text.*regex*)
  }
  .text.commands : {
    *(.text.*gke* .text.*manifests* .text.*inject* .text.*3cli5check* .text.*3cli5probe* .text.*4demo*)
    *(.text.*6report* .text.*5saved* .text.*..saved..* .text.*indicatif* .text.*miniz* .text.*clap_complete*)
    *(.text.*slice4sort* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*core..fmt..Debug*)
  }
} INSERT AFTER .text;
