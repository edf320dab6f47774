package stackset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

// A long rollout's instances are listed during the last refreshFor of every refreshEvery, which holds one poll or two.
const (
	refreshEvery = 2 * time.Minute
	refreshFor   = 30 * time.Second
)

func (s *session) operation(ctx context.Context, op *resource.Operation, id string) (*types.StackSetOperation, error) {
	out, err := s.client.DescribeStackSetOperation(ctx, &cloudformation.DescribeStackSetOperationInput{StackSetName: &op.Object.Identifier, OperationId: &id, CallAs: s.callAs})
	if err != nil {
		return nil, err
	}
	if out.StackSetOperation == nil {
		return nil, errors.New("the reply to DescribeStackSetOperation holds no operation")
	}
	return out.StackSetOperation, nil
}

// Poll implements driver.Session.
func (s *session) Poll(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := s.decode(op)
	if err != nil {
		return driver.Progress{}, err
	}
	gone := driver.Progress{Failure: retrySoon("the set or its operation is no longer in AWS")}
	result := &types.StackSetOperation{Status: types.StackSetOperationStatusSucceeded}
	if op.Call.Action != actionCreate {
		if result, err = s.operation(ctx, op, op.Call.Handle); awserr.Is(err, notFound, "OperationNotFoundException") {
			return gone, nil
		} else if err != nil {
			return driver.Progress{}, err
		}
	}
	progress := driver.Progress{Status: "IN_PROGRESS"}
	if !ended(result.Status) && s.now().Sub(op.Call.SavedAt)%refreshEvery < refreshEvery-refreshFor {
		return progress, nil
	}
	live, err := s.read(ctx, op.Object.Identifier)
	if err != nil || live == nil {
		return gone, err
	}
	spec := parse(op.Applying.Model)
	s.hideValues(ctx, live, spec)
	if progress.Fields = status(live); !ended(result.Status) {
		return progress, nil
	}
	wanted, _ := targetsOf(spec)
	m, done := s.memo(), c.Steps[0]
	if done.Action == actionCreate || done.Action == actionUpdate {
		m.sent(op.Applying, live.StackSet)
	} else {
		m.note(done, op.Call.Handle, live, wanted)
	}
	progress.Memo = m.String()
	c.Steps = c.Steps[1:]
	removing := len(c.Steps) == 0 || c.Steps[0].Action == actionRemove
	if progress.Failure = verdict(op, result, done, removing, live, wanted, m); progress.Failure != nil {
		s.ending.Store(&reading{s.Step, live})
		return progress, nil
	}
	if removing {
		c.Steps = narrow(c.Steps, live, wanted, m)
	}
	switch {
	case len(c.Steps) == 0:
		progress.Done = true
		s.ending.Store(&reading{s.Step, live})
	case op.Verb != resource.VerbDelete && (s.Generation != op.Applying.Generation || s.Undeclared):
		// Hours may have passed, and what was to be removed may be wanted again.
		progress.Failure = retrySoon("its declaration changed during the rollout, so the rest is worked out again")
	default:
		progress.Next = new(c.request())
	}
	return progress, nil
}

// verdict is why a chain stops after a call, or nil. Failures within the tolerance let it go on, but only until
// it is settling: at its end, or about to remove instances.
func verdict(op *resource.Operation, result *types.StackSetOperation, done step, settling bool, live *liveSet, wanted *targets, m *memo) *resource.Failure {
	var lagging, left []instance
	var absent []site
	if op.Verb != resource.VerbDelete {
		lagging, absent = wanted.lagging(live, m), wanted.absent(live)
	}
	if done.Action == actionRemove && !done.Whole {
		left = where(live.instances, func(one instance) bool {
			_, listed := slices.BinarySearch(done.Accounts, one.target)
			return listed && slices.Contains(done.Regions, one.region) && slices.Contains(append(done.Units, ""), one.unit)
		})
	}
	succeeded := result.Status == types.StackSetOperationStatusSucceeded
	// An instance that automatic deployment has only begun is no failure of ours. The next read waits for it.
	lagging = slices.DeleteFunc(lagging, instance.moving)
	var message string
	switch {
	case len(left) > 0:
		message = fmt.Sprintf("%s could not be removed: %s", count(len(left)), listInstances(left))
		if slices.ContainsFunc(left, instance.inoperable) {
			message += "; an INOPERABLE one goes only if it is deleted in AWS with its stack retained"
		}
	case len(lagging) > 0 && (settling || !succeeded):
		message = explain(live, lagging)
	case !succeeded:
		message = fmt.Sprintf("the operation %s ended %s %s", op.Call.Handle, result.Status, aws.ToString(result.StatusReason))
	case len(absent) > 0 && settling:
		message = fmt.Sprintf("CloudFormation made no instance for %s: an account must be in one of the group's units, and cannot be the management account", listSites(absent))
	default:
		return nil
	}
	// Trying again unasked would roll a bad change into the same accounts for ever.
	return &resource.Failure{Reason: resource.Error, Message: message, Retry: resource.RetryNever}
}
