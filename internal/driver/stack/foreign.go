package stack

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// PlanOf describes a change set that this driver did not make, from its first page.
func PlanOf(ctx context.Context, subject *driver.Subject, first *cloudformation.DescribeChangeSetOutput) (resource.Plan, error) {
	s := &session{Driver: &Driver{}, Subject: subject, client: cloudformation.NewFromConfig(subject.AWS)}
	plan := resource.Plan{Action: resource.ActionUpdate, Notes: []string{"executes the change set on stack " + aws.ToString(first.StackName)}}
	if err := s.addParts(ctx, &plan, &changeSet{first}, "", newMasker(first.Parameters), true); err != nil {
		return plan, err
	}
	plan.Destructive = plan.Destructive || slices.ContainsFunc(plan.Parts, driver.Destroys)
	return s.Shorten.Plan(ctx, plan)
}

// NoChanges reports whether a change set failed only for having nothing to do.
func NoChanges(set *cloudformation.DescribeChangeSetOutput) bool { return (&changeSet{set}).empty() }
