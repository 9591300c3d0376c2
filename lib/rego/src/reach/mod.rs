//! What the modules can read of `input` and `data`, and which regular expressions they use.
//!
//! A reference is followed through imports, `:=`, `in`, `object.get` and the parameters of functions. Any other use of a
//! value counts as reading all of it, so the result errs only towards more.

mod expressions;
mod names;

use std::collections::{BTreeMap, BTreeSet};

use regorus::unstable::{Expr, Literal, Module, Query, Ref, Rule, RuleHead};

use self::names::Names;
use crate::shape::{Path, Step};
use crate::syntax;

/// Past these, a value counts as read whole.
const MAX_PATHS_OF_A_NAME: usize = 16;
const MAX_ARGUMENTS: usize = 1024;
const MAX_STEPS: usize = 24;

#[derive(Default)]
pub struct Reach {
    pub paths: BTreeSet<Path>,
    /// The first argument of each call that takes a regular expression; none where that is no constant.
    pub patterns: BTreeSet<Option<String>>,
}

/// The function's full name, the parameter's place, and what is passed.
type Argument = (String, usize, Path);

struct Walk<'m> {
    names: &'m Names<'m>,
    module: &'m Module,
    /// What each variable of the present rule may stand for, in any of its scopes.
    aliases: BTreeMap<String, BTreeSet<Path>>,
    arguments: BTreeSet<Argument>,
    unfollowed: Vec<Argument>,
    /// Whether `with` may put one function in the place of another.
    replaces_functions: bool,
    reach: Reach,
}

pub fn of(modules: &[Ref<Module>]) -> Reach {
    let (names, Some(module)) = (&Names::of(modules), modules.first()) else { return Reach::default() };
    let mut walk = Walk {
        names,
        module,
        aliases: BTreeMap::new(),
        arguments: BTreeSet::new(),
        unfollowed: Vec::new(),
        replaces_functions: false,
        reach: Reach::default(),
    };
    for module in modules {
        module.policy.iter().for_each(|rule| walk.rule(module, rule, None));
    }
    while let Some((function, place, path)) = walk.unfollowed.pop() {
        names.definitions(&function).iter().for_each(|(module, rule)| walk.rule(module, rule, Some((place, &path))));
    }
    if walk.replaces_functions {
        let passed = std::mem::take(&mut walk.arguments).into_iter().map(|(.., path)| path).collect();
        walk.read_whole(passed);
    }
    walk.reach
}

impl<'m> Walk<'m> {
    fn rule(&mut self, module: &'m Module, rule: &Rule, argument: Option<(usize, &Path)>) {
        self.module = module;
        self.aliases = ["input", "data"].map(|root| (root.into(), [vec![Step::Key(root.into())]].into())).into();
        for (alias, path) in syntax::imports(module) {
            self.aliases.entry(alias).or_default().insert(path.into_iter().map(Step::Key).collect());
        }
        let parameters = names::parameters(rule).unwrap_or_default();
        if let Some((parameter, path)) = argument.and_then(|(place, path)| Some((parameters.get(place)?, path))) {
            self.assign(parameter, vec![path.clone()]);
            if names::has_repeated(parameters) {
                self.read_whole(vec![path.clone()]);
            }
        }
        // Statements need not be written in the order in which they run.
        loop {
            let known = self.aliases.clone();
            self.rule_once(rule);
            if self.aliases == known {
                break;
            }
        }
    }

    fn rule_once(&mut self, rule: &Rule) {
        let (head, bodies) = match rule {
            Rule::Default { value, .. } => return self.value(value),
            Rule::Spec { head, bodies, .. } => (head, bodies),
        };
        let (name, result) = match head {
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|assign| &assign.value))
            }
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
        };
        bodies.iter().for_each(|body| self.query(&body.query));
        let results = bodies.iter().filter_map(|body| Some(&body.assign.as_ref()?.value));
        results.chain(result).chain([name]).for_each(|result| self.value(result));
    }

    fn query(&mut self, query: &Query) {
        for statement in &query.stmts {
            for with in &statement.with_mods {
                self.replaces_functions |= syntax::path_of(&with.refr).is_none_or(|path| path[0] != "input");
                self.value(&with.r#as);
            }
            match &statement.literal {
                Literal::SomeVars { .. } => {}
                Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => _ = self.follow(expr),
                Literal::SomeIn { key, value, collection, .. } => {
                    key.iter().for_each(|key| self.value(key));
                    let members = self.step(collection, [Step::Any]);
                    self.assign(value, members);
                }
                Literal::Every { value, domain, query, .. } => {
                    let members = self.step(domain, [Step::Any]);
                    self.bind(value.text(), members);
                    self.query(query);
                }
            }
        }
    }

    fn assign(&mut self, target: &Expr, paths: Vec<Path>) {
        if let Expr::Var { span, .. } = target {
            self.bind(span.text(), paths);
        } else {
            self.value(target);
            self.read_whole(paths);
        }
    }

    fn bind(&mut self, name: &str, paths: Vec<Path>) {
        for path in paths.into_iter().filter(|_| name != "_") {
            let known = self.aliases.entry(name.into()).or_default();
            if known.len() < MAX_PATHS_OF_A_NAME && path.len() < MAX_STEPS {
                known.insert(path);
            } else {
                self.read_whole(vec![path]);
            }
        }
    }

    fn pass(&mut self, function: &str, place: usize, paths: Vec<Path>) {
        for path in paths {
            let argument = (function.to_owned(), place, path);
            if self.arguments.len() >= MAX_ARGUMENTS {
                self.read_whole(vec![argument.2]);
            } else if self.arguments.insert(argument.clone()) {
                self.unfollowed.push(argument);
            }
        }
    }

    fn read_whole(&mut self, paths: Vec<Path>) {
        self.reach.paths.extend(paths.into_iter().map(|path| [path, vec![Step::Whole]].concat()));
    }
}
