package decide

import (
	"time"

	"konverge/internal/resource"
)

// What AWS has just made takes a while to be visible everywhere. Meanwhile a request that uses it
// fails as a mistake would, so such a failure is doubted for a few minutes.
const (
	// newFor is how long after it was written a resource may not be visible.
	newFor = 2 * time.Minute
	// passingFor is how long failures that may pass are tried again.
	passingFor = 4 * time.Minute
)

// IsNew reports whether a resource was written so lately that others may not see it yet.
func IsNew(r *resource.Record, now time.Time) bool {
	written := r.State.Reason == resource.Created || r.State.Reason == resource.Updated
	return written && now.Sub(r.State.Since) < newFor
}

// Passing reports whether to try an operation again although its failure looks lasting. It also gives the record's Patience from now on.
func Passing(patience resource.Patience, op *resource.Operation, failure *resource.Failure, now time.Time) (resource.Patience, bool) {
	mayPass := failure.MayPass || failure.Invalid && op.UsesNew
	if !mayPass || op.Verb == resource.VerbDelete || failure.Retry == resource.RetrySoon {
		return patience, false
	}
	if patience.Cause != op.Cause {
		patience = resource.Patience{Cause: op.Cause, Since: now}
	}
	return patience, now.Sub(patience.Since) < passingFor
}
