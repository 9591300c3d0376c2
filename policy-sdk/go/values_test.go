package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"stile/policy"
)

// sharedCases reads the cases that all SDKs share. A null result stands for an error.
func sharedCases(t *testing.T, name string) [][]any {
	var cases map[string][][]any
	text, err := os.ReadFile("../value-cases.json")
	if err == nil {
		err = json.Unmarshal(text, &cases)
	}
	if len(cases[name]) == 0 {
		t.Fatalf("no cases of %s: %v", name, err)
	}
	return cases[name]
}

func unlessError(value any, err error) any {
	if err != nil {
		return nil
	}
	return value
}

func equal(t *testing.T, what, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%v:\n got %v\nwant %v", what, got, want)
	}
}

func TestQuantities(t *testing.T) {
	for _, c := range sharedCases(t, "quantities") {
		equal(t, c[0], unlessError(policy.ParseQuantity(c[0].(string))), c[1])
	}
	for _, c := range sharedCases(t, "arithmetic") {
		a, b := policy.MustParseQuantity(c[0].(string)), policy.MustParseQuantity(c[1].(string))
		equal(t, c, []any{a.Add(b), a.Mul(b), a.Add(b).Sub(b).Cmp(a)}, []any{c[2], c[3], 0})
	}
	equal(t, "1Ki", policy.MustParseQuantity("1Ki").Cmp(policy.NewQuantity(1024)), 0)
	equal(t, "900m", policy.MustParseQuantity("900m").Cmp(policy.NewQuantity(1)), -1)
}

func TestImages(t *testing.T) {
	for _, c := range sharedCases(t, "images") {
		image, err := policy.ParseImage(c[0].(string))
		equal(t, c[0], []any{unlessError(image, err), unlessError(image.IsLatest(), err)}, c[1:])
	}
	for _, c := range sharedCases(t, "prefixes") {
		image, _ := policy.ParseImage(c[1].(string))
		prefix, err := policy.ParseImagePrefix(c[0].(string))
		equal(t, c, unlessError(prefix.Matches(image), err), c[2])
	}
}
