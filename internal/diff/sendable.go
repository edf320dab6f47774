package diff

import (
	"slices"
	"strconv"

	"konverge/internal/resource"
)

// sendable is a wanted value as an update may carry it whole: with the live
// value's read-only, ignored and unchanged create-only parts, and none that is
// both write-only and create-only.
func (c *comparer) sendable(f field) any {
	createOnly, writeOnly := f.path.Covered(c.CreateOnly), f.path.Covered(c.WriteOnly)
	switch {
	case c.readOnly(f.path), createOnly && (writeOnly || c.unchanged(f)):
		return f.live
	case f.path.Covered(c.ignore) && (f.live != nil || writeOnly):
		return f.live
	}
	switch desired := f.desired.(type) {
	case resource.Fields:
		target := make(resource.Fields, len(desired))
		for _, name := range keysOf(desired, f.live) {
			wanted, declared := desired[name]
			if value := c.sendable(f.child(name)); value != nil || declared && wanted == nil {
				target[name] = value
			}
		}
		return target
	case []any:
		earlier, found := pairUp(desired, elements(f.applied)), pairUp(desired, elements(f.live))
		target := make([]any, len(desired))
		for i, item := range desired {
			target[i] = c.sendable(field{
				path: f.path.Child(strconv.Itoa(i)), node: f.node.Element(), parent: &f,
				desired: item, applied: earlier[i], live: found[i],
			})
		}
		return target
	}
	return f.desired
}

// unchanged reports whether a create-only value inside something that changes
// is as it was, however AWS spells it and whether or not AWS returns it.
func (c *comparer) unchanged(f field) bool {
	switch {
	case f.desired == nil:
		return true
	case f.parent.path.Covered(c.CreateOnly):
		// This is a part of a create-only value that did change.
		return false
	case f.live == nil:
		return identical(f.desired, f.applied) && !f.required()
	case isObject(f.desired) || isList(f.desired):
		return identical(f.desired, f.applied)
	}
	return equivalent(f.desired, f.live) || c.respelled(f) || c.transformed(f)
}

func (f field) required() bool {
	return f.parent.node != nil && slices.Contains(f.parent.node.Required, f.path[len(f.path)-1])
}
