package cloudcontrol

import (
	"context"
	"slices"

	"konverge/internal/diff"
	"konverge/internal/driver"
	"konverge/internal/facts"
	"konverge/internal/resource"
)

// Some objects show as items in a list of another: a separate rule does in its security group's.
// A patch of the parent that left them out would delete them.

// parents are the objects in whose lists a model's object would show.
func (s *session) parents(model resource.Fields) []driver.Parent {
	var parents []driver.Parent
	for _, fact := range s.typ.Facts.Children {
		if fact.Child != s.typ.Name {
			continue
		}
		resource.AnyString(model[fact.By], func(identifier string) bool {
			if !opaque(identifier) {
				parents = append(parents, driver.Parent{TypeName: fact.Parent, Identifier: identifier})
			}
			return false
		})
	}
	return parents
}

// children reads the table only where a child could explain a difference, so most checks cost no more for them.
func (s *session) children(ctx context.Context, object resource.Object, in diff.Input) ([]diff.Child, error) {
	var lists []string
	for _, fact := range s.typ.Facts.Children {
		if declaresList(s.typ.Name, fact, in) {
			lists = append(lists, fact.List)
		}
	}
	differsThere := func(change diff.Change) bool { return slices.Contains(lists, change.Path[0]) }
	if len(lists) == 0 || !slices.ContainsFunc(diff.Compare(s.typ, in).Changes, differsThere) {
		return nil, nil
	}
	declared, err := s.Children(ctx, object.Identifier)
	children := make([]diff.Child, len(declared))
	for i, child := range declared {
		children[i] = diff.Child(child)
	}
	return children, err
}

func declaresList(typeName string, fact facts.Child, in diff.Input) bool {
	declares := func(model resource.Fields) bool { return model[fact.List] != nil }
	return fact.Parent == typeName && slices.ContainsFunc([]resource.Fields{in.Desired, in.Applied, in.Attempted}, declares)
}
