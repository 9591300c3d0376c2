package policy

import (
	"errors"
	"maps"
	"time"
)

// WorkloadReview is one Kueue Workload, which is its Object, before one AdmissionCheck.
type WorkloadReview struct {
	*Reader
}

// PodSet is a group of equal Pods in a Workload.
type PodSet struct {
	Name string
	// Count is how many Pods were admitted.
	Count int64
	// Pod is the template, with the node labels and tolerations of its flavors.
	Pod Pod
	// Refusals is empty without the capability podPolicies, and once the job has started.
	Refusals []Refusal
}

// Refusal is a rule for which the ordinary policies would deny a Pod.
type Refusal struct {
	Policy, Rule, Path, Message string
}

// PodSets lists the Workload's pod sets.
func (r *WorkloadReview) PodSets() (podSets []PodSet) {
	for _, field := range r.Request().Get("podSets").Items() {
		template := field.Get("template")
		podSet := PodSet{Name: textAt(field, "name"), Pod: Pod{template.Get("metadata"), template.Get("spec")}}
		podSet.Count, _ = field.Get("count").Int()
		for _, refusal := range field.Get("refusals").Items() {
			podSet.Refusals = append(podSet.Refusals, Refusal{
				textAt(refusal, "policy"), textAt(refusal, "rule"), textAt(refusal, "path"), textAt(refusal, "message"),
			})
		}
		podSets = append(podSets, podSet)
	}
	return podSets
}

// ClusterQueue is the ClusterQueue that gave the quota.
func (r *WorkloadReview) ClusterQueue() Field { return r.Request().Get("clusterQueue") }

// LocalQueue is the Workload's LocalQueue.
func (r *WorkloadReview) LocalQueue() Field { return r.Request().Get("localQueue") }

// Flavors are the assigned ResourceFlavors, by name.
func (r *WorkloadReview) Flavors() map[string]Field {
	return maps.Collect(r.Request().Get("flavors").Entries())
}

// Objects are those that exist of the objects that the check asked for, with their status.
func (r *WorkloadReview) Objects() []Field { return r.Request().Get("objects").Items() }

// Attempt is 1, and one more for each retry.
func (r *WorkloadReview) Attempt() int64 {
	attempt, _ := r.Request().Get("attempt").Int()
	return attempt
}

// IsReady reports whether the check has said [Ready] already.
func (r *WorkloadReview) IsReady() bool { return r.text("state") == string(Ready) }

// IsAdmitted reports whether the job has been let start.
func (r *WorkloadReview) IsAdmitted() bool {
	admitted, _ := r.Request().Get("admitted").Bool()
	return admitted
}

// CheckName is the name of the AdmissionCheck.
func (r *WorkloadReview) CheckName() string { return r.text("check") }

// Siblings are the names of all AdmissionChecks with the same WorkloadCheck, this one included.
func (r *WorkloadReview) Siblings() []string { return r.Request().Get("siblings").Strings() }

// State is what a check says of a Workload.
type State string

const (
	// Ready lets the job start.
	Ready State = "ready"
	// Pending means not yet. The Workload keeps its quota.
	Pending State = "pending"
	// Retry has the Workload give up its quota, and go back to its queue.
	Retry State = "retry"
	// Rejected deactivates the Workload.
	Rejected State = "rejected"
)

// Answer is what [Policy.Check] returns. State is required.
type Answer struct {
	State State
	// Message is for the person whose job it is.
	Message string
	// After is how long Kueue holds the Workload back for Retry, and otherwise when to be asked again.
	After time.Duration
	// Updates are for Ready.
	Updates []PodSetUpdate
	// Objects are all that are to exist for the Workload. Nil leaves them as they are, and an empty slice deletes
	// them. Each kind needs the capability create.
	Objects []any
}

// PodSetUpdate is what Kueue adds to the template of the pod set Name when it starts the job.
type PodSetUpdate struct {
	Name         string            `json:"name"`
	Labels       map[string]string `json:"labels,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	Tolerations  []any             `json:"tolerations,omitempty"`
}

func (a Answer) json() (any, error) {
	if a.State == "" {
		return nil, errors.New("check must return an Answer with a State")
	}
	answer := map[string]any{"state": string(a.State), "message": a.Message}
	if a.After != 0 {
		answer["afterSeconds"] = wholeSeconds(a.After)
	}
	if len(a.Updates) > 0 {
		answer["podSetUpdates"] = a.Updates
	}
	if a.Objects != nil {
		answer["objects"] = a.Objects
	}
	return answer, nil
}

func wholeSeconds(duration time.Duration) int64 {
	if duration <= 0 {
		return 0
	}
	return int64((duration-1)/time.Second) + 1
}

func textAt(field Field, keys ...string) string {
	text, _ := field.Get(keys...).Text()
	return text
}
