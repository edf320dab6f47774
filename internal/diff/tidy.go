package diff

import (
	"maps"
	"slices"

	"konverge/internal/resource"
)

// Cloud Control applies a patch to what a read gives, and hands the result to the update handler.
// Some reads give what their own type's update refuses, so the patch must take that out.

// tidy is a field's target without the undeclared parts that AWS would refuse.
func (c *comparer) tidy(f field, target any) any {
	fixed := c.readOnly(f.path) || f.path.Covered(c.CreateOnly)
	switch target := target.(type) {
	case resource.Fields:
		if !fixed && !isPolicy(target) {
			return c.tidyObject(f, target)
		}
	case []any:
		if !fixed && !slices.Equal(f.path, c.tagPath) {
			return c.tidyList(f, target)
		}
	}
	return target
}

func (c *comparer) tidyObject(f field, target resource.Fields) resource.Fields {
	tidied := maps.Clone(target)
	for name, value := range target {
		if value == nil {
			continue
		}
		child := f.child(name)
		tidied[name] = c.tidy(child, value)
		if child.desired == nil && c.refusedEmpty(child, tidied[name]) {
			delete(tidied, name)
		}
	}
	for _, exclusive := range c.Facts.Exclusive {
		present := slices.DeleteFunc(slices.Clone(exclusive.Fields), func(name string) bool { return tidied[name] == nil })
		kept := max(slices.IndexFunc(present, func(name string) bool { return member(f.desired, name) != nil }), 0)
		for i, name := range present {
			if i != kept {
				delete(tidied, name)
			}
		}
	}
	return tidied
}

func (c *comparer) tidyList(f field, target []any) []any {
	wanted := pairUp(target, elements(f.desired))
	tidied := make([]any, 0, len(target))
	for i, item := range target {
		if item != nil || f.desired != nil {
			tidied = append(tidied, c.tidy(f.element(i, wanted[i], item), item))
		}
	}
	return tidied
}

// refusedEmpty reports whether an undeclared value holds nothing, and would fail the update.
func (c *comparer) refusedEmpty(f field, value any) bool {
	holdsNothing := isEmpty(value) || value == ""
	wasDeclared := f.applied != nil || f.attempted != nil
	fixed := c.readOnly(f.path) || f.path.Covered(c.CreateOnly)
	switch {
	case !holdsNothing || wasDeclared || fixed || f.required() || slices.Equal(f.path, c.tagPath):
		return false
	case isList(value) && len(c.Facts.NoEmptyLists) > 0, isObject(value) && len(c.Facts.NoEmptyObjects) > 0:
		return true
	}
	return !f.node.Accepts(value)
}
