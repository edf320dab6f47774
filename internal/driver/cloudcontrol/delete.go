package cloudcontrol

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/facts"
	"konverge/internal/resource"
)

// deleteLag is how long after a delete has ended a read may still find the object.
const deleteLag = 5 * time.Minute

// Delete implements driver.Session.
func (s *session) Delete(context.Context, resource.Object) (*driver.Change, error) {
	var options map[string]string
	if applied := s.Applied; applied != nil {
		options = applied.Options
	}
	return &driver.Change{Plan: resource.Plan{Action: resource.ActionDelete, Destructive: true}, Request: request(actionDelete, payload{Options: options})}, nil
}

// confirmDeleted holds back the end of a delete until a read no longer finds the object. Some
// handlers say NotFound of an object that they have left as it was. ended is when AWS says that the delete did.
func (s *session) confirmDeleted(ctx context.Context, op *resource.Operation, progress driver.Progress, ended time.Time) driver.Progress {
	identifier := op.Object.Identifier
	if op.Verb != resource.VerbDelete || !progress.Done {
		return progress
	}
	// Settings, such as an account's, are put back to their defaults and can always be read.
	if singleton.MatchString(identifier) || len(facts.For(s.TypeName).StaysReadable) > 0 {
		return progress
	}
	body, _ := resource.Decode[payload](op.Call.Payload)
	found, err := s.read(ctx, identifier, body.Options)
	succeeded := progress.Status == string(types.OperationStatusSuccess)
	switch {
	case denied(err) && !succeeded:
		return driver.Progress{Handle: progress.Handle, Failure: &resource.Failure{
			Reason: resource.Error, Retry: resource.RetryOnRequest,
			Message: "the delete did not find " + identifier + ", and a read to confirm that was refused: " + awserr.Message(err),
		}}
	case err == nil && found == nil:
		return progress
	case definite(err):
		return progress // Some types cannot be read at all, and some services refuse to read what is gone.
	}
	if ended.Before(op.Call.SavedAt) || ended.After(s.now()) {
		ended = op.Call.SavedAt
	}
	canWait := progress.Handle != ""
	switch {
	case canWait && (err != nil || s.now().Sub(ended) < deleteLag):
		return driver.Progress{Handle: progress.Handle, Status: string(types.OperationStatusInProgress), Message: "waiting for a read to show " + identifier + " gone"}
	case err != nil:
		return driver.Progress{Failure: &resource.Failure{Reason: resource.Retrying, Message: "whether it is gone could not be read", Retry: resource.RetrySoon}}
	}
	// What a read finds by now may be a new object of that name, and somebody else's.
	return driver.Progress{Handle: progress.Handle, Failure: &resource.Failure{
		Reason: resource.Error, Retry: resource.RetryOnRequest,
		Message: "AWS says that " + identifier + " is deleted, and a read still finds it; if it is the same one, retry or delete it by hand, and if it is a new one, or a setting that always exists, have this forgotten",
	}}
}
