//! The functions that the modules define, and the names by which they are called.

use std::collections::{BTreeMap, BTreeSet};

use regorus::unstable::{Expr, Module, Ref, Rule, RuleHead};

use crate::syntax::{imports, path_of, pattern_variables};

pub struct Names<'m> {
    /// By full name, such as `data.lib.images.is_exempt`.
    functions: BTreeMap<String, Vec<(&'m Module, &'m Rule)>>,
}

impl<'m> Names<'m> {
    pub fn of(modules: &'m [Ref<Module>]) -> Self {
        let mut functions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for module in modules {
            for rule in module.policy.iter().filter(|rule| parameters(rule).is_some()) {
                if let Rule::Spec { head: RuleHead::Func { refr, .. }, .. } | Rule::Default { refr, .. } = &**rule {
                    let name = in_package(module, &path_of(refr).unwrap_or_default());
                    functions.entry(name).or_default().push((&**module, &**rule));
                }
            }
        }
        Self { functions }
    }

    pub fn definitions(&self, function: &str) -> &[(&'m Module, &'m Rule)] {
        self.functions.get(function).map_or(&[], Vec::as_slice)
    }

    /// The full name, and the number of parameters, of what `module` calls as `path`. None for a built-in.
    pub fn function(&self, module: &Module, path: &[String]) -> Option<(String, usize)> {
        let (first, rest) = path.split_first()?;
        let imported =
            imports(module).filter(|(alias, _)| alias == first).map(|(_, base)| [&base, rest].concat().join("."));
        imported.chain([in_package(module, path), path.join(".")]).find_map(|name| {
            let count = parameters(self.definitions(&name).first()?.1)?.len();
            Some((name, count))
        })
    }
}

fn in_package(module: &Module, path: &[String]) -> String {
    format!("data.{}.{}", path_of(&module.package.refr).unwrap_or_default().join("."), path.join("."))
}

/// None if the rule is no function.
pub fn parameters(rule: &Rule) -> Option<&[Ref<Expr>]> {
    match rule {
        Rule::Spec { head: RuleHead::Func { args, .. }, .. } => Some(args),
        Rule::Default { args, .. } if !args.is_empty() => Some(args),
        _ => None,
    }
}

/// Whether the parameters, which may be patterns, bind a name twice, and so compare two arguments.
pub fn has_repeated(parameters: &[Ref<Expr>]) -> bool {
    let (mut names, mut seen) = (parameters.iter().flat_map(|pattern| pattern_variables(pattern)), BTreeSet::new());
    names.any(|name| name.text() != "_" && !seen.insert(name.text()))
}
