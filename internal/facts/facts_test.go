package facts_test

import (
	"slices"
	"testing"

	"konverge/internal/facts"
	"konverge/internal/schema"
)

// hasField looks for a field in a schema, as far as four properties deep.
func hasField(node *schema.Node, at []string, is func([]string) bool) bool {
	if element := node.Element(); element != nil {
		node = element
	}
	return len(at) > 0 && is(at) || len(at) < 4 && slices.ContainsFunc(node.Names(), func(name string) bool {
		return hasField(node.Field(name), append(slices.Clip(at), name), is)
	})
}

// A slip in a type's or a field's name would silently leave a fact without effect.
func TestEveryFactHasASourceAndNamesWhatExists(t *testing.T) {
	for _, fact := range facts.Entries() {
		if fact.Source == "" {
			t.Errorf("%+v has no source", fact)
		}
		if fact.Ahead {
			continue
		}
		for _, pattern := range fact.Types {
			names := slices.DeleteFunc(schema.Builtin().TypeNames(), func(name string) bool { return !facts.Matches(pattern, name) })
			if len(names) == 0 {
				t.Errorf("no type is called %s", pattern)
			}
			for _, field := range fact.Fields {
				one := facts.Section[facts.Fact]{{Fields: []string{field}}}
				if !slices.ContainsFunc(names, func(name string) bool {
					typ, _ := schema.Builtin().Type(name)
					return hasField(typ.Root, nil, one.Has)
				}) {
					t.Errorf("%s has no field %s", pattern, field)
				}
			}
		}
	}
}

func TestChildrenNameWhatExists(t *testing.T) {
	for _, fact := range facts.Children() {
		parent, _ := schema.Builtin().Type(fact.Parent)
		child, _ := schema.Builtin().Type(fact.Child)
		if parent == nil || child == nil || fact.Source == "" || child.Root.Field(fact.By) == nil || parent.Root.Field(fact.List) == nil {
			t.Fatalf("%+v does not fit the schemas", fact)
		}
		for _, name := range fact.Same {
			if child.Root.Field(name) == nil || parent.Root.Field(fact.List).Element().Field(name) == nil {
				t.Errorf("%s and the items of %s do not both have %s", fact.Child, fact.List, name)
			}
		}
	}
}

func TestMayPass(t *testing.T) {
	for message, want := range map[string]bool{
		"The role defined for the function cannot be assumed by Lambda.":                              true,
		"Role arn:aws:iam::123456789012:role/deploy is invalid or cannot be assumed":                  true,
		"The provided execution role does not have permissions to call ReceiveMessage on SQS":         true,
		"Invalid principal in policy: \"AWS\":\"arn:aws:iam::123456789012:role/new\"":                 true,
		"Some input subnets in :[subnet-1] are invalid.":                                              true,
		"Value (web) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile":  true,
		"Invalid value for the parameter VisibilityTimeout.":                                          false,
		"User: arn:aws:sts::123456789012:assumed-role/konverge/x is not authorized to perform: sqs:*": false,
		"Template format error: unsupported structure.":                                               false,
	} {
		if facts.MayPass(message) != want {
			t.Errorf("MayPass(%q) is not %v", message, want)
		}
	}
}
