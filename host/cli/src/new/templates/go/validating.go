package main

import "stile/policy"

type Settings struct {
	Label string `json:"label" default:"owner" description:"The label that every Pod needs."`
}

var Policy = policy.Policy[Settings]{
	Name:        "{{name}}",
	Version:     "0.1.0",
	Description: "Requires a label on every Pod",
	Kinds:       []string{"Pod"},
	Rules:       map[string]string{"label": "A Pod has the label"},
	Validate:    validate,
}

func validate(settings Settings, review *policy.Review) error {
	label := review.Pod().Metadata.Get("labels", settings.Label)
	if _, ok := label.Text(); !ok {
		review.Violation("label", label, "add the label "+settings.Label)
	}
	return nil
}

func init() { policy.Register(Policy) }

// Stile calls the hooks, and never main.
func main() {}
