package diff

import (
	"slices"
	"strings"

	"konverge/internal/facts"
	"konverge/internal/manifest"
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
			return slices.ContainsFunc(c.children, func(child Child) bool { return child.TypeName == fact.Child && showsAs(fact, child, item) })
		})
		if isOwned {
			owned = append(owned, item)
		} else {
			rest = append(rest, item)
		}
	}
	return owned, rest
}

func showsAs(fact facts.Child, child Child, item any) bool {
	if len(fact.Same) == 0 {
		// While its create is in flight, it has only the name that its identifier will end in.
		arn, _ := item.(string)
		return arn == child.Identifier || child.Identifier == "" && slices.ContainsFunc(keysOf(child.Model), func(property string) bool {
			name, _ := child.Model[property].(string)
			return strings.HasSuffix(property, "Name") && isARNOf(arn, name)
		})
	}
	// A rule for every protocol has no ports in AWS, or has -1, whatever it was given.
	protocol, _ := manifest.Text(member(item, "IpProtocol"))
	return !slices.ContainsFunc(fact.Same, func(name string) bool {
		wanted, declared := manifest.Text(child.Model[name])
		found, _ := manifest.Text(member(item, name))
		ignored := !declared || protocol == "-1" && strings.HasSuffix(name, "Port")
		return !ignored && !strings.EqualFold(wanted, found) && !sameMeaning(name, wanted, found)
	})
}
