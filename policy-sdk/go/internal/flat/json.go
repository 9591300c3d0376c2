package flat

import (
	"encoding/json"
	"strings"
)

// Decode reads JSON into the types of [Node.Value], so that every number keeps its digits.
func Decode(text string) (value any, err error) {
	// A Decoder alone would accept more text after the value.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// Parse converts JSON to the flat form.
func Parse(text string) (Node, error) {
	value, err := Decode(text)
	return Of(value), err
}

// MarshalJSON implements [json.Marshaler].
func (n Node) MarshalJSON() ([]byte, error) { return json.Marshal(n.Value()) }
