package dynamodb

import (
	"maps"
	"slices"

	"konverge/internal/sandbox/wire"
)

// step is a map member, or a list index when name is empty.
type step struct {
	name  string
	index int
}

type path []step

func (s step) in(v *Value) *Value {
	switch {
	case v == nil:
		return nil
	case s.name != "":
		return v.M[s.name]
	case s.index < len(v.L):
		return v.L[s.index]
	}
	return nil
}

func (p path) get(item Item) *Value {
	value := &Value{M: item}
	for _, s := range p {
		value = s.in(value)
	}
	return value
}

// set returns a copy of parent with value at the path. A nil value removes what is there.
func (p path) set(parent, value *Value) (*Value, error) {
	s := p[0]
	if parent == nil || s.name != "" && parent.M == nil || s.name == "" && parent.L == nil {
		return nil, wire.Invalid("The document path provided in the update expression is invalid for update")
	}
	if len(p) > 1 {
		var err error
		if value, err = p[1:].set(s.in(parent), value); err != nil {
			return nil, err
		}
	}
	result := &Value{M: maps.Clone(parent.M), L: slices.Clone(parent.L)}
	switch {
	case s.name != "" && value == nil:
		delete(result.M, s.name)
	case s.name != "":
		result.M[s.name] = value
	case s.index < len(result.L) && value == nil:
		result.L = slices.Delete(result.L, s.index, s.index+1)
	case s.index < len(result.L):
		result.L[s.index] = value
	case value != nil:
		result.L = append(result.L, value)
	}
	return result, nil
}

// project returns the parts of item that the paths name; all of it when there are none.
func project(item Item, paths []path) Item {
	if paths == nil || item == nil {
		return item
	}
	if picked := pick(&Value{M: item}, paths); picked != nil {
		return picked.M
	}
	return Item{}
}

func pick(from *Value, paths []path) *Value {
	below := map[step][]path{}
	for _, p := range paths {
		if len(p) == 0 || from == nil {
			return from
		}
		below[p[0]] = append(below[p[0]], p[1:])
	}
	var result Value
	for _, s := range slices.SortedFunc(maps.Keys(below), func(a, b step) int { return a.index - b.index }) {
		switch child := pick(s.in(from), below[s]); {
		case child == nil:
		case s.name == "":
			result.L = append(result.L, child)
		case result.M == nil:
			result.M = Item{s.name: child}
		default:
			result.M[s.name] = child
		}
	}
	if result.kind() == "" {
		return nil
	}
	return &result
}
