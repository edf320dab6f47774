package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"konverge/internal/resource"
)

// withdraw ends an operation that failed or, with no failure, was superseded.
// It first makes the call that cleans up, if there is one.
func (s *step) withdraw(ctx context.Context, undo *resource.Request, failure *resource.Failure) (outcome, error) {
	r, op := s.record, s.record.Operation
	if r.Approval.Open() {
		r.Approval = nil
	}
	if op.Withdrawn {
		return s.end(op.Failure) // The clean-up failed too, and the first failure is the one to show.
	}
	if undo == nil {
		return s.end(failure)
	}
	if err := s.unlessPaused(ctx); err != nil {
		return outcome{}, err
	}
	op.Withdrawn, op.Failure = true, failure
	return s.call(ctx, *undo, resource.Plan{})
}

// end closes an operation that did not succeed.
func (s *step) end(failure *resource.Failure) (outcome, error) {
	r, op, now := s.record, s.record.Operation, s.Now()
	r.Operation = nil
	ownObject := r.Object != nil && r.Object.Identifier == op.Object.Identifier
	if op.Verb != resource.VerbDelete && ownObject && r.Object.Adopted && r.Applied == nil && r.Attempted == nil {
		// The adoption came to nothing, so removing the manifest must not delete the object.
		r.Release()
		r.AdoptedAs, ownObject = "", false
	}
	if op.Reached && !op.Proposing && ownObject && op.Verb != resource.VerbDelete && op.Purpose != resource.PurposeRepair {
		r.Attempted, r.Written = op.Applying.Model, nil
		if r.Attempted == nil {
			r.Attempted = resource.Fields{}
		}
	}
	if failure == nil {
		r.Status.OperationStatus = "CANCEL_COMPLETE"
		return again, nil
	}
	if failure.Reason == resource.UpdateNotSupported && ownObject {
		r.Attempted = op.Applying.Model
	}
	r.Status.Attempt++
	r.Status.OperationStatus = "FAILED"
	failure.Verb, failure.Cause, failure.At, failure.RetryAt = op.Verb, op.Cause, now, time.Time{}
	switch {
	case failure.Retry == resource.RetrySoon:
		failure.RetryAt = now.Add(s.backoff(r.Status.Attempt, time.Second, maxBackoff))
	case op.Verb == resource.VerbDelete:
		// What blocks a delete is cleared outside the manifest, which may be gone.
		failure.RetryAt = now.Add(s.backoff(r.Status.Attempt, time.Minute, slowRecheck))
	case failure.Retry == resource.RetrySlowly:
		failure.RetryAt = now.Add(slowRecheck)
	}
	if next := advice(r.Key, failure); next != "" {
		failure.Message = strings.TrimSuffix(failure.Message, ".") + next
	}
	r.Failure = failure
	if op.Purpose == resource.PurposeRetire && r.Deletion == nil {
		r.Remember(string(failure.Reason), failure.Message, now)
		return again, nil
	}
	out, err := s.standing(failure)
	out.again = failure.Retry != resource.RetrySoon // A fresh look may explain it better.
	return out, err
}

func advice(key resource.Key, failure *resource.Failure) string {
	retry := fmt.Sprintf("`konverge retry %s`", key.Short())
	switch {
	case failure.Retry == resource.RetrySoon || failure.Blocker.Code != "" || strings.Contains(failure.Message, resource.AnnotationPrefix):
		return ""
	case failure.Reason == resource.CreateOutcomeUnknown:
		return fmt.Sprintf("; look in AWS, then name what you find in the annotation %sadopt, or run %s if there is nothing", resource.AnnotationPrefix, retry)
	case failure.Reason == resource.AlreadyExists:
		return fmt.Sprintf("; to manage the existing one, give its identifier in the annotation %sadopt, or else choose another name", resource.AnnotationPrefix)
	case failure.RetryAt.IsZero():
		return "; change the spec, or fix the cause and run " + retry
	}
	return "; fix the cause, then wait for the next attempt or run " + retry
}

// succeeded closes an operation that AWS has completed. Ready waits for a read.
func (s *step) succeeded(unchanged bool) outcome {
	r, op := s.record, s.record.Operation
	r.Operation, r.Failure, r.Status.OperationStatus = nil, nil, "SUCCESS"
	switch {
	case op.Purpose == resource.PurposeRetire:
		s.forgetRetired(op.Object.Identifier, "Deleted")
		if r.Deletion != nil && r.Object == nil {
			r.Deletion.Done = true
		}
	case op.Verb == resource.VerbDelete:
		r.Release()
		if r.Drift = nil; r.Deletion != nil {
			r.Deletion.Done = true
		} else {
			r.Remember("RetiredDeleted", op.Object.Identifier, s.Now())
		}
	default:
		written := &resource.Written{Verb: op.Verb, At: s.Now(), Fixes: op.Fixes, Tries: 1, Repair: op.Purpose == resource.PurposeRepair}
		if r.Written != nil && r.Applied != nil && r.Applied.Digest == op.Applying.Digest {
			written.Tries += r.Written.Tries
		}
		r.Applied, r.Attempted, r.Written = &op.Applying, nil, written
		if !unchanged && r.Wrote != resource.VerbCreate {
			r.Wrote = op.Verb
		}
	}
	return again
}
