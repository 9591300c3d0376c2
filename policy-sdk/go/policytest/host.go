package policytest

import (
	"cmp"
	"fmt"
	"log"

	"stile/policy/internal/flat"
	"stile/policy/internal/pointer"
)

// host stands in for Stile during one call of a hook.
type host struct {
	request    flat.Node
	violations []Violation
	edits      []edit
	answer     string
	err        error
}

// Read steps through maps alone, since the SDK fetches a list as a whole.
func (h *host) Read(path string) flat.Node {
	node := h.request
	for _, key := range pointer.Keys(path) {
		node = node.Get(key)
	}
	return node
}

func (h *host) Violation(rule, path, message string) {
	h.violations = append(h.violations, Violation{rule, path, message})
}

func (h *host) Set(path, value string)    { h.edits = append(h.edits, edit{set, path, value}) }
func (h *host) Insert(path, value string) { h.edits = append(h.edits, edit{insert, path, value}) }
func (h *host) Remove(path string)        { h.edits = append(h.edits, edit{remove, path, "null"}) }
func (h *host) Answer(answer string)      { h.answer = answer }
func (h *host) Log(message string)        { log.Print(message) }

// Only Stile compares an update with the stored object, or answers an API server.
func (h *host) RestsOn(string)              {}
func (h *host) AuditAnnotation(_, _ string) {}

func (h *host) VerifyImage(_, _ string) (string, error)   { return "", h.lacks("a signature check") }
func (h *host) Attestations(_, _ string) (string, error)  { return "", h.lacks("a signature check") }
func (h *host) ImageMetadata(string) (string, error)      { return "", h.lacks("reading a registry") }
func (h *host) Schema(string) ([]byte, bool)              { return nil, h.lacks("a schema") == nil }
func (h *host) SchemaOf(_, _, path string) ([]byte, bool) { return h.Schema(path) }
func (h *host) TimeZone(string) ([]byte, bool)            { return nil, h.lacks("a time zone") == nil }

func (h *host) Lookup(string) flat.Node {
	h.lacks("a lookup")
	return ""
}

func (h *host) Authorize(string) []byte {
	h.lacks("the authorizer")
	return []byte("{}")
}

func (h *host) lacks(what string) error {
	h.err = cmp.Or(h.err, fmt.Errorf("%s needs Stile; test it with `stile test`", what))
	return h.err
}
