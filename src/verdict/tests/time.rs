use super::*;

fn fixed_at_60() -> Scene {
    Scene::default().kubelet("/ok", 200, 0..600).lb("/", 403, 0..60).lb("/ok", 200, 60..600)
}

#[test]
fn after_a_fix_each_finding_clears_once() {
    let told = |second, change: &str| (second, change.to_owned());
    assert_eq!(
        fixed_at_60().changes(600),
        [
            told(0, "+status-mismatch"),
            told(0, "+path-mismatch"),
            told(150, "-status-mismatch"),
            told(150, "-path-mismatch"),
        ]
    );
}

#[test]
fn a_fix_is_dated_by_the_first_good_check() {
    let assessment = assert_verdict(&fixed_at_60(), Verdict::Agree, &[]);
    assert_eq!(resolved_codes(&assessment), ["status-mismatch", "path-mismatch"]);
    assert!(assessment.resolved.iter().all(|earlier| earlier.resolved_at == Some(at(60))));
}

#[test]
fn a_change_after_a_long_steady_time_is_dated_to_the_second() {
    for broken in 1000..1006 {
        let fixed = 2 * broken;
        let scene = Scene::default()
            .every(1, 0..2400, check(&KUBELET, "/ok", 200))
            .every(1, 0..broken, check(&LB, "/ok", 200))
            .every(1, broken..fixed, check(&LB, "/ok", 403))
            .every(1, fixed..2400, check(&LB, "/ok", 200));
        // Letting time pass notes the history whatever the checks were.
        let mut noted_each_second = scene.empty_tracker();
        for second in scene.traffic.chunk_by(|one, other| one.0 == other.0) {
            for (now, request) in second {
                noted_each_second.record(request.sender.unwrap(), request.clone(), Some(at(*now)));
            }
            noted_each_second.advance(at(second[0].0));
        }

        let (got, want) = (scene.conclude(), noted_each_second.conclude(None));
        assert_eq!(got.timeline, want.timeline);
        let [episode] = &got.resolved[..] else { panic!("{:?}", got.resolved) };
        assert_eq!(episode.finding.since, want.resolved[0].finding.since);
        assert_eq!(
            (episode.last_seen, episode.resolved_at),
            (Some(at(fixed - 1)), Some(at(fixed)))
        );
    }
}

#[test]
fn right_after_a_fix_a_note_says_that_the_check_has_moved() {
    let mut scene = fixed_at_60();
    scene.traffic.retain(|&(second, _)| second < 100);
    assert!(notes(&scene.conclude())[0].starts_with("The check seems to have moved to /ok"));
}

#[test]
fn what_was_only_unknown_at_first_is_not_listed_as_resolved() {
    let late_probe = Scene::default().lb("/", 403, 0..300).kubelet("/ok", 200, 8..300);
    assert_eq!(resolved_codes(&late_probe.conclude()), [""; 0]);
    let liveness_first = Scene::default().kubelet("/live", 200, 0..300).lb("/ok", 200, 1..300);
    assert_eq!(resolved_codes(&liveness_first.kubelet("/ok", 200, 9..300).conclude()), [""; 0]);
}

#[test]
fn a_check_every_two_minutes_does_not_flap() {
    for probers in [&[0][..], &[0, 1, 2, 2, 3, 4, 5, 6, 7, 8], &[0, 14, 29]] {
        let mut scene = Scene::default().kubelet("/ok", 200, 0..3600).readiness_path("/ok");
        for &phase in probers {
            scene = scene.every(120, phase..3600, check(&LB, "/", 200));
        }
        assert_eq!(scene.changes(3600), [(0, "+path-mismatch".to_owned())], "{probers:?}");
    }
}

#[test]
fn the_window_ends_a_path_whose_rhythm_is_unknown() {
    let mut scene =
        Scene::default().kubelet("/ok", 200, 0..1).lb("/", 200, 0..1).readiness_path("/ok");
    assert_eq!(scene.changes(400)[1].0, 301);
    scene.rules.window = SignedDuration::from_secs(20);
    assert_eq!(scene.changes(400)[1].0, 21);
}

#[test]
fn a_log_that_stops_is_unknown_and_never_silent() {
    let scene = Scene::default().kubelet("/ok", 200, 0..308).lb("/ok", 200, 0..300);
    assert_eq!(scene.changes(1000), []);
    assert_eq!(scene.tracker().conclude(Some(at(1000))).reason, Some(UnknownReason::Stale));
}

#[test]
fn a_log_flushed_once_a_minute_is_steady() {
    let mut scene = Scene::default();
    for _ in 0..6 {
        scene = scene.every(60, 0..1800, check(&LB, "/ok", 200));
        scene = scene.every(60, 0..1800, check(&KUBELET, "/ok", 200));
    }
    assert_eq!(scene.changes(1800), []);
    assert_eq!(scene.tracker().conclude(Some(at(1799))).timeline.len(), 1);
}

#[test]
fn a_clock_that_jumps_forward_is_no_silence() {
    let scene = Scene::default().kubelet("/ok", 200, 0..300).lb("/ok", 200, 0..300);
    assert_eq!(scene.kubelet("/ok", 200, 4000..4300).lb("/ok", 200, 4012..4300).changes(4300), []);
}

#[test]
fn after_a_clock_is_set_back_the_later_lines_count() {
    let mut scene = Scene::default().kubelet("/ok", 200, 0..7200).lb("/", 403, 0..7200);
    let after = Scene::default().kubelet("/ok", 200, 3600..3900).lb("/ok", 200, 3601..3900);
    scene.traffic.extend(after.traffic);
    assert_verdict(&scene, Verdict::Agree, &[]);
}

#[test]
fn an_older_file_read_last_changes_only_the_counts() {
    let mut scene = Scene::default().kubelet("/ok", 200, 1000..1300).lb("/ok", 200, 1000..1300);
    scene.traffic.extend(Scene::default().kubelet("/ok", 503, 0..300).lb("/", 403, 0..300).traffic);
    let assessment = assert_verdict(&scene, Verdict::Agree, &[]);
    assert_eq!(assessment.checks.iter().map(|check| check.count).collect::<Vec<_>>(), [60, 60, 60]);
}

#[test]
fn without_times_the_order_of_lines_decides() {
    let scene = fixed_at_60();
    let mut tracker = scene.empty_tracker();
    scene.traffic.into_iter().for_each(|(_, request)| tracker.observe(request, None));
    let assessment = tracker.conclude(None);
    assert_eq!(assessment.verdict, Verdict::Agree);
    assert_eq!(resolved_codes(&assessment), ["status-mismatch", "path-mismatch"]);
    assert!(assessment.checks.iter().all(|check| check.last_seen.is_none()));
}

#[test]
fn expired_series_are_forgotten() {
    let mut tracker = Scene::default().lb("/", 200, 0..60).tracker();
    for (now, rows) in [(100, 1), (700, 1), (800, 0)] {
        tracker.advance(at(now));
        assert_eq!(tracker.assess(at(now)).checks.len(), rows, "at {now}");
    }
}

#[test]
fn the_histogram_outlives_its_series() {
    let timed =
        Observation { duration: Some(std::time::Duration::from_millis(3)), ..check(&LB, "/", 200) };
    let mut tracker = Scene::default().every(5, 0..60, timed).tracker();
    tracker.advance(at(800));
    let assessment = tracker.assess(at(800));
    assert_eq!((assessment.checks.len(), assessment.probers[0].durations.count), (0, 12));
}

#[test]
fn one_restart_is_no_rhythm_but_a_slower_interval_is() {
    let restarted = Scene::default().kubelet("/ok", 200, 0..100).lb("/ok", 200, 0..100);
    let restarted = restarted.kubelet("/ok", 200, 400..700).lb("/ok", 200, 400..500);
    assert_verdict(&restarted, Verdict::Failing, &["lb-silent"]);

    let slowed = Scene::default().kubelet("/ok", 200, 0..3600).lb("/ok", 200, 0..100);
    let changes = slowed.every(120, 215..3600, check(&LB, "/ok", 200)).changes(3600);
    assert!(changes.iter().all(|&(second, _)| second <= 335), "{changes:?}");
}

#[test]
fn a_fix_that_reaches_the_checkers_one_by_one_is_noted_and_dated() {
    let until = |end| {
        Scene::default().kubelet("/ok", 200, 0..end).lb("/", 403, 0..80).lb("/ok", 200, 61..end)
    };
    assert!(notes(&until(120).conclude())[0].starts_with("The check seems to have moved to /ok"));
    assert_eq!(until(600).conclude().resolved[0].resolved_at, Some(at(75)));
}

#[test]
fn two_pods_in_a_row_never_agree_if_one_fails() {
    for seconds in [60, 600] {
        let pod = |status, start| {
            Scene::default().kubelet("/ok", 200, start..seconds).lb("/ok", status, start..seconds)
        };
        for (first, second, agrees) in [(200, 200, true), (403, 200, false), (200, 403, false)] {
            let mut scene = pod(first, 2);
            scene.traffic.extend(pod(second, 0).traffic);
            assert_eq!(
                scene.conclude().verdict == Verdict::Agree,
                agrees,
                "{seconds} {first} {second}"
            );
        }
    }
}

#[test]
fn a_pod_that_drains_for_two_minutes_is_not_silent() {
    let until = |end| Scene::default().kubelet("/ok", 200, 0..end).lb("/ok", 200, 0..300);
    assert_eq!(until(430).changes(430), []);
    assert_verdict(&until(460), Verdict::Failing, &["lb-silent"]);
}

#[test]
fn checks_that_come_rarely_and_at_random_get_longer() {
    let until = |end| {
        let mut scene = Scene::default().kubelet("/ok", 200, 0..end);
        for second in [0, 20, 110, 150, 160] {
            scene = scene.lb("/ok", 200, second..second + 1);
        }
        scene
    };
    assert_eq!(until(900).changes(900), []);
    assert_verdict(&until(2100), Verdict::Failing, &["lb-silent"]);
}

#[test]
fn one_of_two_checks_that_stops_stays_a_finding() {
    let scene = Scene::default().kubelet("/a", 200, 0..3000).kubelet("/b", 200, 0..3000);
    let one_stops = scene.clone().lb("/a", 200, 0..3000).lb("/b", 200, 0..300);
    assert_eq!(one_stops.changes(3000), [(450, "+lb-silent".to_owned())]);
    let moved = scene.lb("/b", 200, 0..300).lb("/a", 200, 280..3000);
    assert_eq!(moved.changes(3000), []);
}

#[test]
fn a_brief_outage_in_a_log_of_errors_only_is_soon_over() {
    let scene = Scene::default().kubelet("/ok", 503, 0..20).lb("/ok", 503, 0..20);
    assert_verdict(&scene, Verdict::Failing, &["lb-failing"]);
    assert_eq!(scene.tracker().conclude(Some(at(120))).reason, Some(UnknownReason::Stale));
}
