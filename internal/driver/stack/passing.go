package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/facts"
	"konverge/internal/resource"
)

// markIfPassing lets the engine try a deployment again whose first failure may only mean that something
// new is not visible yet. That is safe only after a rollback that undid everything.
func (s *session) markIfPassing(ctx context.Context, failure *resource.Failure, reason string, end types.StackStatus, events []types.StackEvent) error {
	rolledBack := end == types.StackStatusRollbackComplete || end == types.StackStatusUpdateRollbackComplete
	mayPass := facts.MayPass(reason)
	invalid := strings.Contains(reason, "HandlerErrorCode: InvalidRequest")
	if !rolledBack || !mayPass && !invalid {
		return nil
	}
	stranded, err := s.strands(ctx, events)
	if err != nil || stranded {
		return err
	}
	failure.MayPass = mayPass
	failure.Invalid = invalid
	return nil
}

// strands reports whether a rollback may have retained a resource or failed to delete one, in a nested stack
// too. Each further attempt would then leave one more, or fail on the name of the first.
func (s *session) strands(ctx context.Context, events []types.StackEvent) (bool, error) {
	for _, event := range lastOfEachResource(events) {
		if event.ResourceStatus == types.ResourceStatusDeleteSkipped || event.ResourceStatus == types.ResourceStatusDeleteFailed {
			return true, nil
		}
		if aws.ToString(event.ResourceType) != stackType {
			continue
		}
		earlier := func(e types.StackEvent) bool { return aws.ToTime(e.Timestamp).Before(aws.ToTime(events[0].Timestamp)) }
		inner, err := s.history(ctx, aws.ToString(event.PhysicalResourceId), earlier)
		if unreadable(err) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		if stranded, err := s.strands(ctx, slices.DeleteFunc(inner, earlier)); stranded || err != nil {
			return stranded, err
		}
	}
	return false, nil
}
