package settings

import (
	"fmt"
	"reflect"
	"slices"
)

type schema = map[string]any

// Schema describes the struct t, or says why it cannot hold settings.
func Schema(t reflect.Type) (map[string]any, error) {
	if formOf(t) != object {
		return nil, fmt.Errorf("the settings must be a struct with named fields, not %s", t)
	}
	return schemaOf(t, nil, nil)
}

func schemaOf(t reflect.Type, enum []string, within []reflect.Type) (schema, error) {
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("%s cannot contain itself", t)
	}
	form := formOf(t)
	if form == optional || form == list || form == dictionary {
		inner, err := schemaOf(t.Elem(), enum, append(within, t))
		switch {
		case err != nil:
			return nil, err
		case form == list:
			return schema{"type": "array", "items": inner}, nil
		case form == dictionary:
			return schema{"type": "object", "additionalProperties": inner}, nil
		}
		return orNull(inner), nil
	}
	if enum != nil {
		if form != text && form != parsedText {
			return nil, fmt.Errorf("enum is for strings, not for %s", t)
		}
		choices := []any{}
		for _, choice := range enum {
			choices = append(choices, choice)
		}
		return schema{"enum": choices}, nil
	}
	switch form {
	case anything:
		return schema{}, nil
	case quantity:
		return schema{"type": []any{"string", "number"}, "format": "quantity"}, nil
	case duration, parsedText, text:
		return schema{"type": "string"}, nil
	case boolean:
		return schema{"type": "boolean"}, nil
	case integer:
		return schema{"type": "integer"}, nil
	case natural:
		return schema{"type": "integer", "minimum": 0}, nil
	case number:
		return schema{"type": "number"}, nil
	case object:
		return objectSchema(t, append(within, t))
	}
	return nil, fmt.Errorf("a setting cannot be of the type %s", t)
}

func objectSchema(t reflect.Type, within []reflect.Type) (schema, error) {
	all, err := settingsOf(t)
	if err != nil {
		return nil, err
	}
	properties, required := schema{}, []string{}
	for _, one := range all {
		if properties[one.key], err = one.schema(within); err != nil {
			return nil, fmt.Errorf("%s.%s: %w", t, one.Name, err)
		}
		if one.required {
			required = append(required, one.key)
		}
	}
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}, nil
}

func (s setting) schema(within []reflect.Type) (schema, error) {
	property, err := schemaOf(s.Type, s.enum, within)
	if err != nil {
		return nil, err
	}
	if description := s.Tag.Get("description"); description != "" {
		property["description"] = description
	}
	value, err := s.defaultValue()
	if err == nil && value != nil {
		property["default"] = value
		err = load(reflect.New(s.Type).Elem(), value, s.enum, s.key)
	}
	if err != nil {
		return nil, fmt.Errorf("its default is wrong: %w", err)
	}
	return property, nil
}

func orNull(inner schema) schema {
	if choices, found := inner["enum"].([]any); found {
		inner["enum"] = append(choices, nil)
	}
	switch types := inner["type"].(type) {
	case string:
		inner["type"] = []any{types, "null"}
	case []any:
		if !slices.Contains(types, "null") {
			inner["type"] = append(types, "null")
		}
	}
	return inner
}
