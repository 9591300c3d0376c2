package policy

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strconv"

	"stile/policy/internal/flat"
	"stile/policy/internal/pointer"
)

// Field is a place in an object, and what is there.
//
// To step through a field that is absent is fine. Its methods then return a zero value and false, as they do for a
// null. So they do for a value of the wrong type, but that also fails the hook, whatever the hook returns.
type Field struct {
	reader *Reader
	// root is where the object is in the request, and path where the field is in the object.
	root, path string
	node       flat.Node
	// A lazy field is a large map, whose entries are fetched from the host one by one.
	lazy bool
}

// Get steps into maps. Each key is taken literally, dots and slashes included.
func (f Field) Get(keys ...string) Field {
	for _, key := range keys {
		child := Field{reader: f.reader, root: f.root, path: pointer.Join(f.path, key)}
		switch {
		case !f.lazy:
			node, _ := f.read(flat.Map)
			child.node = node.Get(key)
		case f.root+f.path == "" && (key == "object" || key == "oldObject"):
			// Paths start at the object, however it was reached.
			child = Field{reader: f.reader, root: child.path, lazy: true}
		case f.path == "" && key == "metadata":
			// Metadata is mostly managedFields, which few policies read.
			child.lazy = true
		default:
			child.node = f.reader.fetch(f.root + child.path)
		}
		f = child
	}
	return f
}

// Path is the JSON Pointer to the field in its object.
func (f Field) Path() string { return f.path }

// IsSet reports whether anything but null is here.
func (f Field) IsSet() bool { return f.fetched().Kind() != flat.Null }

// Text reads a string.
func (f Field) Text() (string, bool) {
	if node, ok := f.read(flat.String); ok {
		return node.Text(), true
	}
	return "", false
}

// Bool reads true or false.
func (f Field) Bool() (value, ok bool) {
	if f.fetched().Kind() == flat.False {
		return false, true
	}
	_, ok = f.read(flat.True)
	return ok, ok
}

// Int reads an integer.
func (f Field) Int() (int64, bool) {
	node, ok := f.read(flat.Number)
	if !ok {
		return 0, false
	}
	if value, err := strconv.ParseInt(node.Text(), 10, 64); err == nil {
		return value, true
	}
	if value, _ := strconv.ParseFloat(node.Text(), 64); value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return int64(value), true
	}
	f.fail(fmt.Errorf("expected an integer, found %.64s", node.Text()))
	return 0, false
}

// Quantity reads a quantity, written as a string or as a number.
func (f Field) Quantity() (Quantity, bool) {
	if f.node.Kind() == flat.Number {
		return parsed(f, f.node.Text(), ParseQuantity)
	}
	if text, ok := f.Text(); ok {
		return parsed(f, text, ParseQuantity)
	}
	return Quantity{}, false
}

// Image reads an image reference.
func (f Field) Image() (Image, bool) {
	if text, ok := f.Text(); ok {
		return parsed(f, text, ParseImage)
	}
	return Image{}, false
}

// Items reads a list, which is empty if it is absent.
func (f Field) Items() (items []Field) {
	list, _ := f.read(flat.List)
	for node := range list.Items() {
		path := f.path + "/" + strconv.Itoa(len(items))
		items = append(items, Field{reader: f.reader, root: f.root, path: path, node: node})
	}
	return items
}

// Strings reads a list of strings.
func (f Field) Strings() (texts []string) {
	for _, item := range f.Items() {
		text, _ := item.Text()
		texts = append(texts, text)
	}
	return texts
}

// Entries reads a map, which is empty if it is absent.
func (f Field) Entries() iter.Seq2[string, Field] {
	entries, _ := f.read(flat.Map)
	return func(yield func(string, Field) bool) {
		for key, node := range entries.Entries() {
			if !yield(key, Field{reader: f.reader, root: f.root, path: pointer.Join(f.path, key), node: node}) {
				return
			}
		}
	}
}

// Value copies a value of any type, as encoding/json would decode it. A number is a [json.Number].
func (f Field) Value() any { return f.fetched().Value() }

// Decode is [json.Unmarshal] into a type of your own, so names match in any case. An error also fails the hook. It is
// much slower than the other methods.
func (f Field) Decode(into any) error {
	text, err := f.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil && f.reader != nil {
		f.fail(err)
	}
	return f.wrap(err)
}

// MarshalJSON lets a field be part of a value that the policy writes.
func (f Field) MarshalJSON() ([]byte, error) { return f.fetched().MarshalJSON() }

// String is for messages: a string as it is, and any other value as JSON.
func (f Field) String() string {
	if kind := f.node.Kind(); kind == flat.String || kind == flat.Number {
		return f.node.Text()
	}
	text, _ := f.MarshalJSON()
	return string(text)
}

func (f Field) fetched() flat.Node {
	if f.lazy {
		return f.reader.fetch(f.root + f.path)
	}
	return f.node
}

func (f Field) read(wanted flat.Kind) (flat.Node, bool) {
	switch node := f.fetched(); node.Kind() {
	case wanted:
		return node, true
	case flat.Null:
	default:
		f.fail(fmt.Errorf("expected %s, found %s", wanted, node.Kind()))
	}
	return "", false
}

func parsed[T any](f Field, text string, parse func(string) (T, error)) (T, bool) {
	value, err := parse(text)
	f.fail(err)
	return value, err == nil
}

func (f Field) fail(err error) { f.reader.fail(f.wrap(err)) }

func (f Field) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", f.root+f.path, err)
}
