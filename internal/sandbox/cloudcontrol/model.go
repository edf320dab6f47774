package cloudcontrol

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"konverge/internal/sandbox/wire"
)

// Model is a resource's properties, shaped by its provider schema. Numbers are json.Number.
type Model = map[string]any

// clone copies a model, and turns whatever Go values a caller used into plain JSON ones.
func clone(m Model) Model {
	copied := Model{}
	if m != nil {
		_ = wire.Unmarshal(wire.Marshal(m), &copied) // just encoded
	}
	return copied
}

func same(a, b any) bool { return bytes.Equal(wire.Marshal(a), wire.Marshal(b)) }

// pointer is a path into a model, in which "*" is every element of a list.
type pointer []string

// UnmarshalText reads the "/properties/A/B" form that schemas use.
func (p *pointer) UnmarshalText(text []byte) error {
	*p = strings.Split(strings.TrimPrefix(string(text), "/properties/"), "/")
	return nil
}

func (p pointer) String() string { return "/properties/" + strings.Join(p, "/") }

func (p pointer) last() string { return p[len(p)-1] }

// covers reports whether path is at or below the pointer.
func (p pointer) covers(path []string) bool {
	return len(path) >= len(p) && slices.EqualFunc(p, path[:len(p)], func(a, b string) bool { return a == "*" || a == b })
}

// eachParent calls fn for each object that holds, or could hold, the pointer's last step.
func (p pointer) eachParent(value any, at string, fn func(at string, parent Model)) {
	switch value := value.(type) {
	case Model:
		if len(p) == 1 {
			fn(at, value)
		} else {
			p[1:].eachParent(value[p[0]], at+"/"+p[0], fn)
		}
	case []any:
		// Some schemas leave the "*" out.
		if p[0] == "*" && len(p) > 1 {
			p = p[1:]
		}
		for i, element := range value {
			p.eachParent(element, at+"/"+strconv.Itoa(i), fn)
		}
	}
}

func (p pointer) values(m Model) (values []any) {
	p.eachParent(m, "", func(_ string, parent Model) {
		if value, ok := parent[p.last()]; ok {
			values = append(values, value)
		}
	})
	return values
}

// text returns the scalar at the pointer, or "".
func (p pointer) text(m Model) string {
	if values := p.values(m); len(values) == 1 && values[0] != nil {
		return fmt.Sprint(values[0])
	}
	return ""
}

// carry copies the pointer's values to wherever their parents are in to and they are not.
func (p pointer) carry(from, to Model) {
	old := map[string]Model{}
	p.eachParent(from, "", func(at string, parent Model) { old[at] = parent })
	p.eachParent(to, "", func(at string, parent Model) {
		if value, ok := old[at][p.last()]; ok && parent[p.last()] == nil {
			parent[p.last()] = value
		}
	})
}

func without(m Model, pointers []pointer) Model {
	m = clone(m)
	for _, p := range pointers {
		p.eachParent(m, "", func(_ string, parent Model) { delete(parent, p.last()) })
	}
	return m
}

func among(pointers []pointer, p pointer) bool {
	return slices.ContainsFunc(pointers, func(other pointer) bool { return other.covers(p) })
}

// settle makes a value what AWS would return: defaults are filled in, and a list whose order
// means nothing gets an order of AWS's own.
func (t *Type) settle(schema *node, value any, isTags bool) {
	schema = t.resolve(schema)
	switch value := value.(type) {
	case Model:
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			child := schema.Properties[name]
			if fallback := t.defaultOf(child); value[name] == nil && fallback != nil {
				value[name] = clone(Model{"": fallback})[""]
			}
			t.settle(child, value[name], name == t.tagProperty())
		}
	case []any:
		for _, element := range value {
			t.settle(schema.Items, element, false)
		}
		if isTags || schema.InsertionOrder != nil && !*schema.InsertionOrder {
			slices.SortStableFunc(value, func(a, b any) int { return bytes.Compare(wire.Marshal(b), wire.Marshal(a)) })
		}
	}
}

func (t *Type) defaultOf(schema *node) any {
	if schema != nil && schema.Default != nil {
		return schema.Default
	}
	return t.resolve(schema).Default
}
