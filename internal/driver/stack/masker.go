package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const knownAfterApply = "{{changeSet:KNOWN_AFTER_APPLY}}"

// masker hides one stack's NoEcho parameters, and those that secrets feed. It hides
// by property too, since an old, drifted or encoded value matches no known one.
type masker struct {
	parameters map[string]bool
	// values are the manifest's own for those parameters. Package redact masks secrets.
	values []string
	// uses are where those parameters go.
	uses template.Uses
	// secretTags is set when a tag, which every resource inherits, holds a secret.
	secretTags bool
	// opaque hides every value, when the template could not be read.
	opaque bool
}

func (s *session) fedBySecret(path ...string) bool {
	return slices.ContainsFunc(s.SecretPaths, func(secret []string) bool {
		return schema.Path(path).Covers(secret) || schema.Path(secret).Covers(path)
	})
}

func newMasker(lists ...[]types.Parameter) *masker {
	m := &masker{parameters: map[string]bool{}, uses: template.NewUses()}
	for _, p := range slices.Concat(lists...) {
		if aws.ToString(p.ParameterValue) == template.NoEcho {
			m.parameters[aws.ToString(p.ParameterKey)] = true
		}
	}
	return m
}

// masker is the root stack's, from its parameters as AWS lists them.
func (s *session) masker(model resource.Fields, lists ...[]types.Parameter) *masker {
	m := newMasker(lists...)
	m.secretTags = s.fedBySecret("Tags")
	for name := range parameterMap(slices.Concat(lists...)) {
		if s.fedBySecret("Parameters", name) {
			m.parameters[name] = true
		}
	}
	for _, model := range append(s.earlierModels(), model) {
		given, _ := model["Parameters"].(resource.Fields)
		for name := range m.parameters {
			if value, _ := given[name].(string); value != "" {
				m.values = append(m.values, value)
			}
		}
	}
	return m
}

// nested is the masker of a nested stack.
func (m *masker) nested(logicalID string, list []types.Parameter) *masker {
	inner := newMasker(list)
	inner.values, inner.secretTags, inner.opaque = m.values, m.secretTags, m.opaque
	for _, name := range m.uses.Passed[logicalID] {
		inner.parameters[name] = true
	}
	return inner
}

// trace reads templates to find where the hidden parameters go.
func (s *session) trace(ctx context.Context, m *masker, templates ...*cloudformation.GetTemplateInput) error {
	if len(m.parameters) == 0 {
		return nil
	}
	for _, in := range templates {
		in.TemplateStage = types.TemplateStageProcessed
		out, err := s.client.GetTemplate(ctx, in)
		if err != nil && !invalid(err, "") {
			return err
		}
		if err != nil || !m.uses.Trace([]byte(aws.ToString(out.TemplateBody)), m.parameters) {
			m.opaque = true
		}
	}
	return nil
}

// text hides known values in an output or an id.
func (m *masker) text(text string) string { return template.Hide(text, m.values) }

// message hides known values, and parts of them, in AWS's own words.
func (m *masker) message(words string) string { return template.HideInMessage(words, m.values) }

// difference hides the values of a resource's property, if it is sensitive.
func (m *masker) difference(d resource.Difference, logicalID, typeName string, path schema.Path) resource.Difference {
	hide := m.opaque || len(path) > 0 && (m.uses.Properties[logicalID+"."+path[0]] || m.secretTags && strings.Contains(path[0], "Tags"))
	if t, known := schema.Builtin().Type(typeName); known && len(path) > 0 && typeName != stackType {
		hide = hide || path.Covered(t.Sensitive()) || path.Holds(t.Sensitive())
	}
	values := []any{d.Found, d.Wanted}
	if d.Drift != nil {
		values = append(values, d.Drift.Actual, d.Drift.Previous)
	}
	for _, value := range values {
		text, _ := value.(string)
		hide = hide || m.text(text) != text
	}
	if hide {
		return masked(d)
	}
	return d
}

func masked(d resource.Difference) resource.Difference {
	if d.Found != nil {
		d.Found = resource.Mask
	}
	if d.Wanted != nil {
		d.Wanted = resource.Mask
	}
	if d.Drift != nil {
		d.Drift = &resource.LiveDrift{Actual: resource.Mask, Previous: resource.Mask, DetectedAt: d.Drift.DetectedAt}
	}
	return d
}

// shown is a value of AWS's as a plan holds it: nil, or text.
func shown(value *string) any {
	if value == nil {
		return nil
	}
	return strings.ReplaceAll(*value, knownAfterApply, resource.Unknown)
}

// segments splits a path such as "/Tags/0/Value".
func segments(pointer string) schema.Path {
	return strings.FieldsFunc(pointer, func(r rune) bool { return r == '/' })
}
