use stile_values::Doc;

use super::Operator;

#[test]
fn operators_hold_as_in_kyverno() {
    let cases = Doc::parse(include_str!("cases.json")).unwrap();
    for case in cases.root().items() {
        let [key, name, value, wanted] = case.items().collect::<Vec<_>>()[..] else { panic!("{case}") };
        let operator = Operator::parse(name.as_str().unwrap()).unwrap();
        assert_eq!(Some(operator.holds(&key.into(), &value.into())), wanted.as_bool(), "{case}");
    }
}

#[test]
fn an_unknown_operator_is_refused_by_name() {
    assert!(
        Operator::parse("Contains")
            .err()
            .unwrap()
            .starts_with("there is no operator \"Contains\"; the operators are Equals, ")
    );
}
