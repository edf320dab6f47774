package template

import (
	"strings"

	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// Bind checks the spec of a stack or a StackSet. It returns the model, with the
// provider's default tags, and the paths that are left to others.
func Bind(subject *driver.Subject, kind string, fields resource.Fields) (model resource.Fields, ignored []schema.Path, err error) {
	declared := subject.Manifest
	unknown := func(text string) bool { return strings.Contains(text, resource.Unknown) }
	own, _ := schema.Own(kind)
	bound, problems := schema.Bind(kind, nil, fields, schema.BindOptions{Opaque: func(text string) bool { return secret.Holds(text) || unknown(text) }})
	if err := declared.Invalid(problems); err != nil {
		return nil, nil, err
	}
	model = resource.MapFields(bound.Model, func(path []string, leaf any) any {
		switch text, isText := leaf.(string); {
		case !isText || own.TakesString(path):
			return leaf
		case unknown(text):
			return nil
		default:
			return secret.AsLiteral(text)
		}
	})
	if len(subject.DefaultTags) > 0 {
		model = own.WithDefaultTags(model, subject.DefaultTags)
	}
	for _, field := range declared.IgnoreFields {
		path, ok := own.ModelPath(field)
		if !ok || path[0] != "Parameters" && path[0] != "Tags" {
			return nil, nil, declared.InvalidField("metadata.annotations."+resource.AnnotationPrefix+"ignore-fields", "of a stack, only parameters and tags can be ignored, not %q", field)
		}
		ignored = append(ignored, path)
	}
	return model, ignored, nil
}
