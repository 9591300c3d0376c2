package policy

import (
	"encoding/json"
	"errors"
	"unsafe"

	"stile/policy/internal/abi"
	"stile/policy/internal/flat"
	"stile/policy/internal/guest"
)

// Until Register is called, the module is a policy that refuses to load and says why.
func init() {
	register(
		func() string {
			return `{"name": "unregistered", "version": "0.0.0", "hooks": ["validate"], "settings": {"type": "object"}}`
		},
		func(string) (guest.Hooks, error) {
			return nil, errors.New("call policy.Register in an init function; main never runs")
		},
	)
}

func register(describe func() string, load func(string) (guest.Hooks, error)) {
	var hooks guest.Hooks
	abi.Register(abi.Guest{
		Describe: describe,
		Configure: func(settings []byte) (_ string, err error) {
			if hooks, err = load(string(settings)); err != nil {
				return "", err
			}
			prepareEncoders()
			narrowed, err := json.Marshal(map[string]any{"hooks": names(hooks)})
			return string(narrowed), err
		},
		Hook: func(name string) error {
			if hooks[name] == nil {
				return errors.New("the policy does not have the hook " + name)
			}
			return hooks[name](host{})
		},
	})
}

// encoding/json studies a type when it first meets it. Unless that is in Configure, every request does it again.
func prepareEncoders() {
	_, _ = json.Marshal([]any{
		"", true, 0, int64(0), 0.0, json.Number("0"), []string{}, map[string]string{}, map[string]any{},
		Field{}, Quantity{}, Image{}, Basis{}, lookup{}, named{}, []PodSetUpdate{},
	})
}

type host struct{}

func (host) Read(pointer string) flat.Node {
	bytes, _ := abi.Flat(pointer)
	return node(bytes)
}

func (host) Violation(rule, path, message string)       { abi.Violation(rule, path, message) }
func (host) RestsOn(basis string)                       { abi.RestsOn(basis) }
func (host) Set(path, value string)                     { abi.Set(path, value) }
func (host) Insert(path, value string)                  { abi.Insert(path, value) }
func (host) Remove(path string)                         { abi.Remove(path) }
func (host) Lookup(query string) flat.Node              { return node(abi.LookupFlat(query)) }
func (host) ImageMetadata(image string) (string, error) { return abi.ImageMetadata(image) }
func (host) Schema(path string) ([]byte, bool)          { return abi.Schema(path) }
func (host) Authorize(spec string) []byte               { return abi.Authorize(spec) }
func (host) TimeZone(name string) ([]byte, bool)        { return abi.TimeZone(name) }
func (host) AuditAnnotation(key, value string)          { abi.AuditAnnotation(key, value) }
func (host) Answer(answer string)                       { abi.Answer(answer) }
func (host) Log(message string)                         { abi.Log(message) }

func (host) VerifyImage(image, signers string) (string, error) {
	return abi.VerifyImage(image, signers)
}

func (host) Attestations(image, signers string) (string, error) {
	return abi.Attestations(image, signers)
}

func (host) SchemaOf(apiVersion, kind, path string) ([]byte, bool) {
	return abi.SchemaOf(apiVersion, kind, path)
}

// Nothing else holds the bytes, so they need no copy.
func node(bytes []byte) flat.Node {
	return flat.Node(unsafe.String(unsafe.SliceData(bytes), len(bytes)))
}
