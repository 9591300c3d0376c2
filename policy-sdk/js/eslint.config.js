const rules = ["eqeqeq", "no-undef", "no-unreachable", "no-unused-vars", "no-var", "prefer-const"];

export default [{ rules: Object.fromEntries(rules.map((rule) => [rule, "error"])) }];
