use super::*;

fn healthy() -> Scene {
    Scene::default().kubelet("/ok", 200, 0..300).lb("/ok", 200, 0..300)
}

#[test]
fn a_path_counts_from_its_third_sighting() {
    let twice = assert_verdict(&healthy().lb("/admin", 403, 280..290), Verdict::Agree, &[]);
    assert_eq!(resolved_codes(&twice), [""; 0]);
    let thrice = healthy().lb("/admin", 200, 280..295);
    assert_verdict(&thrice, Verdict::Diverge, &["path-mismatch"]);
}

#[test]
fn a_burst_beside_a_steady_check_is_no_check() {
    let mut scene = healthy();
    scene.traffic.extend(vec![(299, check(&LB, "/admin", 403)); 50]);
    assert_verdict(&scene, Verdict::Agree, &[]);
}

#[test]
fn a_forged_probe_hides_no_mismatch_but_a_slow_real_one_counts() {
    let from = |source: &str, path| Observation {
        source: source.parse().ok(),
        ..check(&KUBELET, path, 200)
    };
    let scene = Scene::default().lb("/", 200, 0..60).every(10, 0..60, from("10.0.0.1", "/live"));
    let forged = scene.clone().every(1, 50..51, from("35.191.0.9", "/"));
    assert_verdict(&forged, Verdict::Diverge, &["path-mismatch"]);
    assert_verdict(&scene.every(1, 50..51, from("10.0.0.1", "/")), Verdict::Agree, &[]);
}

#[test]
fn a_flood_of_paths_evicts_no_real_one_and_loses_no_count() {
    let mut scene = healthy();
    let forged = (0..20_000).map(|n| (n / 70, check(&LB, &format!("/forged/{n}"), 404)));
    scene.traffic.extend(forged);
    scene.traffic.sort_by_key(|&(second, _)| second);
    let assessment = assert_verdict(&scene, Verdict::Agree, &[]);

    let rows = || assessment.checks.iter().filter(|check| *check.prober == LB);
    assert_eq!(rows().count(), 24);
    assert_eq!(rows().find(|check| check.current).map(|check| check.count), Some(60));
    let labelled: u64 =
        rows().flat_map(|check| &check.codes).flat_map(|c| c.iter()).map(|c| c.1).sum();
    let other: u64 =
        assessment.probers.iter().flat_map(|row| row.other_paths.iter()).map(|c| c.1).sum();
    assert_eq!(labelled + other, 20_060);
}

#[test]
fn a_real_check_that_begins_during_a_flood_gets_its_label() {
    let mut scene = Scene::default().kubelet("/ok", 200, 0..300).lb("/ok", 200, 100..300);
    scene.traffic.extend((0..6000).map(|n| (n / 20, check(&LB, &format!("/forged/{n}"), 404))));
    scene.traffic.sort_by_key(|&(second, _)| second);
    let real = &assert_verdict(&scene, Verdict::Agree, &[]).checks[0];
    assert_eq!((real.count, real.codes.is_some()), (40, true));
}

#[test]
fn another_load_balancers_name_counts_from_its_third_sighting() {
    let times =
        |count: i64| healthy().every(10, 300 - 10 * count..300, check(consul(), "/ok", 403));
    assert_verdict(&times(2), Verdict::Agree, &[]);
    assert_verdict(&times(3), Verdict::Diverge, &["status-mismatch"]);
}

#[test]
fn behind_a_mesh_a_late_probe_is_not_trusted_for_its_source() {
    let probe =
        |path| Observation { source: "127.0.0.6".parse().ok(), ..check(&KUBELET, path, 200) };
    let scene = Scene::default().lb("/", 200, 0..200).every(10, 0..200, probe("/live"));
    assert_verdict(
        &scene.clone().every(1, 190..191, probe("/")),
        Verdict::Diverge,
        &["path-mismatch"],
    );
    assert_verdict(&scene.every(120, 60..200, probe("/")), Verdict::Agree, &[]);
}

#[test]
fn google_posts_only_to_the_grpc_health_service() {
    let mut tracker = Scene::default().empty_tracker();
    for path in ["/login", "/grpc.health.v1.Health/Check"] {
        tracker.observe(
            Observation { method: Some(http::Method::POST), ..check(&LB, path, 200) },
            Some(at(0)),
        );
    }
    let paths: Vec<_> = tracker.conclude(None).checks.into_iter().map(|check| check.path).collect();
    assert_eq!(paths, [Some(RequestPath::new("/grpc.health.v1.Health/Check"))]);
}

#[test]
fn more_recurring_paths_than_fit_never_agree() {
    let mut scene = healthy();
    for path in (0..60).map(|number| format!("/{number}")) {
        scene = scene.kubelet(&path, 200, 0..300).lb(&path, 200, 0..300);
    }
    assert_ne!(scene.conclude().verdict, Verdict::Agree);
}
