// Package guest is where a policy meets whatever runs it: Stile, or the package policytest.
package guest

import "stile/policy/internal/flat"

// Host is the resource `review` of wit/policy.wit. Values that are not in the flat form are JSON.
type Host interface {
	Read(pointer string) flat.Node
	Violation(rule, path, message string)
	RestsOn(basis string)
	Set(path, value string)
	Insert(path, value string)
	Remove(path string)
	Lookup(query string) flat.Node
	VerifyImage(image, signers string) (string, error)
	Attestations(image, signers string) (string, error)
	ImageMetadata(image string) (string, error)
	Schema(path string) ([]byte, bool)
	SchemaOf(apiVersion, kind, path string) ([]byte, bool)
	Authorize(spec string) []byte
	TimeZone(name string) ([]byte, bool)
	AuditAnnotation(key, value string)
	Answer(answer string)
	Log(message string)
}

// Hooks are a policy's hooks by name, bound to its settings.
type Hooks map[string]func(Host) error
