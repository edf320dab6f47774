package stack

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

const (
	actionPropose = "CreateChangeSet"
	actionExecute = "ExecuteChangeSet"
	actionDiscard = "DeleteChangeSet"
	// actionFlatten deletes a change set that was refused, and goes on to propose it without nested ones.
	actionFlatten  = "DeleteRefusedChangeSet"
	actionPolicy   = "SetStackPolicy"
	actionProtect  = "UpdateTerminationProtection"
	actionContinue = "ContinueUpdateRollback"
	actionDelete   = "DeleteStack"
)

// call is the payload of every request. The spec itself is the operation's Applying.
type call struct {
	StackID     string `json:"stackId,omitempty"`
	ChangeSetID string `json:"changeSetId,omitempty"`

	Create      bool         `json:"create,omitempty"`
	RevertDrift bool         `json:"revertDrift,omitempty"`
	Template    template.Pin `json:"template,omitzero"`
	// KeepTags and KeepParameters are left to others.
	KeepTags       map[string]string `json:"keepTags,omitempty"`
	KeepParameters []string          `json:"keepParameters,omitempty"`
	// OmitTags and MayKeepTemplate leave in place what AWS may not give back as it is.
	OmitTags        bool `json:"omitTags,omitempty"`
	MayKeepTemplate bool `json:"mayKeepTemplate,omitempty"`
	// Flat asks for no nested change sets, and FlatBecause is how CloudFormation refused them.
	Flat        bool   `json:"flat,omitempty"`
	FlatBecause string `json:"flatBecause,omitempty"`
	// Refresh is set for a repair that takes new values from Parameter Store.
	Refresh bool    `json:"refresh,omitempty"`
	Edition edition `json:"edition,omitempty"`

	DisableRollback bool `json:"disableRollback,omitempty"`
	// NoEcho names the change set's hidden parameters, which a stack that rolled back no longer lists.
	NoEcho []string `json:"noEcho,omitempty"`
	// Resources are those that a rollback skips, or that a delete retains.
	Resources []string `json:"resources,omitempty"`

	// Then is what remains to be set. Unchanged is set if the operation has found nothing to do.
	Then      pending `json:"then,omitzero"`
	Unchanged bool    `json:"unchanged,omitempty"`
	// Memo is the record's once the chain is done.
	Memo string `json:"memo,omitempty"`
}

func (c call) request(action string) resource.Request {
	return resource.Request{Action: action, Payload: resource.Encode(c)}
}

// next is the rest of the chain, once the change set is dealt with.
func (c call) next() driver.Progress {
	switch {
	case c.Then.Policy:
		return driver.Progress{Next: new(c.request(actionPolicy))}
	case c.Then.Protection:
		return driver.Progress{Next: new(c.request(actionProtect))}
	}
	return driver.Progress{Done: true, Unchanged: c.Unchanged, Memo: c.Memo}
}

func discard(changeSetID string) *resource.Request {
	return new(call{ChangeSetID: changeSetID}.request(actionDiscard))
}

func once(o *cloudformation.Options) { o.RetryMaxAttempts = 1 }

// retrySoon ends an operation that a fresh look at the stack will put right.
func retrySoon(message string, cleanUp *resource.Request) driver.Progress {
	return driver.Progress{Failure: &resource.Failure{Reason: resource.Retrying, Message: message, Retry: resource.RetrySoon}, Next: cleanUp}
}

// overtaken reports whether a call was refused because the stack is no longer as it was seen.
func overtaken(err error) bool {
	return invalid(err, "state and can not be updated", "_IN_PROGRESS") || invalid(err, "Stack [", "Stack with id") && invalid(err, "does not exist")
}

// Send implements driver.Session.
func (s *session) Send(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := resource.Decode[call](op.Call.Payload)
	if err != nil {
		return driver.Progress{}, driver.NotSent(err)
	}
	token := &op.Call.Token
	switch op.Call.Action {
	case actionPropose:
		return s.propose(ctx, op, c)
	case actionDiscard:
		if err := s.deleteChangeSet(ctx, c.ChangeSetID, once); err != nil {
			return driver.Progress{}, err
		}
		return c.next(), nil
	case actionFlatten:
		if err := s.deleteChangeSet(ctx, c.ChangeSetID, once); err != nil {
			return driver.Progress{}, err
		}
		c.ChangeSetID = ""
		return driver.Progress{Next: new(c.request(actionPropose))}, nil
	case actionPolicy, actionProtect:
		return s.set(ctx, op, c)
	case actionExecute:
		_, err = s.client.ExecuteChangeSet(ctx, &cloudformation.ExecuteChangeSetInput{
			StackName: &c.StackID, ChangeSetName: &c.ChangeSetID, ClientRequestToken: token, DisableRollback: &c.DisableRollback,
		}, once)
		if awserr.Is(err, "InvalidChangeSetStatus") || noChangeSet(err) {
			err = nil // An earlier send may have executed it. The stack's events will tell.
		}
	case actionContinue:
		_, err = s.client.ContinueUpdateRollback(ctx, &cloudformation.ContinueUpdateRollbackInput{StackName: &c.StackID, ClientRequestToken: token, ResourcesToSkip: c.Resources}, once)
	case actionDelete:
		_, err = s.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &c.StackID, ClientRequestToken: token, RetainResources: c.Resources}, once)
	default:
		return driver.Progress{}, driver.NotSent(fmt.Errorf("this release has no call %q", op.Call.Action))
	}
	switch {
	// Nobody else has our token, so whatever holds it is an earlier send of this call.
	case err == nil || awserr.Is(err, "TokenAlreadyExistsException") || overtaken(err) && op.Call.Doubt:
		return driver.Progress{Handle: *token, Status: "IN_PROGRESS"}, nil
	case overtaken(err):
		return retrySoon(awserr.Message(err), op.Call.Undo), nil
	}
	return driver.Progress{}, err
}

// set makes a call that has no token, and needs none: it says what is to be.
func (s *session) set(ctx context.Context, op *resource.Operation, c call) (driver.Progress, error) {
	wanted, err := s.reveal(ctx, op.Applying.Model)
	if err != nil {
		return driver.Progress{}, driver.NotSent(err)
	}
	if op.Call.Action == actionPolicy {
		body := allowAll
		if wanted.StackPolicyBody != nil {
			body = *wanted.StackPolicyBody
		}
		c.Then.Policy = false
		_, err = s.client.SetStackPolicy(ctx, &cloudformation.SetStackPolicyInput{StackName: &c.StackID, StackPolicyBody: &body}, once)
	} else {
		c.Then.Protection = false
		_, err = s.client.UpdateTerminationProtection(ctx, &cloudformation.UpdateTerminationProtectionInput{
			StackName: &c.StackID, EnableTerminationProtection: new(aws.ToBool(wanted.EnableTerminationProtection)),
		}, once)
	}
	if overtaken(err) {
		return retrySoon(awserr.Message(err), nil), nil
	}
	return c.next(), err
}
