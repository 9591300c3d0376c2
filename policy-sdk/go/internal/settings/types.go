// Package settings turns the struct of a policy's settings into a JSON Schema, and fills it from JSON.
package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"stile/policy/internal/flat"
)

// form is how the values of a Go type are written in JSON.
type form int

const (
	unusable form = iota
	anything
	quantity
	duration
	parsedText
	text
	boolean
	integer
	natural
	number
	optional
	list
	dictionary
	object
)

func formOf(t reflect.Type) form {
	switch pointer := reflect.PointerTo(t); {
	// By name, since that package imports this one.
	case t.PkgPath() == "stile/policy" && t.Name() == "Quantity":
		return quantity
	case t == reflect.TypeFor[time.Duration]():
		return duration
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return parsedText
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return anything
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return dictionary
	}
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return integer
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return natural
	case reflect.Float32, reflect.Float64:
		return number
	case reflect.Pointer:
		return optional
	case reflect.Slice:
		return list
	case reflect.Struct:
		return object
	}
	return unusable
}

// setting is a field of a struct, with what its tags say.
type setting struct {
	reflect.StructField
	key      string
	required bool
	enum     []string
}

// settingsOf lists the exported fields, with those of embedded structs in their place.
func settingsOf(t reflect.Type) (all []setting, err error) {
	for index := range t.NumField() {
		field := t.Field(index)
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Tag.Get("json") == "-":
		case field.Anonymous && key == "" && formOf(field.Type) == object:
			embedded, err := settingsOf(field.Type)
			if err != nil {
				return nil, err
			}
			for _, inner := range embedded {
				inner.Index = slices.Concat(field.Index, inner.Index)
				all = append(all, inner)
			}
		case !field.IsExported():
			if field.Tag.Get("json") != "" {
				return nil, fmt.Errorf("%s.%s has a json tag, so it must be exported", t, field.Name)
			}
		case key == "":
			return nil, fmt.Errorf(`%s.%s needs a tag with its name, such as json:"%s"`,
				t, field.Name, strings.ToLower(field.Name[:1])+field.Name[1:])
		default:
			all = append(all, newSetting(field, key, strings.Split(options, ",")))
		}
	}
	for index, one := range all {
		if slices.ContainsFunc(all[:index], func(earlier setting) bool { return earlier.key == one.key }) {
			return nil, fmt.Errorf("%s has two settings named %s", t, one.key)
		}
	}
	return all, nil
}

func newSetting(field reflect.StructField, key string, options []string) setting {
	_, hasDefault := field.Tag.Lookup("default")
	omitted := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
	one := setting{StructField: field, key: key, required: !hasDefault && !omitted && formOf(field.Type) != optional}
	if choices, found := field.Tag.Lookup("enum"); found {
		for choice := range strings.SplitSeq(choices, ",") {
			one.enum = append(one.enum, strings.TrimSpace(choice))
		}
	}
	return one
}

// defaultValue is the tag `default` in the types of JSON, or nil.
func (s setting) defaultValue() (any, error) {
	written, found := s.Tag.Lookup("default")
	if !found {
		return nil, nil
	}
	t := s.Type
	for formOf(t) == optional {
		t = t.Elem()
	}
	switch formOf(t) {
	case quantity, duration, parsedText, text:
		return written, nil
	}
	return flat.Decode(written)
}
