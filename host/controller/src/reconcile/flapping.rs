//! Leaving alone an object that flips back and forth.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stile_pipeline::reconcile::ObjectId;

use crate::reconcile_report::{Problem, Reason};

const WINDOW: Duration = Duration::from_secs(60);
/// How often, within the window, each of two policies may make the same write.
const MAX_REPEATS: usize = 5;
/// For any writes on behalf of one trigger. The other side may be a person, who must not get an object released for long.
const MAX_WRITES: usize = 30;
/// For each object.
const MAX_REMEMBERED: usize = 128;
const HOLD_BETWEEN_POLICIES: Duration = Duration::from_secs(3600);

/// The recent writes of all policies.
#[derive(Default)]
pub(super) struct Flapping(Mutex<State>);

#[derive(Default)]
struct State {
    writes: HashMap<ObjectId, Vec<Write>>,
    holds: HashMap<ObjectId, Hold>,
    swept: Option<Instant>,
}

struct Write {
    time: Instant,
    policy: Arc<str>,
    trigger: u64,
    content: u64,
}

struct Hold {
    until: Instant,
    policies: BTreeSet<Arc<str>>,
}

impl Hold {
    /// The one cluster policy among teams' policies. It goes on, or a team could have an administrator's object released.
    fn winner(&self) -> Option<&str> {
        let mut of_cluster = self.policies.iter().filter(|name| !name.contains('/'));
        let first = of_cluster.next().filter(|_| self.policies.len() > 1)?;
        of_cluster.next().is_none().then_some(&**first)
    }

    fn problem(&self, id: &ObjectId, policy: &str) -> Option<Problem> {
        (self.until > Instant::now() && self.policies.contains(policy)).then(|| {
            let message = match Vec::from_iter(self.policies.iter().map(|name| &**name))[..] {
                [_] => format!("{id} changes again after each write, so it is left alone for a minute"),
                ref names => {
                    let end = self.winner().map_or("it is left alone".into(), |name| format!("only {name} writes it"));
                    format!("the policies {} undo each other on {id}, so {end}", names.join(" and "))
                }
            };
            Problem::new(Reason::Flapping, message)
        })
    }
}

impl Flapping {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes note of a write that changed the object. `trigger` and `content` are hashes.
    pub fn note(&self, id: &ObjectId, policy: &Arc<str>, trigger: u64, content: u64) {
        let (mut state, now) = (self.state(), Instant::now());
        let is_recent = |write: &Write| now.duration_since(write.time) < WINDOW;
        if state.swept.is_none_or(|time| now.duration_since(time) > WINDOW) {
            state.writes.retain(|_, writes| writes.last().is_some_and(is_recent));
            state.holds.retain(|_, hold| hold.until > now);
            state.swept = Some(now);
        }
        let writes = state.writes.entry(id.clone()).or_default();
        writes.retain(is_recent);
        writes.drain(..writes.len().saturating_sub(MAX_REMEMBERED));
        writes.push(Write { time: now, policy: Arc::clone(policy), trigger, content });
        let repeats = |write: &&Write| {
            writes.iter().filter(|other| other.policy == write.policy && other.content == write.content).count()
                >= MAX_REPEATS
        };
        let rivals: BTreeSet<Arc<str>> = writes.iter().filter(repeats).map(|write| Arc::clone(&write.policy)).collect();
        let hold = if rivals.len() > 1 {
            Hold { until: now + HOLD_BETWEEN_POLICIES, policies: rivals }
        } else if writes.iter().filter(|write| write.policy == *policy && write.trigger == trigger).count()
            >= MAX_WRITES
        {
            let mut policies: BTreeSet<Arc<str>> = writes.iter().map(|write| Arc::clone(&write.policy)).collect();
            policies.retain(|name| writes.iter().filter(|write| write.policy == *name).count() >= MAX_REPEATS);
            Hold { until: now + WINDOW, policies }
        } else {
            return;
        };
        state.writes.remove(id);
        state.holds.insert(id.clone(), hold);
    }

    /// Why the policy may not write the object now.
    pub fn hold_on(&self, id: &ObjectId, policy: &str) -> Option<Problem> {
        self.state().holds.get(id).filter(|hold| hold.winner() != Some(policy))?.problem(id, policy)
    }

    pub fn holds_of(&self, policy: &str) -> Vec<Problem> {
        self.state().holds.iter().filter_map(|(id, hold)| hold.problem(id, policy)).collect()
    }

    /// For a policy that has changed or gone.
    pub fn forget(&self, policy: &str) {
        self.state().holds.retain(|_, hold| !hold.policies.contains(policy));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_policies_are_stopped_only_if_both_repeat_themselves() {
        let id = ObjectId { group: String::new(), kind: "ConfigMap".into(), namespace: "a".into(), name: "b".into() };
        let (flapping, one, two) = (Flapping::default(), Arc::<str>::from("one"), Arc::<str>::from("two"));
        for content in 1..=10 {
            flapping.note(&id, &one, 0, content);
            flapping.note(&id, &two, 0, 0);
        }
        assert_eq!(flapping.hold_on(&id, "one"), None);

        (0..MAX_REPEATS).for_each(|_| flapping.note(&id, &one, 0, 0));
        assert!(flapping.hold_on(&id, "two").unwrap().message.contains("one and two"));
        assert_eq!(flapping.hold_on(&id, "three"), None);

        flapping.forget("one");
        assert_eq!(flapping.holds_of("two"), []);
    }

    #[test]
    fn a_teams_policy_does_not_stop_a_cluster_policy() {
        let id = ObjectId { group: String::new(), kind: "ConfigMap".into(), namespace: "a".into(), name: "b".into() };
        let flapping = Flapping::default();
        for policy in ["admin", "a/team"].repeat(MAX_REPEATS) {
            flapping.note(&id, &Arc::from(policy), 0, 0);
        }
        assert_eq!(flapping.hold_on(&id, "admin"), None);
        assert!(flapping.hold_on(&id, "a/team").unwrap().message.contains("only admin writes it"));
        assert_eq!(flapping.holds_of("admin").len(), 1);
    }
}
