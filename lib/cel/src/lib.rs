//! An interpreter for CEL, with Kubernetes' libraries and Kyverno's.
//!
//! It reads a request in its flat form, where it lies, and words its errors as the API server does.

mod eval;
mod field_path;
mod input;
mod library;
mod operators;
mod syntax;
mod trace;
mod value;

pub use self::eval::Evaluator;
pub use self::field_path::parse_field_path;
pub use self::input::{Input, Inputs};
pub use self::library::{Dialect, Function, prepare_patterns};
pub use self::operators::Operator;
pub use self::syntax::{Access, Expr, Fold, Loop, outline, parse};
pub use self::trace::{Basis, Trace};
pub use self::value::{Fault, Outcome, Value, fault};
