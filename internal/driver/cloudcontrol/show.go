package cloudcontrol

import (
	"slices"
	"strings"

	"konverge/internal/diff"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// hidden lists what may not be shown, whatever its value.
func (s *session) hidden() []schema.Path {
	paths := slices.Clone(s.typ.Sensitive())
	for _, path := range s.SecretPaths {
		paths = append(paths, path)
	}
	return paths
}

// mask hides the parts of a value, found at a path, that are hidden.
func mask(value any, at schema.Path, hidden []schema.Path) any {
	if value != nil && at.Covered(hidden) {
		return resource.Mask
	}
	if !at.Holds(hidden) {
		return value
	}
	return resource.MapLeaves(value, func(path []string, leaf any) any {
		// A leaf above a hidden path is the same data in another shape, such as JSON in a string.
		if full := slices.Concat(at, path); full.Covered(hidden) || full.Holds(hidden) {
			return resource.Mask
		}
		return leaf
	})
}

func (s *session) difference(one diff.Change) resource.Difference {
	hidden := s.hidden()
	difference := resource.Difference{
		Path: s.specPath(one.Path), Change: string(one.Action), Recreation: string(one.Recreation),
		Found: mask(one.Found, one.Path, hidden), Wanted: mask(one.Wanted, one.Path, hidden),
	}
	if one.WriteOnly && one.Action != diff.Add {
		difference.Found = resource.Mask
	}
	if s.Key.Kind != schema.KindCloudControl {
		difference.Found = s.spelled(difference.Found, one.Path)
		difference.Wanted = s.spelled(difference.Wanted, one.Path)
	}
	return difference
}

func (s *session) differences(changes []diff.Change) []resource.Difference {
	var differences []resource.Difference
	for _, one := range changes {
		differences = append(differences, s.difference(one))
	}
	return differences
}

// specPath is a path of the model as the manifest would write it.
func (s *session) specPath(path schema.Path) string {
	if s.Key.Kind == schema.KindCloudControl {
		return "desiredState." + path.String()
	}
	return s.typ.SpecPath(path)
}

// spelled gives a value the field names that the spec has at its path.
func (s *session) spelled(value any, at schema.Path) any {
	var respell func(node *schema.Node, value any) any
	respell = func(node *schema.Node, value any) any {
		switch value := value.(type) {
		case []any:
			out := make([]any, len(value))
			for i, item := range value {
				out[i] = respell(node.Element(), item)
			}
			return out
		case resource.Fields:
			out := make(resource.Fields, len(value))
			for name, item := range value {
				child := node.Child(name)
				if node.Field(name) != nil {
					name = schema.FieldName(name)
				}
				out[name] = respell(child, item)
			}
			return out
		}
		return value
	}
	return respell(s.typ.Root.At(at), value)
}

func (s *session) status(model resource.Fields) resource.Fields {
	masked, _ := mask(model, nil, s.hidden()).(resource.Fields)
	status := s.typ.Status(masked)
	if s.Key.Kind == schema.KindCloudControl {
		status["properties"] = masked
	}
	return status
}

// tagKey is the key of the tag that a difference is of, if it is of one.
func (s *session) tagKey(difference resource.Difference) (string, bool) {
	tags, ok := s.typ.TagPath()
	path, known := s.typ.ModelPath(strings.TrimPrefix(difference.Path, "desiredState."))
	if !ok || !known || !tags.Covers(path) {
		return "", false
	}
	return strings.Join(path[len(tags):], "."), true
}
