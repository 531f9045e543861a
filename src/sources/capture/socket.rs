//! Linux's packet socket, on every interface of this network namespace.

use std::io::{self, ErrorKind, IoSliceMut, Read};
use std::os::fd::AsRawFd;
use std::time::Duration;

use jiff::Timestamp;
use nix::errno::Errno;
use nix::libc::{ETH_P_ALL, PACKET_OUTGOING};
use nix::sys::socket::{
    ControlMessageOwned, LinkAddr, MsgFlags, MultiHeaders, recvmmsg, setsockopt, sockopt,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use socket2::{Domain, Protocol, SockFilter, Socket, Type};

use super::filter::{Instruction, MAX_PACKET_BYTES, REJECT_ALL};
use super::{CaptureError, LivePacket};

const BATCH: usize = 64;
/// Room for a packet's timestamp and the count of drops.
const CONTROL_BYTES: usize = 64;
/// The kernel doubles this, after limiting it to `net.core.rmem_max`.
const QUEUE_BYTES: usize = 2 * 1024 * 1024;
/// How long `receive` waits for a packet.
const WAIT: Duration = Duration::from_millis(500);
/// Being woken for each packet would cost more than reading it, and the sender would pay for that.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(1);

pub struct PacketSocket {
    socket: Socket,
    buffer: Box<[u8]>,
    /// The kernel's running count of drops.
    dropped: u32,
}

impl PacketSocket {
    pub fn open(filter: &[Instruction]) -> Result<Self, CaptureError> {
        // With `DGRAM`, the kernel takes off whatever link header an interface has.
        let every_protocol = Protocol::from(i32::from((ETH_P_ALL as u16).to_be()));
        let socket = Socket::new(Domain::PACKET, Type::DGRAM, Some(every_protocol));
        drop_capabilities()?;
        let socket = socket.map_err(|error| match error.raw_os_error().map(Errno::from_raw) {
            Some(Errno::EPERM | Errno::EACCES) => CaptureError::NotPermitted,
            Some(Errno::EAFNOSUPPORT) => CaptureError::Unsupported,
            _ => error.into(),
        })?;
        let this = Self { socket, buffer: vec![0; BATCH * MAX_PACKET_BYTES].into(), dropped: 0 };
        this.discard_unfiltered()?;
        setsockopt(&this.socket, sockopt::ReceiveTimestampns, &true).map_err(io::Error::from)?;
        setsockopt(&this.socket, sockopt::RxqOvfl, &1).map_err(io::Error::from)?;
        this.socket.set_recv_buffer_size(QUEUE_BYTES)?;
        this.socket.set_read_timeout(Some(WAIT))?;
        this.set_filter(filter)?;
        Ok(this)
    }

    pub fn set_filter(&self, filter: &[Instruction]) -> io::Result<()> {
        let convert =
            |it: &Instruction| SockFilter::new(it.code, it.if_true, it.if_false, it.operand);
        self.socket.attach_filter(&filter.iter().map(convert).collect::<Vec<_>>())
    }

    pub fn receive(&mut self, mut consume: impl FnMut(LivePacket)) -> io::Result<()> {
        // The kernel overwrites the lengths in the headers, so they cannot be used twice.
        let mut headers =
            MultiHeaders::<LinkAddr>::preallocate(BATCH, Some(vec![0; CONTROL_BYTES]));
        let buffers = self.buffer.chunks_mut(MAX_PACKET_BYTES);
        let mut buffers: Vec<_> = buffers.map(|buffer| [IoSliceMut::new(buffer)]).collect();
        let socket = self.socket.as_raw_fd();
        let messages =
            match recvmmsg(socket, &mut headers, &mut buffers, MsgFlags::MSG_WAITFORONE, None) {
                Err(Errno::EAGAIN | Errno::EINTR) => return Ok(()),
                messages => messages?,
            };
        let mut count = 0;
        for message in messages {
            count += 1;
            let mut time = None;
            let mut dropped_before = 0;
            for control in message.cmsgs()? {
                match control {
                    ControlMessageOwned::ScmTimestampns(stamp) => {
                        time = Timestamp::UNIX_EPOCH.checked_add(Duration::from(stamp)).ok()
                    }
                    ControlMessageOwned::RxqOvfl(total) => {
                        dropped_before = total.wrapping_sub(self.dropped);
                        self.dropped = total;
                    }
                    _ => {}
                }
            }
            consume(LivePacket {
                bytes: message.iovs().next().unwrap_or_default(),
                time: time.unwrap_or_else(Timestamp::now),
                is_outgoing: message.address.is_some_and(|link| link.pkttype() == PACKET_OUTGOING),
                dropped_before,
            });
        }
        if count < BATCH {
            std::thread::sleep(PAUSE_BETWEEN_BATCHES);
        }
        Ok(())
    }

    /// A packet socket receives from the moment that it exists, before it can have a filter.
    fn discard_unfiltered(&self) -> io::Result<()> {
        self.set_filter(&REJECT_ALL)?;
        self.socket.set_nonblocking(true)?;
        loop {
            match (&self.socket).read(&mut [0]) {
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        self.socket.set_nonblocking(false)
    }
}

/// `NET_ADMIN` is never used, but `kubectl debug --profile=netadmin` grants it.
fn drop_capabilities() -> io::Result<()> {
    let unwanted = CapabilitySet::NET_RAW | CapabilitySet::NET_ADMIN;
    let mut sets = capabilities(None)?;
    sets.effective -= unwanted;
    sets.permitted -= unwanted;
    sets.inheritable -= unwanted;
    Ok(set_capabilities(None, sets)?)
}
