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
	s := foreignSession(subject)
	plan := resource.Plan{Action: resource.ActionUpdate, Notes: []string{"executes the change set on stack " + aws.ToString(first.StackName)}}
	// Nothing says which release first showed this change set for approval.
	reader := &partReader{session: s, plan: &plan, wording: firstEdition}
	if err := reader.add(ctx, &changeSet{first}, "", newMasker(first.Parameters), true); err != nil {
		return plan, err
	}
	plan.Destructive = plan.Destructive || slices.ContainsFunc(plan.Parts, driver.Destroys)
	return s.Shorten.Plan(ctx, plan)
}

// NoChanges reports whether a change set failed only for having nothing to do.
func NoChanges(set *cloudformation.DescribeChangeSetOutput) bool { return (&changeSet{set}).empty() }

// WhyFailed is why a change set that this driver did not make has failed.
func WhyFailed(ctx context.Context, subject *driver.Subject, set *cloudformation.DescribeChangeSetOutput) (string, error) {
	why, err := foreignSession(subject).rejection(ctx, &changeSet{set}, nil)
	return why.message, err
}

func foreignSession(subject *driver.Subject) *session {
	return &session{Driver: &Driver{}, Subject: subject, client: cloudformation.NewFromConfig(subject.AWS)}
}
