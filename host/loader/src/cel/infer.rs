//! Working out the type of an expression, and noting what cannot be right in it.

use stile_cel::{Access, Expr, Fold, Input, Loop, Operator, Value};
use stile_values::pointer;

use super::fields::{MAX_SEARCHED, Problem};
use super::subjects::Subjects;
use super::types::{Class, Form, Leaf, Type};

/// For one policy, since a team may write any. A step is about one look into a schema.
const MAX_STEPS: usize = 400_000;
/// A chain of operators nests as deep as it is long.
const MAX_DEPTH: usize = 150;

const STRING_METHODS: [&str; 8] =
    ["contains", "endsWith", "lowerAscii", "matches", "split", "startsWith", "trim", "upperAscii"];

pub struct Checker<'a> {
    pub subjects: Subjects<'a>,
    pub variables: Vec<Type<'a>>,
    pub problems: Vec<Problem>,
    locals: Vec<Type<'a>>,
    /// The field of an initialiser whose value is being read.
    target: Option<Type<'a>>,
    /// The offset of the last field or operator that was passed.
    at: usize,
    depth: usize,
    steps: usize,
}

impl<'a> Checker<'a> {
    pub fn new(subjects: Subjects<'a>) -> Self {
        Self {
            subjects,
            variables: Vec::new(),
            problems: Vec::new(),
            locals: Vec::new(),
            target: None,
            at: 0,
            depth: 0,
            steps: 0,
        }
    }

    pub fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS
    }

    pub fn expression(&mut self, expr: &Expr) -> Type<'a> {
        self.at = 0;
        self.infer(expr)
    }

    pub fn expect(&mut self, found: &Type<'a>, wanted: Class, at: usize) {
        if let Some(class) = found.class().filter(|class| *class != wanted) {
            self.mismatch(format!("expected {}, found {}", wanted.noun(), class.noun()), [class, wanted], at);
        }
    }

    fn mismatch(&mut self, cause: String, classes: [Class; 2], at: usize) {
        let hint = match classes {
            [Class::Optional, _] | [_, Class::Optional] => "; take its value with orValue()",
            [Class::Number | Class::Bool, Class::String] => "; convert it with string()",
            _ => "",
        };
        self.problems.push(Problem::wrong_type(cause + hint, at));
    }

    fn infer(&mut self, expr: &Expr) -> Type<'a> {
        if self.depth == MAX_DEPTH || self.is_spent() {
            return Type::any();
        }
        self.depth += 1;
        let found = self.infer_within_limits(expr);
        self.depth -= 1;
        self.steps += 1 + found.0.len();
        found
    }

    fn infer_within_limits(&mut self, expr: &Expr) -> Type<'a> {
        match expr {
            Expr::Constant(value) => of_constant(value),
            Expr::Input(Input::Object | Input::OldObject) => self.subjects.object.clone(),
            Expr::Input(Input::Request) => self.subjects.request.clone(),
            Expr::Input(Input::Namespace) => self.subjects.namespace.clone(),
            Expr::Input(Input::Params) => Type::any(),
            Expr::Variable(place) => self.variables.get(*place).cloned().unwrap_or_else(Type::any),
            Expr::Local(depth) => self.locals.iter().rev().nth(*depth).cloned().unwrap_or_else(Type::any),
            Expr::At(at, inner) => {
                self.at = *at;
                self.infer(inner)
            }
            Expr::Child { parent, key, access } => self.child(parent, key, *access),
            Expr::Not(inner) => self.tests([&**inner]),
            Expr::Negate(inner) => self.infer(inner),
            Expr::Binary(operator, left, right) => self.binary(*operator, left, right),
            Expr::Logic { terms, .. } => self.tests(terms),
            Expr::Choice(test, yes, no) => {
                self.tests([&**test]);
                self.infer(yes).or(self.infer(no))
            }
            Expr::List(items) => self.list(items),
            Expr::Map(entries) if entries.is_empty() => Type::default(),
            Expr::Map(entries) => {
                let outer = self.target.replace(Type::any());
                entries.iter().flat_map(|(key, value, _)| [key, value]).for_each(|part| _ = self.infer(part));
                self.target = outer;
                Type::any()
            }
            Expr::Object(name, fields) => self.initialiser(name, fields),
            Expr::Call(overloads, arguments) => {
                self.call(overloads.first().map_or("dyn", |function| function.name()), arguments)
            }
            Expr::Or { optional, otherwise, unwraps } => {
                let first = self.infer(optional);
                let first = if *unwraps { first.without(Class::Optional) } else { first };
                first.or(self.infer(otherwise))
            }
            Expr::Bind(value, body) => {
                let value = self.infer(value);
                self.locals.push(value);
                let found = self.infer(body);
                self.locals.pop();
                found
            }
            Expr::Loop(each) => self.each(each),
        }
    }

    fn tests<'e>(&mut self, terms: impl IntoIterator<Item = &'e Expr>) -> Type<'a> {
        for term in terms {
            let found = self.infer(term);
            self.expect(&found, Class::Bool, self.at);
        }
        Type::scalar(Class::Bool)
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Type<'a> {
        let mut types = Vec::new();
        for argument in arguments {
            let found = self.infer(argument);
            if types.is_empty() && STRING_METHODS.contains(&name) {
                self.expect(&found, Class::String, self.at);
            }
            types.push(found);
        }
        of_call(name, types)
    }

    fn list(&mut self, items: &[(Expr, bool)]) -> Type<'a> {
        let mut all = Type::default();
        for (item, is_optional) in items {
            let item = self.infer(item);
            self.steps += all.0.len();
            all = all.or(if *is_optional { item.without(Class::Optional) } else { item });
        }
        all.inside(Class::List)
    }

    fn child(&mut self, parent: &Expr, key: &Expr, access: Access) -> Type<'a> {
        let of_parent = self.infer(parent);
        self.infer(key);
        let is_optional = access == Access::Optional || of_parent.class() == Some(Class::Optional);
        let is_unsure = !is_optional && of_parent.0.iter().any(|form| form.class() == Some(Class::Optional));
        let of_parent = of_parent.without(Class::Optional);
        let found = match (parent, text_of(key)) {
            (Expr::Input(Input::Request), Some("object" | "oldObject")) => self.subjects.object.clone(),
            (_, Some(name)) => self.field(&of_parent, name),
            (_, None) => of_parent.map(Form::element),
        };
        match access {
            Access::Test => Type::scalar(Class::Bool),
            _ if is_optional => found.inside(Class::Optional),
            _ if is_unsure => found.clone().or(found.inside(Class::Optional)),
            _ => found,
        }
    }

    fn field(&mut self, parent: &Type<'a>, name: &str) -> Type<'a> {
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        self.steps += parent.0.len();
        for form in &parent.0 {
            match (&form.leaf, form.class()) {
                (_, None) => found.push(Form::bare(Leaf::Any)),
                (Leaf::Map(place), Some(Class::Map)) => match place.field(name) {
                    Some(field) => found.push(field),
                    None => lacking.push(place),
                },
                _ => {}
            }
        }
        if !found.is_empty() || parent.0.is_empty() {
            return found.into_iter().collect();
        }
        if !lacking.is_empty() {
            self.steps += MAX_SEARCHED * 16;
            self.problems.push(Problem::no_field(&lacking, name, self.at));
        } else if let Some(class) = parent.class() {
            let hint = if class == Class::List { "; go through its items with all() or exists()" } else { "" };
            self.problems.push(Problem::wrong_type(format!("{} has no fields{hint}", class.noun()), self.at));
        }
        Type::any()
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Type<'a> {
        use Operator::{Divide, Equal, In, Minus, Plus, Remainder, Times, Unequal};
        let (of_left, of_right) = (self.infer(left), self.infer(right));
        let at = if let Expr::At(at, _) = right { *at } else { self.at };
        let of_right = if operator == In { self.member(text_of(left), of_right, at) } else { of_right };
        let classes = of_left.class().zip(of_right.class()).filter(|(a, b)| a != b);
        if let Some((a, b)) = classes {
            let (verb, converts) = match operator {
                Equal | Unequal | In => ("are never equal", false),
                Plus => ("cannot be added", true),
                _ => ("do not go together here", false),
            };
            let cause = format!("{} and {} {verb}", a.noun(), b.noun());
            // The hint to convert is for a message that is being put together.
            self.mismatch(cause, if (a == Class::String) == converts { [b, a] } else { [a, b] }, at);
        }
        match operator {
            Plus | Minus | Times | Divide | Remainder if classes.is_some() => Type::any(),
            Plus if [&of_left, &of_right].iter().any(|side| side.class() == Some(Class::String)) => {
                Type::scalar(Class::String)
            }
            Plus | Minus | Times | Divide | Remainder => of_left.or(of_right),
            _ => Type::scalar(Class::Bool),
        }
    }

    /// What `in` compares its left side with. `key` is that side, if it is a plain string.
    fn member(&mut self, key: Option<&str>, range: Type<'a>, at: usize) -> Type<'a> {
        if range.class() == Some(Class::Map) {
            self.at = at;
            if let Some(key) = key {
                self.field(&range, key);
            }
            return Type::scalar(Class::String);
        }
        if range.may_be(Class::Map) {
            return Type::any();
        }
        self.expect(&range, Class::List, at);
        range.map(Form::element)
    }

    fn each(&mut self, each: &Loop) -> Type<'a> {
        let (range, outer) = (self.infer(&each.range), self.locals.len());
        if matches!(each.fold, Fold::OptionalMap | Fold::OptionalFlatMap) {
            self.locals.push(range.clone().without(Class::Optional));
        } else {
            if !range.may_be(Class::Map) {
                self.expect(&range, Class::List, self.at);
            }
            if each.takes_both {
                self.locals.push(Type::any());
            }
            self.locals.push(range.clone().map(|form| match form.class() {
                Some(Class::Map) if !each.takes_both => Form::bare(Leaf::Scalar(Class::String)),
                _ => form.element(),
            }));
        }
        self.tests(&each.filter);
        let is_decision = matches!(each.fold, Fold::All | Fold::Exists);
        let body = if is_decision { self.tests([&each.body]) } else { self.infer(&each.body) };
        self.locals.truncate(outer);
        match each.fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => Type::scalar(Class::Bool),
            Fold::List => body.inside(Class::List),
            Fold::SortBy => range,
            Fold::OptionalMap => body.inside(Class::Optional),
            Fold::OptionalFlatMap => body,
            Fold::Map | Fold::MapEntries => Type::any(),
        }
    }

    fn initialiser(&mut self, name: &str, fields: &[(String, Expr, bool)]) -> Type<'a> {
        let outer = self.target.take();
        let made = outer.clone().map_or_else(|| self.named(name), |target| target.without(Class::List));
        let mut patched = None;
        for (field, value, _) in fields {
            if let Expr::At(at, _) = value {
                self.at = *at;
            }
            let target = match (name, field.as_str(), text_of(value)) {
                // A test of `/` is the usual way to patch nothing.
                ("JSONPatch", "path", Some(path)) if path != "/" => patched.insert(self.follow(path)).clone(),
                ("JSONPatch", "from", Some(path)) if path != "/" => self.follow(path),
                ("JSONPatch", "value", _) => match (patched.take(), unmarked(value)) {
                    (Some(place), _) => place,
                    (None, Expr::Object(name, _)) if name.contains('.') => self.named(name),
                    _ => Type::any(),
                },
                ("JSONPatch", ..) => Type::any(),
                _ if made.class() == Some(Class::Map) => self.field(&made, field),
                _ => Type::any(),
            };
            self.assign(target, value);
        }
        self.target = outer;
        Type::any()
    }

    /// Only a map that is itself the value has the target's fields. One deeper in the expression may be a table.
    fn assign(&mut self, target: Type<'a>, value: &Expr) {
        if self.is_spent() {
            return;
        }
        match (unmarked(value), target.class()) {
            (Expr::List(items), Some(Class::List)) => {
                items.iter().for_each(|(item, _)| self.assign(target.clone().without(Class::List), item));
            }
            (Expr::Map(entries), Some(Class::Map)) => {
                for (key, entry, _) in entries {
                    self.infer(key);
                    let field = text_of(key).map_or_else(Type::any, |name| self.field(&target, name));
                    self.assign(field, entry);
                }
            }
            _ => {
                self.target = Some(target);
                self.infer(value);
            }
        }
    }

    /// The name of a type is a path through the object. The engine takes no notice of it, so a wrong one does no harm.
    fn named(&mut self, name: &str) -> Type<'a> {
        let (known, mut found) = (self.problems.len(), self.subjects.object.clone());
        for step in name.split('.').skip(1) {
            found = self.field(&found, step).without(Class::List);
        }
        self.problems.truncate(known);
        found
    }

    /// A JSON Pointer into the object.
    fn follow(&mut self, path: &str) -> Type<'a> {
        let mut found = self.subjects.object.clone();
        for step in pointer::segments(path).into_iter().flatten() {
            let is_index = found.0.iter().any(|form| form.class() == Some(Class::List));
            found = if is_index { found.map(Form::element) } else { self.field(&found, &step) };
        }
        found
    }
}

fn unmarked(expr: &Expr) -> &Expr {
    if let Expr::At(_, inner) = expr { inner } else { expr }
}

fn text_of(expr: &Expr) -> Option<&str> {
    unmarked(expr).as_text()
}

fn of_constant<'a>(value: &Value<'_>) -> Type<'a> {
    match value {
        Value::Null => Type::default(),
        Value::Bool(_) => Type::scalar(Class::Bool),
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => Type::scalar(Class::Number),
        Value::String(_) => Type::scalar(Class::String),
        Value::List(list) => list.items().flat_map(|item| of_constant(&item).inside(Class::List).0).collect(),
        _ => Type::any(),
    }
}

/// A method's receiver is its first argument.
fn of_call<'a>(name: &str, arguments: Vec<Type<'a>>) -> Type<'a> {
    let count = arguments.len();
    let first = arguments.into_iter().next().unwrap_or_else(Type::any);
    match name {
        "bool" | "contains" | "endsWith" | "hasValue" | "matches" | "startsWith" => Type::scalar(Class::Bool),
        "double" | "indexOf" | "int" | "lastIndexOf" | "size" | "uint" => Type::scalar(Class::Number),
        "format" | "join" | "lowerAscii" | "replace" | "string" | "substring" | "trim" | "upperAscii" => {
            Type::scalar(Class::String)
        }
        "findAll" | "split" => Type::scalar(Class::String).inside(Class::List),
        "distinct" | "reverse" | "slice" | "sort" => first,
        "first" | "last" => first.map(Form::element).inside(Class::Optional),
        "flatten" if count == 1 => first.map(|form| form.element().without(Class::List)).inside(Class::List),
        "optional.of" | "optional.ofNonZeroValue" => first.inside(Class::Optional),
        "value" => first.without(Class::Optional),
        _ => Type::any(),
    }
}
