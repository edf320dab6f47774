package stack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// plan describes a finished change set, and what must be set besides. live is nil for a create.
func (s *session) plan(ctx context.Context, live *types.Stack, set *changeSet, model resource.Fields) (resource.Plan, pending, error) {
	plan := resource.Plan{Action: resource.ActionCreate}
	wanted, err := s.reveal(ctx, model)
	if err != nil {
		return plan, pending{}, err
	}
	settings, err := s.settings(ctx, live, wanted)
	if err != nil {
		return plan, pending{}, err
	}
	todo := settings.todo
	plan.DropsSetting = settings.dropsGuard
	if set == nil || set.empty() {
		plan.Action = resource.ActionUpdate
		plan.Differences = settings.differences
		if len(plan.Differences) == 0 {
			plan.Action = resource.ActionNone
		}
		plan, err = s.Shorten.Plan(ctx, plan)
		return plan, todo, err
	}
	plan.DropsSetting = plan.DropsSetting || s.dropsAlerts(live, wanted)
	hidden := s.masker(model, set.Parameters)
	if live != nil {
		plan.Action, hidden = resource.ActionUpdate, s.masker(model, set.Parameters, live.Parameters)
		if halted(live) {
			plan.Notes = append(plan.Notes, fmt.Sprintf("the stack is %s, so this runs with rollback disabled", live.StackStatus))
		}
		if live.RoleARN != nil && wanted.RoleARN == nil && s.sentBefore("RoleARN") {
			plan.Notes = append(plan.Notes, "CloudFormation cannot remove a stack's role, so it stays")
		}
	}
	plan.Differences = append(s.stackDifferences(live, set, wanted, model, hidden), settings.differences...)
	if err := s.addParts(ctx, &plan, set, "", hidden, live != nil); err != nil {
		return plan, todo, err
	}
	if len(plan.Parts) == 0 {
		plan.Notes = append(plan.Notes, "no resource changes; the stack's outputs or settings do")
	}
	plan.Destructive = plan.Destructive || slices.ContainsFunc(plan.Parts, driver.Destroys)
	plan, err = s.Shorten.Plan(ctx, plan)
	return plan, todo, err
}

// addParts adds every page of a change set, and the change sets nested in it.
func (s *session) addParts(ctx context.Context, plan *resource.Plan, set *changeSet, prefix string, hidden *masker, existed bool) error {
	templates := []*cloudformation.GetTemplateInput{{StackName: set.StackId, ChangeSetName: set.ChangeSetId}}
	if existed {
		templates = append(templates, &cloudformation.GetTemplateInput{StackName: set.StackId})
	}
	if err := s.trace(ctx, hidden, templates...); err != nil {
		return err
	}
	changes := set.Changes
	for token := set.NextToken; token != nil; {
		page, err := s.client.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: set.ChangeSetId, IncludePropertyValues: aws.Bool(true), NextToken: token})
		if err != nil {
			return err
		}
		changes, token = append(changes, page.Changes...), page.NextToken
	}
	for _, change := range changes {
		c := change.ResourceChange
		if c == nil {
			continue
		}
		part := s.partOf(ctx, c, hidden)
		part.Name = prefix + part.Name
		plan.Parts = append(plan.Parts, part)
		if part.Type != stackType || c.Action == types.ChangeActionRemove {
			continue
		}
		var inner *changeSet
		if c.ChangeSetId != nil {
			var err error
			if inner, err = s.changeSet(ctx, *c.ChangeSetId, nil); err != nil {
				return err
			}
		}
		switch added := c.Action == types.ChangeActionAdd; {
		case inner != nil && inner.empty():
		case inner == nil || inner.Status != types.ChangeSetStatusCreateComplete:
			plan.Destructive = plan.Destructive || !added
			plan.Notes = append(plan.Notes, "CloudFormation does not show what changes inside "+part.Name)
		default:
			if err := s.addParts(ctx, plan, inner, part.Name+"/", hidden.nested(aws.ToString(c.LogicalResourceId), inner.Parameters), !added); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) partOf(ctx context.Context, c *types.ResourceChange, hidden *masker) resource.PartChange {
	part := resource.PartChange{
		Name: aws.ToString(c.LogicalResourceId), Type: aws.ToString(c.ResourceType), PhysicalID: s.whole(ctx, c.PhysicalResourceId, hidden),
		Action: string(c.Action), Replacement: string(c.Replacement), PolicyAction: string(c.PolicyAction), DriftStatus: string(c.ResourceDriftStatus),
	}
	for _, detail := range c.Details {
		t := detail.Target
		if t == nil || t.Path == nil && t.Name == nil && detail.ChangeSource == types.ChangeSourceAutomatic {
			continue
		}
		d := resource.Difference{
			Path:   cmp.Or(aws.ToString(t.Path), strings.TrimSuffix("/"+string(t.Attribute)+"/"+aws.ToString(t.Name), "/")),
			Change: cmp.Or(string(t.AttributeChangeType), "Modify"), Found: shown(t.BeforeValue), Wanted: shown(t.AfterValue),
			Recreation: string(t.RequiresRecreation), Attribute: string(t.Attribute), Name: aws.ToString(t.Name),
			FoundFrom: string(t.BeforeValueFrom), WantedFrom: string(t.AfterValueFrom),
		}
		if drift := t.Drift; drift != nil {
			d.Drift = &resource.LiveDrift{
				Actual: aws.ToString(drift.ActualValue), Previous: aws.ToString(drift.PreviousValue),
				DetectedAt: aws.ToTime(drift.DriftDetectionTimestamp).UTC(),
			}
		}
		d = hidden.difference(d, part.Name, part.Type, segments(strings.TrimPrefix(d.Path, "/Properties/")))
		if hidden.parameters[aws.ToString(detail.CausingEntity)] {
			d = masked(d)
		}
		part.Differences = append(part.Differences, d)
	}
	if c.Action == types.ChangeActionAdd && len(c.Details) == 0 {
		// A new resource has no details. Its context may be cut short, and then says nothing.
		after, _ := resource.Decode[struct{ Properties resource.Fields }]([]byte(aws.ToString(c.AfterContext)))
		for _, name := range sortedKeys(after.Properties) {
			text, isText := after.Properties[name].(string)
			if !isText {
				text = string(resource.Encode(after.Properties[name]))
			}
			d := resource.Difference{Path: "/Properties/" + name, Change: "Add", Wanted: shown(&text), Attribute: "Properties", Name: name}
			part.Differences = append(part.Differences, hidden.difference(d, part.Name, part.Type, []string{name}))
		}
	}
	return part
}
