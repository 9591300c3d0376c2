//! A policy's expressions, and the order in which they are asked.

use stile_cel::{Evaluator, Expr, Trace, Value, parse};
use stile_policy::{Basis, Operation, Review};
use stile_values::{Doc, Node};

use crate::Settings;
use crate::inputs::ReviewInputs;

/// The API server's limit for the result of a `messageExpression`.
const MAX_MESSAGE_BYTES: usize = 5 << 10;

pub struct Rules {
    pub params: Doc,
    variables: Vec<(String, Expr)>,
    conditions: Vec<Compiled>,
    validations: Vec<Validation>,
    errors_are_violations: bool,
    conditions_only: bool,
}

pub struct Finding {
    /// The message of a validation that is false, or the error of one that has no answer.
    pub message: Result<String, String>,
    /// What it rests on, if the host has a use for that.
    pub basis: Option<Basis>,
}

struct Compiled {
    source: String,
    expr: Expr,
}

struct Validation {
    test: Compiled,
    message: String,
    message_expr: Option<Expr>,
}

impl Rules {
    pub fn compile(settings: &Settings) -> Result<Self, String> {
        let names: Vec<&str> = settings.variables.iter().map(|variable| &*variable.name).collect();
        let compile = |source: &str, place: String, known: &[&str]| match parse(source, known) {
            Ok(expr) => Ok(Compiled { source: source.to_owned(), expr }),
            Err(problem) => Err(format!("{place}: {problem}")),
        };
        let params = Doc::from(settings.params.clone().unwrap_or_default());
        let mut rules = Self {
            params,
            variables: Vec::new(),
            conditions: Vec::new(),
            validations: Vec::new(),
            errors_are_violations: settings.errors_are_violations,
            conditions_only: settings.conditions_only,
        };
        for (at, variable) in settings.variables.iter().enumerate() {
            let compiled = compile(&variable.expression, format!("the variable {}", variable.name), &names[..at])?;
            rules.variables.push((variable.name.clone(), compiled.expr));
        }
        for condition in &settings.match_conditions {
            rules.conditions.push(compile(&condition.expression, format!("the condition {}", condition.name), &names)?);
        }
        for (at, validation) in settings.validations.iter().enumerate() {
            let message = validation.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
            let message_expr = validation.message_expression.as_deref().filter(|source| !source.is_empty());
            let message_expr =
                message_expr.map(|source| compile(source, format!("validations[{at}].messageExpression"), &names));
            rules.validations.push(Validation {
                test: compile(&validation.expression, format!("validations[{at}].expression"), &names)?,
                message: message
                    .map_or_else(|| format!("failed expression: {}", validation.expression.trim()), Into::into),
                message_expr: message_expr.transpose()?.map(|compiled| compiled.expr),
            });
        }
        Ok(rules)
    }

    /// Adds a finding for each validation that is not true.
    pub fn judge<'a>(&'a self, review: &'a Review<'a>, params: Node<'a>, findings: &mut Vec<Finding>) {
        let start = |trace| Evaluator::new(ReviewInputs::new(review, params), &self.variables, trace);
        let mut evaluator = start(Trace::default());
        let mut tracer = None;
        let mut add = |message, test: Option<&'a Compiled>| {
            let basis = is_compared(review).then(|| {
                let tracer = tracer.get_or_insert_with(|| start(Trace::on()));
                self.conditions.iter().chain(test).for_each(|compiled| _ = tracer.eval(&compiled.expr));
                let stile_cel::Basis { values, presence } = tracer.trace.basis();
                Basis { values, presence }
            });
            findings.push(Finding { message, basis });
        };
        let mut unsure = None;
        for condition in &self.conditions {
            match condition.run(&mut evaluator) {
                Ok(Value::Bool(false)) => return,
                Ok(_) => {}
                Err(error) => unsure = unsure.or(Some(error)),
            }
        }
        if let Some(error) = unsure {
            return add(Err(error), None);
        }
        if self.conditions_only {
            return add(Ok("the match conditions hold".into()), None);
        }
        for validation in &self.validations {
            let message = match validation.test.run(&mut evaluator) {
                Ok(Value::Bool(true)) => continue,
                Ok(_) => Ok(validation.message(&mut evaluator)),
                Err(error) if self.errors_are_violations => Ok(error),
                Err(error) => Err(error),
            };
            add(message, Some(&validation.test));
        }
    }
}

/// Whether the object is one of the two of an UPDATE. Tracing evaluates a second time, which the others are spared.
fn is_compared(review: &Review<'_>) -> bool {
    matches!(review.operation(), Ok(Operation::Update)) || review.request().get("replaced").is_set().unwrap_or_default()
}

impl Compiled {
    fn run<'a>(&'a self, evaluator: &mut Evaluator<'a>) -> Result<Value<'a>, String> {
        evaluator.eval(&self.expr).map_err(|fault| format!("expression '{}' resulted in error: {fault}", self.source))
    }
}

impl Validation {
    fn message<'a>(&'a self, evaluator: &mut Evaluator<'a>) -> String {
        let Some(Ok(Value::String(text))) = self.message_expr.as_ref().map(|expr| evaluator.eval(expr)) else {
            return self.message.clone();
        };
        let is_usable = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        Some(text.trim()).filter(is_usable).unwrap_or(&self.message).to_owned()
    }
}
