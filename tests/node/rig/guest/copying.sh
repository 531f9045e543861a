# Functions that fill a root file system, for the disk and the images. Each takes that root first.

umask 022
unpacked=${PROBELENS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/probelens-tools}/guest
if [[ ! -d $unpacked ]]; then
  echo "$unpacked is missing. .ci/install unpacks the guest's packages there" >&2
  exit 1
fi

add_busybox() {
  local root=$1 applet
  install -D "$unpacked/bin/busybox" "$root/bin/busybox"
  for applet in $("$unpacked/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
}

# Copies the shared libraries that these files load.
add_libraries() {
  local root=$1 library
  shift
  # ldd fails on a static program.
  for library in $(ldd "$@" 2>/dev/null | grep -oP '/\S+(?= \(0x)' | sort -u); do
    install -D "$library" "$root$library"
  done
}

# Copies files into a folder of the root, with their libraries.
add_programs() {
  local root=$1 folder=$2
  shift 2
  install -D -t "$root$folder" "$@"
  add_libraries "$root" "$@"
}
