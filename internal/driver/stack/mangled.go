package stack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// GetTemplate and DescribeStacks may give "?" for each character outside ASCII. The manifest of an
// adopted stack was often made from such a read. None of those question marks may go back to AWS.

// adopted reports whether somebody else made a stack.
func (s *session) adopted(stackID string) bool {
	return slices.ContainsFunc(s.Objects, func(object resource.Object) bool { return object.Identifier == stackID && object.Adopted })
}

// keepUnreadable has a proposal keep what the spec merely repeats from a read with question marks.
// A value that was edited since it was last applied is its author's, and is sent.
func (s *session) keepUnreadable(next *call, live *types.Stack, want driver.Desired) {
	unedited := func(path ...string) bool { return s.Applied == nil || s.appliedAlready(want.Model, path...) }
	s.keepUnreadableTags(next, live, want.Model)
	if !s.adopted(next.StackID) {
		return
	}
	next.MayKeepTemplate = unedited("TemplateBody") && (s.Applied == nil || s.Applied.Source == want.Source)
	declared, _ := want.Model["Parameters"].(resource.Fields)
	shown := parameterMap(live.Parameters)
	for _, name := range sortedKeys(shown) {
		repeated := template.MayBeMangled(shown[name]) && declared[name] == shown[name]
		if repeated && unedited("Parameters", name) && !slices.Contains(next.KeepParameters, name) {
			next.KeepParameters = append(next.KeepParameters, name)
		}
	}
}

// keepUnreadableTags has a proposal send no tags, if some have question marks and none is to change.
func (s *session) keepUnreadableTags(next *call, live *types.Stack, model resource.Fields) {
	shown := tagMap(live.Tags)
	maps.DeleteFunc(shown, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	if mangledTag(shown) == "" {
		return
	}
	// A key of our own that reads back with question marks only looks like somebody else's.
	for _, sent := range append(s.earlierModels(), model) {
		tags, _ := sent["Tags"].(resource.Fields)
		for key := range tags {
			if read := template.Mangle(key); read != key {
				delete(next.KeepTags, read)
			}
		}
	}
	unedited := s.Applied != nil && resource.Digest(s.Applied.Model["Tags"]) == resource.Digest(model["Tags"])
	declared, _ := model["Tags"].(resource.Fields)
	expected := map[string]string{}
	for key, value := range declared {
		text, _ := value.(string)
		if unedited {
			key, text = template.Mangle(key), template.Mangle(text)
		}
		expected[key] = text
	}
	maps.Copy(expected, next.KeepTags)
	next.OmitTags = maps.Equal(shown, expected)
}

// mangledTag is the key of a tag with question marks, or "".
func mangledTag(tags map[string]string) string {
	for _, key := range sortedKeys(tags) {
		if template.MayBeMangled(key + tags[key]) {
			return key
		}
	}
	return ""
}

// refuseMangledTags stops a proposal that would have to send back somebody else's tag as AWS gave it.
// CloudFormation keeps all of a stack's tags, or takes them all anew.
func refuseMangledTags(c call) error {
	key := mangledTag(c.KeepTags)
	if key == "" || c.OmitTags {
		return nil
	}
	return &driver.Refusal{Failure: &resource.Failure{
		Reason: resource.Error, Retry: resource.RetrySlowly,
		Message: "AWS gives the tag " + key + " with question marks, which may stand for other characters, and a change of any tag sends them all; " +
			"declare that tag with its true value, or take it off the stack",
	}}
}

// repeatsTemplate reports whether a template has question marks and is just what AWS gives for the stack's own.
// That of a stack with a transform cannot be kept, since its macros would not run again.
func (s *session) repeatsTemplate(ctx context.Context, model resource.Fields, c call) (bool, error) {
	if !c.MayKeepTemplate {
		return false, nil
	}
	text, err := s.templates.Text(ctx, model, c.Template)
	if err != nil || !template.MayBeMangled(string(text)) || template.HasTransform(text) {
		return false, err
	}
	out, err := s.client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &c.StackID, TemplateStage: types.TemplateStageOriginal})
	if err != nil {
		return false, driver.NotSent(err)
	}
	return strings.TrimSpace(aws.ToString(out.TemplateBody)) == strings.TrimSpace(string(text)), nil
}

// misread reports whether a parameter or a tag differs only in the question marks that DescribeStacks gave.
func (s *session) misread(d resource.Difference, model resource.Fields) bool {
	found, _ := d.Found.(string)
	wanted, _ := d.Wanted.(string)
	if d.Change != "Modify" || found == wanted || found != template.Mangle(wanted) {
		return false
	}
	// A spec that says the same was applied, or it repeats the question marks and the stack's own value is kept.
	field, key, _ := strings.Cut(d.Path, ".")
	path := schema.Path{strings.ToUpper(field[:1]) + field[1:], key}
	declared, _ := path.Get(model)
	return declared != wanted || s.appliedAlready(model, path...)
}

// mangledProperty is the path of a property in which a change puts question marks for other characters, or "".
func mangledProperty(c types.ResourceChange) string {
	for _, detail := range c.Details {
		if t := detail.Target; t != nil && template.Mangles(aws.ToString(t.BeforeValue), aws.ToString(t.AfterValue)) {
			return pathOf(t)
		}
	}
	return ""
}

// mangledError is a change set that must not run.
type mangledError struct{ part, path string }

func (e *mangledError) Error() string {
	return "the change would put question marks for the text outside ASCII in " + e.part + " at " + e.path +
		"; AWS gives such text that way, so restore it in the template or the parameters from their source"
}
