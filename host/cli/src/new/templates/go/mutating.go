package main

import "stile/policy"

type Settings struct {
	Label string `json:"label" default:"owner" description:"The label that every Pod needs."`
}

var Policy = policy.Policy[Settings]{
	Name:        "{{name}}",
	Version:     "0.1.0",
	Description: "Gives every Pod a label",
	Kinds:       []string{"Pod"},
	Mutate:      mutate,
}

func mutate(settings Settings, review *policy.Review) error {
	label := review.Pod().Metadata.Get("labels", settings.Label)
	if _, ok := label.Text(); !ok {
		review.Set(label, "unknown")
	}
	return nil
}

func init() { policy.Register(Policy) }

// Stile calls the hooks, and never main.
func main() {}
