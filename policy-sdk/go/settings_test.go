package policy_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"stile/policy"
	"stile/policy/internal/settings"
	"stile/policy/policytest"
)

type limit struct {
	Resource string          `json:"resource" enum:"cpu,memory"`
	Most     policy.Quantity `json:"most" default:"1Gi" description:"The highest limit."`
}

type common struct {
	Teams []string `json:"teams" default:"[\"a\", \"b\"]"`
}

type everything struct {
	common
	Limits  []limit                       `json:"limits,omitempty"`
	Spare   limit                         `json:"spare,omitzero"`
	Count   *int8                         `json:"count"`
	Strict  bool                          `json:"strict" default:"true"`
	Wait    time.Duration                 `json:"wait" default:"90s"`
	Pattern *regexp.Regexp                `json:"pattern"`
	Trusted map[string]policy.ImagePrefix `json:"trusted,omitempty"`
	Extra   any                           `json:"extra,omitempty"`
}

func load[S any](text string) (loaded S, err error) {
	_, err = policytest.Load(policy.Policy[S]{
		Configure: func(s *S) error { loaded = *s; return nil },
		Validate:  func(S, *policy.Review) error { return nil },
	}, text)
	return loaded, err
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestDefaultsApplyAtEveryDepthAndGiveWayToZeroValues(t *testing.T) {
	s, err := load[everything](``)
	equal(t, "defaults", []any{err, s.Teams, s.Spare.Most, s.Count, s.Strict, s.Wait}, "[<nil> [a b] 1Gi <nil> true 1m30s]")

	s, err = load[everything](`{"teams": [], "strict": false, "count": 2.0, "pattern": "^a", "extra": 9007199254740993,
		"limits": [{"resource": "cpu", "most": 0.5}, {"resource": "memory"}], "trusted": {"hub": "nginx"}}`)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.Teams, s.Strict, *s.Count, s.Pattern, s.Extra, s.Limits, s.Trusted}
	equal(t, "given", got, "[[] false 2 ^a 9007199254740993 [{cpu 500m} {memory 1Gi}] map[hub:nginx]]")
}

func TestAWrongSettingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"Strict": true}`:                  "Strict: unknown setting",
		`{"strict": null}`:                  "strict: expected a boolean, found null",
		`{"teams": ["a", 1]}`:               "teams[1]: expected a string, found a number",
		`{"limits": [{}]}`:                  "limits[0].resource: it is required",
		`{"limits": [{"resource": "gpu"}]}`: `limits[0].resource: "gpu" is not one of cpu, memory`,
		`{"count": 300}`:                    "count: 300 does not fit the type int8",
		`{"wait": "soon"}`:                  `wait: "soon" is not a duration`,
		`{"pattern": "("}`:                  "pattern: error parsing regexp",
		`{"trusted": {"hub": "a.io/*"}}`:    `trusted.hub: "a.io/*" is not a valid image name`,
		`[]`:                                "settings: expected a map, found a list",
		`{} {}`:                             "not JSON",
	} {
		_, err := load[everything](text)
		failsWith(t, err, want)
	}
}

type team string

func (name *team) UnmarshalText(text []byte) error {
	if *name = team(text); *name != "shop" {
		return errors.New("no such team")
	}
	return nil
}

func TestTheKeysOfAMapAreParsedToo(t *testing.T) {
	type quotas struct {
		Pods map[team]int `json:"pods"`
	}
	s, err := load[quotas](`{"pods": {"shop": 1}}`)
	equal(t, err, s.Pods, "map[shop:1]")
	_, err = load[quotas](`{"pods": {"shpo": 1}}`)
	failsWith(t, err, "pods.shpo: no such team")
}

func TestAnUnusableTypeIsNamed(t *testing.T) {
	type tree struct {
		Children []tree `json:"children"`
	}
	_, err := load[tree](``)
	failsWith(t, err, "cannot contain itself")
	_, err = load[struct{ MaxSize int }](``)
	failsWith(t, err, `json:"maxSize"`)
	_, err = load[struct {
		Done chan int `json:"done"`
	}](``)
	failsWith(t, err, "Done: a setting cannot be of the type chan int")
	_, err = load[struct {
		Most policy.Quantity `json:"most" default:"1GB"`
	}](`{"most": 1}`)
	failsWith(t, err, `its default is wrong: most: "1GB" is not a quantity`)
}

func TestTheSchemaFollowsTheTags(t *testing.T) {
	schema, err := settings.Schema(reflect.TypeFor[limit]())
	text, _ := json.Marshal(schema)
	equal(t, err, string(text), `{"additionalProperties":false,"properties":{"most":{"default":"1Gi",`+
		`"description":"The highest limit.","format":"quantity","type":["string","number"]},`+
		`"resource":{"enum":["cpu","memory"]}},"required":["resource"],"type":"object"}`)
}

func TestAPolicyMayRefuseToLoad(t *testing.T) {
	var p policy.Policy[none]
	_, err := policytest.Load(p, ``)
	failsWith(t, err, "a policy needs Mutate, Validate")
	p.Validate = func(none, *policy.Review) error { return nil }
	p.HooksInUse = func(none) []string { return []string{"Validate"} }
	_, err = policytest.Load(p, ``)
	failsWith(t, err, `HooksInUse names "Validate"`)
	p.Configure = func(*none) error { return errors.New("no good") }
	_, err = policytest.Load(p, ``)
	failsWith(t, err, "no good")
}
