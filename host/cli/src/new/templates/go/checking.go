package main

import "stile/policy"

type Settings struct {
	Label string `json:"label" default:"owner" description:"The label that every Workload needs."`
}

var Policy = policy.Policy[Settings]{
	Name:        "{{name}}",
	Version:     "0.1.0",
	Description: "Requires a label on every Workload, and hands it on to the Pods",
	Check:       check,
}

func check(settings Settings, review *policy.WorkloadReview) (policy.Answer, error) {
	value, ok := review.Object().Get("metadata", "labels", settings.Label).Text()
	if !ok {
		return policy.Answer{State: policy.Rejected, Message: "add the label " + settings.Label}, nil
	}
	answer := policy.Answer{State: policy.Ready}
	for _, podSet := range review.PodSets() {
		labels := map[string]string{settings.Label: value}
		answer.Updates = append(answer.Updates, policy.PodSetUpdate{Name: podSet.Name, Labels: labels})
	}
	return answer, nil
}

func init() { policy.Register(Policy) }

// Stile calls the hooks, and never main.
func main() {}
