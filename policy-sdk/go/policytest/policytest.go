// Package policytest runs a policy's hooks natively, under `go test`.
//
// Matching, modes and capabilities belong to Stile. A hook that asks for a lookup, a registry, the authorizer, a
// schema or a time zone fails here, so test that with `stile test`.
package policytest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"stile/policy"
	"stile/policy/internal/flat"
	"stile/policy/internal/guest"
)

// Request is what a hook reads. Each part is JSON text, or a value that encoding/json can write.
type Request struct {
	// With only Object the request is a CREATE, with both an UPDATE, and with only OldObject a DELETE.
	Object, OldObject any
	// Fields sets any other field of the request, such as userInfo or now. Here a string is just a string.
	Fields map[string]any
}

// Violation is one that a hook reported.
type Violation struct {
	Rule, Path, Message string
}

// Loaded is a policy with its settings.
type Loaded struct {
	hooks guest.Hooks
	rules map[string]string
}

// Load reads settings, which are JSON, as the policy would at load.
func Load[S any](p policy.Policy[S], settings string) (*Loaded, error) {
	hooks, err := p.Load(cmp.Or(settings, "{}"))
	if err != nil {
		return nil, err
	}
	return &Loaded{hooks, p.Rules}, nil
}

// Validate returns the violations that the hook reports.
func (l *Loaded) Validate(request Request) ([]Violation, error) {
	host, err := l.run("validate", request)
	if err != nil {
		return nil, err
	}
	for _, violation := range host.violations {
		if _, known := l.rules[violation.Rule]; !known {
			return nil, fmt.Errorf("the rule %q is not among the policy's Rules", violation.Rule)
		}
	}
	return host.violations, nil
}

// Mutate returns the changed object, as JSON without spaces and with its keys in order.
func (l *Loaded) Mutate(request Request) (string, error) {
	host, err := l.run("mutate", request)
	if err != nil {
		return "", err
	}
	object := host.Read("/object").Value()
	for _, edit := range host.edits {
		if object, err = edit.apply(object); err != nil {
			return "", err
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(object)
	return strings.TrimSpace(text.String()), err
}

// Check returns the answer for a Workload, as the JSON that wit/policy.wit specifies. Unless the request's Fields say
// otherwise, podSets are those of the Workload's spec, and it is pending in its first attempt at a check named check.
func (l *Loaded) Check(request Request) (string, error) { return l.answer("check", request) }

// Reconcile returns the writes for a trigger, as the JSON that wit/policy.wit specifies.
func (l *Loaded) Reconcile(request Request) (string, error) { return l.answer("reconcile", request) }

func (l *Loaded) answer(hook string, request Request) (string, error) {
	host, err := l.run(hook, request)
	if err != nil {
		return "", err
	}
	return host.answer, nil
}

func (l *Loaded) run(hook string, request Request) (*host, error) {
	if l.hooks[hook] == nil {
		return nil, fmt.Errorf("the policy does not have the hook %s, or its settings do not use it", hook)
	}
	node, err := request.flat(hook)
	if err != nil {
		return nil, err
	}
	host := &host{request: node}
	switch err := l.hooks[hook](host); {
	case host.err != nil || err != nil:
		return nil, cmp.Or(host.err, err)
	case hook != "mutate" && len(host.edits) > 0:
		return nil, errors.New("only Mutate can change the object")
	case hook != "validate" && len(host.violations) > 0:
		return nil, errors.New("only Validate can report a violation")
	}
	return host, nil
}

func (r Request) flat(hook string) (flat.Node, error) {
	object, err := parse(r.Object)
	if err != nil {
		return "", fmt.Errorf("cannot read Object: %w", err)
	}
	old, err := parse(r.OldObject)
	if err != nil {
		return "", fmt.Errorf("cannot read OldObject: %w", err)
	}
	operation, metadata := "CREATE", object.Get("metadata")
	if r.Object == nil {
		operation, metadata = "DELETE", old.Get("metadata")
	} else if r.OldObject != nil {
		operation = "UPDATE"
	}
	fields := map[string]any{
		"operation": operation,
		"object":    object,
		"oldObject": old,
		"name":      metadata.Get("name"),
		"namespace": cmp.Or(metadata.Get("namespace"), flat.Of("default")),
		"now":       "2030-01-01T00:00:00Z",
	}
	if hook == "check" {
		podSets := []any{}
		for given := range object.Get("spec").Get("podSets").Items() {
			podSet := map[string]any{"name": "main", "count": 1}
			for key, value := range given.Entries() {
				podSet[key] = value
			}
			podSets = append(podSets, podSet)
		}
		fields["podSets"], fields["attempt"], fields["state"] = podSets, 1, "pending"
		fields["check"], fields["siblings"] = "check", []any{cmp.Or(r.Fields["check"], "check")}
	}
	maps.Copy(fields, r.Fields)
	return parse(fields)
}

func parse(value any) (flat.Node, error) {
	switch text := value.(type) {
	case string:
		return flat.Parse(text)
	case []byte:
		return flat.Parse(string(text))
	}
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return flat.Parse(string(text))
}
