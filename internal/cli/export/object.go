package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/diff"
	"konverge/internal/facts"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

func (e *Exporter) objects(ctx context.Context, kind, identifier string) error {
	typeName, _ := e.Catalog.TypeName(kind)
	if typeName == "" {
		return errors.New("it is not a type of AWS's")
	}
	identifiers := []string{identifier}
	if identifier == "" {
		identifiers = nil
		for pages := cloudcontrol.NewListResourcesPaginator(e.control, &cloudcontrol.ListResourcesInput{TypeName: &typeName}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, description := range page.ResourceDescriptions {
				identifiers = append(identifiers, aws.ToString(description.Identifier))
			}
		}
		listed := len(identifiers)
		identifiers = slices.DeleteFunc(identifiers, facts.ReservedIn(typeName))
		if len(identifiers) < listed {
			e.leaveOut(kind, fmt.Sprintf("(%d)", listed-len(identifiers)), "AWS's own")
		}
	}
	if len(identifiers) == 0 {
		return nil
	}
	described, err := e.formation.DescribeType(ctx, &cloudformation.DescribeTypeInput{Type: types.RegistryTypeResource, TypeName: &typeName})
	if err != nil {
		return err
	}
	typ, err := schema.Parse([]byte(aws.ToString(described.Schema)))
	if err != nil {
		return err
	}
	for _, one := range identifiers {
		switch err := e.object(ctx, kind, typ, one); {
		case identifier == "" && awserr.Is(err, "ResourceNotFoundException"):
			e.leaveOut(kind, one, "it was listed, and is gone")
		case err != nil:
			e.fail(kind+" "+one, err)
		}
	}
	return nil
}

func (e *Exporter) object(ctx context.Context, kind string, typ *schema.Type, identifier string) error {
	out, err := e.control.GetResource(ctx, &cloudcontrol.GetResourceInput{TypeName: &typ.Name, Identifier: &identifier})
	if err != nil {
		return err
	}
	if out.ResourceDescription == nil {
		return errors.New("AWS gave no description")
	}
	live, err := resource.Decode[resource.Fields]([]byte(aws.ToString(out.ResourceDescription.Properties)))
	if err != nil {
		return err
	}
	if canonical, ok := typ.Identifier(live); ok {
		identifier = canonical
	}
	if managed, err := e.managed(ctx, kind, typ.Name, identifier); managed || err != nil {
		return err
	}
	// A stack's physical id is not always the identifier, but its tag is sure.
	if strings.Contains(aws.ToString(out.ResourceDescription.Properties), `"aws:cloudformation:stack-id"`) {
		e.leaveOut(kind, identifier, "managed by a stack")
		return nil
	}
	spec, notes := specOf(kind, typ, live)
	e.add(kind, identifier, shortName(identifier), literal(spec), notes)
	return nil
}

// shortName is the end of an ARN or a URL, or any other identifier whole.
func shortName(identifier string) string {
	if strings.HasPrefix(identifier, "arn:") || strings.HasPrefix(identifier, "https://") {
		return identifier[strings.LastIndexAny(identifier, ":/")+1:]
	}
	return identifier
}

// specOf is as much of a live model as is valid and would cause no update.
// What it cannot mend, such as a required write-only field, is in the notes.
func specOf(kind string, typ *schema.Type, live resource.Fields) (resource.Fields, []string) {
	model, _ := settable(typ, live, nil).(resource.Fields)
	if model == nil {
		model = resource.Fields{}
	}
	faults := func(model resource.Fields) (notes []string) {
		bound, problems := schema.Bind(kind, typ, typ.Spec(model), schema.BindOptions{})
		for _, problem := range resource.Errors(problems) {
			notes = append(notes, problem.Path+": "+problem.Message)
		}
		for _, change := range diff.Compare(typ, diff.Input{Desired: bound.Model, Live: live}).Changes {
			notes = append(notes, fmt.Sprintf("spec.%s: applying it would change this field", typ.SpecPath(change.Path)))
		}
		return notes
	}
	notes := faults(model)
	// AWS gives back values that its own schema refuses, and both of two forms that exclude each other.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(model))) {
		if len(notes) == 0 {
			break
		}
		without := maps.Clone(model)
		delete(without, name)
		if fewer := faults(without); len(fewer) < len(notes) {
			model, notes = without, fewer
		}
	}
	return typ.Spec(model), notes
}

// settable copies a value without what is read-only, sensitive, empty or AWS's own tag.
func settable(typ *schema.Type, value any, at schema.Path) any {
	tags, _ := typ.TagPath()
	inTags := len(tags) > 0 && tags.Covers(at)
	if at.Covered(typ.ReadOnly) || at.Covered(typ.Sensitive()) || inTags && strings.HasPrefix(at[len(at)-1], "aws:") {
		return nil
	}
	switch value := value.(type) {
	case resource.Fields:
		keyField, _ := typ.TagFields()
		if key, _ := value[keyField].(string); inTags && strings.HasPrefix(key, "aws:") {
			return nil
		}
		out := resource.Fields{}
		for name, item := range value {
			if kept := settable(typ, item, at.Child(name)); kept != nil {
				out[name] = kept
			}
		}
		// Deeper down, an empty object can be the setting itself, as a rule's Block: {} is.
		if len(out) == 0 && len(at) == 1 {
			return nil
		}
		return out
	case []any:
		out := []any{}
		for _, item := range value {
			if kept := settable(typ, item, at.Child(schema.Every)); kept != nil {
				out = append(out, kept)
			}
		}
		if len(out) == 0 && len(at) == 1 {
			return nil
		}
		return out
	}
	return value
}
