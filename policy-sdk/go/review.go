package policy

import (
	"fmt"
	"strconv"

	"stile/policy/internal/flat"
)

// Review is one admission request, and the means to answer it.
//
// Changes apply in order once Mutate has returned, so reading always gives the object as it came. A value to write
// is anything that encoding/json can write, fields, quantities and images included.
type Review struct {
	*Reader
}

// OldObject is the stored object, on UPDATE and DELETE.
func (r *Review) OldObject() Field { return Field{reader: r.Reader, root: "/oldObject", lazy: true} }

// Operation is CREATE, UPDATE, DELETE or CONNECT.
func (r *Review) Operation() string { return r.text("operation") }

// Pod is the object as a Pod. If the policy was matched to a workload itself, it is its pod template.
func (r *Review) Pod() Pod { return r.Object().Pod() }

// Violation reports that field breaks rule, which is one of [Policy.Rules]. The message should say what to change.
func (r *Review) Violation(rule string, field Field, message string) {
	r.host.Violation(rule, field.path, message)
}

// Violationf is [Review.Violation] with a formatted message.
func (r *Review) Violationf(rule string, field Field, format string, args ...any) {
	r.Violation(rule, field, fmt.Sprintf(format, args...))
}

// Basis names parts of a request by JSON Pointers such as /object/spec/replicas, in which * stands for every item.
type Basis struct {
	// The rule looks at these values, and at all that is in them.
	Values []string `json:"values,omitempty"`
	// The rule asks only whether anything is here.
	Presence []string `json:"presence,omitempty"`
}

// RestsOn says what the violations that follow rest on. An UPDATE may keep a stored object's violation only if it
// changes none of that.
func (r *Review) RestsOn(basis Basis) {
	if text, ok := r.encode(basis); ok {
		r.host.RestsOn(text)
	}
}

// AuditAnnotation adds to the request's entry in the API server's audit log, whatever the verdict. It is for Validate.
func (r *Review) AuditAnnotation(key, value string) { r.host.AuditAnnotation(key, value) }

// Schema gives the type of field and how it is merged. It is not set if the object's kind has no known schema.
func (r *Review) Schema(field Field) Field { return r.optional(r.host.Schema(field.path)) }

// SchemaOf is [Review.Schema] for a JSON Pointer into an object of another kind.
func (r *Review) SchemaOf(apiVersion, kind, path string) Field {
	return r.optional(r.host.SchemaOf(apiVersion, kind, path))
}

// Set puts a value at field, and makes any missing parents.
func (r *Review) Set(field Field, value any) { r.set(field.path, value) }

// SetDefault sets a field that is absent or null.
func (r *Review) SetDefault(field Field, value any) {
	if !field.IsSet() {
		r.Set(field, value)
	}
}

// Append adds to the end of a list, and makes the list if it is absent.
func (r *Review) Append(list Field, value any) {
	// In a map, the host would take "-" for a key.
	list.read(flat.List)
	r.set(list.path+"/-", value)
}

// Insert adds to a list before index. That shifts later items, so change those first.
func (r *Review) Insert(list Field, index int, value any) {
	if text, ok := r.encode(value); ok {
		r.host.Insert(list.path+"/"+strconv.Itoa(index), text)
	}
}

// Remove takes field out if it is set. That shifts later items of a list, so go from the last.
func (r *Review) Remove(field Field) {
	if field.IsSet() {
		r.host.Remove(field.path)
	}
}

func (r *Review) set(path string, value any) {
	if text, ok := r.encode(value); ok {
		r.host.Set(path, text)
	}
}
