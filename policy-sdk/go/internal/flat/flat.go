// Package flat reads the binary form of JSON that wit/policy.wit specifies, in place.
package flat

import (
	"encoding/binary"
	"encoding/json"
	"iter"
	"maps"
	"slices"
)

// Kind is the tag with which a value begins.
type Kind byte

const (
	Null Kind = iota
	False
	True
	Number
	String
	List
	Map
)

// String names the kind as a message would.
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a boolean", "a number", "a string", "a list", "a map"}[k]
}

// Node is one value. The empty Node is null.
type Node string

func (n Node) Kind() Kind {
	if n == "" {
		return Null
	}
	return Kind(n[0])
}

// Text is the content of a string, or a number as it was written.
func (n Node) Text() string { return string(n[5:]) }

// Items yields the items of a list, and nothing for another kind.
func (n Node) Items() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for rest := n.body(List); rest != ""; {
			var item Node
			if item, rest = cutValue(rest); !yield(item) {
				return
			}
		}
	}
}

// Entries yields the entries of a map, and nothing for another kind.
func (n Node) Entries() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		for rest := n.body(Map); rest != ""; {
			end := 4 + length(rest)
			key := rest[4:end]
			var value Node
			if value, rest = cutValue(rest[end:]); !yield(key, value) {
				return
			}
		}
	}
}

// Get is the entry of a map, or else null.
func (n Node) Get(key string) Node {
	for name, value := range n.Entries() {
		if name == key {
			return value
		}
	}
	return ""
}

// Value is n as encoding/json would decode it, with each number a [json.Number].
func (n Node) Value() any {
	switch n.Kind() {
	case False, True:
		return n.Kind() == True
	case Number:
		return json.Number(n.Text())
	case String:
		return n.Text()
	case List:
		items := []any{}
		for item := range n.Items() {
			items = append(items, item.Value())
		}
		return items
	case Map:
		entries := map[string]any{}
		for key, value := range n.Entries() {
			entries[key] = value.Value()
		}
		return entries
	}
	return nil
}

// Of is the reverse of [Node.Value].
func Of(value any) Node { return Node(appendValue(nil, value)) }

func appendValue(out []byte, value any) []byte {
	var body []byte
	switch value := value.(type) {
	case bool:
		if value {
			return append(out, byte(True))
		}
		return append(out, byte(False))
	case json.Number:
		return appendSized(append(out, byte(Number)), []byte(value))
	case string:
		return appendSized(append(out, byte(String)), []byte(value))
	case []any:
		for _, item := range value {
			body = appendValue(body, item)
		}
		return appendSized(append(out, byte(List)), body)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			body = appendValue(appendSized(body, []byte(key)), value[key])
		}
		return appendSized(append(out, byte(Map)), body)
	}
	return append(out, byte(Null))
}

func appendSized(out, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(out, uint32(len(body))), body...)
}

func (n Node) body(kind Kind) string {
	if n.Kind() != kind {
		return ""
	}
	return n.Text()
}

func cutValue(text string) (Node, string) {
	end := 1
	if Kind(text[0]) >= Number {
		end = 5 + length(text[1:])
	}
	return Node(text[:end]), text[end:]
}

func length(text string) int {
	return int(text[0]) | int(text[1])<<8 | int(text[2])<<16 | int(text[3])<<24
}
