package policy

import (
	"errors"
	"time"
)

// Writes is what [Policy.Reconcile] wants written to the cluster for one trigger. Each kind needs the capability
// write. Stile deletes an object that it made for the trigger and that is no longer among Objects.
type Writes struct {
	// Objects are all that are to exist.
	Objects   []Wanted
	Edits     []Edit
	Deletions []Deletion
	// KeepOthers has Stile delete no object for being left out, this time.
	KeepOthers bool
	// Incomplete does the same, for a reason that the policy's status shows, such as a missing source.
	Incomplete string
	// After is when to be asked again, even if nothing changes.
	After time.Duration
}

// Wanted is an object that is to exist.
type Wanted struct {
	// Object has its apiVersion, kind, name and namespace.
	Object any
	// Once has it made if it is missing, and never changed or deleted.
	Once bool
	// Adopt takes over an object of this name that Stile did not make, if it has all these labels.
	Adopt map[string]string
}

// Edit changes the trigger, or an object that was looked up.
type Edit struct {
	Target Field
	Patch  []PatchOp
}

// PatchOp is one step of a JSON Patch. Op is add, replace, remove or test.
type PatchOp struct {
	Op, Path string
	Value    any
}

// Deletion deletes the trigger, or an object that was looked up.
type Deletion struct {
	Target Field
	// PropagationPolicy is Background, Foreground, Orphan or empty.
	PropagationPolicy string
}

// Apply adds an object that is to exist, and to be kept as it is given here.
func (w *Writes) Apply(object any) { w.Objects = append(w.Objects, Wanted{Object: object}) }

// Patch adds an [Edit].
func (w *Writes) Patch(stored Field, patch ...PatchOp) {
	w.Edits = append(w.Edits, Edit{stored, patch})
}

// Delete adds a [Deletion].
func (w *Writes) Delete(stored Field) { w.Deletions = append(w.Deletions, Deletion{Target: stored}) }

func (w *Writes) json() (any, error) {
	// To take nil for no writes would delete all that the policy has made.
	if w == nil {
		return nil, errors.New("reconcile must return Writes, even if they are empty")
	}
	answer := map[string]any{
		"objects":    jsonOfEach(w.Objects, Wanted.json),
		"edits":      jsonOfEach(w.Edits, Edit.json),
		"deletions":  jsonOfEach(w.Deletions, Deletion.json),
		"keepOthers": w.KeepOthers,
	}
	if w.Incomplete != "" {
		answer["incomplete"] = w.Incomplete
	}
	if w.After != 0 {
		answer["afterSeconds"] = wholeSeconds(w.After)
	}
	return answer, nil
}

func (w Wanted) json() any {
	wanted := map[string]any{"object": w.Object, "sync": !w.Once}
	if len(w.Adopt) > 0 {
		wanted["adopt"] = w.Adopt
	}
	return wanted
}

func (e Edit) json() any {
	return map[string]any{"target": target(e.Target), "patch": jsonOfEach(e.Patch, PatchOp.json)}
}

func (p PatchOp) json() any {
	if p.Op == "remove" {
		return map[string]any{"op": p.Op, "path": p.Path}
	}
	return map[string]any{"op": p.Op, "path": p.Path, "value": p.Value}
}

func (d Deletion) json() any {
	deletion := map[string]any{"target": target(d.Target)}
	if d.PropagationPolicy != "" {
		deletion["propagationPolicy"] = d.PropagationPolicy
	}
	return deletion
}

func target(stored Field) map[string]string {
	target := map[string]string{"apiVersion": textAt(stored, "apiVersion"), "kind": textAt(stored, "kind")}
	for _, key := range []string{"namespace", "name", "uid", "resourceVersion"} {
		target[key] = textAt(stored, "metadata", key)
	}
	return target
}

func jsonOfEach[T any](items []T, json func(T) any) []any {
	list := make([]any, len(items))
	for index, item := range items {
		list[index] = json(item)
	}
	return list
}
