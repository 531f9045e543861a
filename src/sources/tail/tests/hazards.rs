use std::sync::atomic::{AtomicU32, Ordering};

use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::sources::tail::{LogPoller, follow};

const NOTHING: [u32; 0] = [];

#[test]
fn a_file_that_appears_late_is_named_and_then_read_whole() {
    let mut rig = Rig::new(ReadFrom::NearEnd);
    rig.poll();
    let trouble = rig.follower.trouble(rig.now).unwrap();
    assert!(trouble.contains("access.log: No such file"), "{trouble}");
    write(&mut rig.open(), 0..3);
    assert_eq!(rig.poll(), [0, 1, 2]);
    assert_eq!((rig.arrivals[0], rig.follower.trouble(rig.now)), (Arrival::Now, None));
}

#[test]
fn a_line_in_two_pieces_is_one_line() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    let (mut file, line) = (rig.open(), line(7));
    let (head, tail) = line.split_at(line.len() - 8);
    file.write_all(head.as_bytes()).unwrap();
    assert_eq!([rig.poll(), rig.poll_after(Duration::from_secs(600))].concat(), NOTHING);
    file.write_all(tail.as_bytes()).unwrap();
    assert_eq!(rig.poll(), [7]);
}

#[test]
fn late_writes_to_a_renamed_file_are_read() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    let mut old = rig.open();
    rig.poll();
    write(&mut old, [0]);
    rig.rename(".1");
    assert_eq!((rig.poll(), rig.follower.trouble(rig.now)), (vec![0], None));
    write(&mut rig.open(), [1]);
    assert_eq!([rig.poll(), rig.poll_after(Duration::from_secs(70))].concat(), [1]);
    write(&mut old, [2]);
    assert_eq!(rig.poll(), [2]);
}

#[test]
fn a_rotation_that_is_undone_repeats_nothing() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    let mut file = rig.open();
    write(&mut file, [0]);
    rig.poll();
    rig.rename(".1");
    rig.open();
    rig.poll();
    fs::rename(rig.path(".1"), rig.path("")).unwrap();
    write(&mut file, [1]);
    assert_eq!(rig.poll(), [1]);
}

#[test]
fn copytruncate_is_noticed_even_when_the_file_has_grown_again() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    let mut file = rig.open();
    write(&mut file, 0..2);
    rig.poll();
    write(&mut file, [2]);
    fs::copy(rig.path(""), rig.path(".1")).unwrap();
    file.set_len(0).unwrap();
    write(&mut file, 3..8);
    assert_eq!(rig.poll(), [2, 3, 4, 5, 6, 7]);

    fs::copy(rig.path(""), rig.path(".1")).unwrap();
    assert_eq!(rig.poll(), NOTHING);
}

#[test]
fn the_hole_that_a_writer_leaves_after_truncation_is_passed_over() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    let mut not_appending = File::create(rig.path("")).unwrap();
    write(&mut not_appending, 0..200);
    rig.poll();
    not_appending.set_len(0).unwrap();
    write(&mut not_appending, [200]);
    assert_eq!(rig.poll(), [200]);
}

#[test]
#[cfg(target_os = "linux")]
fn deleted_and_rotated_files_are_let_go() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    for number in 0..3 {
        write(&mut rig.open(), [number]);
        assert_eq!(rig.poll(), [number]);
        match number {
            0 => rig.rename(".1"),
            1 => fs::remove_file(rig.path("")).unwrap(),
            _ => assert_eq!(rig.open_files(), 3),
        }
    }
    for (wait, left) in [(5, 2), (200, 1), (3600, 1)] {
        rig.poll_after(Duration::from_secs(wait));
        assert_eq!(rig.open_files(), left);
    }
}

#[test]
fn a_backlog_is_read_a_share_at_a_time() {
    let mut rig = Rig::new(ReadFrom::Beginning);
    write(&mut rig.open(), 0..15_000);
    assert!(rig.poll().len() < 15_000 && rig.follower.is_behind());
    rig.poll();
    assert!(rig.seen.iter().copied().eq(0..15_000) && !rig.follower.is_behind());
}

#[test]
fn reading_back_is_bounded_and_starts_on_a_whole_line() {
    let mut rig = Rig::new(ReadFrom::NearEnd);
    let mut file = rig.open();
    write(&mut file, [0]);
    file.write_all("noise\n".repeat(1_000_000).as_bytes()).unwrap();
    write(&mut file, 1..3);
    assert_eq!(rig.poll(), [1, 2]);
    assert_eq!(rig.arrivals[0], Arrival::Earlier("2026-03-11T08:14:07Z".parse().unwrap()));
    assert_eq!(
        rig.follower.take_counts().lines,
        2 + (4 * 1024 * 1024 - 2 * line(1).len() as u64) / 6
    );
}

#[test]
fn reading_back_corrects_a_local_time_by_the_files_own() {
    let logged: Timestamp = "2026-03-11T08:14:07Z".parse().unwrap();
    for (minutes, zone) in [(-9 * 60, ""), (5 * 60 + 30, ""), (60, " +0000")] {
        let mut rig = Rig::new(ReadFrom::NearEnd);
        let (mut file, really) = (rig.open(), logged + SignedDuration::from_mins(minutes));
        file.write_all(line(0).replace(" +0000", zone).as_bytes()).unwrap();
        file.set_modified((really + SignedDuration::from_secs(3)).into()).unwrap();
        rig.poll();
        assert_eq!(rig.arrivals, [Arrival::Earlier(if zone.is_empty() { really } else { logged })]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_pipe_is_refused_and_never_opened() {
    let mut rig = Rig::new(ReadFrom::NearEnd);
    rustix::fs::mkfifoat(rustix::fs::CWD, rig.path(""), rustix::fs::Mode::RWXU).unwrap();
    rig.poll();
    assert!(rig.follower.trouble(rig.now).unwrap().contains("--follow-pod"));
}

#[tokio::test]
async fn a_stop_in_the_middle_of_a_poll_is_followed_by_another() {
    struct StopsWhilePolled(CancellationToken, Arc<AtomicU32>);

    impl LogPoller for StopsWhilePolled {
        fn poll(&mut self, _: Instant, _: &mut [u8]) -> bool {
            self.1.fetch_add(1, Ordering::Relaxed);
            self.0.cancel();
            true
        }
    }

    let stop = CancellationToken::new();
    let polls = Arc::new(AtomicU32::new(0));
    follow(StopsWhilePolled(stop.clone(), polls.clone()), stop).await.unwrap();
    assert_eq!(polls.load(Ordering::Relaxed), 2);
}
