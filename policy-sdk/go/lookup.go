package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// The host's limit for one lookup.
const maxMeasures = 16

// Query selects objects of the cluster. In its JSON Pointers, * stands for every item or entry. To find an
// object by its name, use [Reader.Get].
type Query struct {
	// Kind is group/Kind, or Kind in the core group.
	Kind string `json:"kind,omitempty"`
	// Resource may take the place of Kind: group/plural, or core/plural.
	Resource string `json:"resource,omitempty"`
	// Namespace is where to look. If it is empty, the hook fails unless AllNamespaces is set.
	Namespace string `json:"namespace,omitempty"`
	// AllNamespaces takes the place of Namespace. It is also for a cluster-scoped kind.
	AllNamespaces bool      `json:"-"`
	Labels        *Selector `json:"labels,omitempty"`
	// NamespaceLabels selects by the labels of their Namespace, which the policy must be allowed to look up too.
	NamespaceLabels *Selector `json:"namespaceLabels,omitempty"`
	// Having is answered from an index, so it is quick however many objects there are.
	Having *Having `json:"having,omitempty"`
	// Except lists objects to leave out, each as its namespace and name.
	Except [][2]string `json:"except,omitempty"`
	// Fields points to the only parts to copy.
	Fields []string `json:"fields,omitempty"`
}

// Having selects the objects with the string Value at the JSON Pointer Path.
type Having struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Selector is a Kubernetes label selector. It can be a setting.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// Requirement is one expression of a [Selector].
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator" enum:"In,NotIn,Exists,DoesNotExist"`
	Values   []string `json:"values,omitempty"`
}

// Measure is something that [Reader.Sum] can add up.
type Measure struct{ json any }

// CountObjects counts one for each object.
func CountObjects() Measure { return Measure{"objects"} }

// CountPods counts one for each Pod that has not ended.
func CountPods() Measure { return Measure{"pods"} }

// Requests is what the Pods that have not ended request of a resource, as the scheduler counts it.
func Requests(resource string) Measure { return Measure{map[string]any{"requests": resource}} }

// Limits is like [Requests], for their limits.
func Limits(resource string) Measure { return Measure{map[string]any{"limits": resource}} }

// Reserved is what Kueue Workloads hold of a resource, once they are admitted or Ready under one of checks.
func Reserved(resource string, checks ...string) Measure {
	reserved := map[string]any{"resource": resource, "checks": append([]string{}, checks...)}
	return Measure{map[string]any{"reserved": reserved}}
}

type lookup struct {
	Query
	Sum []any `json:"sum,omitempty"`
}

// named has no omitempty for its namespace and name, since to the host an absent one matches all.
type named struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Fields    []string `json:"fields,omitempty"`
}

// Get returns one object, which is not set if there is none. An empty name finds nothing, and an empty namespace only a
// cluster-scoped object. kind and fields are as in a [Query]. It needs the capability lookup for the kind.
func (r *Reader) Get(kind, namespace, name string, fields ...string) Field {
	if found := r.find(named{kind, namespace, name, fields}); len(found) > 0 {
		return found[0]
	}
	return Field{reader: r}
}

// Lookup returns the objects that match, by namespace and then name. It needs the capability lookup for their kind.
func (r *Reader) Lookup(query Query) []Field { return r.lookup(lookup{Query: query}) }

// Sum returns the total of each measure over the objects that [Reader.Lookup] would find. Stile keeps running sums,
// so without Labels this is quick however many objects there are.
func (r *Reader) Sum(query Query, measures ...Measure) (totals []Quantity) {
	query.Fields = nil
	for chunk := range slices.Chunk(measures, maxMeasures) {
		request := lookup{Query: query}
		for _, measure := range chunk {
			request.Sum = append(request.Sum, measure.json)
		}
		for _, found := range r.lookup(request) {
			total, _ := found.Quantity()
			totals = append(totals, total)
		}
	}
	// After a mistake there are none, and a panic at totals[0] would hide it.
	return append(totals, make([]Quantity, len(measures)-len(totals))...)
}

func (r *Reader) lookup(request lookup) []Field {
	// A namespace that was read from an absent field must not widen the search.
	if request.AllNamespaces != (request.Namespace == "") {
		r.fail(fmt.Errorf("the query for %s needs either a Namespace that is not empty, or AllNamespaces", cmp.Or(request.Kind, request.Resource)))
		return nil
	}
	return r.find(request)
}

func (r *Reader) find(request any) (found []Field) {
	if text, ok := r.encode(request); ok {
		for node := range r.host.Lookup(text).Items() {
			found = append(found, Field{reader: r, root: "a looked-up object's ", node: node})
		}
	}
	return found
}
