package stackset

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

func noRetries(o *cloudformation.Options) { o.RetryMaxAttempts = 1 }

// retrySoon ends an operation that a fresh look at the set will put right.
func retrySoon(message string) *resource.Failure {
	return &resource.Failure{Reason: resource.Retrying, Message: message, Retry: resource.RetrySoon}
}

// Send implements driver.Session.
func (s *session) Send(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := chainOf(op)
	if err != nil {
		return driver.Progress{}, driver.NotSent(err)
	}
	s.callAs = c.CallAs
	var operationID *string
	switch op.Call.Action {
	case actionCreateSet:
		return s.createSet(ctx, op, c)
	case actionDeleteSet:
		return s.deleteSet(ctx, op)
	case actionUpdateSet:
		operationID, err = s.updateSet(ctx, op, c)
	default:
		operationID, err = s.changeInstances(ctx, op, c)
	}
	started := err == nil || awserr.Is(err, "OperationIdAlreadyExistsException")
	if op.Call.Doubt && awserr.Refused(err) {
		// Whatever AWS objects to may be the work of an earlier send of this very call.
		found, lookErr := s.operationExists(ctx, op)
		if lookErr != nil {
			return driver.Progress{}, lookErr
		}
		started = started || found
	}
	if !started {
		return refused(err)
	}
	return driver.Progress{Handle: cmp.Or(aws.ToString(operationID), op.Call.Token), Status: "IN_PROGRESS", Message: c.message()}, nil
}

// refused is the result of a call that started nothing.
func refused(err error) (driver.Progress, error) {
	setHasChanged := awserr.Is(err, "StaleRequestException", "StackSetNotEmptyException", "StackInstanceNotFoundException", setNotFound)
	if setHasChanged {
		return driver.Progress{Failure: retrySoon(awserr.Message(err))}, nil
	}
	return driver.Progress{}, err
}

// operationExists looks for the operation that has the call's token for its id.
func (s *session) operationExists(ctx context.Context, op *resource.Operation) (bool, error) {
	_, err := s.describeOperation(ctx, op.Object.Identifier, op.Call.Token)
	if awserr.Refused(err) && !mayPass(err) {
		return false, nil
	}
	return err == nil, err
}

func (s *session) changeInstances(ctx context.Context, op *resource.Operation, c chain) (operationID *string, err error) {
	first := c.Calls[0]
	revealed, err := s.reveal(ctx, resource.ToFields(struct{ Parameters map[string]string }{first.Overrides}))
	if err != nil {
		return nil, driver.NotSent(err)
	}
	overrides := parameterList(revealed.Parameters, nil)
	if overrides == nil && first.ReplacesOverrides {
		overrides = []types.Parameter{}
	}
	set, token := &op.Object.Identifier, &op.Call.Token
	accounts, units := first.deploymentTargets()
	preferences := preferencesFor(c.Preferences, first.Regions)
	switch first.Action {
	case actionAddInstances:
		out, err := s.client.CreateStackInstances(ctx, &cloudformation.CreateStackInstancesInput{
			StackSetName: set, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: first.Regions, ParameterOverrides: overrides,
		}, noRetries)
		if err != nil {
			return nil, err
		}
		return out.OperationId, nil
	case actionUpdateInstances:
		out, err := s.client.UpdateStackInstances(ctx, &cloudformation.UpdateStackInstancesInput{
			StackSetName: set, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: first.Regions, ParameterOverrides: overrides,
		}, noRetries)
		if err != nil {
			return nil, err
		}
		return out.OperationId, nil
	case actionRemoveInstances:
		out, err := s.client.DeleteStackInstances(ctx, &cloudformation.DeleteStackInstancesInput{
			StackSetName: set, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: first.Regions, RetainStacks: new(c.RetainStacks || first.Suspended),
		}, noRetries)
		if err != nil {
			return nil, err
		}
		return out.OperationId, nil
	}
	return nil, driver.NotSent(fmt.Errorf("this release has no call %q", first.Action))
}

// preferencesFor fits the spec's preferences to one call, whose order of regions may name only its own.
func preferencesFor(given *types.StackSetOperationPreferences, regions []string) *types.StackSetOperationPreferences {
	if given == nil {
		return nil
	}
	fitted := *given
	fitted.RegionOrder = nil
	for _, region := range given.RegionOrder {
		if slices.Contains(regions, region) {
			fitted.RegionOrder = append(fitted.RegionOrder, region)
		}
	}
	return &fitted
}

// parameterList gives some parameters their values, and has those in keep stay as they are.
func parameterList(values map[string]string, keep []string) (list []types.Parameter) {
	for _, name := range union(sortedKeys(values), keep) {
		if slices.Contains(keep, name) {
			list = append(list, types.Parameter{ParameterKey: &name, UsePreviousValue: new(true)})
		} else {
			list = append(list, types.Parameter{ParameterKey: &name, ParameterValue: new(values[name])})
		}
	}
	return list
}
