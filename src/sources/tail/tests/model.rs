//! Random histories of a log, against a model that is only a list of the lines written.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Debug, Clone)]
enum Step {
    Write(u32),
    /// A poll falls between the two pieces of a line.
    WriteInTwo(usize),
    /// The writer stays with the old file until it reopens.
    Rename,
    Reopen,
    Delete,
    CopyTruncate,
    Truncate,
    Poll,
    /// Long enough for old files to be closed.
    Rest,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        6 => (1..80_u32).prop_map(Step::Write),
        2 => (1..80_usize).prop_map(Step::WriteInTwo),
        2 => Just(Step::Rename),
        3 => Just(Step::Reopen),
        1 => Just(Step::Delete),
        1 => Just(Step::CopyTruncate),
        1 => Just(Step::Truncate),
        4 => Just(Step::Poll),
        1 => Just(Step::Rest),
    ];
    prop::collection::vec(step, 1..50)
}

struct World {
    rig: Rig,
    writer: File,
    written: u32,
    rotations: u32,
    /// Only lines that were destroyed before any poll could see them.
    may_be_lost: Vec<u32>,
    polled_up_to: u32,
}

impl World {
    fn poll(&mut self) {
        self.rig.poll();
        self.polled_up_to = self.written;
    }

    fn next_suffix(&mut self) -> String {
        self.rotations += 1;
        format!(".{}", self.rotations)
    }

    fn apply(&mut self, step: &Step) {
        let exists = self.rig.path("").exists();
        match *step {
            Step::Write(count) => {
                write(&mut self.writer, self.written..self.written + count);
                self.written += count;
            }
            Step::WriteInTwo(cut) => {
                let line = line(self.written);
                self.writer.write_all(&line.as_bytes()[..cut]).unwrap();
                self.poll();
                self.writer.write_all(&line.as_bytes()[cut..]).unwrap();
                self.written += 1;
            }
            Step::Rename if exists => {
                let suffix = self.next_suffix();
                // Without creation times, a file that no poll ever saw cannot be told from an old one.
                if self.writer.metadata().unwrap().created().is_err() {
                    self.poll();
                }
                self.rig.rename(&suffix);
            }
            Step::Reopen => self.writer = self.rig.open(),
            Step::Delete if exists => {
                // An open file can still be read after it is deleted.
                self.poll();
                fs::remove_file(self.rig.path("")).unwrap();
            }
            Step::CopyTruncate if exists => {
                self.apply(&Step::Write(1));
                self.poll();
                self.apply(&Step::Write(3));
                let suffix = self.next_suffix();
                fs::copy(self.rig.path(""), self.rig.path(&suffix)).unwrap();
                self.writer.set_len(0).unwrap();
                self.apply(&Step::Write(2));
                self.poll();
            }
            Step::Truncate if exists => {
                self.may_be_lost.extend(self.polled_up_to..self.written);
                self.writer.set_len(0).unwrap();
            }
            Step::Rest => {
                self.apply(&Step::Reopen);
                self.poll();
                self.rig.poll_after(Duration::from_secs(600));
                // The files' own clock does not step, so they would still seem new.
                for number in 1..=self.rotations {
                    fs::remove_file(self.rig.path(&format!(".{number}"))).ok();
                }
            }
            _ => self.poll(),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(19400),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_lost_or_repeated(steps in steps()) {
        let rig = Rig::new(ReadFrom::Beginning);
        let writer = rig.open();
        let mut world =
            World { rig, writer, written: 0, rotations: 0, may_be_lost: Vec::new(), polled_up_to: 0 };
        for step in [Step::Poll].iter().chain(&steps).chain(&[Step::Poll]) {
            world.apply(step);
        }

        let mut seen = world.rig.seen.clone();
        seen.sort_unstable();
        let is_due = |number: &u32| !world.may_be_lost.contains(number) || seen.contains(number);
        let want: Vec<_> = (0..world.written).filter(is_due).collect();
        prop_assert!(seen == want, "{} lines seen, {} due", seen.len(), want.len());
    }
}
