//! The walk through one expression.

use regorus::unstable::{AssignOp, Expr, Ref};

use super::Walk;
use crate::shape::{Path, Step};
use crate::{functions, syntax};

impl Walk<'_> {
    /// An expression whose whole value is used.
    pub(super) fn value(&mut self, expression: &Expr) {
        let paths = self.follow(expression);
        self.read_whole(paths);
    }

    /// The places that an expression may stand for, if it is a reference.
    pub(super) fn follow(&mut self, expression: &Expr) -> Vec<Path> {
        match expression {
            Expr::Var { span, .. } => {
                let paths: Vec<Path> = self.aliases.get(span.text()).into_iter().flatten().cloned().collect();
                self.reach.paths.extend(paths.iter().cloned());
                return paths;
            }
            Expr::RefDot { refr, field, .. } => return self.step(refr, [Step::Key(field.0.text().into())]),
            Expr::RefBrack { refr, index, .. } => {
                self.value(index);
                return self.step(refr, [step_of(index)]);
            }
            Expr::Call { fcn, params, .. } => return self.call(fcn, params),
            Expr::AssignExpr { op: AssignOp::ColEq, lhs, rhs, .. } => {
                let paths = self.follow(rhs);
                self.assign(lhs, paths);
            }
            _ => {
                if let Expr::ArrayCompr { query, .. } | Expr::SetCompr { query, .. } | Expr::ObjectCompr { query, .. } =
                    expression
                {
                    self.query(query);
                }
                syntax::parts(expression).into_iter().for_each(|part| self.value(part));
            }
        }
        Vec::new()
    }

    pub(super) fn step(&mut self, parent: &Expr, steps: impl AsRef<[Step]>) -> Vec<Path> {
        let paths: Vec<Path> = self.follow(parent).into_iter().map(|path| [&path, steps.as_ref()].concat()).collect();
        self.reach.paths.extend(paths.iter().cloned());
        paths
    }

    fn call(&mut self, function: &Expr, arguments: &[Ref<Expr>]) -> Vec<Path> {
        let path = syntax::path_of(function).unwrap_or_default();
        if let Some((function, count)) = self.names.function(self.module, &path) {
            for (place, argument) in arguments.iter().enumerate() {
                let paths = self.follow(argument);
                if place < count { self.pass(&function, place, paths) } else { self.read_whole(paths) }
            }
            return Vec::new();
        }
        let name = path.join(".");
        if functions::takes_pattern(&name) {
            let pattern = arguments.get(usize::from(name == "regex.replace"));
            self.reach.patterns.extend(pattern.map(|pattern| syntax::text_of(pattern)));
        }
        if let ("object.get", [object, key, default]) = (name.as_str(), arguments)
            && let Some(steps) = steps_of(key)
        {
            self.value(default);
            return self.step(object, steps);
        }
        arguments.iter().for_each(|argument| self.value(argument));
        Vec::new()
    }
}

fn step_of(index: &Expr) -> Step {
    syntax::text_of(index).map_or(Step::Any, Step::Key)
}

/// Of a constant key, or list of keys.
fn steps_of(key: &Expr) -> Option<Vec<Step>> {
    match key {
        Expr::Array { items, .. } => items.iter().map(|item| syntax::text_of(item).map(Step::Key)).collect(),
        _ => Some(vec![Step::Key(syntax::text_of(key)?)]),
    }
}
