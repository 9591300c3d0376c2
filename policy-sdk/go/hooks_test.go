package policy_test

import (
	"testing"
	"time"

	"stile/policy"
	"stile/policy/policytest"
)

type none struct{}

var deployment = policytest.Request{Object: `{
	"metadata": {"name": "web", "labels": {"a.io/b~": "shop"}},
	"spec": {"replicas": 3, "paused": false, "ratio": 0.5, "template": {"spec": {
		"containers": [{"name": "app", "image": "nginx", "args": ["-v"]}], "initContainers": [{"name": "init"}]}}}}`}

func loaded(t *testing.T, p policy.Policy[none]) *policytest.Loaded {
	l, err := policytest.Load(p, ``)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func validate(t *testing.T, run func(*policy.Review)) ([]policytest.Violation, error) {
	hook := func(_ none, r *policy.Review) error { run(r); return nil }
	return loaded(t, policy.Policy[none]{Rules: map[string]string{"rule": ""}, Validate: hook}).Validate(deployment)
}

func pair(value any, ok bool) []any { return []any{value, ok} }

func TestFieldsTellAbsentFromZeroAndKnowTheirPaths(t *testing.T) {
	violations, err := validate(t, func(r *policy.Review) {
		spec := r.Object().Get("spec")
		equal(t, "false", pair(spec.Get("paused").Bool()), pair(false, true))
		equal(t, "absent", pair(spec.Get("no", "such").Bool()), pair(false, false))
		equal(t, "integer", pair(spec.Get("replicas").Int()), pair(3, true))
		equal(t, "quantity", pair(spec.Get("ratio").Quantity()), pair("500m", true))
		equal(t, "request", []any{r.Operation(), r.Namespace(), r.Now().Year(), r.OldObject().IsSet()}, "[CREATE default 2030 false]")
		for _, label := range r.Object().Get("metadata", "labels").Entries() {
			r.Violationf("rule", label, "not %s", label)
		}
		for _, container := range r.Pod().Containers() {
			var decoded struct{ Args []string }
			equal(t, "decoding", container.Decode(&decoded), nil)
			r.Violationf("rule", container, "%v", decoded.Args)
		}
	})
	equal(t, err, violations, "[{rule /metadata/labels/a.io~1b~0 not shop} "+
		"{rule /spec/template/spec/initContainers/0 []} {rule /spec/template/spec/containers/0 [-v]}]")
}

func TestAMistakeFailsTheHookThatIgnoresIt(t *testing.T) {
	for want, run := range map[string]func(*policy.Review){
		"/object/spec/replicas: expected a string, found a number": func(r *policy.Review) { r.Object().Get("spec", "replicas").Text() },
		"/object/spec/paused: expected a map":                      func(r *policy.Review) { r.Object().Get("spec", "paused", "x") },
		"expected an integer, found 0.5":                           func(r *policy.Review) { r.Object().Get("spec", "ratio").Int() },
		`"web" is not a quantity`:                                  func(r *policy.Review) { r.Object().Get("metadata", "name").Quantity() },
		"this policy is for Pods":                                  func(r *policy.Review) { r.OldObject().Pod() },
		"/object/spec: json: cannot unmarshal number":              func(r *policy.Review) { _ = r.Object().Get("spec").Decode(&struct{ Replicas string }{}) },
		"/object/metadata/labels: expected a list":                 func(r *policy.Review) { r.Append(r.Object().Get("metadata", "labels"), "x") },
		"unsupported type":                                         func(r *policy.Review) { r.Set(r.Object(), func() {}) },
		"only Mutate":                                              func(r *policy.Review) { r.Set(r.Object(), 1) },
		`"other" is not among`:                                     func(r *policy.Review) { r.Violation("other", r.Object(), "") },
		"a lookup needs Stile":                                     func(r *policy.Review) { r.Get("Pod", "shop", "web") },
		"the query for Pod needs either a Namespace":               func(r *policy.Review) { r.Lookup(policy.Query{Kind: "Pod"}) },
		"the query for core/pods needs either":                     func(r *policy.Review) { _ = r.Sum(policy.Query{Resource: "core/pods"}, policy.CountPods())[0] },
		"the query for Job needs either":                           func(r *policy.Review) { r.Lookup(policy.Query{Kind: "Job", Namespace: "a", AllNamespaces: true}) },
	} {
		_, err := validate(t, run)
		failsWith(t, err, want)
	}
}

func TestChangesApplyInOrder(t *testing.T) {
	object, err := loaded(t, policy.Policy[none]{Mutate: func(_ none, r *policy.Review) error {
		spec := r.Object().Get("spec")
		r.Remove(spec.Get("list").Items()[0])
		r.Remove(spec.Get("absent"))
		r.Insert(spec.Get("list"), 0, policy.NewQuantity(1000))
		r.Append(spec.Get("new", "list"), spec.Get("big"))
		r.SetDefault(spec.Get("big"), 0)
		r.SetDefault(spec.Get("a/b"), "<")
		return nil
	}}).Mutate(policytest.Request{Object: `{"spec": {"list": [1, 2], "big": 9007199254740993}}`})
	equal(t, err, object, `{"spec":{"a/b":"<","big":9007199254740993,"list":["1k",2],"new":{"list":[9007199254740993]}}}`)
}

func TestTheObjectReachedThroughTheRequestHasTheSamePaths(t *testing.T) {
	object, err := loaded(t, policy.Policy[none]{Mutate: func(_ none, r *policy.Review) error {
		r.Set(r.Request().Get("object", "spec", "replicas"), r.Request().Get("oldObject", "spec", "replicas"))
		return nil
	}}).Mutate(policytest.Request{Object: `{"spec": {"replicas": 1}}`, OldObject: `{"spec": {"replicas": 2}}`})
	equal(t, err, object, `{"spec":{"replicas":2}}`)
}

func TestACheckMustAnswer(t *testing.T) {
	var answer policy.Answer
	l := loaded(t, policy.Policy[none]{Check: func(_ none, r *policy.WorkloadReview) (policy.Answer, error) {
		equal(t, "review", []any{r.PodSets()[0].Name, r.PodSets()[0].Count, r.Attempt(), r.Siblings()}, "[main 4 1 [check]]")
		return answer, nil
	}})
	workload := policytest.Request{Object: `{"spec": {"podSets": [{"count": 4}]}}`}
	_, err := l.Check(workload)
	failsWith(t, err, "check must return")

	answer = policy.Answer{State: policy.Retry, After: 1500 * time.Millisecond, Objects: []any{}}
	text, err := l.Check(workload)
	equal(t, err, text, `{"afterSeconds":2,"message":"","objects":[],"state":"retry"}`)
}

func TestReconcileMustAnswer(t *testing.T) {
	var writes *policy.Writes
	l := loaded(t, policy.Policy[none]{Reconcile: func(none, *policy.Review) (*policy.Writes, error) { return writes, nil }})
	_, err := l.Reconcile(deployment)
	failsWith(t, err, "reconcile must return")

	writes = &policy.Writes{Objects: []policy.Wanted{{Object: map[string]any{}, Once: true}}}
	text, err := l.Reconcile(deployment)
	equal(t, err, text, `{"deletions":[],"edits":[],"keepOthers":false,"objects":[{"object":{},"sync":false}]}`)
}
