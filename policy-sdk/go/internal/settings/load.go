package settings

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"stile/policy/internal/flat"
)

// Load fills the struct that into points to. Unlike encoding/json, it applies defaults, matches names exactly, and
// names the place of every error. It checks all that the schema does, since `go test` has no host to do so.
func Load(text string, into any) error {
	target := reflect.ValueOf(into).Elem()
	if _, err := Schema(target.Type()); err != nil {
		return err
	}
	value, err := flat.Decode(text)
	if err != nil {
		return fmt.Errorf("the settings are not JSON: %w", err)
	}
	return load(target, value, nil, "")
}

func load(into reflect.Value, value any, enum []string, path string) error {
	t := into.Type()
	items, isList := value.([]any)
	entries, isMap := value.(map[string]any)
	switch form := formOf(t); {
	case form == optional:
		if value != nil {
			into.Set(reflect.New(t.Elem()))
			return load(into.Elem(), value, enum, path)
		}
	case form == list && isList:
		into.Set(reflect.MakeSlice(t, len(items), len(items)))
		for index, item := range items {
			if err := load(into.Index(index), item, enum, fmt.Sprintf("%s[%d]", path, index)); err != nil {
				return err
			}
		}
	case form == dictionary && isMap:
		into.Set(reflect.MakeMap(t))
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			name, entry := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			if err := load(name, key, nil, join(path, key)); err != nil {
				return err
			}
			if err := load(entry, entries[key], enum, join(path, key)); err != nil {
				return err
			}
			into.SetMapIndex(name, entry)
		}
	case form == object && isMap:
		return loadObject(into, entries, path)
	default:
		if err := loadScalar(into, value, enum); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(path, "settings"), err)
		}
	}
	return nil
}

// loadObject takes nil entries for an optional struct that was left out, which gets only its defaults.
func loadObject(into reflect.Value, entries map[string]any, path string) error {
	all, err := settingsOf(into.Type())
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !slices.ContainsFunc(all, func(one setting) bool { return one.key == key }) {
			return fmt.Errorf("%s: unknown setting", join(path, key))
		}
	}
	for _, one := range all {
		field, place := into.FieldByIndex(one.Index), join(path, one.key)
		value, given := entries[one.key]
		if !given {
			if value, err = one.defaultValue(); err != nil {
				return err
			}
		}
		switch {
		case given || value != nil:
			err = load(field, value, one.enum, place)
		case one.required && entries != nil:
			err = fmt.Errorf("%s: it is required", place)
		case formOf(one.Type) == object:
			err = loadObject(field, nil, place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func loadScalar(into reflect.Value, value any, enum []string) error {
	written, isText := value.(string)
	digits, isNumber := value.(json.Number)
	truth, isBool := value.(bool)
	if isText && enum != nil && !slices.Contains(enum, written) {
		return fmt.Errorf("%q is not one of %s", written, strings.Join(enum, ", "))
	}
	switch form := formOf(into.Type()); {
	case form == anything && into.Kind() == reflect.Interface:
		into.Set(reflect.ValueOf(&value).Elem())
	case form == anything, form == quantity && (isText || isNumber):
		encoded, err := json.Marshal(value)
		return errors.Join(err, json.Unmarshal(encoded, into.Addr().Interface()))
	case form == parsedText && isText:
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(written))
	case form == duration && isText:
		parsed, err := time.ParseDuration(written)
		if err != nil {
			return fmt.Errorf("%q is not a duration such as 90s or 1h30m", written)
		}
		into.SetInt(int64(parsed))
	case form == text && isText:
		into.SetString(written)
	case form == boolean && isBool:
		into.SetBool(truth)
	case (form == integer || form == natural || form == number) && isNumber:
		if !loadNumber(into, string(digits)) {
			return fmt.Errorf("%s does not fit the type %s", digits, into.Type())
		}
	default:
		return fmt.Errorf("expected %s, found %s", nouns[form], flat.Of(value).Kind())
	}
	return nil
}

var nouns = [...]string{
	quantity: "a quantity", duration: "a duration", parsedText: "a string", text: "a string", boolean: "a boolean",
	integer: "an integer", natural: "an integer", number: "a number", list: "a list", dictionary: "a map", object: "a map",
}

func loadNumber(into reflect.Value, digits string) (fits bool) {
	float, err := strconv.ParseFloat(digits, 64)
	if into.CanFloat() {
		into.SetFloat(float)
		return err == nil && !into.OverflowFloat(float)
	}
	// To JSON Schema, 2.0 and 2e3 are integers.
	if float == math.Trunc(float) && math.Abs(float) < 1<<53 {
		digits = strconv.FormatInt(int64(float), 10)
	}
	if into.CanInt() {
		whole, err := strconv.ParseInt(digits, 10, into.Type().Bits())
		into.SetInt(whole)
		return err == nil
	}
	whole, err := strconv.ParseUint(digits, 10, into.Type().Bits())
	into.SetUint(whole)
	return err == nil
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
