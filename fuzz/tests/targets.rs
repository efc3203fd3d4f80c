//! Runs the targets without the fuzzer.

use remit_fuzz::{TARGETS, check_quotes};

#[test]
fn every_seed_gets_past_its_parsers_first_checks() {
    let errors: Vec<_> = TARGETS.iter().filter_map(|target| Some(target.seeds().err()?.to_string())).collect();
    assert!(errors.is_empty(), "{errors:#?}");
}

#[test]
fn the_hosts_own_quotes_pass_its_check() {
    let parts: Vec<_> =
        "Acme~records~ ~ ~\n~\r\n~\n\n~. ~.~-~-\n~|~#~: ~,~200~7~é~\u{301}~ﬁ~。~記録~…~$~\u{ad}~\u{a0}~(~)~²~>~\"~n~'~t~Inc."
            .split('~')
            .collect();
    let mut random = fastrand::Rng::with_seed(20);
    let mut quotes = 0;
    for _ in 0..300 {
        // With only a few kinds of part, a text has long lines, sentences or words.
        let chosen = random.choose_multiple(parts.iter(), 6);
        let text: String = (0..random.usize(..900)).map(|_| *chosen[random.usize(..chosen.len())]).collect();
        quotes += check_quotes(text.as_bytes(), &["Acme", "Acme records"], &[("Acme", "records"), ("Bolt", "")]);
    }
    assert!(quotes > 1000, "{quotes}");
}
