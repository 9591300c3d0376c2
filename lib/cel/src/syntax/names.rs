//! What a name stands for.

use std::collections::BTreeSet;

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Access, Expr};
use crate::input::Input;
use crate::library::Dialect;
use crate::value::{Text, Value};

const TYPES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

impl<'s> Parser<'s> {
    #[inline(never)]
    pub fn name(&mut self, word: &'s str) -> Parsed {
        let at = self.at - 1;
        if self.is_at(0, "(") {
            return self.function(word, at);
        }
        if let Some(depth) = self.locals.iter().rev().position(|local| *local == word) {
            return Ok(Expr::Local(depth));
        }
        if let Some(input) = Input::named(word) {
            return Ok(Expr::Input(input));
        }
        // A variable whose name starts with `$` is the engine's own, and goes by the rest of that name.
        if let Some(place) = self.variables.iter().position(|known| known.strip_prefix('$') == Some(word)) {
            let variable = Expr::Variable(place);
            return if word == "images" { self.resolve("$images", false, vec![variable], at) } else { Ok(variable) };
        }
        match word {
            "authorizer" => self.authorizer(at),
            "variables" => self.variable(),
            "Object" | "JSONPatch" => self.initialiser(word),
            "exceptions" if self.dialect == Dialect::Kyverno => self.resolve("$exceptions", false, Vec::new(), at),
            _ if self.is_at(0, ".") && self.is_at(2, "(") => {
                self.at += 1;
                let name = format!("{word}.{}", self.word()?);
                self.function(&name, at)
            }
            _ => self.type_name(word, at),
        }
    }

    /// What it takes from the request is spelled out as arguments, so that a trace has it.
    fn authorizer(&mut self, at: usize) -> Parsed {
        let of_request = |field: &str| Expr::Child {
            parent: Expr::Input(Input::Request).into(),
            key: Expr::Constant(Value::text(field)).into(),
            access: Access::Optional,
        };
        let mut arguments = vec![of_request("userInfo")];
        if self.is_at(0, ".") && matches!(self.peek(1), Token::Word("requestResource")) {
            self.at += 2;
            arguments.extend(["resource", "subResource", "namespace", "name"].map(of_request));
        }
        self.resolve("$authorizer", false, arguments, at)
    }

    /// From after its first word. With no braces, it is the type.
    #[inline(never)]
    fn initialiser(&mut self, first: &str) -> Parsed {
        let mut name = first.to_owned();
        while first == "Object" && self.take(".") {
            name.extend([".", self.word()?]);
        }
        let at = self.at;
        if !self.take("{") {
            return Ok(Expr::Constant(Value::Type(Text::Made(name.into()))));
        }
        let fields = self.until("}", |parser| {
            let (is_optional, at, field) = (parser.take("?"), parser.at, parser.word()?);
            parser.expect(":")?;
            let value = parser.expression()?;
            Ok((field.to_owned(), parser.marked(at, value), is_optional))
        })?;
        let mut seen = BTreeSet::new();
        for (field, ..) in &fields {
            if first == "JSONPatch" && !["op", "path", "from", "value"].contains(&&**field) {
                return self.refuse(at, format!("a JSONPatch has op, path, from and value, and no {field}"));
            }
            if !seen.insert(field) {
                return self.refuse(at, format!("the field {field} is given twice"));
            }
        }
        Ok(Expr::Object(name, fields))
    }

    /// From after its first word.
    fn type_name(&mut self, first: &str, at: usize) -> Parsed {
        let mut name = first.to_owned();
        while TYPES.iter().any(|known| known.strip_prefix(&name).is_some_and(|rest| rest.starts_with('.')))
            && self.take(".")
        {
            name = format!("{name}.{}", self.word()?);
        }
        match TYPES.into_iter().find(|known| *known == name) {
            Some(known) => Ok(Expr::Constant(Value::Type(Text::Borrowed(known)))),
            None => self.refuse(at, format!("nothing is named {name}")),
        }
    }

    fn variable(&mut self) -> Parsed {
        self.expect(".")?;
        let (is_optional, name) = (self.take("?"), self.word()?);
        match self.variables.iter().rposition(|known| *known == name) {
            Some(place) if is_optional => self.resolve("optional.of", false, vec![Expr::Variable(place)], self.at - 1),
            Some(place) => Ok(Expr::Variable(place)),
            None => self.refuse(self.at - 1, format!("no variable named {name} comes before this")),
        }
    }
}
