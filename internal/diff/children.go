package diff

import (
	"slices"

	"konverge/internal/facts"
	"konverge/internal/resource"
)

// Child is another declared resource whose object shows as an item in a list of this one.
type Child struct {
	TypeName, Identifier string
	Model                resource.Fields
}

// childrenIn are the facts by which some child shows in a field.
func (c *comparer) childrenIn(f field) []facts.Child {
	if len(f.path) != 1 || len(c.children) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Facts.Children), func(fact facts.Child) bool {
		hasOne := slices.ContainsFunc(c.children, func(child Child) bool { return child.TypeName == fact.Child })
		return fact.Parent != c.Name || fact.List != f.path[0] || !hasOne
	})
}

// splitChildren separates a list's items that children own from the rest.
func (c *comparer) splitChildren(f field, items []any) (owned, rest []any) {
	shown := c.childrenIn(f)
	for _, item := range items {
		isOwned := slices.ContainsFunc(shown, func(fact facts.Child) bool {
			return slices.ContainsFunc(c.children, func(child Child) bool {
				return child.TypeName == fact.Child && fact.ShowsAs(child.Model, child.Identifier, item)
			})
		})
		if isOwned {
			owned = append(owned, item)
		} else {
			rest = append(rest, item)
		}
	}
	return owned, rest
}
