package resource

import (
	"encoding/json"
	"time"
)

// Verb is what an operation does to an object.
type Verb string

// The verbs, as Cloud Control spells them.
const (
	VerbCreate Verb = "CREATE"
	VerbUpdate Verb = "UPDATE"
	VerbDelete Verb = "DELETE"
)

// Purpose is why an operation runs, where the verb does not say.
type Purpose string

// The purposes. The zero value applies a spec or deletes an undeclared resource.
const (
	// PurposeRepair undoes drift.
	PurposeRepair Purpose = "repair"
	// PurposeReplace deletes an object to make way, or creates its successor beside it.
	PurposeReplace Purpose = "replace"
	// PurposeRetire deletes an object that has been replaced.
	PurposeRetire Purpose = "retire"
)

// RetireCause is the cause of letting go of what a declared record has replaced.
const RetireCause = "retire"

// Operation is a change to AWS, saved before any call is made. It is one call
// for Cloud Control and a chain of calls for a stack.
type Operation struct {
	Verb      Verb      `json:"verb"`
	Purpose   Purpose   `json:"purpose,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	// Cause identifies what was asked for. A failure blocks only the same cause.
	Cause string `json:"cause"`
	// Object is the one acted on. A create has no identifier until AWS reports one.
	Object Object `json:"object"`
	// Named is claimed while a create runs: the identifier or the name that its spec gives.
	Named string `json:"named,omitempty"`
	// Absent is the proof that no such object existed just before a create.
	Absent bool `json:"absent,omitempty"`
	// Applying becomes the record's Applied on success.
	Applying Applied `json:"applying,omitzero"`
	// Imports are the records whose objects a stack's operation takes in.
	Imports []Key `json:"imports,omitempty"`
	// Fixes fingerprints the differences that an update is to remove.
	Fixes string `json:"fixes,omitempty"`
	// Before is what it sets out to change, as far as its driver says.
	Before Before `json:"before,omitzero"`
	// UsesNew is set if something that it refers to was made or changed just before.
	UsesNew bool `json:"usesNew,omitempty"`
	Call    Call `json:"call"`
	// Proposing is set while the calls so far have only proposed a change.
	Proposing bool `json:"proposing,omitempty"`
	// Reached is set once a call may have changed something.
	Reached bool `json:"reached,omitempty"`
	// Withdrawn is set once the remaining calls only clean up. Failure is
	// why, unless the operation was merely superseded.
	Withdrawn bool     `json:"withdrawn,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
}

// CreatesBeside reports whether the operation creates a successor while the old object still exists.
func (op *Operation) CreatesBeside() bool {
	return op.Purpose == PurposeReplace && op.Verb == VerbCreate
}

// StartOperation makes an operation the record's, and uses up the remedy that was allowed for it.
func (r *Record) StartOperation(op *Operation) {
	r.Operation = op
	r.Remedy = Remedy{}
	r.Status.Operation = op.Verb
	r.Status.OperationStatus = "PENDING"
	r.Status.RequestToken = ""
}

// Request is one write to AWS, in its driver's terms.
type Request struct {
	Action string `json:"action"`
	// Payload holds secrets as placeholders.
	Payload json.RawMessage `json:"payload,omitempty"`
	// Alone is for a request that AWS might run again if it came late, after it had failed.
	// Nobody sends it while its last sender may still be running.
	Alone bool `json:"alone,omitempty"`
	// Undo cleans up after earlier calls if this one is never made.
	Undo *Request `json:"undo,omitempty"`
}

// Call is a request with the token that makes it safe to send again.
type Call struct {
	Request
	Token   string    `json:"token"`
	SavedAt time.Time `json:"savedAt"`
	// TakenAt is when its last sender took it up, if that was not its saver.
	TakenAt time.Time `json:"takenAt,omitzero"`
	// Handle is how AWS knows the call. It is empty until AWS has accepted it.
	Handle string `json:"handle,omitempty"`
	// Doubt is set once a send may have reached AWS unanswered. Without it,
	// nobody but the last sender ever held the token.
	Doubt bool `json:"doubt,omitempty"`
	// Setback is why the last send failed. A sender clears it first.
	Setback *Failure `json:"setback,omitempty"`
	Sends   int      `json:"sends,omitempty"`
}

// Taken is when the call's last sender saved it or took it up.
func (c *Call) Taken() time.Time {
	if c.TakenAt.IsZero() {
		return c.SavedAt
	}
	return c.TakenAt
}

// Retry says when a failure is worth another attempt.
type Retry string

// The kinds of retry.
const (
	// RetrySoon is for a passing fault.
	RetrySoon Retry = "soon"
	// RetrySlowly is for a cause that somebody may fix outside the manifest.
	RetrySlowly Retry = "slowly"
	// RetryNever waits for a new spec or `konverge retry`.
	RetryNever Retry = "never"
	// RetryOnRequest is RetryNever for a delete too, which is otherwise always tried again.
	RetryOnRequest Retry = "on-request"
)

// Failure is why a call or an operation failed.
type Failure struct {
	Reason  Reason  `json:"reason"`
	Message string  `json:"message"`
	Retry   Retry   `json:"retry"`
	Blocker Blocker `json:"blocker,omitzero"`
	// Ambiguous marks a send that may have taken effect all the same.
	Ambiguous bool `json:"ambiguous,omitempty"`
	// MayPass is set if AWS's words may only mean that something new is not visible yet.
	MayPass bool `json:"mayPass,omitempty"`
	// Invalid is set if a handler called the request invalid, which is also how it reports what it cannot see yet.
	Invalid bool `json:"invalid,omitempty"`

	Verb    Verb      `json:"verb,omitempty"`
	Cause   string    `json:"cause,omitempty"`
	At      time.Time `json:"at,omitzero"`
	RetryAt time.Time `json:"retryAt,omitzero"`
}

// OutcomeUnknown reports whether a create may have made something untracked.
func (f *Failure) OutcomeUnknown() bool { return f != nil && f.Reason == CreateOutcomeUnknown }

// AsState is the state that shows the failure until it is time to try again.
func (f *Failure) AsState() *Blocked {
	return &Blocked{Reason: f.Reason, Message: f.Message, Blocker: f.Blocker, Until: f.RetryAt}
}

// Blocks reports whether the failure still stands against a cause.
func (f *Failure) Blocks(cause string, now time.Time) bool {
	return f != nil && f.Cause == cause && (f.RetryAt.IsZero() || now.Before(f.RetryAt))
}

// Written is a successful write that no read has confirmed yet.
type Written struct {
	Verb Verb      `json:"verb"`
	At   time.Time `json:"at"`
	// Fixes is the operation's. Tries counts such writes of one model in a row.
	Fixes string `json:"fixes,omitempty"`
	Tries int    `json:"tries,omitempty"`
	// Repair is set when the write was to undo drift.
	Repair bool `json:"repair,omitempty"`
	// Before is that of the first of those writes. It is nil if a release that kept none made that.
	Before *Before `json:"before,omitempty"`
	// SeenLate is set if the write may have ended long before At, since nothing was polling it.
	SeenLate bool `json:"seenLate,omitempty"`
}

// Patience is since when operations for one cause have failed in ways that may pass.
type Patience struct {
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
}

// Remedy is a way out of a failed stack that konverge never takes unasked.
type Remedy struct {
	ContinueRollback bool     `json:"continueRollback,omitempty"`
	Skip             []string `json:"skip,omitempty"`
	Retain           []string `json:"retain,omitempty"`
}
