package stack

import (
	"context"
	"slices"
	"strings"

	"konverge/internal/driver/template"
	"konverge/internal/facts"
	"konverge/internal/resource"
)

// CloudFormation refuses some valid templates only when it is asked for nested change sets too.
// Such a change set is proposed once more without them.

var (
	// nestingFaults are the words of the refusals that are known to be false.
	nestingFaults = []string{"TemplateURL must be a supported URL", "duplicate Export name", "{{IntrinsicFunction:"}
	// templateFaults are those of refusals that a deployment would meet too, half-way through.
	templateFaults = []string{
		"S3 error", "Template format error", "Template error", "must have values", "do not exist in the template", "Requires capabilities",
		"Unable to fetch parameters", "No export named", "Circular dependency", "hook(s)", "not authorized",
	}
)

func hasAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func mayBeDueToNesting(words string) bool {
	return hasAny(words, nestingFaults) || !hasAny(words, templateFaults)
}

// flattens reports whether a change set that failed is to be proposed again without nested ones.
func (s *session) flattens(ctx context.Context, c call, model resource.Fields, why rejection) (bool, error) {
	if why.invalid || facts.MayPass(why.words) || !mayBeDueToNesting(why.words) {
		return false, nil
	}
	return s.mayFlatten(ctx, c, model)
}

// mayFlatten reports whether a proposal can be made again without nested change sets, and might fare better.
func (s *session) mayFlatten(ctx context.Context, c call, model resource.Fields) (bool, error) {
	// The gate judges an import by the plan, which would not show one inside a nested stack.
	imports := model["ImportExistingResources"] != nil && model["ImportExistingResources"] != false
	if c.Flat || imports {
		return false, nil
	}
	text, err := s.templates.Text(ctx, model, c.Template)
	if template.Unusable(err) {
		return false, nil
	}
	unread := text == nil
	return unread || strings.Contains(string(text), stackType) || template.HasTransform(text), err
}

// flattened is the proposal without nested change sets. why is masked.
func (c call) flattened(why string) call {
	c.Flat = true
	c.FlatBecause = why
	return c
}
