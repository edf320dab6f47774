package decide

import (
	"time"

	"konverge/internal/engine/schedule"
	"konverge/internal/resource"
)

const (
	// decisionLife is how long a call that AWS has refused may be sent again without a fresh look.
	decisionLife = 5 * time.Second
	// tokenLife is Cloud Control's 36 hours, less a margin.
	tokenLife = 35 * time.Hour
)

// Resending is what to do about a call that was saved and is not known to be accepted.
type Resending int

// The resendings.
const (
	// Send makes the call again, with its token.
	Send Resending = iota
	// Wait lets the setback's backoff run out.
	Wait
	// Redecide drops a call that AWS has only refused, so that the proof of absence, the diff and the gate are taken again.
	Redecide
	// Drop ends the operation, since it is superseded or its token has expired.
	Drop
	// Fail ends the operation with its setback.
	Fail
	// GiveUp ends a create whose token has expired, and which may have made something.
	GiveUp
)

// OtherSenderEnds is when the last sender of a call that must be sent alone has surely ended.
// It is zero if nobody need wait for that.
func OtherSenderEnds(call *resource.Call, now time.Time) time.Time {
	end := call.Taken().Add(schedule.StepTimeout)
	if !call.Alone || call.Setback != nil || !now.Before(end) {
		return time.Time{}
	}
	return end
}

// Droppable reports whether an operation can end without its call being sent again.
func Droppable(op *resource.Operation, now time.Time) bool {
	call := op.Call
	switch {
	case call.Setback == nil:
		return false
	case !call.Doubt:
		return true
	}
	// A worker that held the token before the setback may still be running.
	othersEnded := now.Sub(call.Setback.At) >= schedule.StepTimeout
	// Dropping a create that may have been taken would orphan its object.
	mayOrphan := op.Verb == resource.VerbCreate && call.Setback.Retry != resource.RetryNever
	return othersEnded && !mayOrphan
}

// Resend decides about the call of a record's operation. superseded matters only if that is Droppable.
func Resend(r *resource.Record, superseded bool, now time.Time) Resending {
	op := r.Operation
	age, setback := now.Sub(op.Call.SavedAt), op.Call.Setback
	makesObject := op.Verb == resource.VerbCreate && (r.Object == nil || op.Purpose == resource.PurposeReplace)
	onlyRefused := !op.Reached && !op.Withdrawn
	switch {
	case age >= tokenLife && makesObject && op.Call.Doubt:
		return GiveUp
	case age >= tokenLife:
		return Drop
	case Droppable(op, now) && setback.Retry != resource.RetrySoon:
		return Fail
	case Droppable(op, now) && superseded:
		return Drop
	case setback != nil && now.Before(setback.RetryAt):
		return Wait
	case onlyRefused && age > decisionLife:
		return Redecide
	}
	return Send
}
