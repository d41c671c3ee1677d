//! Decides the next step from the state and the time, without I/O.

use std::fmt;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::certificate::{self, CertificatePair};

/// What the Secret holds. A missing Secret or key counts as empty text.
#[derive(Clone, Default, PartialEq)]
pub struct SecretContents {
    pub serving: CertificatePair,
    /// This pair is served next, once its CA is trusted.
    pub staged: Option<CertificatePair>,
    /// This bundle has every CA that the API server must trust, with the newest first.
    pub authorities: String,
}

#[derive(Clone, Default, PartialEq)]
pub struct CertificateState {
    pub secret: SecretContents,
    /// The `caBundle` of each registered webhook.
    pub bundles: Vec<String>,
}

pub struct CertificateGoal {
    pub names: Vec<String>,
    pub lifetime: SignedDuration,
    /// This pair must be replaced even if it is not due.
    pub replace: Option<CertificatePair>,
}

/// Each step is one write. A renewal is `Stage`, `Publish`, `Promote`, so that trust always comes before use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CertificateStep {
    Issue,
    Stage,
    Publish,
    Promote,
    Prune,
}

/// Returns the step to take now, or `None` when everything is in order.
pub fn next_step(
    state: &CertificateState,
    goal: &CertificateGoal,
    now: Timestamp,
) -> Option<CertificateStep> {
    let SecretContents { serving, staged, authorities } = &state.secret;
    let works = |pair: &CertificatePair| pair.serves(&goal.names, authorities, now);
    let has_expired_cas = *authorities != certificate::unexpired([authorities.as_str()], now);
    let has_a_broken_staged_pair = staged.as_ref().is_some_and(|pair| !works(pair));
    let is_due = serving.expiry().is_some_and(|expiry| now.duration_until(expiry) < goal.lifetime / 3);

    if !works(serving) {
        Some(CertificateStep::Issue)
    } else if has_expired_cas || has_a_broken_staged_pair {
        Some(CertificateStep::Prune)
    } else if state.bundles.iter().any(|bundle| bundle != authorities) {
        Some(CertificateStep::Publish)
    } else if staged.is_some() {
        Some(CertificateStep::Promote)
    } else if is_due || goal.replace.as_ref() == Some(serving) {
        Some(CertificateStep::Stage)
    } else {
        None
    }
}

impl CertificateStep {
    /// Returns the state after this step.
    pub fn outcome(
        self,
        before: &CertificateState,
        goal: &CertificateGoal,
        now: Timestamp,
    ) -> Result<CertificateState> {
        let mut after = before.clone();
        let secret = &mut after.secret;
        let trusted = before.secret.authorities.as_str();
        match self {
            CertificateStep::Issue => {
                let (serving, authority) = certificate::issue(&goal.names, goal.lifetime, now)?;
                // Running servers still hold the pair of a lost Secret, and only the registrations know its CA.
                let published = before.bundles.iter().map(String::as_str);
                let authorities =
                    certificate::unexpired([&authority, trusted].into_iter().chain(published), now);
                *secret = SecretContents { serving, staged: None, authorities };
            }
            CertificateStep::Stage => {
                let (staged, authority) = certificate::issue(&goal.names, goal.lifetime, now)?;
                secret.staged = Some(staged);
                secret.authorities = certificate::unexpired([&authority, trusted], now);
            }
            CertificateStep::Publish => after.bundles.fill(trusted.to_owned()),
            CertificateStep::Promote => {
                if let Some(staged) = secret.staged.take() {
                    secret.serving = staged;
                }
            }
            CertificateStep::Prune => {
                secret.authorities = certificate::unexpired([trusted], now);
                secret.staged.take_if(|pair| !pair.serves(&goal.names, trusted, now));
            }
        }
        Ok(after)
    }
}

impl fmt::Display for CertificateStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CertificateStep::Issue => "issue a certificate into the Secret",
            CertificateStep::Stage => "stage the next certificate in the Secret",
            CertificateStep::Publish => "set caBundle in the registrations",
            CertificateStep::Promote => "serve the staged certificate",
            CertificateStep::Prune => "drop expired or damaged certificates from the Secret",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::CertificateStep::*;
    use super::*;

    fn day(day: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap()
    }

    fn goal() -> CertificateGoal {
        let names = certificate::service_names("outlive-system");
        CertificateGoal { names, lifetime: SignedDuration::from_hours(90 * 24), replace: None }
    }

    /// Takes every step, calling `watch` with the state after each.
    fn run_watching(
        state: &mut CertificateState,
        goal: &CertificateGoal,
        now: Timestamp,
        watch: impl Fn(&CertificateState),
    ) -> Vec<CertificateStep> {
        let mut steps = Vec::new();
        while let Some(step) = next_step(state, goal, now) {
            *state = step.outcome(state, goal, now).unwrap();
            watch(state);
            steps.push(step);
            assert!(steps.len() < 10, "the plan does not settle: {steps:?}");
        }
        steps
    }

    fn run(state: &mut CertificateState, now: Timestamp) -> Vec<CertificateStep> {
        run_watching(state, &goal(), now, |_| ())
    }

    fn installed() -> CertificateState {
        let mut state = CertificateState { bundles: vec![String::new(); 2], ..CertificateState::default() };
        assert_eq!(run(&mut state, day(0)), [Issue, Publish]);
        state
    }

    fn trusted(pair: &CertificatePair, state: &CertificateState, now: Timestamp) -> bool {
        state.bundles.iter().all(|bundle| pair.serves(&goal().names, bundle, now))
    }

    #[test]
    fn new_keys_are_p256() {
        let key = installed().secret.serving.key;
        assert_eq!(rcgen::KeyPair::from_pem(&key).unwrap().algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
    }

    #[test]
    fn a_stored_p384_pair_is_kept_until_it_is_due() {
        let (mut state, goal) = (installed(), goal());
        let p384 = &rcgen::PKCS_ECDSA_P384_SHA384;
        let (serving, authority) = certificate::issue_with(p384, &goal.names, goal.lifetime, day(0)).unwrap();
        state.bundles = vec![authority.clone(); 2];
        let secret = &mut state.secret;
        (secret.serving, secret.authorities) = (serving.clone(), authority);
        assert_eq!(run(&mut state, day(60)), []);
        assert_eq!(run(&mut state, day(61)), [Stage, Publish, Promote]);
        assert!(trusted(&serving, &state, day(61)));
    }

    #[test]
    fn nothing_changes_until_a_third_of_the_lifetime_is_left() {
        assert_eq!(run(&mut installed(), day(60)), []);
        assert_eq!(run(&mut installed(), day(61)), [Stage, Publish, Promote]);
    }

    #[test]
    fn over_years_every_step_keeps_both_the_old_and_the_served_pair_trusted() {
        let mut state = installed();
        let mut renewals = 0;
        for now in (0..1100).step_by(7).map(day) {
            let old = state.secret.serving.clone();
            run_watching(&mut state, &goal(), now, |state| {
                assert!(trusted(&old, state, now) && trusted(&state.secret.serving, state, now));
                assert!(state.secret.authorities.matches("BEGIN").count() <= 2);
            });
            renewals += usize::from(old != state.secret.serving);
        }
        assert_eq!(renewals, 17);
    }

    #[test]
    fn a_renewal_that_died_is_finished_with_the_pair_it_staged() {
        let mut state = Stage.outcome(&installed(), &goal(), day(61)).unwrap();
        let staged = state.secret.staged.clone().unwrap();
        assert_eq!(run(&mut state, day(62)), [Publish, Promote]);
        assert!(state.secret.serving == staged);
    }

    #[test]
    fn a_damaged_staged_pair_is_never_served() {
        let mut state = installed();
        let before = state.clone();
        state.secret.staged = Some(CertificatePair { certificate: "half".into(), key: String::new() });
        assert_eq!(run(&mut state, day(1)), [Prune]);
        assert!(state == before);
    }

    #[test]
    fn a_forced_renewal_happens_once() {
        let mut state = installed();
        let goal = CertificateGoal { replace: Some(state.secret.serving.clone()), ..goal() };
        assert_eq!(run_watching(&mut state, &goal, day(1), |_| ()), [Stage, Publish, Promote]);
    }

    #[test]
    fn a_wiped_bundle_is_set_again_without_a_new_certificate() {
        let mut state = installed();
        state.bundles[1].clear();
        assert_eq!(run(&mut state, day(1)), [Publish]);
    }

    #[test]
    fn a_lost_or_damaged_secret_is_replaced_and_running_servers_stay_trusted() {
        let damages: [fn(&mut SecretContents); 5] = [
            |secret| *secret = SecretContents::default(),
            |secret| secret.serving.certificate.truncate(200),
            |secret| secret.serving.key = installed().secret.serving.key,
            |secret| secret.authorities.clear(),
            |secret| secret.authorities = installed().secret.authorities,
        ];
        for damage in damages {
            let mut state = installed();
            let running = state.secret.serving.clone();
            damage(&mut state.secret);
            assert_eq!(run(&mut state, day(1)), [Issue, Publish]);
            assert!(trusted(&running, &state, day(1)) && trusted(&state.secret.serving, &state, day(1)));
        }
    }

    #[test]
    fn an_expired_certificate_is_replaced_at_once_and_its_ca_dropped() {
        let mut state = installed();
        assert_eq!(run(&mut state, day(91)), [Issue, Publish]);
        assert_eq!(state.secret.authorities.matches("BEGIN").count(), 1);
    }

    #[test]
    fn a_certificate_for_another_namespace_is_replaced() {
        let goal = CertificateGoal { names: certificate::service_names("elsewhere"), ..goal() };
        assert_eq!(next_step(&installed(), &goal, day(1)), Some(Issue));
    }

    #[test]
    fn a_clock_that_is_a_day_behind_accepts_a_new_certificate() {
        let state = installed();
        assert!(trusted(&state.secret.serving, &state, day(-1)));
        assert!(!trusted(&state.secret.serving, &state, day(-2)));
    }
}
