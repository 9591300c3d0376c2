// Package policy is for writing Stile admission policies in Go.
//
// A policy is a package main that calls [Register] in an init function. Its main function never runs.
package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"stile/policy/internal/flat"
	"stile/policy/internal/guest"
	"stile/policy/internal/settings"
)

// Policy is what a policy says about itself, and its hooks. It needs a Name, a Version and at least one hook. If a
// hook returns an error or panics, the policy could not decide, and its onError applies.
//
// S is the struct of its settings, from which Stile's schema is made. A field is required unless it is a pointer,
// has omitempty or omitzero, or has a default. These tags count:
//
//	json:"name,omitempty"   the setting's name
//	description:"text"      what it means
//	default:"value"         as text for a string or a type that is read from one, and otherwise as JSON
//	enum:"a,b"              the strings that it, or each item of it, may be
type Policy[S any] struct {
	Name, Version, Description string
	// Rules has a description for the id of each rule.
	Rules map[string]string
	// Kinds has "Kind", "group/Kind" or "*". The default is all kinds.
	Kinds []string
	// Operations defaults to CREATE and UPDATE.
	Operations []string
	// Subresources are those that the policy sees besides the resource itself.
	Subresources []string
	// Capabilities are what it needs, such as "lookup:Service" or "imageSignatures".
	Capabilities []string

	// Configure runs once, at load. It may refuse the settings, or prepare what the hooks need in unexported fields.
	Configure func(*S) error
	// HooksInUse names the hooks that these settings have a use for, such as "validate". No other is called.
	HooksInUse func(S) []string

	// Mutate changes the object.
	Mutate func(S, *Review) error
	// Validate reports violations.
	Validate func(S, *Review) error
	// Check decides whether a Kueue Workload that has its quota may start.
	Check func(S, *WorkloadReview) (Answer, error)
	// Reconcile says what is to be written to the cluster for a stored object.
	Reconcile func(S, *Review) (*Writes, error)
}

// Register makes p the policy of this module. Call it once, in an init function.
func Register[S any](p Policy[S]) { register(p.describe, p.Load) }

// Load reads settings as JSON, and binds the hooks to them. It is for [stile/policy/policytest].
func (p Policy[S]) Load(text string) (guest.Hooks, error) {
	var loaded S
	hooks := p.hooks(&loaded)
	if len(hooks) == 0 {
		return nil, errors.New("a policy needs Mutate, Validate, Check or Reconcile")
	}
	if err := settings.Load(text, &loaded); err != nil {
		return nil, err
	}
	if p.Configure != nil {
		if err := p.Configure(&loaded); err != nil {
			return nil, err
		}
	}
	if p.HooksInUse == nil {
		return hooks, nil
	}
	inUse := guest.Hooks{}
	for _, name := range p.HooksInUse(loaded) {
		if inUse[name] = hooks[name]; hooks[name] == nil {
			return nil, fmt.Errorf("HooksInUse names %q, but the policy's hooks are %q", name, names(hooks))
		}
	}
	return inUse, nil
}

func (p Policy[S]) hooks(loaded *S) guest.Hooks {
	hooks := guest.Hooks{}
	if p.Mutate != nil {
		hooks["mutate"] = hook(func(r *Reader) error { return p.Mutate(*loaded, &Review{r}) })
	}
	if p.Validate != nil {
		hooks["validate"] = hook(func(r *Reader) error { return p.Validate(*loaded, &Review{r}) })
	}
	if p.Check != nil {
		hooks["check"] = hook(func(r *Reader) error { return r.answer(p.Check(*loaded, &WorkloadReview{r})) })
	}
	if p.Reconcile != nil {
		hooks["reconcile"] = hook(func(r *Reader) error { return r.answer(p.Reconcile(*loaded, &Review{r})) })
	}
	return hooks
}

func hook(run func(*Reader) error) func(guest.Host) error {
	return func(host guest.Host) error {
		reader := &Reader{host: host, parts: map[string]flat.Node{}}
		err := run(reader)
		// What could not be read is the likely cause of any other error.
		return cmp.Or(reader.err, err)
	}
}

func (r *Reader) answer(answer interface{ json() (any, error) }, err error) error {
	if err != nil {
		return err
	}
	value, err := answer.json()
	if err != nil {
		return err
	}
	if text, ok := r.encode(value); ok {
		r.host.Answer(text)
	}
	return nil
}

func (p Policy[S]) describe() string {
	rules := []any{}
	for _, id := range slices.Sorted(maps.Keys(p.Rules)) {
		rules = append(rules, map[string]string{"id": id, "description": p.Rules[id]})
	}
	description := map[string]any{
		"name":        p.Name,
		"version":     p.Version,
		"description": p.Description,
		"hooks":       names(p.hooks(nil)),
		"rules":       rules,
	}
	// A description cannot fail. For an unusable type it lets any settings through to Load, which says what is wrong.
	description["settings"] = map[string]string{"type": "object"}
	if schema, err := settings.Schema(reflect.TypeFor[S]()); err == nil {
		description["settings"] = schema
	}
	lists := map[string][]string{
		"kinds": p.Kinds, "operations": p.Operations, "subresources": p.Subresources, "capabilities": p.Capabilities,
	}
	for key, list := range lists {
		if list != nil {
			description[key] = list
		}
	}
	text, _ := json.Marshal(description)
	return string(text)
}

func names(hooks guest.Hooks) []string {
	return slices.DeleteFunc([]string{"mutate", "validate", "check", "reconcile"}, func(name string) bool {
		return hooks[name] == nil
	})
}
