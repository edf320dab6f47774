package cloudcontrol

import (
	"context"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/stack"
	"konverge/internal/resource"
)

const actionExecute = "ExecuteChangeSet"

// changeSet is a proposal that a person may execute. AWS discards it once it or
// a sibling has run, and that is its end, not drift.
type changeSet struct{ *session }

func newChangeSet(s *session) driver.Session { return changeSet{s} }

// describe returns nil for a change set that is gone.
func (c changeSet) describe(ctx context.Context, id string) (*cloudformation.DescribeChangeSetOutput, error) {
	out, err := c.cloudFormation().DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: &id, IncludePropertyValues: aws.Bool(true)})
	if awserr.Is(err, "ChangeSetNotFound", "ChangeSetNotFoundException") {
		return nil, nil
	}
	return out, err
}

func spent(set *cloudformation.DescribeChangeSetOutput) bool {
	return set == nil || set.ExecutionStatus != types.ExecutionStatusAvailable && set.ExecutionStatus != types.ExecutionStatusUnavailable
}

// Observe implements driver.Session.
func (c changeSet) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	set, err := c.describe(ctx, object.Identifier)
	if err != nil {
		return driver.Observation{}, err
	}
	if applied := c.Applied; spent(set) && applied != nil && applied.Digest != want.Digest {
		return driver.Observation{Missing: true, Spent: true}, nil // A new spec is a new proposal.
	}
	if spent(set) {
		return c.afterwards(set), nil
	}
	seen, err := c.session.Observe(ctx, want, object, check)
	if err != nil || seen.Status == nil {
		return seen, err
	}
	seen.Status["status"], seen.Status["executionStatus"] = string(set.Status), string(set.ExecutionStatus)
	switch set.Status {
	case types.ChangeSetStatusCreateComplete:
		plan, err := stack.PlanOf(ctx, c.Subject, set)
		if err != nil {
			return seen, err
		}
		seen.Status["changes"] = resource.ToFields(plan)["parts"]
		seen.Offer = &driver.Change{Plan: plan, Request: resource.Request{Action: actionExecute}}
	case types.ChangeSetStatusFailed:
		if !stack.NoChanges(set) {
			why, err := stack.WhyFailed(ctx, c.Subject, set)
			if err != nil {
				return seen, err
			}
			seen.Unready = resource.Block(resource.Error, "the change set failed: %s", why)
		}
	default:
		seen.Unready = resource.Block(resource.Creating, "the change set is %s", set.Status).After(2 * time.Second)
	}
	return seen, nil
}

// afterwards is the state of a change set that has been executed or superseded.
func (c changeSet) afterwards(set *cloudformation.DescribeChangeSetOutput) driver.Observation {
	seen := driver.Observation{Status: resource.Fields{}}
	maps.Copy(seen.Status, c.LastStatus)
	last, _ := seen.Status["executionStatus"].(string)
	status := types.ExecutionStatus(last)
	if set != nil {
		status = set.ExecutionStatus
	} else if status != types.ExecutionStatusExecuteComplete && status != types.ExecutionStatusExecuteFailed {
		status = types.ExecutionStatusObsolete
	}
	seen.Status["executionStatus"] = string(status)
	switch status {
	case types.ExecutionStatusExecuteInProgress:
		seen.Unready = resource.Block(resource.Updating, "it is being executed").After(10 * time.Second)
	case types.ExecutionStatusExecuteFailed:
		seen.Unready = resource.Block(resource.Error, "%s", executionFailed)
	default:
	}
	return seen
}

const executionFailed = "its execution failed, and the stack's events say why; change the spec to propose again"

// Delete implements driver.Session.
func (c changeSet) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	set, err := c.describe(ctx, object.Identifier)
	if err != nil {
		return nil, err
	}
	if spent(set) {
		return leaves("it has been executed or superseded, and the stack is left as it is"), nil
	}
	change, err := c.session.Delete(ctx, object)
	if applied := c.Applied; err == nil && applied != nil && applied.Model["ChangeSetType"] == "CREATE" {
		change.Plan.Notes = append(change.Plan.Notes, "the empty stack "+aws.ToString(set.StackName)+" stays in REVIEW_IN_PROGRESS, since other change sets may be on it")
	}
	return change, err
}

// Send implements driver.Session.
func (c changeSet) Send(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	if op.Call.Action != actionExecute {
		return c.session.Send(ctx, op)
	}
	in := &cloudformation.ExecuteChangeSetInput{ChangeSetName: &op.Object.Identifier, ClientRequestToken: &op.Call.Token}
	// AWS documents the default as true, and refuses either value beside OnStackFailure.
	if applied := c.Applied; applied != nil && applied.Model["OnStackFailure"] == nil {
		in.DisableRollback = aws.Bool(false)
	}
	_, err := c.cloudFormation().ExecuteChangeSet(ctx, in, func(o *cloudformation.Options) { o.RetryMaxAttempts = 1 })
	// A change set runs once, so these mean that it has run or never will. A poll tells which.
	if err != nil && !awserr.Is(err, "TokenAlreadyExistsException", "InvalidChangeSetStatus", "ChangeSetNotFound") {
		return driver.Progress{}, err
	}
	return driver.Progress{Handle: op.Call.Token, Status: "IN_PROGRESS", Message: "executing it"}, nil
}

// Poll implements driver.Session.
func (c changeSet) Poll(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	if op.Call.Action != actionExecute {
		return c.session.Poll(ctx, op)
	}
	set, err := c.describe(ctx, op.Object.Identifier)
	if err != nil || set != nil && set.ExecutionStatus == types.ExecutionStatusExecuteInProgress {
		return driver.Progress{}, err
	}
	if !spent(set) && c.now().Sub(op.Call.SavedAt) < readLag {
		return driver.Progress{}, nil
	}
	progress := driver.Progress{Fields: c.afterwards(set).Status}
	switch {
	case set != nil && set.ExecutionStatus == types.ExecutionStatusExecuteComplete:
		progress.Done = true
	case set != nil && set.ExecutionStatus == types.ExecutionStatusExecuteFailed:
		progress.Failure = &resource.Failure{Reason: resource.Error, Message: executionFailed, Retry: resource.RetryNever}
	default:
		progress.Done, progress.Unchanged = true, true
	}
	return progress, nil
}
