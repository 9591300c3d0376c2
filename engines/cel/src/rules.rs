//! A policy's expressions, and whether they apply to a request.

use stile_cel::{Dialect, Evaluator, Expr, Trace, Value, parse, parse_field_path, prepare_patterns};
use stile_policy::{Error, Review};
use stile_values::{Doc, Node};

use crate::Settings;
use crate::inputs::ReviewInputs;
use crate::settings::{self, Named, PatchType};

pub struct Rules {
    params: Doc,
    variables: Vec<(String, Expr)>,
    pub conditions: Vec<Compiled>,
    /// The conditions of each of Kyverno's exceptions.
    exceptions: Vec<Vec<Compiled>>,
    pub validations: Vec<Validation>,
    pub mutations: Vec<(PatchType, Compiled)>,
    /// In the order of the settings.
    pub annotations: Vec<Compiled>,
    /// The variable `images`, if the policy has it.
    pub images: Option<Compiled>,
    pub generate: Vec<Compiled>,
    pub target_expression: Option<Compiled>,
    pub target_conditions: Vec<Compiled>,
}

pub struct Compiled {
    source: String,
    pub expr: Expr,
}

pub struct Validation {
    pub name: Option<String>,
    /// The keys that lead to the field.
    pub field: Vec<String>,
    pub test: Compiled,
    pub message: String,
    pub message_expr: Option<Expr>,
}

struct Compiler<'s> {
    variables: &'s [&'s str],
    dialect: Dialect,
}

impl Compiler<'_> {
    fn expression(&self, source: &str, place: &str) -> Result<Compiled, String> {
        let expr = parse(source, self.variables, self.dialect).map_err(|problem| format!("{place}: {problem}"))?;
        Ok(Compiled { source: source.to_owned(), expr })
    }

    fn conditions(&self, conditions: &[Named]) -> Result<Vec<Compiled>, String> {
        let compile = |it: &Named| self.expression(&it.expression, &format!("the condition {}", it.name));
        conditions.iter().map(compile).collect()
    }

    fn validation(&self, at: usize, validation: &settings::Validation) -> Result<Validation, String> {
        let message = validation.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        let message_expr = validation.message_expression.as_deref().filter(|source| !source.is_empty());
        let message_expr =
            message_expr.map(|source| self.expression(source, &format!("validations[{at}].messageExpression")));
        let field = validation.field_path.as_deref().map(parse_field_path).transpose();
        Ok(Validation {
            name: validation.name.clone(),
            field: field.map_err(|problem| format!("validations[{at}].fieldPath: {problem}"))?.unwrap_or_default(),
            test: self.expression(&validation.expression, &format!("validations[{at}].expression"))?,
            message: message.map_or_else(|| format!("failed expression: {}", validation.expression.trim()), Into::into),
            message_expr: message_expr.transpose()?.map(|compiled| compiled.expr),
        })
    }

    fn mutation(&self, at: usize, mutation: &settings::Mutation) -> Result<(PatchType, Compiled), String> {
        let (patch_type, field, patch) = match (&mutation.apply_configuration, &mutation.json_patch) {
            (Some(patch), None) => (PatchType::ApplyConfiguration, "applyConfiguration", patch),
            (None, Some(patch)) => (PatchType::JsonPatch, "jsonPatch", patch),
            _ => return Err(format!("mutations[{at}]: give either applyConfiguration or jsonPatch")),
        };
        if mutation.patch_type.is_some_and(|stated| stated != patch_type) {
            return Err(format!("mutations[{at}].patchType: it does not go with {field}"));
        }
        Ok((patch_type, self.expression(&patch.expression, &format!("mutations[{at}].{field}.expression"))?))
    }

    fn annotation(&self, at: usize, annotation: &settings::AuditAnnotation) -> Result<Compiled, String> {
        let (key, is_plain) = (&annotation.key, |letter: char| letter.is_ascii_alphanumeric());
        let is_name = key.chars().all(|letter| is_plain(letter) || "-_.".contains(letter));
        if !is_name || key.len() > 63 || !key.starts_with(is_plain) || !key.ends_with(is_plain) {
            return Err(format!(
                "auditAnnotations[{at}].key: write up to 63 letters and digits, with -, _ or . only between them"
            ));
        }
        self.expression(&annotation.value_expression, &format!("auditAnnotations[{at}].valueExpression"))
    }
}

impl Rules {
    pub fn compile(settings: &Settings) -> Result<Self, String> {
        let all = settings.images().map_or_else(|| settings.variables.clone(), |it| it.around(&settings.variables));
        let names: Vec<&str> = all.iter().map(|variable| &*variable.name).collect();
        let dialect = if settings.kyverno.is_some() { Dialect::Kyverno } else { Dialect::Kubernetes };
        let knowing = |count: usize| Compiler { variables: &names[..count], dialect };
        let compiler = knowing(names.len());
        let variables = all.iter().enumerate().map(|(at, Named { name, expression })| {
            Ok((name.clone(), knowing(at).expression(expression, &format!("the variable {name}"))?.expr))
        });
        let exceptions = settings.kyverno.iter().flat_map(|kyverno| &kyverno.exceptions).map(|exception| {
            let compiled = knowing(0).conditions(&exception.match_conditions);
            compiled.map_err(|problem| format!("the exception {}: {problem}", exception.name))
        });
        let validations = settings.validations.iter().flatten().enumerate().map(|(at, it)| compiler.validation(at, it));
        let mutations = settings.mutations.iter().enumerate().map(|(at, it)| compiler.mutation(at, it));
        let annotations = settings.audit_annotations.iter().enumerate().map(|(at, it)| compiler.annotation(at, it));
        let generate = settings.generate.iter().flat_map(|generate| &generate.expressions).enumerate();
        let generate =
            generate.map(|(at, it)| compiler.expression(&it.expression, &format!("generate.expressions[{at}]")));
        let targets = settings.targets.as_ref();
        let target_expression = targets.and_then(|targets| targets.expression.as_ref());
        let params = Doc::from(settings.params.clone().unwrap_or_default());
        prepare_patterns(params.root());
        Ok(Self {
            params,
            variables: variables.collect::<Result<_, String>>()?,
            conditions: compiler.conditions(&settings.match_conditions)?,
            exceptions: exceptions.collect::<Result<_, _>>()?,
            validations: validations.collect::<Result<_, _>>()?,
            mutations: mutations.collect::<Result<_, _>>()?,
            annotations: annotations.collect::<Result<_, _>>()?,
            images: settings.images().map(|_| compiler.expression("images", "kyverno.images")).transpose()?,
            generate: generate.collect::<Result<_, _>>()?,
            target_expression: target_expression.map(|it| compiler.expression(it, "targets.expression")).transpose()?,
            target_conditions: compiler.conditions(targets.map_or(&[][..], |targets| &targets.match_conditions[..]))?,
        })
    }

    pub fn of(settings: &Settings) -> Result<&Self, Error> {
        settings.rules.get().ok_or_else(|| Error::new("the policy is not configured"))
    }

    /// The policy runs once for each.
    pub fn params<'a>(&'a self, settings: &Settings, review: &'a Review<'a>) -> Result<Vec<Node<'a>>, Error> {
        settings.param_ref.as_ref().map_or_else(|| Ok(vec![self.params.root()]), |reference| reference.find(review))
    }

    pub fn evaluator<'a>(&'a self, inputs: &ReviewInputs<'a>, trace: Trace) -> Evaluator<'a> {
        Evaluator::new(inputs.clone(), &self.variables, trace)
    }

    /// After a mutation. The API server works the variables out again, and Kyverno does not.
    pub fn go_on<'a>(&'a self, inputs: &ReviewInputs<'a>, evaluator: &mut Evaluator<'a>) {
        match inputs.kyverno {
            Some(_) => evaluator.set_inputs(inputs.clone()),
            None => *evaluator = self.evaluator(inputs, Trace::default()),
        }
    }

    /// All that decides whether the policy applies, and what its exceptions allow.
    pub fn all_conditions(&self) -> impl Iterator<Item = &Compiled> {
        self.exceptions.iter().flatten().chain(&self.conditions)
    }

    /// None unless the policy applies. The exceptions that match are put in `inputs`.
    pub fn start<'a>(
        &'a self,
        settings: &Settings,
        inputs: &mut ReviewInputs<'a>,
    ) -> Result<Option<Evaluator<'a>>, String> {
        let mut evaluator = self.evaluator(inputs, Trace::default());
        let applies = !self.is_excepted(settings, inputs, &mut evaluator)?
            && all_hold(settings, &self.conditions, &mut evaluator)?;
        Ok(applies.then_some(evaluator))
    }

    /// Whether an exception turns the policy off. The others that match are put in `inputs`.
    pub fn is_excepted<'a>(
        &'a self,
        settings: &Settings,
        inputs: &mut ReviewInputs<'a>,
        evaluator: &mut Evaluator<'a>,
    ) -> Result<bool, String> {
        let exceptions = inputs.kyverno.iter().flat_map(|kyverno| &kyverno.exceptions).zip(&self.exceptions);
        let mut matching = Vec::new();
        for (exception, conditions) in exceptions.filter(|(exception, _)| !exception.has_expired(inputs.review)) {
            match all_hold(settings, conditions, evaluator) {
                Ok(true) if exception.is_whole() => return Ok(true),
                Ok(true) => matching.push(exception),
                // Where errors let a request through, a broken exception must not turn the policy off.
                Err(error) if !settings.errors_are_violations || settings.reconciles() => return Err(error),
                _ => {}
            }
        }
        if !matching.is_empty() {
            inputs.exceptions = matching;
            evaluator.set_inputs(inputs.clone());
        }
        Ok(false)
    }
}

/// One that is false outweighs the errors of the others.
pub fn all_hold<'a>(
    settings: &Settings,
    conditions: &'a [Compiled],
    evaluator: &mut Evaluator<'a>,
) -> Result<bool, String> {
    let mut unsure = None;
    for condition in conditions {
        match condition.run(evaluator) {
            Ok(Value::Bool(false)) => return Ok(false),
            Ok(Value::Bool(true)) => {}
            Ok(other) if settings.reconciles() => {
                unsure = unsure.or(Some(format!(
                    "expression '{}' is a {}, not a bool",
                    condition.source,
                    other.type_name()
                )));
            }
            Ok(_) => {}
            Err(error) => unsure = unsure.or(Some(error)),
        }
    }
    unsure.map_or(Ok(true), Err)
}

impl Compiled {
    pub fn run<'a>(&'a self, evaluator: &mut Evaluator<'a>) -> Result<Value<'a>, String> {
        evaluator.eval(&self.expr).map_err(|fault| format!("expression '{}' resulted in error: {fault}", self.source))
    }
}
