package stack

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	// busyRecheck ends a wait for somebody else's operation if its event is lost.
	busyRecheck = 30 * time.Second
	// protectedRecheck is for termination protection, whose end has no event.
	protectedRecheck = 5 * time.Minute
)

// Observe implements driver.Session.
func (s *session) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	live, err := s.describe(ctx, object.Identifier)
	if err != nil || live == nil {
		return driver.Observation{Missing: err == nil}, err
	}
	status := live.StackStatus
	seen := driver.Observation{Shows: template.Shows(parameterMap(live.Parameters), tagMap(live.Tags), s.ignored)}
	if seen.Status, err = s.status(ctx, live, want.Model); err != nil {
		return seen, err
	}
	s.recallLeftovers(seen.Status, live)
	unchanged := s.Unchanged(want)
	// A first create that rolled back, or the failed attempt to clear it away.
	stillborn := status == types.StackStatusRollbackComplete || status == types.StackStatusRollbackFailed ||
		status == types.StackStatusDeleteFailed && s.Applied == nil
	switch name := aws.ToString(live.StackName); {
	case busy(status):
		seen.Unready = resource.Block(resource.Updating, "waiting for an operation that konverge did not start: the stack is %s", status).After(busyRecheck)
	case stillborn && !object.Adopted:
		seen.Change = &driver.Change{Replace: driver.Rebuild, Plan: resource.Plan{
			Action: resource.ActionReplace, Destructive: true, Notes: []string{fmt.Sprintf("its first create failed, and a stack in %s can only be deleted", status)},
		}}
	case name != want.Identifier:
		seen.Change = &driver.Change{Replace: driver.CreateFirst, Plan: resource.Plan{
			Action: resource.ActionReplace, Destructive: true,
			Differences: []resource.Difference{{Path: "stackName", Change: "Modify", Found: name, Wanted: want.Identifier, Recreation: "Always"}},
		}}
	case status == types.StackStatusReviewInProgress:
		seen.Change = provisional(resource.ActionCreate, call{Edition: fullEdition, Create: true, StackID: object.Identifier, Template: s.pin})
	case status == types.StackStatusUpdateRollbackFailed && s.Remedy.ContinueRollback:
		seen.Change = s.continueRollback(live, want)
	case !deployed(status) && (!halted(live) || unchanged):
		seen.Unready, err = s.stuck(ctx, live, want.Model)
	case !unchanged:
		seen.Change = provisional(resource.ActionUpdate, s.update(live, want))
	default:
		err = s.observeDrift(ctx, &seen, live, want, check)
	}
	return seen, err
}

// deployed reports whether a stack at rest matches some template.
func deployed(status types.StackStatus) bool {
	return succeeded(status) || status == types.StackStatusUpdateRollbackComplete || status == types.StackStatusImportRollbackComplete
}

func succeeded(status types.StackStatus) bool {
	return status == types.StackStatusCreateComplete || status == types.StackStatusUpdateComplete || status == types.StackStatusImportComplete
}

func (s *session) stuck(ctx context.Context, live *types.Stack, model resource.Fields) (*resource.Blocked, error) {
	events, err := s.lastFailedOperation(ctx, aws.ToString(live.StackId))
	if err != nil {
		return nil, err
	}
	failure, err := s.explain(ctx, live, live.StackStatus, events, model)
	if err != nil {
		return nil, err
	}
	if halted(live) {
		failure.Message += "; change the spec, or roll the stack back in CloudFormation"
	}
	return resource.Block(resource.Error, "%s", failure.Message).By(failure.Blocker), nil
}

func provisional(action resource.Action, first call) *driver.Change {
	return &driver.Change{Plan: resource.Plan{Action: action}, Request: first.request(actionPropose), Provisional: true}
}

// update is the call that proposes a spec, and keeps what is left to others.
func (s *session) update(live *types.Stack, want driver.Desired) call {
	next := call{Edition: fullEdition, StackID: aws.ToString(live.StackId), Template: s.pin, KeepTags: map[string]string{}}
	declared, _ := want.Model["Tags"].(resource.Fields)
	for key, value := range tagMap(live.Tags) {
		foreign := declared[key] == nil && !s.sentBefore("Tags", key) && !strings.HasPrefix(key, "aws:")
		// A kept tag is saved with the call, which a secret must never be.
		if (foreign || (schema.Path{"Tags", key}).Covered(s.ignored)) && !s.fedBySecret("Tags", key) {
			next.KeepTags[key] = value
		}
	}
	for _, name := range sortedKeys(parameterMap(live.Parameters)) {
		if (schema.Path{"Parameters", name}).Covered(s.ignored) {
			next.KeepParameters = append(next.KeepParameters, name)
		}
	}
	s.keepUnreadable(&next, live, want)
	return next
}

// continueRollback goes on to propose the spec, so that its end means the spec is applied.
func (s *session) continueRollback(live *types.Stack, want driver.Desired) *driver.Change {
	next := s.update(live, want)
	next.Resources = s.Remedy.Skip
	note := "continues the failed rollback"
	if len(next.Resources) > 0 {
		note += ", and skips " + strings.Join(next.Resources, ", ")
	}
	return &driver.Change{Plan: resource.Plan{Action: resource.ActionUpdate, Notes: []string{note}}, Request: next.request(actionContinue)}
}

// Create implements driver.Session.
func (s *session) Create(context.Context, driver.Desired) (driver.Change, error) {
	return *provisional(resource.ActionCreate, call{Edition: fullEdition, Create: true, Template: s.pin}), nil
}

// Delete implements driver.Session.
func (s *session) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	live, err := s.describe(ctx, object.Identifier)
	if err != nil || live == nil {
		return nil, err
	}
	name, next := aws.ToString(live.StackName), call{StackID: object.Identifier}
	switch status := live.StackStatus; {
	case aws.ToBool(live.EnableTerminationProtection):
		return nil, resource.Block(resource.DeletionHeld,
			"stack %s has termination protection; declare it with enableTerminationProtection: false first, or turn that off in AWS", name).After(protectedRecheck)
	case busy(status) && status != types.StackStatusDeleteInProgress:
		return nil, resource.Block(resource.Deleting, "waiting for an operation that konverge did not start: stack %s is %s", name, status).After(busyRecheck)
	case status == types.StackStatusDeleteFailed:
		next.Resources = s.Remedy.Retain
	}
	hidden := s.masker(nil, live.Parameters)
	plan := resource.Plan{Action: resource.ActionDelete, Destructive: true, Warnings: s.exportWarnings(ctx, live, hidden)}
	if err := s.addRemovals(ctx, &plan, object.Identifier, "", next.Resources, hidden); err != nil {
		return nil, err
	}
	return &driver.Change{Plan: plan, Request: next.request(actionDelete)}, nil
}
