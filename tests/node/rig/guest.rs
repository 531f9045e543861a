//! The virtual machine that is the node. `guest/` has what goes on its disk.

use std::env;

use super::{api, daemons, file, wait};
use crate::support::command::{finish, tool};

/// Software emulation needs nothing of the machine, so it also works in a container. The disk is
/// NVMe, which Debian's cloud kernel can boot from with no initramfs.
const MACHINE: &str = "
    -accel tcg,thread=multi -smp 2 -m 3072 -nodefaults -display none -no-reboot
    -kernel kernel -serial file:console.log
    -drive id=disk,file=disk,format=raw,if=none,cache=unsafe -device nvme,drive=disk,serial=1
    -netdev tap,id=net,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=net,romfile=
    -device virtio-rng-pci -device virtio-serial-pci";
const KERNEL: &str = "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 \
    mitigations=off tsc=reliable no_timer_check";

pub fn build() {
    let binary = env::var("PROBELENS_TEST_IMAGE_BINARY").unwrap_or_else(|_| static_binary());
    let mut images = tool("tests/node/rig/guest/build-images");
    finish(images.arg(binary).arg(file("images")), "").success();
    finish(tool("tests/node/rig/guest/build-disk").arg(file("")), "").success();
}

fn static_binary() -> String {
    let mut build = tool("deploy/build-static");
    // Build scripts watch the variables that Cargo sets for a test, and would all run again.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            build.env_remove(name);
        }
    }
    finish(&mut build, "").success().trim().to_owned()
}

pub fn start() {
    let logs = ["containerd", "kubelet", "kube-proxy"].map(|name| {
        format!(
            "-chardev file,id={name},path={name}.log -device virtserialport,chardev={name},name={name}"
        )
    });
    let flags = format!("{MACHINE} {}", logs.join(" "));
    let args: Vec<_> = flags.split_whitespace().chain(["-append", KERNEL]).collect();
    daemons::start("qemu", "qemu-system-x86_64", &args);
}

pub fn wait_until_ready() {
    let is_ready = || api::has_condition(&api::object("/api/v1/nodes/node"), "Ready");
    wait::until("the node to be Ready", is_ready, |&is_ready| is_ready);
    // QEMU keeps the disk open, and its space is then freed when the guest ends.
    std::fs::remove_file(file("disk")).unwrap();
}
