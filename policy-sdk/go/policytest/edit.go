package policytest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"stile/policy/internal/flat"
	"stile/policy/internal/pointer"
)

type action int

const (
	set action = iota
	insert
	remove
)

// edit is one change, with the meaning that wit/policy.wit gives it.
type edit struct {
	action      action
	path, value string
}

func (e edit) apply(object any) (any, error) {
	value, err := flat.Decode(e.value)
	if err == nil {
		object, err = e.below(object, pointer.Keys(e.path), value)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot change %s: %w", e.path, err)
	}
	return object, nil
}

func (e edit) below(parent any, keys []string, value any) (_ any, err error) {
	if len(keys) == 0 {
		return value, nil
	}
	key, last := keys[0], len(keys) == 1
	if parent == nil {
		parent = map[string]any{}
		if last && (key == "-" || e.action == insert) {
			parent = []any{}
		}
	}
	switch parent := parent.(type) {
	case map[string]any:
		_, present := parent[key]
		switch {
		case last && e.action == insert:
			return nil, errors.New("only a list takes an insertion")
		case e.action == remove && !present:
			return nil, errors.New("nothing is there")
		case last && e.action == remove:
			delete(parent, key)
		default:
			parent[key], err = e.below(parent[key], keys[1:], value)
		}
		return parent, err
	case []any:
		index, err := strconv.Atoi(key)
		switch inRange := err == nil && index >= 0 && index < len(parent); {
		case last && (key == "-" || e.action == insert && key == strconv.Itoa(len(parent))):
			return append(parent, value), nil
		case !inRange:
			return nil, fmt.Errorf("the list has no item %s", key)
		case last && e.action == insert:
			return slices.Insert(parent, index, value), nil
		case last && e.action == remove:
			return slices.Delete(parent, index, index+1), nil
		}
		parent[index], err = e.below(parent[index], keys[1:], value)
		return parent, err
	}
	return nil, errors.New("its parent is neither a map nor a list")
}
