package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

// unreadable reports whether AWS will not give something, now or later.
func unreadable(err error) bool {
	return awserr.Is(err, "ValidationError", "AccessDenied", "AccessDeniedException")
}

// deployedTemplate is a stack's template after its macros, or nil if AWS will not give it.
func (s *session) deployedTemplate(ctx context.Context, stackID *string) ([]byte, error) {
	out, err := s.client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: stackID, TemplateStage: types.TemplateStageProcessed})
	if unreadable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []byte(aws.ToString(out.TemplateBody)), nil
}

// addRemovals adds the resources that a stack's delete takes out of it, and out of the stacks nested in it.
// spared are those that the call itself retains. Without the template, every other is shown as deleted.
func (s *session) addRemovals(ctx context.Context, plan *resource.Plan, stackID, prefix string, spared []string, hidden *masker) error {
	members, err := s.members(ctx, stackID)
	if prefix != "" && unreadable(err) {
		plan.Warnings = append(plan.Warnings, "what is inside "+strings.TrimSuffix(prefix, "/")+" could not be read: "+awserr.Message(err))
		return nil
	}
	if err != nil || len(members) == 0 {
		return err
	}
	body, err := s.deployedTemplate(ctx, &stackID)
	if err != nil {
		return err
	}
	retained := template.Retained(body)
	for _, member := range members {
		id := aws.ToString(member.LogicalResourceId)
		part := resource.PartChange{Name: prefix + id, Type: aws.ToString(member.ResourceType), PhysicalID: s.whole(ctx, member.PhysicalResourceId, hidden), Action: "Remove"}
		if retained[id] || slices.Contains(spared, id) {
			part.PolicyAction = "Retain"
		}
		plan.Parts = append(plan.Parts, part)
		if err := s.addInnerRemovals(ctx, plan, part, aws.ToString(member.PhysicalResourceId), hidden); err != nil {
			return err
		}
	}
	return nil
}

// addInnerRemovals adds what goes with a removed part, if that is a nested stack.
func (s *session) addInnerRemovals(ctx context.Context, plan *resource.Plan, part resource.PartChange, physicalID string, hidden *masker) error {
	if part.Type != stackType || part.PolicyAction == "Retain" || physicalID == "" {
		return nil
	}
	return s.addRemovals(ctx, plan, physicalID, part.Name+"/", nil, hidden)
}

// members are the resources that a stack still has.
func (s *session) members(ctx context.Context, stackID string) (members []types.StackResourceSummary, err error) {
	pages := cloudformation.NewListStackResourcesPaginator(s.client, &cloudformation.ListStackResourcesInput{StackName: &stackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		members = append(members, page.StackResourceSummaries...)
	}
	return slices.DeleteFunc(members, func(member types.StackResourceSummary) bool {
		return member.ResourceStatus == types.ResourceStatusDeleteComplete
	}), nil
}

// exportWarnings name the first few of a stack's exports that others import, since those block its delete.
func (s *session) exportWarnings(ctx context.Context, live *types.Stack, hidden *masker) (warnings []string) {
	const maxAsked = 20
	exports := slices.DeleteFunc(slices.Clone(live.Outputs), func(output types.Output) bool { return output.ExportName == nil })
	for _, export := range exports[:min(len(exports), maxAsked)] {
		out, err := s.client.ListImports(ctx, &cloudformation.ListImportsInput{ExportName: export.ExportName})
		switch {
		case awserr.Is(err, "ValidationError"): // Nobody imports it.
		case err != nil:
			return warnings // The delete itself will tell.
		case len(out.Imports) > 0:
			warnings = append(warnings, fmt.Sprintf("CloudFormation will not delete it while its export %s is imported by %s",
				s.whole(ctx, export.ExportName, hidden), strings.Join(out.Imports[:min(len(out.Imports), maxFindings)], ", ")))
		}
	}
	return warnings
}

// cancelledDelete is the failure of a delete after which the stack has its old status again.
func (s *session) cancelledDelete(ctx context.Context, live *types.Stack, model resource.Fields) *resource.Failure {
	why := s.quote(ctx, live.StackStatusReason, s.masker(model, live.Parameters))
	failure := &resource.Failure{Reason: resource.Error, Retry: resource.RetryNever, Message: strings.TrimSuffix("CloudFormation cancelled the delete: "+why, ": ")}
	if s.Failure == nil {
		failure.Reason = resource.Retrying // The stack that imports from it may be on its way out too.
	}
	return failure
}

func exportInUse(live *types.Stack) bool {
	return strings.Contains(aws.ToString(live.StackStatusReason), "in use by")
}
