package stack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// allowAll stands in for no stack policy, since one cannot be removed.
const allowAll = `{"Statement":[{"Action":"Update:*","Effect":"Allow","Principal":"*","Resource":"*"}]}`

// pending is what a change set cannot set, and further calls must.
type pending struct {
	Policy     bool `json:"policy,omitempty"`
	Protection bool `json:"protection,omitempty"`
}

// settingChanges are the changes to what lies outside change sets.
type settingChanges struct {
	differences []resource.Difference
	todo        pending
	// dropsGuard is set when the stack loses its termination protection or its policy.
	dropsGuard bool
}

// settings compares what lies outside change sets. live is nil for a stack that has yet to be made.
func (s *session) settings(ctx context.Context, live *types.Stack, wanted spec) (settingChanges, error) {
	var changes settingChanges
	if wanted.StackPolicyBody != nil || s.sentBefore("StackPolicyBody") {
		var current *string
		if live != nil {
			out, err := s.client.GetStackPolicy(ctx, &cloudformation.GetStackPolicyInput{StackName: live.StackId})
			if err != nil {
				return changes, err
			}
			current = out.StackPolicyBody
		}
		if was, is := policyText(current), policyText(wanted.StackPolicyBody); was != is {
			d := resource.Difference{Path: "stackPolicyBody", Change: "Modify", Found: shown(&was), Wanted: shown(&is)}
			if s.fedBySecret("StackPolicyBody") {
				d = masked(d)
			}
			changes.differences = append(changes.differences, d)
			changes.todo.Policy = true
			changes.dropsGuard = allowsAll(is) && !allowsAll(was)
		}
	}
	protected := live != nil && aws.ToBool(live.EnableTerminationProtection)
	protect := aws.ToBool(wanted.EnableTerminationProtection)
	setsProtection := wanted.EnableTerminationProtection != nil || s.sentBefore("EnableTerminationProtection")
	if setsProtection && protected != protect {
		changes.differences = append(changes.differences, resource.Difference{Path: "enableTerminationProtection", Change: "Modify", Found: protected, Wanted: protect})
		changes.todo.Protection = true
		changes.dropsGuard = changes.dropsGuard || protected
	}
	return changes, nil
}

// policyText is a policy in one spelling.
func policyText(body *string) string {
	if aws.ToString(body) == "" {
		return allowAll
	}
	if policy, err := resource.Decode[resource.Fields]([]byte(*body)); err == nil {
		return string(resource.Encode(policy))
	}
	return *body
}

// stackDifferences are a change set's changes to the stack itself.
func (s *session) stackDifferences(live *types.Stack, set *changeSet, wanted spec, model resource.Fields, hidden *masker) []resource.Difference {
	if live == nil {
		live = &types.Stack{}
	}
	before, after := parameterMap(live.Parameters), parameterMap(set.Parameters)
	found := s.compareMaps("Parameters", before, after, hidden)
	for _, name := range sortedKeys(after) {
		// Behind the mask, only our own record can tell of a change.
		if _, existed := before[name]; existed && (before[name] == template.NoEcho || after[name] == template.NoEcho) && !s.appliedAlready(model, "Parameters", name) {
			found = append(found, masked(resource.Difference{Path: "parameters." + name, Change: "Modify", Found: "", Wanted: ""}))
		}
	}
	found = append(found, s.compareMaps("Tags", tagMap(live.Tags), tagMap(set.Tags), hidden)...)
	compare := func(field string, was, is *string) {
		if d := difference(schema.FieldName(field), was, is); s.fedBySecret(field) && d.Change != "" {
			found = append(found, masked(d))
		} else if d.Change != "" {
			found = append(found, d)
		}
	}
	if wanted.RoleARN != nil {
		compare("RoleARN", live.RoleARN, wanted.RoleARN)
	}
	if wanted.NotificationARNs != nil || s.sentBefore("NotificationARNs") {
		compare("NotificationARNs", listText(live.NotificationARNs), listText(wanted.NotificationARNs))
	}
	if wanted.RollbackConfiguration != nil || s.sentBefore("RollbackConfiguration") {
		compare("RollbackConfiguration", rollbackText(live.RollbackConfiguration), rollbackText(wanted.RollbackConfiguration))
	}
	return found
}

func (s *session) appliedAlready(model resource.Fields, path ...string) bool {
	if s.Applied == nil {
		return false
	}
	was, _ := schema.Path(path).Get(s.Applied.Model)
	is, _ := schema.Path(path).Get(model)
	return was == is
}

func listText(list []string) *string {
	if len(list) == 0 {
		return nil
	}
	return new(strings.Join(slices.Sorted(slices.Values(list)), ", "))
}

func rollbackText(c *types.RollbackConfiguration) *string {
	if c == nil || aws.ToInt32(c.MonitoringTimeInMinutes) == 0 && len(c.RollbackTriggers) == 0 {
		return nil
	}
	alarms := []string{}
	for _, trigger := range c.RollbackTriggers {
		alarms = append(alarms, aws.ToString(trigger.Arn))
	}
	return new(string(resource.Encode(resource.Fields{"monitoringTimeInMinutes": aws.ToInt32(c.MonitoringTimeInMinutes), "rollbackTriggers": alarms})))
}

// difference has no Change if the values agree.
func difference(path string, was, is *string) resource.Difference {
	d := resource.Difference{Path: path, Found: shown(was), Wanted: shown(is)}
	switch {
	case was == nil && is == nil:
	case was == nil:
		d.Change = "Add"
	case is == nil:
		d.Change = "Remove"
	case *was != *is:
		d.Change = "Modify"
	}
	return d
}

// compareMaps compares parameters or tags, but never with CloudFormation's mask.
func (s *session) compareMaps(field string, before, after map[string]string, hidden *masker) (found []resource.Difference) {
	value := func(m map[string]string, key string) *string {
		if text, ok := m[key]; ok {
			return &text
		}
		return nil
	}
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, key := range sortedKeys(all) {
		d := difference(schema.FieldName(field)+"."+key, value(before, key), value(after, key))
		switch isParameter := field == "Parameters"; {
		case d.Change == "":
		case isParameter && d.Change == "Modify" && (before[key] == template.NoEcho || after[key] == template.NoEcho):
		case isParameter && hidden.parameters[key] || s.fedBySecret(field, key):
			found = append(found, masked(d))
		default:
			found = append(found, d)
		}
	}
	return found
}

func parameterMap(list []types.Parameter) map[string]string {
	values := map[string]string{}
	for _, p := range list {
		values[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
	}
	return values
}

func tagMap(list []types.Tag) map[string]string {
	values := map[string]string{}
	for _, tag := range list {
		values[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return values
}
