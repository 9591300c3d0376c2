//! Telling subscribers of each change to a watched object.

use std::sync::{Arc, Mutex, PoisonError};

use stile_values::Doc;
use tokio::sync::mpsc::UnboundedSender;

/// A creation has no old object, and a deletion no new one.
pub struct Event {
    /// As given to [`crate::Watch::subscribe`].
    pub tag: usize,
    pub old: Option<Arc<Doc>>,
    pub new: Option<Arc<Doc>>,
}

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<Vec<(usize, UnboundedSender<Event>)>>);

impl Subscribers {
    pub fn add(&self, tag: usize, sender: &UnboundedSender<Event>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, sender)| !sender.is_closed());
        all.push((tag, sender.clone()));
    }

    pub fn send(&self, old: Option<&Arc<Doc>>, new: Option<&Arc<Doc>>) {
        for (tag, sender) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            _ = sender.send(Event { tag: *tag, old: old.cloned(), new: new.cloned() });
        }
    }

    /// Sends what must have happened for a list to show `listed` in place of `known`.
    pub fn send_difference(&self, known: Option<Arc<Doc>>, listed: &Arc<Doc>) {
        let differs = |known: &Doc, path: &str| known.root().str_at(path) != listed.root().str_at(path);
        match &known {
            Some(known) if differs(known, "/metadata/uid") => {
                self.send(Some(known), None);
                self.send(None, Some(listed));
            }
            Some(known) if !differs(known, "/metadata/resourceVersion") => {}
            _ => self.send(known.as_ref(), Some(listed)),
        }
    }
}
