package stack

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

// readLag is how long reads may go on showing nothing of a call that was accepted.
const readLag = 30 * time.Second

// Poll implements driver.Session.
func (s *session) Poll(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := resource.Decode[call](op.Call.Payload)
	if err != nil {
		return driver.Progress{}, err
	}
	if op.Call.Action == actionPropose {
		progress, err := s.pollChangeSet(ctx, op, c)
		// The send settled whose stack it is, but the engine may have failed to claim it.
		progress.Identifier, progress.Owned = op.Object.Identifier, op.Object.Identifier != ""
		return progress, err
	}
	live, err := s.describe(ctx, c.StackID)
	switch {
	case err != nil:
		return driver.Progress{}, err
	case live == nil && op.Call.Action == actionDelete:
		return driver.Progress{Done: true}, nil
	case live == nil:
		failure := &resource.Failure{Reason: resource.NotFound, Message: "the stack was deleted while it was being deployed", Retry: resource.RetryNever}
		return driver.Progress{Failure: failure, Vanished: true}, nil
	}
	for _, name := range c.NoEcho {
		live.Parameters = append(live.Parameters, types.Parameter{ParameterKey: &name, ParameterValue: new(template.NoEcho)})
	}
	progress, err := s.follow(ctx, op, c, live)
	if err != nil {
		return driver.Progress{}, err
	}
	fields, err := s.status(ctx, live, op.Applying.Model)
	if err != nil {
		return driver.Progress{}, err
	}
	maps.Copy(fields, progress.Fields)
	progress.Fields = fields
	return progress, nil
}

// follow judges a call by its own events. The stack's status may be that of an
// earlier operation, or of a later one.
func (s *session) follow(ctx context.Context, op *resource.Operation, c call, live *types.Stack) (driver.Progress, error) {
	running := driver.Progress{Message: "the stack is " + string(live.StackStatus)}
	if busy(live.StackStatus) {
		return running, nil
	}
	ours, err := s.operation(ctx, c.StackID, op.Call.Token, op.Call.SavedAt)
	if err != nil {
		return driver.Progress{}, err
	}
	// An import may be followed by an update under the same change set.
	if op.Call.Action == actionExecute && (ours.events == nil || ours.end == types.StackStatusImportComplete) {
		set, err := s.changeSet(ctx, c.ChangeSetID, nil)
		switch {
		case err != nil:
			return driver.Progress{}, err
		case set != nil && set.ExecutionStatus == types.ExecutionStatusExecuteInProgress:
			return running, nil
		case set != nil && ours.events == nil && set.ExecutionStatus == types.ExecutionStatusExecuteComplete && succeeded(live.StackStatus):
			ours = operation{events: []types.StackEvent{}, end: live.StackStatus}
			ours.overtaken = live.ChangeSetId != nil && *live.ChangeSetId != c.ChangeSetID
		}
	}
	untraced := ours.events == nil && s.now().Sub(op.Call.SavedAt) > readLag
	// A delete that is cancelled gives the stack its old status back, and may leave no event with our token.
	cancelled := ours.end == live.StackStatus && deployed(ours.end) || untraced && exportInUse(live)
	switch {
	case op.Call.Action == actionDelete && cancelled:
		return driver.Progress{Failure: s.cancelledDelete(ctx, live, op.Applying.Model)}, nil
	case untraced:
		return retrySoon(fmt.Sprintf("CloudFormation did not start %s, and the stack is %s", op.Call.Action, live.StackStatus), op.Call.Undo), nil
	case ours.end == "" || ours.end != live.StackStatus && !ours.overtaken:
		return running, nil
	case op.Call.Action == actionContinue && ours.end == types.StackStatusUpdateRollbackComplete:
		c.Resources = nil
		return driver.Progress{Next: new(c.request(actionPropose))}, nil
	}
	if c.Memo = memo(lastUpdate(live)); ours.overtaken {
		c.Memo = memo(op.Call.SavedAt) // It differs from the stack's, so the later update shows as drift.
	}
	if op.Call.Action == actionExecute && succeeded(ours.end) {
		left, err := s.leftovers(ctx, ours.events, "", s.masker(op.Applying.Model, live.Parameters))
		progress := c.next()
		progress.Fields = leftoverFields(left)
		return progress, err
	}
	failure, err := s.explain(ctx, live, ours.end, ours.events, op.Applying.Model)
	progress := driver.Progress{Failure: failure}
	if c.RevertDrift || c.Refresh {
		progress.Memo = c.Memo // A repair that rolled back is no update by hand.
	}
	return progress, err
}

// explain says how an operation failed, and what can be done.
func (s *session) explain(ctx context.Context, live *types.Stack, end types.StackStatus, events []types.StackEvent, model resource.Fields) (*resource.Failure, error) {
	// enough is the length of message after which no more resources are named.
	const enough = 1000
	first, stuck, err := s.failures(ctx, events, end)
	if err != nil {
		return nil, err
	}
	hidden := s.masker(model, live.Parameters)
	message := "the stack is " + string(end)
	switch {
	case first != nil:
		message += ": " + s.describeFailure(ctx, *first, hidden)
	case live.StackStatusReason != nil:
		message += ": " + s.quote(ctx, live.StackStatusReason, hidden)
	default:
		message += s.quote(ctx, new(rollbackReason(events)), hidden)
	}
	var ids []string
	for _, one := range stuck {
		ids = append(ids, one.id)
		if one != *first && len(message) < enough {
			message += "; then " + s.describeFailure(ctx, one, hidden)
		}
	}
	if end == types.StackStatusUpdateRollbackComplete {
		left, err := s.leftovers(ctx, events, "", hidden)
		if err != nil {
			return nil, err
		}
		if len(left) > 0 {
			message += "; " + describeLeftovers(left)
		}
	}
	var blocker resource.Blocker
	deletedByOthers := !s.Undeclared && s.Applied != nil
	switch {
	case end == types.StackStatusUpdateRollbackFailed:
		message += "; fix the cause and continue the rollback, or skip what blocks it"
		blocker = resource.Blocker{Code: resource.CodeRollbackFailed, Parts: strings.Join(ids, ",")}
	case end == types.StackStatusDeleteFailed && deletedByOthers:
		message += "; clear what blocks the delete, and finish it in AWS"
	case end == types.StackStatusDeleteFailed:
		message += "; clear what blocks the delete, or retain it to leave it in AWS"
		blocker = resource.Blocker{Code: resource.CodeDeleteFailed, Parts: strings.Join(ids, ",")}
	}
	failure := &resource.Failure{Reason: resource.Error, Message: s.whole(ctx, &message, hidden), Retry: resource.RetryNever, Blocker: blocker}
	cause := rollbackReason(events)
	if first != nil {
		cause = first.reason
	}
	return failure, s.markIfPassing(ctx, failure, cause, end, events)
}

// rollbackReason is why a rollback began with no resource at fault, as for an alarm.
func rollbackReason(events []types.StackEvent) string {
	for _, event := range events {
		if ofStack(event) && rollingBack(event) && event.ResourceStatusReason != nil {
			return ": " + aws.ToString(event.ResourceStatusReason)
		}
	}
	return ""
}
