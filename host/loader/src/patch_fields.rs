//! Holding the settings of `builtin:patch` to the schemas of the kinds that its policy matches.

use stile_api::{Invalid, KindPattern};
use stile_object::kinds::split_api_version;
use stile_object::schema::Schemas;
use stile_pipeline::LoadedPolicy;
use stile_values::{Doc, Kind, Node, PatchOp, pointer};

/// The settings must fit each entry of `match.kinds`, in at least one of its versions. Any other policy passes.
pub fn check_patch(loaded: &LoadedPolicy, schemas: &Schemas) -> Result<(), Invalid> {
    if !loaded.spec.module.is_builtin("patch") {
        return Ok(());
    }
    let settings = Doc::from(serde_json::Value::Object(loaded.spec.settings.clone()));
    loaded.kinds().iter().try_for_each(|pattern| check_kind(settings.root(), pattern, schemas))
}

fn check_kind(settings: Node<'_>, pattern: &KindPattern, schemas: &Schemas) -> Result<(), Invalid> {
    let is_named = |(api_version, kind): &(&str, &str)| {
        pattern.kind.is_some() && pattern.matches(split_api_version(api_version).0, kind)
    };
    let mut versions: Vec<_> = schemas.versions().filter(is_named).collect();
    // The shortest version is the stable one, and its error is the one to report.
    versions.sort_by_key(|(api_version, _)| (api_version.len(), *api_version));
    let check = |(api_version, kind), is_known| Target { schemas, api_version, kind, is_known }.check(settings);
    let mut outcomes = versions.into_iter().map(|version| check(version, true));
    match outcomes.next() {
        None => check(("v1", "Pod"), false),
        Some(Err(_)) if outcomes.any(|outcome| outcome.is_ok()) => Ok(()),
        Some(first) => first,
    }
}

struct Target<'a> {
    schemas: &'a Schemas,
    api_version: &'a str,
    kind: &'a str,
    /// If not, only the kind's `metadata` is that of the target.
    is_known: bool,
}

/// How a value in the settings is used.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Merged,
    /// It leads to lists that are appended to.
    Appended,
    /// It is in a list without a merge key.
    Whole,
}

impl Target<'_> {
    fn check(&self, settings: Node<'_>) -> Result<(), Invalid> {
        for (index, path) in settings.get("remove").unwrap_or(Node::NULL).items().enumerate() {
            self.removal(path.as_str().unwrap_or_default())
                .map_err(|problem| Invalid::new(format!("/spec/settings/remove/{index}"), problem))?;
        }
        for (section, used) in [("defaults", Use::Merged), ("set", Use::Merged), ("append", Use::Appended)] {
            let Some(part) = settings.get(section).filter(|part| !part.is_null()) else { continue };
            self.value("", part, used).map_err(|Invalid { path, problem }| {
                Invalid::new(format!("/spec/settings/{section}{path}"), problem)
            })?;
        }
        Ok(())
    }

    fn field(&self, path: &str) -> Option<Doc> {
        let is_known = self.is_known || pointer::below(path, "/metadata").is_some();
        self.schemas.field(self.api_version, self.kind, path).filter(|_| is_known)
    }

    fn is(&self, path: &str, of: &str) -> bool {
        self.field(path).is_some_and(|field| field.root().str_at("/type") == Some(of))
    }

    /// The pointer to the field `name` of `parent`, if there is such a field.
    fn child(&self, parent: &str, name: &str) -> Result<String, String> {
        let path = pointer::join(parent, name);
        if !self.is(&path, "unknown") {
            return Ok(path);
        }
        let names = self.schemas.field_names(self.api_version, self.kind, parent);
        let distance = |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
        let nearest = names.into_iter().filter(|_| name.len() < 256).map(|known| (distance(known), known)).min();
        let hint = match nearest.filter(|(distance, known)| *distance <= known.len().max(name.len()) / 2) {
            Some((_, known)) => format!("; did you mean {known}?"),
            None if self.is(parent, "string") => "; in a pointer, a key's / is written ~1".into(),
            None => String::new(),
        };
        let kind = if self.is_known { self.kind } else { "an object" };
        Err(format!("{kind} has no field {}{hint}", pointer::field_path(&path)))
    }

    fn removal(&self, path: &str) -> Result<(), String> {
        let step = |parent: String, name: std::borrow::Cow<'_, str>| match (self.is(&parent, "list"), &*name) {
            (true, "*") => Ok(parent + "/0"),
            (true, _) => Err(format!("{} is a list; write * for every entry", pointer::field_path(&parent))),
            (false, "*") if self.is(&parent, "map") => Err("* stands only for the entries of a list".into()),
            (false, name) => self.child(&parent, name),
        };
        pointer::segments(path).into_iter().flatten().try_fold(String::new(), step).map(drop)
    }

    fn value(&self, path: &str, value: Node<'_>, used: Use) -> Result<(), Invalid> {
        let fits = |of| self.field(path).is_none() || self.is(path, of);
        match value.kind() {
            Kind::Null => Err(Invalid::new(path, "it has no value; to take a field out, use remove")),
            Kind::Map if fits("map") => self.fields(path, value, used, &[]),
            Kind::List if fits("list") => self.entries(path, value, used),
            Kind::Bool | Kind::Number | Kind::String if used == Use::Appended => {
                Err(Invalid::new(path, "append takes lists; for a single value, use defaults or set"))
            }
            _ if self.field(path).is_none() => Ok(()),
            _ => {
                let write = [PatchOp::Replace { path: path.into(), value: value.to_doc() }];
                let checked = self.schemas.check(self.api_version, self.kind, &write);
                checked.map_err(|mismatch| Invalid::new(mismatch.path, mismatch.problem))
            }
        }
    }

    fn fields(&self, path: &str, map: Node<'_>, used: Use, skipped: &[&str]) -> Result<(), Invalid> {
        map.entries().filter(|(name, _)| !skipped.contains(name)).try_for_each(|(name, value)| {
            let path = self.child(path, name).map_err(|problem| Invalid::new(pointer::join(path, name), problem))?;
            self.value(&path, value, used)
        })
    }

    fn entries(&self, path: &str, list: Node<'_>, used: Use) -> Result<(), Invalid> {
        let field = self.field(path);
        let facts = field.as_ref().map_or(Node::NULL, Doc::root);
        let mut keys: Vec<_> =
            facts.get("listMapKeys").unwrap_or(Node::NULL).items().filter_map(Node::as_str).collect();
        keys.extend(facts.str_at("/patchMergeKey").filter(|_| facts.get("listType").is_none() && keys.is_empty()));
        for (index, entry) in list.items().enumerate() {
            let path = format!("{path}/{index}");
            if keys.is_empty() || used == Use::Whole {
                if field.is_some() && entry.str_at("/name") == Some("*") {
                    return Err(Invalid::new(path, "a list without a merge key is one value, so * picks nothing here"));
                }
                self.value(&path, entry, Use::Whole)?;
            } else if keys.iter().any(|key| entry.get(key).and_then(Node::as_str).is_some_and(|key| key.contains('*')))
            {
                self.fields(&path, entry, used, &keys)?;
            } else {
                self.value(&path, entry, Use::Merged)?;
                if keys.iter().all(|key| entry.get(key).is_none()) {
                    let problem =
                        format!("it has no {}, by which its list is merged; \"*\" picks every entry", keys[0]);
                    return Err(Invalid::new(path, problem));
                }
            }
        }
        Ok(())
    }
}
