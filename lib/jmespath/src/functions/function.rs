//! A function's signature, and the arguments of one call.

use regex_lite::Regex;
use stile_values::Kind;

use crate::scope::{Error, Fault, Outcome, Scope};
use crate::value::{Text, Value};

/// A set of the kinds that a parameter takes, and of flags.
pub type Parameter = u16;

const fn bit(kind: Kind) -> Parameter {
    1 << kind as u16
}

pub const NUMBER: Parameter = bit(Kind::Number);
pub const STRING: Parameter = bit(Kind::String);
pub const LIST: Parameter = bit(Kind::List);
pub const MAP: Parameter = bit(Kind::Map);
pub const ANY: Parameter = bit(Kind::Null) | bit(Kind::Bool) | NUMBER | STRING | LIST | MAP;
/// The parameter may be repeated.
pub const MANY: Parameter = 1 << 8;
/// `&key`, which arrives as a list.
pub const KEY: Parameter = 1 << 9 | LIST;
pub const REGEX: Parameter = 1 << 10 | STRING;

type Run = for<'c, 'a> fn(&Call<'c, 'a>) -> Outcome<'a>;

pub struct Function {
    pub name: &'static str,
    parameters: &'static [Parameter],
    run: Run,
}

pub const fn function(name: &'static str, parameters: &'static [Parameter], run: Run) -> Function {
    Function { name, parameters, run }
}

impl Function {
    fn parameter(&self, index: usize) -> Parameter {
        self.parameters.get(index).or(self.parameters.last()).copied().unwrap_or(ANY)
    }

    /// Takes, for each argument, whether it starts with `&`.
    pub fn check(&self, references: &[bool]) -> Result<(), String> {
        let (name, wanted, given) = (self.name, self.parameters.len(), references.len());
        let repeats = self.parameter(wanted) & MANY != 0;
        // Kyverno ignores what is passed to a function that takes nothing.
        if given < wanted || given > wanted && wanted > 0 && !repeats {
            let (least, plural) = (if repeats { "at least " } else { "" }, if wanted == 1 { "" } else { "s" });
            return Err(format!("{name} takes {least}{wanted} argument{plural}, not {given}"));
        }
        match (0..given).find(|index| references[*index] != (self.parameter(*index) == KEY)) {
            Some(index) => {
                let verb = if references[index] { "cannot" } else { "must" };
                Err(format!("argument {} of {name} {verb} start with '&'", index + 1))
            }
            None => Ok(()),
        }
    }

    /// The first argument as a regular expression, if it is a literal and the function takes one.
    pub fn compile(&self, literal: Option<&str>) -> Result<Option<Box<Regex>>, String> {
        let compiled = literal.filter(|_| self.parameter(0) == REGEX).map(compile).transpose();
        compiled.map(|pattern| pattern.map(Box::new)).map_err(|problem| format!("{}: {problem}", self.name))
    }

    pub fn call<'a>(&self, call: &Call<'_, 'a>) -> Outcome<'a> {
        let name = self.name;
        for (index, argument) in call.arguments.iter().enumerate() {
            let takes = |kind: &Kind| self.parameter(index) & bit(*kind) != 0;
            if !takes(&argument.kind()) {
                let kinds = [Kind::String, Kind::Number, Kind::List, Kind::Map];
                let wanted = kinds.into_iter().filter(takes).map(Kind::noun).collect::<Vec<_>>().join(" or ");
                let (place, found) = (index + 1, argument.kind().noun());
                return Err(Fault::Invalid(format!("argument {place} of {name} must be {wanted}, not {found}")));
            }
        }
        match (self.run)(call) {
            Ok(Value::Number(number)) if !number.is_finite() => {
                Err(Fault::Invalid(format!("{name}: the result is not a finite number")))
            }
            Err(Fault::Invalid(problem)) => Err(Fault::Invalid(format!("{name}: {problem}"))),
            Err(Fault::Fatal(Error::Unable(problem))) => Err(Fault::fatal(format!("{name}: {problem}"))),
            outcome => outcome,
        }
    }
}

pub fn compile(source: &str) -> Result<Regex, String> {
    stile_go::regex::compile(source).map_err(|error| format!("cannot use the pattern: {error}"))
}

/// The arguments have the number and the kinds that the signature asks for.
pub struct Call<'c, 'a> {
    pub arguments: &'c [Value<'a>],
    pub pattern: Option<&'c Regex>,
    pub scope: &'c dyn Scope<'a>,
}

impl<'a> Call<'_, 'a> {
    pub fn value(&self, index: usize) -> &Value<'a> {
        &self.arguments[index]
    }

    pub fn str(&self, index: usize) -> &str {
        self.value(index).as_str().unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> f64 {
        self.value(index).as_f64().unwrap_or_default()
    }

    /// A string, or a number as one.
    pub fn text(&self, index: usize) -> Text<'a> {
        as_text(self.value(index)).unwrap_or(Text::Borrowed(""))
    }
}

pub fn as_text<'a>(value: &Value<'a>) -> Option<Text<'a>> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(value) => Some(value.to_string().into()),
        // Kyverno rounds to 32 bits here. That would change a large ID, so whole numbers are spared.
        Value::Number(number) if number.fract() == 0.0 => Some(number.to_string().into()),
        Value::Number(number) => Some((*number as f32).to_string().into()),
        _ => None,
    }
}
