package stack

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

func TestMerge(t *testing.T) {
	// A change is written "id:action:replacement".
	parse := func(text string) (changes []types.ResourceChange) {
		for one := range strings.FieldsSeq(text) {
			parts := strings.Split(one, ":")
			changes = append(changes, types.ResourceChange{LogicalResourceId: &parts[0], Action: types.ChangeAction(parts[1]), Replacement: types.Replacement(parts[2])})
		}
		return changes
	}
	for name, c := range map[string]struct {
		detailed, complete, want string
		wording                  edition
	}{
		"what is left out is added":        {"B:Modify:False", "A:Modify:False B:Modify:False C:Remove:", "B:Modify:False A:Modify:False C:Remove:", fullEdition},
		"the complete list's harm counts":  {"A:Modify:False", "A:Modify:Conditional", "A:Modify:Conditional", fullEdition},
		"so does that of the other":        {"A:Modify:True", "A:Modify:False", "A:Modify:True", fullEdition},
		"an Add replaces nothing":          {"A:Add:True", "A:Add:True B:Add:True", "A:Add: B:Add:", fullEdition},
		"an older plan keeps its wording":  {"A:Add:True", "A:Add:True B:Modify:False", "A:Add:True", firstEdition},
		"but hides no harm, and no import": {"", "A:Modify:True B:Import:", "A:Modify:True B:Import:", firstEdition},
	} {
		var got []string
		for _, change := range merge(parse(c.detailed), parse(c.complete), c.wording) {
			got = append(got, *change.LogicalResourceId+":"+string(change.Action)+":"+string(change.Replacement))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: it is %q", name, got)
		}
	}
}

func TestWhichFailuresAreTriedWithoutNestedChangeSets(t *testing.T) {
	for reason, want := range map[string]bool{
		"TemplateURL must be a supported URL.":                                           true,
		"Template format error: duplicate Export names {{IntrinsicFunction://Fn::Join}}": true,
		"Usage of {{IntrinsicFunction:app/Vpc/Fn::GetAtt}} is not allowed.":              true,
		"Something that nobody has seen":                                                 true,
		"Template format error: Unrecognized resource types: [AWS::Nope]":                false,
		"S3 error: The specified key does not exist.":                                    false,
		"The following hook(s)/validation failed: [AWS::EarlyValidation::X]":             false,
	} {
		if got := mayBeDueToNesting(reason); got != want {
			t.Errorf("%q gives %t", reason, got)
		}
	}
}
