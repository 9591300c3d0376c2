package policy

import (
	"encoding/json"
	"fmt"
	"time"

	"stile/policy/internal/flat"
	"stile/policy/internal/guest"
)

// Reader is what every hook can do. It is valid until the hook returns.
type Reader struct {
	host  guest.Host
	parts map[string]flat.Node
	err   error
}

// Object is the object that is judged. It is absent on DELETE.
func (r *Reader) Object() Field { return Field{reader: r, root: "/object", lazy: true} }

// Request is the whole request, for fields such as userInfo, subResource and dryRun.
func (r *Reader) Request() Field { return Field{reader: r, lazy: true} }

// Namespace is the request's namespace, which the object's own metadata may lack.
func (r *Reader) Namespace() string { return r.text("namespace") }

// Now is the time in UTC. Unlike the clock, it stays the same throughout a call, and a test can set it.
func (r *Reader) Now() time.Time {
	now, err := time.Parse(time.RFC3339, r.text("now"))
	r.fail(err)
	return now
}

// Err is the first mistake that will fail the hook, such as a value of the wrong type.
func (r *Reader) Err() error { return r.err }

// VerifyImage returns the digest of an image that one of signers has signed, or else why the image is refused.
// signers has the shape of a policy's spec.verify, with each key as PEM text.
//
// It needs the capability imageSignatures. If the registry does not answer, the evaluation ends as an error.
func (r *Reader) VerifyImage(image Image, signers any) (digest string, refusal error) {
	text, ok := r.encode(signers)
	if !ok {
		return "", r.err
	}
	return r.host.VerifyImage(image.String(), text)
}

// Attestations returns the image's digest, and the in-toto statements of signers about it. Otherwise it is like
// [Reader.VerifyImage].
func (r *Reader) Attestations(image Image, signers any) (attested Field, refusal error) {
	text, ok := r.encode(signers)
	if !ok {
		return Field{reader: r}, r.err
	}
	return r.parse(r.host.Attestations(image.String(), text))
}

// ImageMetadata returns the image's digest, index, manifest and config, or else why its registry has none. It needs
// the capability imageMetadata.
func (r *Reader) ImageMetadata(image Image) (metadata Field, refusal error) {
	return r.parse(r.host.ImageMetadata(image.String()))
}

// Authorize returns the status of a SubjectAccessReview with this spec. It needs the capability authorizer.
func (r *Reader) Authorize(spec any) Field {
	text, ok := r.encode(spec)
	if !ok {
		return Field{reader: r}
	}
	return r.optional(r.host.Authorize(text), true)
}

// TimeZone stands in for [time.LoadLocation], since a policy has no files.
func (r *Reader) TimeZone(name string) (*time.Location, error) {
	rules, known := r.host.TimeZone(name)
	if !known {
		return nil, fmt.Errorf("unknown time zone %q", name)
	}
	return time.LoadLocationFromTZData(name, rules)
}

// Logf writes a line to Stile's log.
func (r *Reader) Logf(format string, args ...any) { r.host.Log(fmt.Sprintf(format, args...)) }

func (r *Reader) fetch(pointer string) flat.Node {
	node, known := r.parts[pointer]
	if !known {
		node = r.host.Read(pointer)
		r.parts[pointer] = node
	}
	return node
}

func (r *Reader) text(key string) string {
	text, _ := r.Request().Get(key).Text()
	return text
}

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *Reader) encode(value any) (string, bool) {
	text, err := json.Marshal(value)
	r.fail(err)
	return string(text), err == nil
}

func (r *Reader) parse(text string, refusal error) (Field, error) {
	if refusal != nil {
		return Field{reader: r}, refusal
	}
	node, err := flat.Parse(text)
	r.fail(err)
	return Field{reader: r, node: node}, err
}

func (r *Reader) optional(text []byte, present bool) Field {
	if !present {
		return Field{reader: r}
	}
	field, _ := r.parse(string(text), nil)
	return field
}
